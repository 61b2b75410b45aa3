"""Unlabelled texts as they come: a table's column, or one text a line."""

import io
import itertools
import queue
import shutil
import sys
import tempfile
import threading
from collections.abc import Iterable, Iterator
from pathlib import Path

from xhate_ray.data.tables.columns import plain_name
from xhate_ray.data.tables.formats import decoded_lines, kind_of, lines_of, open_table
from xhate_ray.data.tables.reading import MAX_TEXT_CHARACTERS, Reading, TableError
from xhate_ray.data.tables.records import too_long

STANDARD_INPUT = "-"
Numbered = tuple[int, str]

_TEXTS_AT_ONCE = 512


def texts_in(location: str, reading: Reading, as_lines: bool) -> Iterator[list[Numbered]]:
    """In chunks. Standard input and .txt files are lines, unless an option speaks of a table."""
    piped = location == STANDARD_INPUT
    is_plain = piped or kind_of(Path(location)) in ("", ".txt")
    is_table = reading != Reading(encoding=reading.encoding, labelled=False) or not is_plain
    try:
        if is_table and not as_lines:
            yield from _chunks(_column(location, reading))
        elif piped:
            # Unbuffered: at exit, Python would wait for a buffer that the reading thread holds.
            raw = io.FileIO(sys.stdin.fileno(), closefd=False)
            lines = decoded_lines(raw, "standard input", reading.encoding)
            yield from _as_they_come(_numbered(lines, as_lines))
        else:
            yield from _chunks(_numbered(lines_of(Path(location), reading.encoding), as_lines))
    except TableError as error:
        raise error.located("standard input" if piped else location) from None


def _column(location: str, reading: Reading) -> Iterator[Numbered]:
    with tempfile.NamedTemporaryFile() as copy:
        if location == STANDARD_INPUT:  # Settling a table's quoting takes more than one pass.
            shutil.copyfileobj(sys.stdin.buffer, copy)
            copy.flush()
            location = copy.name
        yield from ((row, text) for row, text, _ in open_table(location, reading).records())


def _numbered(lines: Iterable[str], as_lines: bool) -> Iterator[Numbered]:
    for number, line in enumerate(filter(None, lines), start=1):
        if len(text := line.removesuffix("\n")) > MAX_TEXT_CHARACTERS:
            raise too_long(number)
        if number == 1 and not as_lines and _looks_like_a_record(text):
            raise TableError(
                "this looks like a table. Pass --text-column, or --lines if each line is a text.", 1
            )
        yield number, text


def _looks_like_a_record(line: str) -> bool:
    names = (plain_name(cell.strip('" ')) for sign in ",;|" for cell in line.split(sign))
    return "\t" in line.strip() or line.startswith('{"') or not {"text", "label"}.isdisjoint(names)


def _chunks(texts: Iterator[Numbered]) -> Iterator[list[Numbered]]:
    while chunk := list(itertools.islice(texts, _TEXTS_AT_ONCE)):
        yield chunk


def _as_they_come(texts: Iterator[Numbered]) -> Iterator[list[Numbered]]:
    """A slow pipe gets each answer at once, and a fast one full chunks."""
    arrived: queue.Queue[Numbered | Exception | None] = queue.Queue(_TEXTS_AT_ONCE)

    def read() -> None:
        try:
            for text in texts:
                arrived.put(text)
            arrived.put(None)
        except Exception as error:
            arrived.put(error)

    threading.Thread(target=read, daemon=True).start()
    while True:
        waiting = [arrived.get() for _ in range(max(1, arrived.qsize()))]
        if chunk := [item for item in waiting if isinstance(item, tuple)]:
            yield chunk
        if isinstance(last := waiting[-1], Exception):
            raise last
        if last is None:
            return
