"""Open a file of any supported kind, or a hub data set, as a table."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from xhate_ray.data.corpus_sources import HUB
from xhate_ray.data.tables import fasttext, label_studio, sizes
from xhate_ray.data.tables.delimited import delimited_table
from xhate_ray.data.tables.hub import hub_table
from xhate_ray.data.tables.json_records import json_objects
from xhate_ray.data.tables.objects import FIRST_OBJECTS, Objects, field, keys_of, table_of
from xhate_ray.data.tables.opening import JSON, WORKBOOKS, kind_of, lines_of
from xhate_ray.data.tables.reading import Reading, TableError
from xhate_ray.data.tables.records import InputTable
from xhate_ray.data.tables.workbooks import workbook_table


def open_table(location: str, reading: Reading) -> InputTable:
    if location.startswith(HUB):
        return hub_table(location, reading)
    path = Path(location)
    if path.is_fifo() or path.is_char_device():
        raise TableError("a table is read more than once, and a pipe cannot be. Save it as a file.")
    kind = kind_of(path)
    if kind in WORKBOOKS:
        return workbook_table(path, reading)
    if kind == ".parquet":
        from xhate_ray.data.tables.parquet import parquet_table

        return parquet_table(path, reading)
    if kind in JSON:
        return _json_table(path, reading)
    if reading.labelled:
        sizes.check_lines(path, reading.encoding)
    lines = partial(lines_of, path, reading.encoding)
    if not reading.separator and fasttext.fits(lines()):
        return fasttext.table(lines, reading)
    return delimited_table(lines, reading)


def _json_table(path: Path, reading: Reading) -> InputTable:
    form, objects = json_objects(path, reading)
    if label_studio.fits(objects()):
        return label_studio.table(objects, reading)
    records = partial(with_plain_texts, objects)
    # Predictions repeat every key in their output, even one that only the last object has.
    names = keys_of(records(), FIRST_OBJECTS if reading.labelled else None)
    return table_of(records, names, form, reading)


def with_plain_texts(objects: Callable[[], Objects]) -> Objects:
    """Join the pieces in which Telegram's export writes a text with a link or a bold word."""
    for number, record in objects():
        text = record.get("text")
        if isinstance(text, list) and record.get("type") == "message":
            pieces = [piece if isinstance(piece, str) else field(piece, "text") for piece in text]
            if all(isinstance(piece, str) for piece in pieces):
                record["text"] = "".join(pieces)
        yield number, record
