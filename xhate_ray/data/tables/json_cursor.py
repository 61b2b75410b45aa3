"""Decode JSON piece by piece, holding only as much of a file as one record needs."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from xhate_ray.data.tables.opening import decoded, opened
from xhate_ray.data.tables.reading import MAX_JSON_DEPTH, MAX_ROW_BYTES, TableError, bytes_in
from xhate_ray.data.tables.values import Number
from xhate_ray.reading.texts import whole_characters

_BLOCK = 1 << 16
_NEAR_THE_END = 16  # A number or a word that ends this near to a block's end may go on.
_VISIBLE = re.compile(r"[^\s\ufeff]")
_SURROGATE = re.compile(r"\\ud[89a-f]", re.IGNORECASE)
_TOO_DEEP = f"it is nested more than {MAX_JSON_DEPTH} levels deep, which is the limit."
# Numbers stay as they are written, since a text may be one. pandas writes NaN for no value.
_DECODER = json.JSONDecoder(
    parse_int=Number,
    parse_float=Number,
    parse_constant=lambda word: None if word == "NaN" else word,
)


def line_value(line: str, row: int) -> Any:
    try:
        return _checked(_DECODER.decode(line), line, row)
    except json.JSONDecodeError as error:
        raise TableError(
            "each line must be one JSON object, or the file one array of objects: "
            f"{error.msg.removesuffix(' at')} at character {error.colno:,}.",
            row,
        ) from None
    except RecursionError:
        raise TableError(_TOO_DEEP, row) from None


@contextmanager
def cursor_in(path: Path, encoding: str) -> Iterator["Cursor"]:
    with opened(path) as raw, decoded(raw, path, encoding) as file:
        yield Cursor(file)


class Cursor:
    def __init__(self, file: TextIO) -> None:
        self._file, self._held, self._at = file, file.read(_BLOCK), 0
        if "\0" in self._held[:4]:  # UTF-16 can pass for UTF-8.
            raise UnicodeError

    def peek(self) -> str:
        """Return the next character that is not white space, or an empty string at the end."""
        while not (found := _VISIBLE.search(self._held, self._at)):
            if len(self._held) - self._at > MAX_ROW_BYTES or not self._read_more():
                return ""
        self._at = found.start()
        return found[0]

    def enter(self) -> Iterator[str]:
        """Enter an object or an array, and stop before each value, which the caller must read.

        An array's keys are its indexes.
        """
        is_object = self.peek() == "{"
        noun, end = ("object", "}") if is_object else ("array", "]")
        self._at += 1
        number = 0
        while not self._take(end):
            number += 1
            if not self.peek():
                raise TableError(f"the JSON {noun} is never closed. Is the file cut off?", number)
            if number > 1 and not self._take(","):
                raise TableError(f"a comma is missing before this entry of the {noun}.", number)
            key = self.value(number) if is_object else str(number - 1)
            if is_object and not (type(key) is str and self._take(":")):
                raise TableError("this entry of the object is no JSON: it has no key.", number)
            yield key

    def entries(self) -> Iterator[tuple[str, Any]]:
        """Yield the keys and values of an object or an array."""
        return ((key, self.value(row)) for row, key in enumerate(self.enter(), start=1))

    def value(self, row: int = 0) -> Any:
        self.peek()
        while True:
            try:
                value, end = _DECODER.raw_decode(self._held, self._at)
            except RecursionError:
                raise TableError(_TOO_DEEP, row) from None
            except json.JSONDecodeError as error:
                is_cut = error.msg.startswith("Unterminated") or self._is_near_the_end(error.pos)
                if is_cut:
                    _check_size(self._held[self._at :], row)
                if is_cut and self._read_more():
                    continue
                cause = error.msg.removesuffix(" at")
                raise TableError(f"this entry is no JSON: {cause}.", row) from None
            source = self._held[self._at : end]
            _check_size(source, row)
            if isinstance(value, Number) and self._is_near_the_end(end) and self._read_more():
                continue
            self._at += len(source)
            return _checked(value, source, row)

    def _take(self, sign: str) -> bool:
        if is_next := self.peek() == sign:
            self._at += 1
        return is_next

    def _is_near_the_end(self, place: int) -> bool:
        return len(self._held) - place < _NEAR_THE_END

    def _read_more(self) -> bool:
        rest = self._held[self._at :]
        # Doubling the buffer keeps the time to decode a long entry linear.
        more = self._file.read(max(_BLOCK, min(len(rest), MAX_ROW_BYTES + 1 - len(rest))))
        self._held, self._at = rest + more, 0
        return bool(more)


def _check_size(source: str, row: int) -> None:
    if bytes_in(source) > MAX_ROW_BYTES:
        raise TableError(
            f"an entry has more than {MAX_ROW_BYTES:,} bytes, which is the limit.", row
        )


def _checked(value: Any, source: str, row: int) -> Any:
    if source.count("[") + source.count("{") > MAX_JSON_DEPTH and _depth(value) > MAX_JSON_DEPTH:
        raise TableError(_TOO_DEEP, row)
    return _mended(value) if _SURROGATE.search(source) else value


def _mended(value: Any) -> Any:
    if isinstance(value, dict):
        return {_mended(key): _mended(one) for key, one in value.items()}
    if isinstance(value, list):
        return [*map(_mended, value)]
    return whole_characters(value) if type(value) is str else value


def _depth(value: Any) -> int:
    depth, level = 0, [value]
    while level := [one for one in level if isinstance(one, dict | list)]:
        depth += 1
        level = [x for one in level for x in (one.values() if isinstance(one, dict) else one)]
    return depth
