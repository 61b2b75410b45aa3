"""Find a table's header, and its text and label columns, from its first rows."""

import itertools
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from xhate_ray.data.tables.contents import could_be_text, is_prose, most_words
from xhate_ray.data.tables.labels import LabelMapping, canonical
from xhate_ray.data.tables.reading import Reading, Row, TableError, quoted
from xhate_ray.errors import unknown

TRANSLATION = "translation"  # What XHate-999's translated files call their texts.

_FIRST_ROWS, _TITLE_ROWS_AT_MOST = 1000, 30
_FIRST_CHARACTERS = 20_000_000


@dataclass(frozen=True)
class Columns:
    text: int
    labels: tuple[int, ...]
    width: int
    header_row: int = 0
    """The header's row number: 0 if there is none, and -1 if each record names its own cells."""
    names: tuple[str, ...] = ()
    is_guessed: bool = False
    """Whether the text column was chosen by its cells, and not by a name or a number."""

    def named(self, column: int) -> str:
        name = self.names[column].strip() if self.names else ""
        return quoted(name) if name else str(column + 1)

    def guess_note(self) -> str:
        """Name the text column if it is a guess, and otherwise return an empty string."""
        if not self.is_guessed:
            return ""
        return (
            f'No column is named "text", so the texts are read from column {self.named(self.text)}.'
            " --text-column chooses another."
        )

    def describe(self) -> str:
        label = ""
        if self.labels:
            label = f", labels in column {' or '.join(map(self.named, self.labels))}"
        header = {0: "no header, ", -1: ""}.get(
            self.header_row, f"header in row {self.header_row}, "
        )
        return f"{header}texts in column {self.named(self.text)}{label}"

    def index_of(self, name: str) -> int:
        """Return the index of a column that is given by its name, or by its number from 1."""
        names = [*map(plain_name, self.names)]
        if names.count(plain_name(name)) > 1:
            raise TableError(f"two columns are named {quoted(name)}. Rename one.")
        if plain_name(name) in names:
            return names.index(plain_name(name))
        if (index := _number(name.strip(), self.width)) is None:
            valid = [quoted(one)[1:-1] for one in self.names[:100]]
            raise TableError(unknown("column", name, valid))
        return index


def filled(rows: Iterable[Row]) -> Iterator[Row]:
    return (row for row in rows if "".join(row[1]).strip())


def first_rows(rows: Iterable[Row]) -> list[Row]:
    head, characters = [], 0
    for row in itertools.islice(filled(rows), _FIRST_ROWS):
        head.append(row)
        characters += len(row[1]) + sum(map(len, row[1]))
        if characters > _FIRST_CHARACTERS:
            break
    return head


def plain_name(name: str) -> str:
    return re.sub(r"[\s_-]+", " ", name.replace("\ufeff", "")).strip().casefold()


def locate(head: list[Row], reading: Reading) -> Columns:
    if not head:
        raise TableError("it has no rows.")
    return by_name(head, reading) or _by_content(head, reading)


def by_name(head: list[Row], reading: Reading) -> Columns | None:
    """Find the first row that names the columns. Any rows above that header are a title."""
    has_keys = bool(head) and head[0][0] < 0  # Records with keys, as in JSON, have no title.
    for index, (number, cells) in enumerate(head[: 1 if has_keys else _TITLE_ROWS_AT_MOST]):
        names = [plain_name(cell) for cell in cells]
        wanted = _wanted(reading, names)
        numbered = [_number(name, len(cells)) if name not in names else None for name in wanted]
        named = [name for name, column in zip(wanted, numbered, strict=True) if column is None]
        if reading.header is False or not named or not set(named) <= set(names):
            continue
        is_by_default = not (reading.labelled or reading.text_column or has_keys)
        if is_by_default and _is_a_record(head, index, names.index(named[0])):
            continue
        if twice := [name for name in named if names.count(name) > 1]:
            raise TableError(
                f"two columns are named {quoted(twice[0])}. Rename one, or give its number.", number
            )
        text, *labels = (
            names.index(n) if c is None else c for n, c in zip(wanted, numbered, strict=True)
        )
        if labels:
            _refuse_records_above(head[:index], text, labels[0], LabelMapping(reading))
        return Columns(text, tuple(labels), len(cells), number, tuple(cells))
    return None


