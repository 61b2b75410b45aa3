"""Prodigy's export, whose `label` is a question. The verdict is in `answer`.

Where annotators chose among options, those stand in `accept`, and count if the answer accepts.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from xhate_ray.data.repeats import normalised
from xhate_ray.data.tables.columns import first_rows, plain_name
from xhate_ray.data.tables.label_lists import labels_in
from xhate_ray.data.tables.reading import Row, TableError, quoted
from xhate_ray.data.tables.records import InputTable
from xhate_ray.data.tables.values import Rejected, Votes

_ANSWERS = ("accept", "reject", "ignore")


def fits(table: InputTable) -> bool:
    names, labels = [*map(plain_name, table.columns.names)], table.columns.labels
    if "answer" not in names or [names[column] for column in labels] not in (["label"], ["accept"]):
        return False
    column = table.columns.index_of("answer")
    answers = [_answer(cells, column) for _, cells in first_rows(table.body())]
    return 2 * sum(answer in _ANSWERS for answer in answers) > len(answers)


def with_answers(table: InputTable) -> InputTable:
    """Return the table with what the annotators found in the place of their questions."""
    # Each label is a question of its own, which may have had its own number of annotators.
    leads: dict[str, Counter[str]] = defaultdict(Counter)
    for (_, cells), _, labels in _findings(table) if _asks(table) else ():
        for label in labels or ():
            lead = leads[normalised(cells[table.columns.text])]
            lead[normalised(label)] += -1 if isinstance(label, Rejected) else 1
    verdicts = {text: _verdict(lead) for text, lead in leads.items() if len(lead) > 1}
    form = f"{table.form}, with Prodigy's answers"
    return replace(table, rows=partial(_rows, table, verdicts), form=form)


def _verdict(lead: Counter[str]) -> list[list[str]]:
    """Return two votes with each question's majority. They differ only where that is a tie."""
    return [
        [label if count >= needed else Rejected(label) for label, count in lead.items()]
        for needed in (0, 1)
    ]


def _rows(table: InputTable, verdicts: dict[str, list[list[str]]]) -> Iterator[Row]:
    """Yield each row with its own vote, or with its text's verdict on several questions."""
    text, (label,) = table.columns.text, table.columns.labels
    for (number, cells), answer, labels in _findings(table):
        each = [] if labels is None else verdicts.get(normalised(cells[text]), [labels])
        votes = Votes(each, answer or "no answer")
        yield number, [votes if column == label else x for column, x in enumerate(cells)]


def _findings(table: InputTable) -> Iterator[tuple[Row, str, list[str] | None]]:
    """Yield each row with its answer and its labels, which are None if it says nothing."""
    text, (label,) = table.columns.text, table.columns.labels
    column = table.columns.index_of("answer")
    telling = ("accept", "reject") if _asks(table) else ("accept",)
    for number, cells in table.body():
        answer, labels = _answer(cells, column), None
        if answer and answer not in _ANSWERS:
            raise TableError(
                f"its answer {quoted(answer)} is not accept, reject or ignore.", number
            )
        if max(text, label) < len(cells) and answer in telling:
            labels = labels_in(cells[label], number)
            if answer == "reject":
                labels = [*map(Rejected, labels)]
        yield (number, cells), answer, labels


def _asks(table: InputTable) -> bool:
    """Return whether each row asks about a label, rather than offering options to choose from."""
    return plain_name(table.columns.names[table.columns.labels[0]]) == "label"


def _answer(cells: list[str], column: int) -> str:
    return cells[column].strip().lower() if column < len(cells) else ""
