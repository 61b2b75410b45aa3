"""`policy.toml`, which people edit. A change by a command keeps their comments."""

import re
import tomllib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

import pydantic
import tomlkit
from tomlkit.items import AoT, Table

from xhate_ray.errors import XhateError, unknown
from xhate_ray.files import read_text, write_text
from xhate_ray.scoring.policy import HIDE, OF_KINDS, OF_LANGUAGES, REVIEW, Key, Policy

POLICY = "policy.toml"
CARD = "README.md"
MOST_MEGABYTES = 4

_NEW_FILE = """\
# How this model's probabilities become flags and actions. Edit it, or let `xhate calibrate` do so.
#
# A text is abusive from the probability `threshold`, and its action is then review. To move that
# tier alone, set `review`. Nothing is hidden until you set `hide`, as in hide = 0.95.
# A table such as [languages.de] may give a language its own three, and an `offset`: the higher
# that is, the lower its probabilities. A model that knows kinds of abuse has a table for each,
# with the same three. A text that reaches the threshold of threats is always abusive.
# Where quotes cannot be forged, quotes = "ignore" scores only a poster's own words.
# The model never reads the words of allow = ["..."], and those of deny = ["..."] are flagged.

"""
_IN_CARD = "A text counts as abusive from a probability of"
_MARKER = "xhate-ray-looks-for-this-line"
_Threshold = Annotated[float, pydantic.Field(ge=0, le=1)]
_WANTED = {
    **dict.fromkeys(("float_type", "finite_number"), "a number"),
    "list_type": 'a list, as in ["one", "two words"]',
    "string_type": "text in quotation marks",
}


class _Table(pydantic.BaseModel, extra="forbid", strict=True, allow_inf_nan=False):
    review: _Threshold | None = None
    hide: _Threshold | None = None


class _Language(_Table):
    threshold: _Threshold | None = None
    offset: float | None = None


class _Kind(_Table):
    threshold: _Threshold


class _File(_Table):
    threshold: _Threshold
    quotes: Literal["count", "ignore"] = "count"
    allow: list[str] = []
    deny: list[str] = []
    languages: dict[str, _Language] = {}
    kinds: dict[str, _Kind] = {}


_TABLES: dict[str, type[_Table]] = {"": _File, OF_LANGUAGES: _Language, OF_KINDS: _Kind}


def read_policy(folder: Path) -> Policy:
    path = folder / POLICY
    try:
        content = _File.model_validate(tomllib.loads(read_text(path, MOST_MEGABYTES)))
    except pydantic.ValidationError as invalid:
        problem = min(invalid.errors(), key=lambda one: one["type"] == "missing")
        raise mistake(folder, problem["loc"], _explained(problem)) from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise XhateError(f"{path} is not valid TOML: {error}.") from None
    tables: dict[Key, _Table] = {(): content}
    for group in (OF_LANGUAGES, OF_KINDS):
        for name, table in getattr(content, group).items():
            if tables.setdefault((group, name.lower()), table) is not table:
                cause = f"{name} has two tables, in different letter case. Join them."
                raise mistake(folder, (group, name), cause)
    values = {
        (*place, key): value
        for place, table in tables.items()
        for key, value in table
        if isinstance(value, float)
    }
    policy = Policy(content.threshold, counts_quotes=content.quotes == "count")
    policy = replace(policy, allow=tuple(content.allow), deny=tuple(content.deny)).with_values(
        values
    )
    if key := hides_too_early(policy):
        raise mistake(folder, key, f"{'.'.join(key)} is below {REVIEW}. Swap the two.")
    return policy


def hides_too_early(policy: Policy) -> Key | None:
    """Return a `hide` that is lower than the `review` beside it."""
    hides = (key for key in policy.tiers if key[-1] == HIDE)
    wrong = (key for key in hides if policy.tiers[key] < policy.tiers.get((*key[:-1], REVIEW), 0))
    return next(wrong, None)


def mistake(folder: Path, place: Sequence[str | int], cause: str) -> XhateError:
    """Return the error for a value of the file, with its line."""
    path = folder / POLICY
    line = _line_of(read_text(path), place)
    return XhateError(f"{path}{f', line {line}' if line else ''}: {cause}")