def _is_a_record(head: list[Row], index: int, column: int) -> bool:
    """Return whether a row only has "text" as a value, as a chat's column of message types does."""
    cells = head[index][1]
    if len(cells) == 1:
        return False
    below = [plain_name(row[column]) for _, row in head[index + 1 :] if len(row) == len(cells)]
    if 2 * below.count(plain_name(cells[column])) > len(below):
        return True
    above = [row for _, row in head[:index] if len(row) == len(cells)]
    # A title fills one cell, or two if it holds the separator.
    most_filled = max((sum(bool(cell.strip()) for cell in row) for row in above), default=0)
    has_values = any(cell.strip() and not could_be_text(cell) for cell in cells)
    return most_filled > 2 or (most_filled == 2 and has_values)


def _refuse_records_above(rows: list[Row], text: int, label: int, labels: LabelMapping) -> None:
    for number, cells in rows:
        if len(cells) > max(text, label) and labels.gives_a_class(cells[label]):
            raise TableError("a labelled text stands above the header. Move the header up.", number)


def _by_content(head: list[Row], reading: Reading) -> Columns:
    """Find the columns by their given numbers, or else by what their cells look like."""
    width = Counter(len(cells) for _, cells in head).most_common(1)[0][0]
    table = [cells for _, cells in head if len(cells) == width]
    labels, text = LabelMapping(reading), _number(reading.text_column, width)
    given = [_number(name, width) for name in _label_names(reading, [])]
    if (reading.text_column and text is None) or None in given:
        raise _not_found(head, width, reading)
    found = tuple(column for column in given if column is not None)
    columns = [[cells[column] for cells in table] for column in range(width)]
    if reading.labelled and not found:
        # Argilla keeps a model's suggestion beside the annotators' responses.
        others = (c for c in range(width) if c != text and not _is_suggestion(table[0][c]))
        found = tuple(c for c in others if _holds_labels(columns[c], labels))
        if len(found) != 1:
            raise _not_found(head, width, reading)
    is_guessed = text is None
    if is_guessed:
        text = _guessed_text(columns, found, reading)
    if text is None:
        raise _not_found(head, width, reading)

    has_header = reading.header
    if has_header is None and found:
        first, *rest = map(canonical, columns[found[0]])
        if (first and labels.is_expected(first)) or (first in rest and not labels.are_closed):
            has_header = False
        elif not (reading.text_column and given):
            raise _not_found(head, width, reading)
    if has_header is None and head[0][0] < 0:  # Row -1 holds the records' keys, as in JSON.
        if not reading.text_column:
            raise _not_found(head, width, reading)
        has_header = True
    if has_header is None:
        raise TableError("is this row a header? Pass --header or --no-header.", head[0][0])
    if not has_header:
        return Columns(text, found, width, is_guessed=is_guessed)
    number, names = next(row for row in head if len(row[1]) == width)
    return Columns(text, found, width, number, tuple(names), is_guessed)


def _guessed_text(
    columns: list[list[str]], labels: tuple[int, ...], reading: Reading
) -> int | None:
    """Return the column that must hold the texts, or None if that is in doubt."""
    others = [c for c, cells in enumerate(columns) if c not in labels and "".join(cells).strip()]
    if len(columns) == 1:
        return _only(others)
    # The first row may be a header, whose words say nothing about the cells below it.
    start = 0 if reading.header is False or len(columns[0]) == 1 else 1
    possible = [c for c in others if any(map(could_be_text, columns[c][start:]))]
    if len(others) == 1:
        return _only(possible)
    text = _only(c for c in possible if is_prose(columns[c][1 if reading.header else 0 :]))
    if text is None:
        return None
    rivals = [c for c in possible if c != text]
    if reading.labelled:  # Published sets often have a column of users or categories.
        rivals = [c for c in rivals if most_words(columns[c]) >= most_words(columns[text])]
    return None if rivals else text


