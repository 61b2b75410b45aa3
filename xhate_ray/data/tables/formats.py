"""Open a file of any supported kind, or a hub data set, as rows of text cells."""

import gzip
import io
import itertools
import json
import zlib
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import IO, Any

from xhate_ray.data.corpus_sources import HUB
from xhate_ray.data.tables.columns import first_rows, locate
from xhate_ray.data.tables.delimited import delimited_table
from xhate_ray.data.tables.reading import Reading, Row, TableError, quoted
from xhate_ray.data.tables.records import Table
from xhate_ray.errors import XhateError, unknown

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_FIRST_OBJECTS = 1000


def open_table(location: str, reading: Reading) -> Table:
    path = Path(location)
    if (kind := kind_of(path)) in _WORKBOOKS:
        return _workbook(path, reading)
    if location.startswith(HUB):
        form, objects = "a hub data set", partial(_hub_objects, location)
    elif kind == ".parquet":
        form, objects = "Parquet", partial(_parquet_objects, path)
    elif kind in (".jsonl", ".ndjson", ".json"):
        form, objects = "JSON Lines", partial(_json_objects, path, reading.encoding)
    else:
        return delimited_table(partial(lines_of, path, reading.encoding), reading)
    first = itertools.islice(objects(), _FIRST_OBJECTS)
    names = list(dict.fromkeys(name for _, entry in first for name in entry))

    def rows() -> Iterator[Row]:
        yield -1, names
        for number, entry in objects():
            yield number, [_cell(entry.get(name)) for name in names]

    return Table(rows, locate(first_rows(rows()), reading), form)


def kind_of(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def lines_of(path: Path, encoding: str) -> Iterator[str]:
    with _opened(path) as file:
        yield from decoded_lines(file, path, encoding)


def decoded_lines(raw: Any, place: object, encoding: str) -> Iterator[str]:
    """With `\\n` for every kind of line end."""
    way_out = "Name its encoding with --encoding, such as cp1252 or utf-16."
    try:
        with io.TextIOWrapper(raw, encoding or "utf-8") as file:
            first = file.readline().removeprefix("\ufeff")
            if "\0" in first:
                raise UnicodeError
            yield first
            yield from file
    except UnicodeError:
        raise XhateError(f"{place} is not {encoding or 'UTF-8'}. {way_out}") from None
    except LookupError:
        raise XhateError(f'{place}: there is no encoding "{encoding}". {way_out}') from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise XhateError(f"{place} is no whole gzip file: {error}.") from None


def _opened(path: Path) -> Any:
    try:
        return gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")
    except OSError as error:
        raise XhateError(f"{path}: {error.strerror}.") from None


def _cell(value: Any) -> str:
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return str(int(value))  # A workbook has no other numbers.
    if isinstance(value, bool):
        return str(value).upper()
    return "" if value is None else str(value)


def _workbook(path: Path, reading: Reading) -> Table:
    from python_calamine import CalamineError, CalamineWorkbook

    file: IO[bytes]
    try:
        with _opened(path) as file:
            book = CalamineWorkbook.from_filelike(file)
        if reading.sheet and reading.sheet not in book.sheet_names:
            raise TableError(unknown("sheet", reading.sheet, book.sheet_names))
        names = [reading.sheet] if reading.sheet else book.sheet_names
        sheets = {n: book.get_sheet_by_name(n).to_python(skip_empty_area=False) for n in names}
    except (CalamineError, OSError, EOFError) as error:
        raise TableError(f"it is no workbook that can be read: {error}.") from None
    tables, errors = {}, []
    for name, cells in sorted(sheets.items(), key=lambda sheet: -len(sheet[1])):
        rows = partial(_sheet_rows, cells)
        try:
            tables[name] = Table(rows, locate(first_rows(rows()), reading), f"sheet {quoted(name)}")
        except TableError as error:
            errors.append(error)
    if len(tables) > 1:
        raise TableError(f"the sheets {', '.join(map(quoted, tables))} all fit. Pass --sheet.")
    if not tables:
        raise errors[0]
    return tables.popitem()[1]


def _sheet_rows(cells: Iterable[Iterable[Any]]) -> Iterator[Row]:
    return ((number, [*map(_cell, row)]) for number, row in enumerate(cells, start=1))


def _json_objects(path: Path, encoding: str) -> Iterator[tuple[int, dict[str, Any]]]:
    # Numbers stay as they are written, since a text may be one.
    decode = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str).decode
    for number, line in enumerate(lines_of(path, encoding), start=1):
        if not line.strip():
            continue
        try:
            if not isinstance(entry := decode(line), dict):
                raise ValueError("it is no object")
            if "\\ud" in line.lower():
                json.dumps(entry, ensure_ascii=False).encode()  # Half a surrogate pair is no text.
        except (ValueError, RecursionError) as error:
            cause = getattr(error, "msg", None) or getattr(error, "reason", error)
            raise TableError(f"each line must be one JSON object: {cause}.", number) from None
        yield number, entry


def _parquet_objects(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    import pyarrow.parquet

    try:
        with _opened(path) as file:
            batches = pyarrow.parquet.ParquetFile(file).iter_batches(batch_size=4096)
            yield from enumerate((row for batch in batches for row in batch.to_pylist()), start=1)
    except (pyarrow.ArrowException, OSError, EOFError) as error:
        raise TableError(f"it is no Parquet file that can be read: {error}") from None


def _hub_objects(location: str) -> Iterator[tuple[int, dict[str, Any]]]:
    import datasets

    if location.count(":") not in (2, 3):
        raise TableError("name it as hf:OWNER/NAME:SPLIT or hf:OWNER/NAME:CONFIG:SPLIT.")
    *name_and_config, split = location.removeprefix(HUB).split(":")
    try:
        rows = datasets.load_dataset(*name_and_config, split=split, streaming=True)
        yield from enumerate(rows, start=1)
    except Exception as error:  # The hub's client raises its HTTP library's errors too.
        raise TableError(f"it could not be read: {str(error).splitlines()[0]}") from error