def _line_of(text: str, place: Sequence[str | int]) -> int:
    """Mark the value and write the file out again, since no parser tells positions."""
    document = tomlkit.parse(text)
    parent: Any = None
    item: Any = document
    key: str | int = ""
    for name in place:
        if isinstance(name, str) and name not in item:
            if not (spelled := [written for written in item if written.lower() == name]):
                break
            name = spelled[0]
        parent, key, item = item, name, item[name]
    while isinstance(item, AoT) or (isinstance(item, dict) and _lacks_a_header(item) and parent):
        key = 0 if isinstance(item, AoT) else next(iter(item))
        parent, item = item, item[key]
    if isinstance(item, Table):
        item.comment(_MARKER)
    elif parent is not None:
        parent[key] = _MARKER
    before, found, _ = tomlkit.dumps(document).partition(_MARKER)
    return before.count("\n") + 1 if found else 0


def _lacks_a_header(table: dict[str, Any]) -> bool:
    return bool(table) and (not isinstance(table, Table) or table.is_super_table())


def _explained(problem: Any) -> str:
    *tables, key = (part for part in problem["loc"] if isinstance(part, str))
    name, kind = ".".join([*tables, key]), problem["type"]
    if kind == "extra_forbidden":
        if tables and key in _File.model_fields:
            return f"{key} belongs above the first table."
        cause = unknown("key", key, _TABLES[tables[0] if tables else ""].model_fields)
        return f"[{'.'.join(tables)}]: {cause}" if tables else cause
    if kind == "missing" and tables:
        return f"[{'.'.join(tables)}] has no {key}."
    if kind == "missing":
        return f"it has no {key}. Write one above the first table, such as {key} = 0.5."
    if kind == "literal_error":
        return f"{key} must be {problem['ctx']['expected']}."
    if kind.endswith("than_equal"):
        return f"{name} is a probability, from 0 to 1."
    subject = f"each entry of {name}" if kind == "string_type" else name
    return f"{subject} must be {_WANTED.get(kind, 'a table')}."


def write_policy(folder: Path, policy: Policy) -> None:
    """Set the policy's values in the file, and in the card."""
    path = folder / POLICY
    document = tomlkit.parse(read_text(path) if path.exists() else _NEW_FILE)
    for (*tables, key), value in policy.values.items():
        table: Any = document
        for name in tables:
            name = next((written for written in table if written.lower() == name), name)
            table = table.setdefault(name, tomlkit.table(is_super_table=name == tables[0]))
        if table.get(key) != value:
            table[key] = value
    if not policy.counts_quotes:
        document.setdefault("quotes", "ignore")
    for name, listed in ("allow", policy.allow), ("deny", policy.deny):
        if listed and name not in document:
            document[name] = tomlkit.item(list(listed)).multiline(True)
    write_text(path, tomlkit.dumps(document))
    update_card(folder, policy)


def update_card(folder: Path, policy: Policy) -> None:
    if (card := folder / CARD).is_file():
        text = card.read_text(encoding="utf-8")
        write_text(card, re.sub(f"{_IN_CARD} .*", lambda _: in_words(policy), text))


def in_words(policy: Policy) -> str:
    """Return the card's paragraph on the policy."""
    parts = [f"{_IN_CARD} {policy.threshold:.4g}"]
    for (*tables, key), value in list(policy.values.items())[1:]:
        name = f"threshold to {key}" if key in (REVIEW, HIDE) else key
        parts.append(f"the {name}{f' of {tables[-1]}' if tables else ''} is {value:.4g}")
    if not policy.counts_quotes:
        parts.append("quotes are ignored")
    if policy.allow or policy.deny:
        parts.append(f"its lists allow {len(policy.allow):,} and deny {len(policy.deny):,} entries")
    return (
        f"{'; '.join(parts)}. An edit of {POLICY} overrules this. The scores on this card were "
        "measured when it was exported, without any lists, and do not follow later changes."
    )
