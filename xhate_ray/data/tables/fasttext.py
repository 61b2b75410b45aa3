"""fastText's format: each line is a text, with labels such as `__label__spam`."""

import csv
import itertools
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from xhate_ray.data.tables.objects import Objects, table_of
from xhate_ray.data.tables.reading import MAX_TEXT_BYTES, Reading, TableError
from xhate_ray.data.tables.records import InputTable

# fastText's own examples put a comma after the label.
_LABEL = re.compile(r"(?<!\S)(__label__[^\s,;|]+)(?:\s+,\s+|\s+|$)", re.IGNORECASE)
# doccano writes a CSV file of one column, and ends a line with its annotators' notes.
_QUOTED = re.compile(r'"__label__[^\s,;|"]+\s(?:[^"]|"")*+(?:"\s*)?\Z', re.IGNORECASE)
_NOTES = re.compile(r"(?<!\S)__comment__.*", re.IGNORECASE | re.DOTALL)
_FIRST_LINES = 30


def is_labelled(line: str) -> bool:
    """Return whether a line is fastText's. With a tab or the like, a label is a table's cell."""
    return "\t" not in line and bool(_LABEL.search(line) or _QUOTED.match(line))


def fits(lines: Iterable[str]) -> bool:
    first = [is_labelled(line) for _, line in itertools.islice(_records(lines), _FIRST_LINES)]
    return 2 * sum(first) > len(first)


def table(lines: Callable[[], Iterable[str]], reading: Reading) -> InputTable:
    return table_of(partial(_objects, lines), ["label", "text"], "fastText's format", reading)


def _objects(lines: Callable[[], Iterable[str]]) -> Objects:
    for number, record in _records(lines()):
        record = _NOTES.sub("", record).strip()
        text = _LABEL.sub("", record).strip()
        yield number, {"label": " ".join(_LABEL.findall(record)), "text": text}


def _records(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    """Yield each record that is not empty, with its row. A quoted one may span lines."""
    csv.field_size_limit(2 * MAX_TEXT_BYTES)
    numbered = enumerate(lines, start=1)
    for number, line in numbered:
        if _QUOTED.match(line):
            following = (more for _, more in numbered)
            own = line.rstrip() if line.count('"') % 2 == 0 else line
            try:
                (line,) = next(csv.reader(itertools.chain([own], following), strict=True))
            except (csv.Error, ValueError):
                raise TableError("a quote is never closed, or text follows it.", number) from None
        if line.strip():
            yield number, line
