"""Make a table of records that name their own values, as those of JSON and Parquet do."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from xhate_ray.data.tables.columns import first_rows, locate, plain_name
from xhate_ray.data.tables.nested import paths_in, status_names, value_at
from xhate_ray.data.tables.reading import MAX_COLUMNS, Reading, TableError
from xhate_ray.data.tables.records import InputTable, Values, as_rows

Objects = Iterator[tuple[int, dict[str, Any]]]
"""Each record, with its row number."""

FIRST_OBJECTS = 1000


def table_of(
    objects: Callable[[], Objects],
    names: list[str],
    form: str,
    reading: Reading,
    class_names: Mapping[str, Sequence[str]] = {},
) -> InputTable:
    nested = partial(_nested_paths, objects)
    paths = _wanted_paths(nested, names, reading)

    def values() -> Iterator[Values]:
        yield -1, [*names, *paths]
        plain = [*map(plain_name, paths)]
        for number, entry in objects():
            yield number, [*map(entry.get, names), *(value_at(entry, path) for path in plain)]

    rows = partial(as_rows, values)
    try:
        columns = locate(first_rows(rows()), reading)
    except TableError as error:
        raise error.naming(nested()) from None
    return InputTable(rows, values, columns, form, class_names=class_names, nested=nested)


def _nested_paths(objects: Callable[[], Objects]) -> list[str]:
    """Return the paths within the first records."""
    paths: dict[str, None] = {}
    for _, entry in itertools.islice(objects(), FIRST_OBJECTS):
        for key, value in entry.items():
            paths |= dict.fromkeys(itertools.islice(paths_in(value, key), MAX_COLUMNS - len(paths)))
    return list(paths)


def _wanted_paths(nested: Callable[[], list[str]], names: list[str], reading: Reading) -> list[str]:
    """Return the paths that options name. No other becomes a column, so none is ever guessed."""
    labels = [name for given in reading.label_columns for name in (given, *given.split(","))]
    given = {*map(plain_name, [reading.text_column, *labels, *reading.group_by])}
    taken = {*map(plain_name, names)}
    if not any("." in name for name in given - taken):
        return []
    wanted = given.union(*map(status_names, labels)) - taken
    return list({plain_name(x): x for x in nested() if plain_name(x) in wanted}.values())


def keys_of(objects: Objects, at_most: int | None) -> list[str]:
    names: dict[str, None] = {}
    for number, entry in itertools.islice(objects, at_most):
        names |= dict.fromkeys(entry)
        if len(names) > MAX_COLUMNS:
            raise TableError(
                f"it has more than {MAX_COLUMNS:,} different keys, which is the limit. "
                "Give each text an object of its own, with the same keys.",
                number,
            )
    return list(names)


def field(record: Any, key: str) -> Any:
    """Return the value of a key in any letter case, or None if this is no object with that key."""
    if not isinstance(record, dict):
        return None
    if key in record:
        return record[key]
    return next((value for name, value in record.items() if name.lower() == key), None)
