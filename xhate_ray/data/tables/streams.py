"""Stream unlabelled texts: a table's records, or one text a line."""

import io
import itertools
import queue
import sys
import tempfile
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from xhate_ray.data.corpus_sources import HUB
from xhate_ray.data.tables import fasttext
from xhate_ray.data.tables.columns import plain_name
from xhate_ray.data.tables.delimited import JSON_START
from xhate_ray.data.tables.formats import open_table
from xhate_ray.data.tables.opening import decoded_lines, kind_of, lines_of
from xhate_ray.data.tables.reading import (
    MAX_FILE_BYTES,
    MAX_TEXT_BYTES,
    Reading,
    TableError,
    bytes_in,
    quoted,
)
from xhate_ray.data.tables.records import too_long
from xhate_ray.data.tables.values import cell

STANDARD_INPUT = "-"

_TEXTS_AT_ONCE = 512
_CHARACTERS_AT_ONCE = 1_000_000


class Record(NamedTuple):
    row: int
    text: str
    others: list[Any]
    """The values of the record's other columns, as they were written."""
    language: str = ""


@dataclass(frozen=True)
class Texts:
    other_columns: list[str]
    chunks: Iterator[list[Record]]
    guess_note: str = ""
    """This sentence names the text column, if that is a guess."""


@contextmanager
def texts_in(
    location: str, reading: Reading, as_lines: bool, language_column: str = ""
) -> Iterator[Texts]:
    """Open the texts. Standard input and .txt files are lines, unless a table option is given."""
    if language_column:
        reading = replace(reading, group_by=(language_column,))
    try:
        with ExitStack() as stack:
            if not as_lines and _is_table(location, reading):
                yield _table(location, reading, stack)
            else:
                records = _numbered(_lines(location, reading.encoding), as_lines)
                yield Texts([], _as_they_come(records) if _is_pipe(location) else _chunks(records))
    except TableError as error:
        raise error.located("standard input" if location == STANDARD_INPUT else location) from None


def _is_table(location: str, reading: Reading) -> bool:
    plain = Reading(encoding=reading.encoding, labelled=False)
    return (
        location.startswith(HUB) or reading != plain or kind_of(Path(location)) not in ("", ".txt")
    )


def _is_pipe(location: str) -> bool:
    return location == STANDARD_INPUT or Path(location).is_fifo()


def _lines(location: str, encoding: str, newline: str | None = None) -> Iterator[str]:
    if location != STANDARD_INPUT:
        return lines_of(Path(location), encoding, newline)
    # Unbuffered: at exit, Python would wait for a buffer that the reading thread holds.
    raw = io.FileIO(sys.stdin.fileno(), closefd=False)
    return decoded_lines(raw, "standard input", encoding, newline)


def _table(location: str, reading: Reading, stack: ExitStack) -> Texts:
    if _is_pipe(location):  # Detecting a table's quoting takes more than one pass.
        copy = Path(stack.enter_context(tempfile.TemporaryDirectory()), "piped")
        _save(_lines(location, reading.encoding, newline=""), copy)
        location, reading = str(copy), replace(reading, encoding="")
    table = open_table(location, reading)
    columns = table.columns
    names = [
        name if name.strip() else f"column_{number}"
        for number, name in enumerate(columns.names or [""] * columns.width, start=1)
    ]
    del names[columns.text]
    records: Iterator[Record] = itertools.starmap(Record, table.whole_records())
    for column in reading.group_by:
        if (index := columns.index_of(column)) == columns.text:
            raise TableError(
                f"{quoted(column)} is the column of the texts, and not of their languages."
            )
        among_others = index - (index > columns.text)
        records = map(partial(_with_language, among_others), records)
    return Texts(names, _chunks(records), columns.guess_note())


def _with_language(column: int, record: Record) -> Record:
    return record._replace(language=cell(record.others[column]))


def _save(lines: Iterable[str], copy: Path) -> None:
    size = 0
    try:
        with copy.open("w", encoding="utf-8", newline="") as file:
            for line in lines:
                file.write(line)
                size += bytes_in(line)
                if size > MAX_FILE_BYTES:
                    limit = f"{MAX_FILE_BYTES:,} bytes"
                    raise TableError(f"the limit for a piped table is {limit}. Name a file.")
    except OSError as error:
        raise TableError(f"it cannot be copied to {copy}: {error.strerror}. Name a file.") from None


def _numbered(lines: Iterable[str], as_lines: bool) -> Iterator[Record]:
    for number, line in enumerate(filter(None, lines), start=1):
        if bytes_in(text := line.removesuffix("\n")) > MAX_TEXT_BYTES:
            raise too_long(number)
        if number == 1 and not as_lines:
            _refuse_a_record(text)
        yield Record(number, text, [])


def _refuse_a_record(line: str) -> None:
    way_out = "or --lines if each line is a text."
    if JSON_START.match(line):
        raise TableError(f"this looks like JSON. Pass a file named *.json, {way_out}", 1)
    if fasttext.is_labelled(line):
        raise TableError(f"this has fastText's labels. Pass --text-column text, {way_out}", 1)
    names = (plain_name(name.strip('" ')) for sign in ",;|" for name in line.split(sign))
    if "\t" in line.strip() or not {"text", "label"}.isdisjoint(names):
        raise TableError(f"this looks like a table. Pass --text-column, {way_out}", 1)


def _chunks(records: Iterable[Record]) -> Iterator[list[Record]]:
    chunk, characters = [], 0
    for record in records:
        chunk.append(record)
        characters += len(record.text) + sum(1 + len(cell(value)) for value in record.others)
        if len(chunk) == _TEXTS_AT_ONCE or characters >= _CHARACTERS_AT_ONCE:
            yield chunk
            chunk, characters = [], 0
    if chunk:
        yield chunk


def _as_they_come(records: Iterator[Record]) -> Iterator[list[Record]]:
    """Yield the records that have arrived so far, so that a slow pipe is answered at once."""
    arrived: queue.Queue[Record | Exception | None] = queue.Queue(_TEXTS_AT_ONCE)

    def read() -> None:
        try:
            characters = 0
            for record in records:
                arrived.put(record)
                characters += len(record.text)
                if characters >= _CHARACTERS_AT_ONCE:  # Long texts must not pile up.
                    arrived.join()
                    characters = 0
            arrived.put(None)
        except Exception as error:
            arrived.put(error)

    threading.Thread(target=read, daemon=True).start()
    while True:
        waiting = [arrived.get() for _ in range(max(1, arrived.qsize()))]
        for _ in waiting:
            arrived.task_done()
        if chunk := [item for item in waiting if isinstance(item, Record)]:
            yield chunk
        if isinstance(last := waiting[-1], Exception):
            raise last
        if last is None:
            return
