"""Labels that come as a list with an entry for each annotator, as Argilla writes them."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from xhate_ray.data.tables.columns import plain_name
from xhate_ray.data.tables.label_lists import entries_in, labels_in
from xhate_ray.data.tables.nested import Entries, status_names
from xhate_ray.data.tables.reading import Row, TableError, quoted
from xhate_ray.data.tables.records import InputTable
from xhate_ray.data.tables.values import Votes, cell

_SUBMITTED, _NOT_SUBMITTED = "submitted", ("draft", "discarded", "pending")


def with_responses(table: InputTable, by_majority: bool) -> InputTable:
    """Return the table with votes in the place of such lists."""
    names = [*map(plain_name, table.columns.names)]
    status_of: dict[int, int | None] = {}
    for label in table.columns.labels if names else ():
        if (status := _status_column(table, names, label)) is not None:
            status_of[label] = status
        elif "." in names[label] and isinstance(_first_list(table, label), Entries):
            if not by_majority:
                raise TableError(
                    f"{table.columns.named(label)} lies in a list of objects. If each of those is "
                    "an annotator's, pass --majority."
                )
            status_of[label] = None
    return replace(table, rows=partial(_rows, table, status_of)) if status_of else table


def _status_column(table: InputTable, names: list[str], label: int) -> int | None:
    """Return the column that lists, beside each response, whether it was submitted."""
    for name in status_names(names[label]):
        if name in names and name != names[label] and _first_list(table, names.index(name)):
            return names.index(name)
    return None


def _first_list(table: InputTable, column: int) -> list[Any] | None:
    """Return a column's first list, if it has one. Many records may be unanswered before it."""
    cells = (cells[column] for _, cells in table.body() if column < len(cells))
    return next(filter(None, map(entries_in, cells)), None)


def _rows(table: InputTable, status_of: dict[int, int | None]) -> Iterator[Row]:
    for number, cells in table.body():
        for label, status in status_of.items():
            if max(label, status or 0) >= len(cells):
                continue  # Reading the records refuses this row.
            responses = _entries(cells[label])
            if status is not None:
                responses = _submitted(responses, _entries(cells[status]), number)
            each = [labels_in(cell(one), number) for one in responses if one is not None]
            cells[label] = Votes(each, "no submitted response")
        yield number, cells


def _entries(written: str) -> list[Any]:
    if (entries := entries_in(written)) is not None:
        return entries
    return [written] if written.strip() else []


def _submitted(responses: list[str], statuses: list[str], row: int) -> list[str]:
    statuses = [cell(status).strip().lower() for status in statuses]
    if strange := [one for one in statuses if one not in (_SUBMITTED, *_NOT_SUBMITTED)]:
        known = ", ".join(_NOT_SUBMITTED)
        raise TableError(f"the status {quoted(strange[0])} is not {known} or {_SUBMITTED}.", row)
    if statuses and _SUBMITTED not in statuses:  # Those may have no value.
        return []
    if len(responses) != len(statuses):
        raise TableError(
            f"it has {len(responses):,} responses and {len(statuses):,} statuses.", row
        )
    return [one for one, status in zip(responses, statuses, strict=True) if status == _SUBMITTED]
