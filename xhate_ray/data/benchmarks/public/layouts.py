"""Read the rows of a published file, in whichever way its authors have laid it out."""

import csv
import io
import json
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from xhate_ray.data.benchmarks.public.declarations import PublicSet

Fetch = Callable[[str], bytes]
"""A function that returns the bytes of one of a set's files, given its name."""
Row = dict[str, str]

_LONGEST_LINE = 110  # Posts in any language are short, and so a sample costs little to learn.


def rows_of(declared: PublicSet, name: str, fetch: Fetch) -> list[Row]:
    if declared.archive:
        content = zipfile.ZipFile(io.BytesIO(fetch(declared.archive))).read(name)
    else:
        content = fetch(name)
    match declared.layout:
        case "json lines":
            return [*map(json.loads, _lines(content))]
        case "last bar":
            pairs = (line.rpartition("|") for line in _lines(content))
            return [{"text": text, "label": label} for text, _, label in pairs]
        case "parallel lines":
            return [*_in_turn([content, *map(fetch, declared.beside)])]
        case "spans":
            comments, annotations, spans = (_table(x, fetch(x)) for x in (name, *declared.beside))
            return _with_workers(comments, annotations, spans)
    rows = _table(name, content, declared.header, declared.quoted)
    if lookup := declared.lookup:
        tables = (_table(one, fetch(one), lookup.header, declared.quoted) for one in lookup.files)
        more = {row[declared.text_column]: row for table in tables for row in table}
        return [more.get(row[declared.text_column], {}) | row for row in rows]
    return rows


def _table(name: str, content: bytes, header: Sequence[str] = (), quoted: bool = True) -> list[Row]:
    table = csv.DictReader(
        io.StringIO(content.decode("utf-8-sig"), newline=""),
        fieldnames=header or None,
        delimiter="," if name.endswith(".csv") else "\t",
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
    )
    return list(table)


def _lines(content: bytes) -> list[str]:
    return [line.decode("utf-8-sig") for line in content.splitlines()]


def _in_turn(translations: list[bytes]) -> Iterator[Row]:
    """Take each short line from a few of the files, so that no sentence recurs in every one."""
    for number, lines in enumerate(zip(*map(_lines, translations), strict=True)):
        for line in lines[number % 4 :: 4]:
            if len(line) <= _LONGEST_LINE:
                yield {"text": line}


def _with_workers(comments: list[Row], annotations: list[Row], spans: list[Row]) -> list[Row]:
    """Return the comments with a marked span, and count the workers who marked each type."""
    comment_of = {row["annotation"]: row["comment_id"] for row in annotations}
    marked: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for span in spans:
        marked[comment_of[span["annotation"]]][span["type"]].add(span["annotation"])
    types = {span["type"] for span in spans}
    return [
        row | {name: str(len(marked[row["comment_id"]][name])) for name in types}
        for row in comments
        if row["comment_id"] in marked
    ]