def _is_suggestion(name: str) -> bool:
    return "suggestion" in plain_name(name).split(".")[1:]


def _holds_labels(cells: list[str], labels: LabelMapping) -> bool:
    expected = sum(labels.is_expected(cell[:100]) for cell in cells)
    # A few unexpected labels are allowed here, and reported later with their rows.
    if labels.are_closed:
        return 2 * expected >= len(cells)
    return expected > 0 and not is_prose(cells)


def _only(columns: Iterable[int]) -> int | None:
    found = list(columns)
    return found[0] if len(found) == 1 else None


def _wanted(reading: Reading, names: list[str]) -> list[str]:
    """Return the name of the text column, and then those of the label columns."""
    usual = TRANSLATION if TRANSLATION in names and "text" not in names else "text"
    text = plain_name(reading.text_column or usual)
    label = "accept" if {"accept", "answer"} <= set(names) else "label"  # See `prodigy`.
    return [text, *(_label_names(reading, names) or [label])] if reading.labelled else [text]


def _label_names(reading: Reading, names: list[str]) -> list[str]:
    """Return the label columns' names, split at commas unless one of `names` has that comma."""
    found: list[str] = []
    for word in map(plain_name, reading.label_columns):
        found += [word] if word in names else filter(None, map(str.strip, word.split(",")))
    return found


def _number(name: str, width: int) -> int | None:
    return int(name) - 1 if name.isdecimal() and 0 < int(name) <= width else None


def _not_found(head: list[Row], width: int, reading: Reading) -> TableError:
    number, cells = next(row for row in head if len(row[1]) == width)
    names = [plain_name(cell) for cell in cells]
    text, *labels = _wanted(reading, names)
    absent = [n for n in (text, *labels) if n not in names and _number(n, width) is None]
    shown = f"This row has {', '.join(map(quoted, cells[:12]))}."
    if files := [name for name in reading.label_columns if os.path.isfile(name)]:
        return TableError(
            f"--label-column names a column, and {files[0]} is a file. Join the two files into "
            "one table, as with: paste TEXTS LABELS > joined.tsv"
        )
    if width == 1 and reading.labelled:
        return _one_column(head, shown, reading)
    if absent and absent[0].isdecimal():
        return TableError(f"it has no column {absent[0]}: they are numbered from 1 to {width}.")
    lacks_text = text in absent or reading.header is False or not reading.labelled
    lacks_label = reading.labelled and (not lacks_text or not set(labels).isdisjoint(absent))
    if lacks_text and lacks_label:
        cause, options = "columns hold the text and the label", "--text-column and --label-column"
    elif lacks_text:
        cause, options = "column holds the text", "--text-column"
    else:
        cause, options = "column holds the label", "--label-column"
    cause, way_out = f"which {cause}?", f"Give {options} a name or a number from 1"
    typed = [plain_name(reading.text_column), *_label_names(reading, names)]
    if reading.header is False:
        way_out = "Give --text-column a number from 1"
        if reading.labelled:
            way_out = "Give --text-column and --label-column a number from 1"
    elif mistyped := [name for name in absent if name in typed]:
        valid = [quoted(cell)[1:-1] for cell in cells[:100]]
        cause = unknown("column", mistyped[0], valid).split(" Valid")[0]
    if lacks_label and not (reading.positive or reading.negative or reading.label_threshold):
        way_out += ", and --positive the abusive labels unless they are 1"
    return TableError(f"{cause} {shown} {way_out}.", number)


def _one_column(head: list[Row], shown: str, reading: Reading) -> TableError:
    """Build the error for a one-column table. Suggest --separator only where it could help."""
    signs = set.intersection(*(set(re.findall(r"[^\w .\"']", "".join(row))) for _, row in head))
    way_out = "Add the labels as a second column, after a tab."
    if head[0][0] > 0 and (signs or reading.separator):
        way_out = "Name the sign between its cells with --separator."
    cause = "it has one column, and a text and its label need two."
    return TableError(f"{cause} {shown} {way_out}", head[0][0])
