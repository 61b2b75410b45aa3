"""The labels in a cell that holds several, as doccano, Label Studio, fastText and pandas write."""

import json
import re
from contextlib import suppress
from typing import Any

from xhate_ray.data.tables.reading import NestedError, quoted
from xhate_ray.data.tables.values import Nested, cell

_DOCCANO = re.compile(r"[^#]+(#[^#]+)+")
_FASTTEXT = re.compile(r"\s+(?=__label__)", re.IGNORECASE)
_FLAT_LIST = re.compile(r"\[[^\[\]{}]*\]")
_PRINTED_MEMBER = re.compile(r"""\s*(?:"([^"]*)"|'([^']*)'|([^,]+))""")


def labels_in(written: str, row: int = 0) -> list[str]:
    """Return a list's members, or else the one label. An empty list has none."""
    value = _value(written)
    if isinstance(value, dict) and [*map(str.lower, value)] == ["choices"]:
        (value,) = value.values()
    members = value if isinstance(value, list) else [value]
    if any(isinstance(member, list | dict) for member in members):
        raise NestedError(
            f"its label {quoted(written)} holds lists or objects, as marked spans do. Give each "
            "text one label, or a plain list of them.",
            row,
        )
    return [*map(cell, members)]


def entries_in(written: str) -> list[Any] | None:
    """Return the entries of a cell that is a list, and None for any other."""
    is_list = isinstance(written, Nested) or written.lstrip().startswith("[")
    value = _value(written) if is_list else None
    return value if isinstance(value, list) else None


def _value(written: str) -> Any:
    if isinstance(written, Nested):
        return written.value
    written = written.strip()
    if written.startswith(("[", "{")):
        with suppress(ValueError, RecursionError):
            return json.loads(written)
    if _FLAT_LIST.fullmatch(written):  # Python and NumPy print lists with single quotes.
        return ["".join(groups) for groups in _PRINTED_MEMBER.findall(written[1:-1].strip())]
    return written.split("#") if _DOCCANO.fullmatch(written) else _FASTTEXT.split(written)
