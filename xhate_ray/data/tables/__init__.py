"""Read labelled texts from users' tables. No row is silently merged, converted or dropped."""

import itertools
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from xhate_ray.data.benchmark import LabelledTexts
from xhate_ray.data.repeats import majority
from xhate_ray.data.tables import prodigy
from xhate_ray.data.tables.formats import open_table
from xhate_ray.data.tables.groups import group_values
from xhate_ray.data.tables.kinds import kinds_in_columns, kinds_in_labels, named_kinds
from xhate_ray.data.tables.labels import EMPTY_LIST, MOST_LABELS, Classes, LabelMapping, Vote
from xhate_ray.data.tables.reading import NestedError, Reading, TableError
from xhate_ray.data.tables.records import InputTable
from xhate_ray.data.tables.responses import with_responses
from xhate_ray.data.tables.values import Votes


def votes_in(
    cells: Sequence[str], labels: LabelMapping, by_majority: bool, row: int
) -> tuple[Vote, ...]:
    """Return a record's votes. Its columns make one vote together, unless a majority is wanted."""
    of_cells = []
    for column, cell in enumerate(cells):
        if isinstance(cell, Votes):
            each = [written or [EMPTY_LIST] for written in cell.each]
        elif by_majority and len(cells) == 1:
            each = [[member] for member in labels.members(cell, row)]
        else:
            each = [labels.members(cell, row)]
        of_cells.append([tuple(labels.label(x, column, row) for x in one) for one in each])
    if by_majority:
        votes = [*itertools.chain(*of_cells)]
    else:
        votes = [sum(one, ()) for one in itertools.zip_longest(*of_cells, fillvalue=())]
    cast = (tuple(itertools.filterfalse(labels.is_no_vote, vote)) for vote in votes)
    return tuple(filter(None, cast)) or tuple(votes)


def verdict(votes: Sequence[Vote], classes: Classes) -> tuple[int | None, bool]:
    """Return the majority's class, or None if there is none, and whether that is due to a tie."""
    cast = [value for value in map(classes.of_vote, votes) if value is not None]
    value = majority(cast)
    return value, value is None and bool(cast)


_MOST_KNOWN = 10_000


@dataclass(frozen=True)
class LabelledTable:
    table: InputTable
    data: LabelledTexts
    classes: Classes
    positive: dict[str, int]
    negative: dict[str, int]
    ignored: dict[str, int]
    """Each of these three maps a label to the number of rows that got their class from it."""
    empty_texts: int
    ties: int
    """This many records have as many votes for one class as for the other."""
    left_out: dict[int, int]
    """The records that have no text or no class: each one's index maps to its row number."""

    @property
    def ignored_rows(self) -> int:
        return len(self.left_out) - self.empty_texts - self.ties

    @property
    def records(self) -> int:
        return len(self.data.texts) + len(self.left_out)


@dataclass(frozen=True, slots=True)
class _Record:
    row: int
    text: str
    votes: tuple[Vote, ...]
    why_unlabelled: str = ""
    """An export may say that a text has no votes."""


def read_table(location: str, reading: Reading, group_by: Sequence[str] = ()) -> LabelledTable:
    try:
        of_labels, of_columns = named_kinds(reading)
        beside = (*group_by, *itertools.chain(*of_columns.values()))
        table = open_table(location, replace(reading, group_by=beside))
        if prodigy.fits(table):
            table = prodigy.with_answers(table)
        table = with_responses(table, reading.majority)
        labels = LabelMapping(reading, table.label_class_names)
        try:
            records, first_rows = _records(table, labels, reading.majority)
        except NestedError as error:
            raise error.naming(table.nested()) from None
        found = _labelled(table, records, labels.classes(first_rows))
        groups = {column: group_values(table, column, found.left_out) for column in group_by}
        votes = [one.votes for place, one in enumerate(records) if place not in found.left_out]
        kinds = kinds_in_labels(of_labels, votes, found.classes)
        kinds |= kinds_in_columns(of_columns, table, reading, found.left_out)
        return replace(found, data=replace(found.data, groups=groups, kinds=kinds))
    except TableError as error:
        raise error.located(location) from None


def _records(
    table: InputTable, labels: LabelMapping, by_majority: bool
) -> tuple[list[_Record], dict[str, int]]:
    """Return the records and each label's first row. Stop early if there are too many labels."""
    records, first_rows = list[_Record](), dict[str, int]()
    known: dict[tuple[str, ...], tuple[Vote, ...]] = {}  # Most files have few different cells.
    for row, text, cells in table.records():
        if not text.strip():
            records.append(_Record(row, "", ()))
            continue
        if (votes := known.get(tuple(cells))) is None:
            votes = votes_in(cells, labels, by_majority, row)
            if len(known) < _MOST_KNOWN:
                known[tuple(cells)] = votes
            for label in itertools.chain(*votes):
                first_rows.setdefault(label, row)
        records.append(_Record(row, text, votes, "" if votes else str(cells[0])))
        if len(first_rows) > MOST_LABELS:
            break
    if not records:
        raise TableError("it has a header and no rows.")
    if not any(record.text for record in records):
        raise TableError("every text is empty. Is --text-column right?")
    if not first_rows:
        raise TableError("none of its texts has been labelled.")
    return records, first_rows


def _labelled(table: InputTable, records: list[_Record], classes: Classes) -> LabelledTable:
    rows_with = Counter(record.votes for record in records if record.votes)
    value_of, ties = {}, 0
    counts = {value: Counter[str]() for value in (1, 0, None)}
    for votes, rows in rows_with.items():
        value_of[votes], is_tie = verdict(votes, classes)
        if is_tie:
            ties += rows
            continue
        for label in dict.fromkeys(itertools.chain(*votes)):
            if classes.of[label] == value_of[votes]:
                counts[value_of[votes]][label] += rows
    counts[None].update(record.why_unlabelled for record in records if record.why_unlabelled)
    texts, values, left_out = [], [], {}
    for place, record in enumerate(records):
        if (value := value_of.get(record.votes)) is None:
            left_out[place] = record.row
        else:
            texts.append(record.text)
            values.append(value)
    if not texts:
        raise TableError(
            "every row is a tie or ignored." if ties else "--ignore leaves out every row."
        )
    positive, negative, ignored = (dict(count.most_common()) for count in counts.values())
    data = LabelledTexts(tuple(texts), tuple(values))
    empty_texts = sum(not record.text for record in records)
    return LabelledTable(
        table, data, classes, positive, negative, ignored, empty_texts, ties, left_out
    )
