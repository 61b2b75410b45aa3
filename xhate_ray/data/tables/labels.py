"""From a table's labels to abusive or not."""

import re
from collections.abc import Collection
from functools import lru_cache

from xhate_ray.data.tables.reading import Reading, TableError, quoted
from xhate_ray.errors import unknown

MOST_LABELS = 100
_MISSING = ("", "nan", "null", "n/a", "#n/a")
_WHOLE_NUMBER = r"^(-?\d+)(?:\.0+|,00?)?(?:e[+-]?0+)?$"  # "1,000" may be a thousand.


@lru_cache(maxsize=1024)
def canonical(label: str) -> str:
    """`1.0`, `1e+00`, ` TRUE` and `1` are one label, and so are `Hate` and `hate`."""
    label = re.sub(_WHOLE_NUMBER, r"\1", label.strip().casefold())
    return {"true": "1", "false": "0"}.get(label, label)


class Labels:
    def __init__(self, reading: Reading) -> None:
        self._positive = {*map(canonical, reading.positive)}
        self._negative = {*map(canonical, reading.negative)}
        if both := self._positive & self._negative:
            raise TableError(f"{quoted(min(both))} is in both --positive and --negative.")
        self._are_given = bool(self._positive or self._negative)
        if not self._are_given:
            self._positive, self._negative = {"1"}, {"0"}
        self.named = self._positive | self._negative
        self.are_closed = bool(self._positive and self._negative)
        """Whether a label that is not named is an error, rather than the other class."""

    def value(self, cell: str, row: int) -> int:
        if (label := canonical(cell)) in self.named:
            return int(label in self._positive)
        if label in _MISSING:
            raise TableError("it has no label. Add one, or delete the row.", row)
        if self.are_closed:
            positive, negative = (", ".join(sorted(s)) for s in (self._positive, self._negative))
            raise TableError(
                f"label {quoted(cell)} is neither positive ({positive}) nor negative ({negative}). "
                "Map it with --positive or --negative.",
                row,
            )
        return int(not self._positive)

    def check_found(self, found: Collection[str]) -> None:
        """A mistyped --positive would silently move its rows to the other class."""
        if not self.are_closed and (absent := self.named - set(found)):
            option = "--positive" if self._positive else "--negative"
            raise TableError(
                f"{option}: {unknown('label', min(absent), found)} "
                "If this file has none, name both --positive and --negative."
            )
