"""`policy.toml`, which people edit. A change by a command keeps their comments."""

import re
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal

import pydantic
import tomlkit

from xhate_ray.errors import XhateError, unknown
from xhate_ray.files import read_text, write_text
from xhate_ray.scoring.policy import Policy

POLICY = "policy.toml"
CARD = "README.md"

_NEW_FILE = """\
# How this model's probabilities become flags. Edit it, or let `xhate calibrate` set the values.
#
# A text is abusive from the probability `threshold`. A table such as [languages.de] may give a
# language its own `threshold`, and an `offset`: the higher that is, the lower its probabilities.
# Where quotes cannot be forged, `quotes = "ignore"` scores only a poster's own words.
# A model that knows kinds of abuse has a table for each. A text that reaches the threshold of
# [kinds.threat] is abusive whatever its own probability is.

"""
_IN_CARD = "A text counts as abusive from a probability of"
_Threshold = Annotated[float, pydantic.Field(ge=0, le=1)]


class _Table(pydantic.BaseModel, extra="forbid", strict=True, allow_inf_nan=False):
    pass


class _Language(_Table):
    threshold: _Threshold | None = None
    offset: float | None = None


class _Kind(_Table):
    threshold: _Threshold


class _File(_Table):
    threshold: _Threshold
    quotes: Literal["count", "ignore"] = "count"
    languages: dict[str, _Language] = {}
    kinds: dict[str, _Kind] = {}


_TABLES = {"": _File, "languages": _Language, "kinds": _Kind}


def read_policy(folder: Path) -> Policy:
    path = folder / POLICY
    try:
        content = _File.model_validate(tomllib.loads(read_text(path, most_megabytes=1)))
    except pydantic.ValidationError as invalid:
        raise XhateError(f"{path}: {_explained(invalid.errors()[-1])}") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise XhateError(f"{path} is not valid TOML: {error}.") from None
    tables = {name.lower(): table for name, table in content.languages.items()}
    if len(tables) < len(content.languages):
        raise XhateError(f"{path}: a language has two tables, in different letter case. Join them.")
    thresholds = {name: x.threshold for name, x in tables.items() if x.threshold is not None}
    offsets = {name: x.offset for name, x in tables.items() if x.offset is not None}
    kinds = {name.lower(): table.threshold for name, table in content.kinds.items()}
    return Policy(content.threshold, thresholds, offsets, content.quotes == "count", kinds)


def _explained(problem: Any) -> str:
    *tables, key = map(str, problem["loc"])
    if problem["type"] == "extra_forbidden":
        cause = unknown("key", key, _TABLES[tables[0] if tables else ""].model_fields)
        return f"[{'.'.join(tables)}]: {cause}" if tables else cause
    if problem["type"] == "missing" and tables:
        return f"[{'.'.join(tables)}] has no {key}."
    if problem["type"] == "missing":
        return f"it has no {key}. Write one above the first table, such as {key} = 0.5."
    if problem["type"] == "literal_error":
        return f"{key} must be {problem['ctx']['expected']}."
    if problem["type"].endswith("than_equal"):
        return f"{'.'.join([*tables, key])} is a probability, from 0 to 1."
    wanted = "a number" if problem["type"] in ("float_type", "finite_number") else "a table"
    return f"{'.'.join([*tables, key])} must be {wanted}."


def entries(policy: Policy) -> dict[tuple[str, ...], float]:
    """Return each value by its place in the file."""
    found: dict[tuple[str, ...], float] = {("threshold",): policy.threshold}
    for language in policy.languages:
        for key, values in ("offset", policy.offsets), ("threshold", policy.language_thresholds):
            if language in values:
                found["languages", language, key] = values[language]
    for kind, threshold in policy.kind_thresholds.items():
        found["kinds", kind, "threshold"] = threshold
    return found


def write_policy(folder: Path, policy: Policy) -> None:
    """Set the policy's values in the file, and in the card."""
    path = folder / POLICY
    document = tomlkit.parse(read_text(path) if path.exists() else _NEW_FILE)
    if not policy.counts_quotes:
        document.setdefault("quotes", "ignore")
    for (*tables, key), value in entries(policy).items():
        table: Any = document
        for name in tables:
            name = next((written for written in table if written.lower() == name), name)
            table = table.setdefault(name, tomlkit.table(is_super_table=name == tables[0]))
        if table.get(key) != value:
            table[key] = value
    write_text(path, tomlkit.dumps(document))
    update_card(folder, policy)


def update_card(folder: Path, policy: Policy) -> None:
    if (card := folder / CARD).is_file():
        text = card.read_text(encoding="utf-8")
        write_text(card, re.sub(f"(?m)^{_IN_CARD} .*$", lambda _: in_words(policy), text))


def in_words(policy: Policy) -> str:
    """Return the card's paragraph on the policy."""
    parts = [f"{_IN_CARD} {policy.threshold:.4g}"]
    for (*tables, key), value in entries(policy).items():
        if tables:
            parts.append(f"the {key} of {tables[-1]} is {value:.4g}")
    if not policy.counts_quotes:
        parts.append("quotes are ignored")
    return (
        f"{'; '.join(parts)}. An edit of {POLICY} overrules this. The scores on this card were "
        "measured when it was exported, and do not follow later changes."
    )
