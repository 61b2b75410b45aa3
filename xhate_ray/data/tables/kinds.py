"""Read a table's kinds of abuse: from its labels, or from a column for each."""

import re
from collections.abc import Container, Sequence

from xhate_ray.data.kinds import UNKNOWN, Kinds
from xhate_ray.data.repeats import known_majority
from xhate_ray.data.tables.labels import Classes, Vote, canonical, is_unlabelled, number_in
from xhate_ray.data.tables.reading import Reading, TableError, quoted
from xhate_ray.data.tables.records import InputTable

MOST_KINDS, LONGEST_NAME = 30, 40
_ANSWERS = {"1": 1, "yes": 1, "0": 0, "no": 0}


def name_of_kind(word: str) -> str:
    """Return a name that can stand in a file's name, a column or a policy."""
    return re.sub(r"[\W_]+", "_", canonical(word)).strip("_")


def named_kinds(reading: Reading) -> tuple[dict[str, list[str]], dict[str, list[str]]]:
    """Return the labels of each kind, and the columns of each. A kind may have several."""
    of_labels, of_columns = (
        _by_name(entries, reading.commas_separate)
        for entries in (reading.kind_labels, reading.kind_columns)
    )
    if both := of_labels.keys() & of_columns.keys():
        raise TableError(f"the kind {min(both)} is in both --kind-labels and --kind-columns.")
    if len(of_labels) + len(of_columns) > MOST_KINDS:
        raise TableError(f"it has more than {MOST_KINDS} kinds, which is the limit.")
    return of_labels, of_columns


def _by_name(entries: Sequence[str], commas_separate: bool) -> dict[str, list[str]]:
    if commas_separate:
        entries = [piece for entry in entries for piece in entry.split(",") if piece.strip()]
    found: dict[str, list[str]] = {}
    for entry in entries:
        given, _, source = entry.partition("=")
        if not 0 < len(name := name_of_kind(given)) <= LONGEST_NAME:
            raise TableError(
                f"the kind {quoted(given)} needs a name of 1 to {LONGEST_NAME} letters or digits. "
                "Give it one, as in threat=T."
            )
        found.setdefault(name, []).append((source or given).strip())
    return found


def kinds_in_labels(
    labels_of: dict[str, list[str]], votes: Sequence[tuple[Vote, ...]], classes: Classes
) -> Kinds:
    """A text has a kind if most votes give it one of that kind's labels."""
    kinds, distinct = {}, set(votes)
    for name, written in labels_of.items():
        labels = {*map(canonical, written)}
        if wrong := [label for label in labels if classes.of.get(label, 1) != 1]:
            raise TableError(f"--kind-labels: {quoted(wrong[0])} is no label of abusive texts.")
        value_of = {
            some: known_majority(
                [int(bool(labels & {*one})) for one in some if classes.of_vote(one) is not None]
            )
            for some in distinct
        }
        kinds[name] = tuple(map(value_of.__getitem__, votes))
    return kinds


def kinds_in_columns(
    columns_of: dict[str, list[str]], table: InputTable, reading: Reading, left_out: Container[int]
) -> Kinds:
    """A text has a kind if any of its columns says so, and lacks it if all of them do."""
    if not columns_of:
        return {}
    try:
        indices = {name: [*map(table.columns.index_of, x)] for name, x in columns_of.items()}
    except TableError as error:
        raise TableError(f"--kind-columns: {error}") from None
    kinds: dict[str, list[int]] = {name: [] for name in indices}
    for place, (row, cells) in enumerate(table.body()):
        if place in left_out:
            continue
        for name, own in indices.items():
            written = (cells[index] if index < len(cells) else "" for index in own)
            values = [_value(cell, name, reading.label_threshold, row) for cell in written]
            kinds[name].append(1 if 1 in values else min(values))
    return {name: tuple(values) for name, values in kinds.items()}


def _value(cell: str, kind: str, threshold: float | None, row: int) -> int:
    label = canonical(cell)
    if is_unlabelled(label):
        return UNKNOWN
    if threshold is not None and (score := number_in(label)) is not None:
        return int(score >= threshold)
    if label not in _ANSWERS:
        raise TableError(
            f"{quoted(cell)} does not say whether the text has the kind {kind}. Write 1, 0, or "
            "nothing if it is unknown. For scores, pass --label-threshold.",
            row,
        )
    return _ANSWERS[label]
