"""The GPU benchmark's contestants warm up side by side, and are timed one at a time."""

import os
import time
from functools import partial

import pytest

from benchmarks.turns import side_by_side, wait_for_turn


def contestant(warming_seconds):
    time.sleep(warming_seconds)
    warm = time.monotonic()
    wait_for_turn()
    began = time.monotonic()
    time.sleep(0.05)
    return {"times": (warm, began, time.monotonic())}


@pytest.mark.slow
def test_nobody_is_timed_beside_another_and_a_failure_stops_no_other():
    found = side_by_side(
        {
            "quick": partial(contestant, 0),
            "fails": partial(contestant, -1),
            "dies": partial(os._exit, 1),
            "slow": partial(contestant, 0.5),
        }
    )
    (_, *first), (warm, *second) = found["quick"]["times"], found["slow"]["times"]
    assert sorted([warm, *first, *second]) == [warm, *first, *second]
    assert ("ValueError" in found["fails"]["error"], "died" in found["dies"]["error"]) == (
        True,
        True,
    )
