"""What `xhate predict` prints: each record's answer, and then the record's other columns."""

import csv
import io
from collections.abc import Iterable, Sequence
from typing import Any

from xhate_ray.data.tables.columns import plain_name
from xhate_ray.data.tables.values import as_json, as_text
from xhate_ray.files.spreadsheets import spreadsheet_text
from xhate_ray.predicting.answers import Answer

COLUMNS = ("row", "probability", "abusive", "text", "windows")


def column_names(own: Sequence[str], others: Sequence[str]) -> list[str]:
    """Return the output's column names. An input column is renamed only if its name is taken."""
    names = dict.fromkeys(own)
    ours, given = set(names), set(others)
    for number, name in enumerate(others, start=1):
        stem = f"input_{name}" if plain_name(name) in ours else name
        unique = stem
        while unique in names or (unique != name and unique in given):
            unique = f"{stem}_{number}"
            stem = unique
        names[unique] = None
    return list(names)


def kind_columns(kinds: Sequence[str], is_json: bool) -> list[str]:
    if not kinds:
        return []
    return [*(["kinds"] if is_json else (f"kinds.{kind}" for kind in kinds)), "likely_kinds"]


def kind_values(answer: Answer, kinds: Sequence[str], is_json: bool) -> list[Any]:
    rounded = {name: round(probability, 6) for name, probability in answer.kinds.items()}
    if not kinds:
        return []
    if is_json:
        return [rounded, list(answer.likely_kinds)]
    return [*map(rounded.get, kinds), " ".join(answer.likely_kinds)]


def json_line(names: Sequence[str], values: Sequence[Any]) -> str:
    return as_json(dict(zip(names, values, strict=True)))


def csv_line(values: Sequence[Any]) -> str:
    line = io.StringIO()
    # With its own line end, the writer quotes a lone \r too.
    csv.writer(line).writerow(spreadsheet_text(as_text(value)) for value in values)
    return line.getvalue().removesuffix("\r\n")


def sheet_text(rows: Iterable[Sequence[Any]]) -> str:
    """Return a CSV file for a spreadsheet, which needs the first mark to read it as UTF-8."""
    return "\ufeff" + "".join(f"{csv_line(row)}\n" for row in rows)
