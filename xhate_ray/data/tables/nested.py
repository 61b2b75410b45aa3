"""Reach into a record's objects and lists by a dotted path, such as `responses.label.value`."""

from collections.abc import Iterator
from typing import Any

from xhate_ray.data.tables.columns import plain_name


class Entries(list[Any]):
    """What a path finds in each object of a list."""


def value_at(value: Any, path: str) -> Any:
    """Return the value at a plain path, or None. A key may hold dots of its own."""
    if isinstance(value, list):
        return Entries(value_at(entry, path) for entry in value)
    if not isinstance(value, dict):
        return None
    for key, inner in value.items():
        name = plain_name(str(key))
        if path == name:
            return inner
        rest = path.removeprefix(f"{name}.")
        if rest != path and (found := value_at(inner, rest)) is not None:
            return found
    return None


def paths_in(value: Any, path: str) -> Iterator[str]:
    """Yield the path of each plain value, or list of plain values, that lies within a value."""
    for entry in value if isinstance(value, list) else [value]:
        if not isinstance(entry, dict):
            continue
        for key, inner in entry.items():
            below = list(dict.fromkeys(paths_in(inner, f"{path}.{key}")))
            if below or isinstance(inner, dict):
                yield from below
            else:
                yield f"{path}.{key}"


def status_names(column: str) -> list[str]:
    """Return where the status of a column's responses may stand, the nearest place first."""
    parts = plain_name(column).split(".")
    return [".".join([*parts[:end], "status"]) for end in range(len(parts), 0, -1)]
