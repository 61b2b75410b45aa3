"""Which unlabelled posts are most worth labelling. `benchmarks/picking.py` compares the ways."""

import heapq
import itertools
from collections.abc import Iterable
from typing import TypeVar

T = TypeVar("T")


def nearest_to_threshold(posts: Iterable[tuple[float, T]], count: int) -> list[T]:
    """Take posts from both sides of the threshold in turn, the nearest first.

    Each comes with its logit less the threshold's. Labels from one side alone would push the
    threshold one way, and `scoring.harm` would decline them.
    """
    sides: tuple[list[tuple[float, int, T]], ...] = [], []
    for order, (distance, post) in enumerate(posts):
        side = sides[bool(distance >= 0)]
        heapq.heappush(side, (-abs(distance), order, post))
        if len(side) > count:
            heapq.heappop(side)
    in_turn = itertools.chain(*itertools.zip_longest(*(sorted(x, reverse=True) for x in sides)))
    return [post for _, _, post in itertools.islice(filter(None, in_turn), count)]
