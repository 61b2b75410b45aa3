"""Map a table's labels to abusive or not. Only the user can give an ambiguous label a class."""

import math
import re
import shlex
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from xhate_ray.data.repeats import normalised
from xhate_ray.data.tables.label_lists import labels_in
from xhate_ray.data.tables.reading import Reading, TableError, quoted
from xhate_ray.data.tables.values import Rejected
from xhate_ray.errors import unknown

MOST_LABELS = 100
EMPTY_LIST = "[]"

_MISSING = {"", "nan", "null", "n/a", "#n/a"}
_UNLABELLED = re.compile(
    r"|\[\]|\?+|[-–—.]+|nan|null|[#<]?n[./]?a[.>]?|\\n|#\w+(/0)?[!?]|missing|unknown|undefined|unsure"
    r"|unclear|undecided|pending|tbd|todo|(idk/)?skip(ped)?|idk"
    r"|(un|not?[ _-]?)(label(l?ed)?|annotated|rated)"
)
_CODES_FOR_UNLABELLED = {"-1", "-9", "-99", "-100", "-999", "-9999"}
_HARMLESS_NAME = re.compile(r"(no|neither|neutral|clean|ok|benign|harmless|acceptable|safe|fine).*")
_WHOLE_NUMBER = r"^(-?\d+)(?:\.0+|,00?)?(?:e[+-]?0+)?$"  # "1,000" may be a thousand.
_NUMBER = re.compile(r"([+-]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:e[+-]?\d+)?)(?: ?(%)|/([1-9]\d{0,8}))?")

Vote = tuple[str, ...]
"""The labels that one annotator gave a text. It is a vote for abuse if any of them is abusive."""


@lru_cache(maxsize=1024)
def canonical(label: str) -> str:
    """Normalise a label, so that `1.0`, `1e+00`, ` TRUE` and `1` are equal, as are `A` and `a`."""
    label = normalised(label).replace("\u2212", "-").removeprefix("__label__")
    label = re.sub(_WHOLE_NUMBER, r"\1", label)
    return {"true": "1", "false": "0"}.get(label, label)


def number_in(label: str) -> float | None:
    if not (found := _NUMBER.fullmatch(label)):
        return None
    digits, percent, denominator = found.groups()
    return float(digits.replace(",", ".")) / (100 if percent else int(denominator or 1))


def is_unlabelled(label: str) -> bool:
    return bool(_UNLABELLED.fullmatch(label)) or label in _CODES_FOR_UNLABELLED


def _is_fraction(label: str) -> bool:
    number = number_in(label)
    return number is not None and (label.endswith("%") or not number.is_integer())


def _class_if_denied(label: str, classes: Mapping[str, int | None]) -> int | None:
    """A text that is not fine is abusive, but one that is not spam may be either."""
    if classes.get(label) == 1:
        return 0
    return 1 if label == "0" or _HARMLESS_NAME.fullmatch(label) else None


@dataclass(frozen=True)
class Classes:
    """What the labels of one file mean."""

    of: dict[str, int | None]
    """Each label's class: 1 is abusive, 0 is not, and None is ignored."""
    named: dict[str, tuple[str, ...]]
    """The single labels that the user named in each of `positive`, `negative` and `ignore`."""
    say_nothing: frozenset[str] = frozenset()
    """These denials, such as "not spam", leave open whether a text is abusive."""

    def of_vote(self, labels: Iterable[str]) -> int | None:
        """Return 1 if any label is abusive, or else None if any is ignored, or else 0."""
        classes = {self.of[label] for label in labels if label not in self.say_nothing}
        if 1 in classes:
            return 1
        return 0 if classes == {0} else None


class LabelMapping:
    def __init__(self, reading: Reading, class_names: Sequence[Sequence[str]] = ()) -> None:
        """`class_names` says, for each label column, what its numbers stand for."""
        self._reading, self._threshold = reading, reading.label_threshold
        if self._threshold is not None and not math.isfinite(self._threshold):
            raise TableError("--label-threshold must be a finite number.")
        self._class_names = [
            {str(n): canonical(name) for n, name in enumerate(names) if number_in(name) is None}
            for names in class_names
        ]
        self._by_default = not (reading.positive or reading.negative) and self._threshold is None
        self._of_a_class = self._spellings(reading.positive + reading.negative)
        if self._by_default:
            self._of_a_class = {"0", "1"}
        self.named = self._of_a_class | self._spellings(reading.ignore)
        self.are_closed = bool(reading.positive) == bool(reading.negative)
        """Whether a label that is not named is an error, rather than the other class."""
        self._scores: dict[str, int] = {}
        if self._threshold is not None:
            self.are_closed = True
            self._scores = {f"below {self._threshold:g}": 0, f"{self._threshold:g} or more": 1}
        self._has_scores_below_zero = False
        self._as_written: dict[str, str] = {}
        self._denied: dict[str, str] = {}

    def members(self, cell: str, row: int = 0) -> list[str]:
        """Return the labels of a cell. One that an option names is not taken apart."""
        if canonical(cell) in self.named:
            return [cell]
        return labels_in(cell, row) or [EMPTY_LIST]

    def is_no_vote(self, label: str) -> bool:
        """Return whether this is an empty cell to which no option has given a class."""
        return not label and "" not in self._of_a_class

    def is_expected(self, cell: str) -> bool:
        try:
            labels = [*map(canonical, self.members(cell))]
        except TableError:
            return False
        is_score = self._threshold is not None and any(number_in(x) is not None for x in labels)
        return is_score or not self.named.isdisjoint(labels)

    def gives_a_class(self, cell: str) -> bool:
        return canonical(cell) in self._of_a_class - {""}

    def fits(self, cell: str) -> bool:
        """Return whether the cell can be a label. If not, the row may have been split wrongly."""
        if self.is_expected(cell) or (self._by_default and canonical(cell) == "-1"):
            return True
        return not self.are_closed and canonical(cell) not in _MISSING

    def label(self, cell: str, column: int, row: int) -> str:
        """Return a cell's label in the `column`-th label column. Scores are thresholded."""
        label = canonical(cell)
        if isinstance(cell, Rejected):
            self._denied[f"not {label}"] = label
            return f"not {label}"
        name = self._class_names[column].get(label, label) if self._class_names else label
        if name in self.named:
            return name
        if label in self.named:
            return label
        if self._threshold is None or (score := number_in(label)) is None:
            self._as_written.setdefault(label, cell.strip())
            return name
        if label in _CODES_FOR_UNLABELLED:
            return label
        if label.endswith("%") and self._threshold > 1:
            raise TableError(f"{quoted(cell)} is {score:g}. Give --label-threshold a share.", row)
        if re.fullmatch(r"[1-9]\d{0,2},\d{3}", label) and score < self._threshold <= 1000 * score:
            raise TableError(f"is the comma of {quoted(cell)} a decimal point? Write a point.", row)
        self._has_scores_below_zero |= score < 0
        return list(self._scores)[score >= self._threshold]

    def classes(self, first_rows: Mapping[str, int]) -> Classes:
        """Give each of a file's labels a class. `first_rows` maps each label to its first row."""
        named = self.named_among(first_rows)
        classes: dict[str, int | None] = dict(self._scores)
        if self._by_default:
            self._refuse_reversed_classes()
            classes |= {"0": 0, "1": 1}
        for option, value in {"positive": 1, "negative": 0, "ignore": None}.items():
            classes |= dict.fromkeys(named[option], value)
        denials = {label: of for label, of in self._denied.items() if label not in classes}
        others = {
            label: row
            for label, row in first_rows.items()
            if label not in classes and label not in denials
        }
        in_use = first_rows.keys() - set(named["ignore"])
        if self.are_closed or named["positive"]:  # `--negative 0` alone makes any fraction abusive.
            self._refuse_fractions(others)
        self._refuse_unlabelled(others, in_use, named)
        if len(first_rows) > MOST_LABELS:
            numbers = all(number_in(label) is not None for label in first_rows)
            way_out = "For scores, pass --label-threshold." if numbers else "See --label-column."
            raise TableError(f"more than {MOST_LABELS} labels. {way_out}", max(first_rows.values()))
        for label, row in others.items():
            if self._threshold is not None and label in _CODES_FOR_UNLABELLED:
                classes[label] = int(float(label) >= self._threshold)
            elif self._by_default and in_use == {"1", "-1"}:
                classes[label] = 0
            elif self.are_closed:
                raise self._unexpected(label, row, named)
            else:
                classes[label] = int(not named["positive"])
        if not self.are_closed:
            self._refuse_absent(named, [*first_rows, *denials.values()])
        of_denials = {label: _class_if_denied(of, classes) for label, of in denials.items()}
        say_nothing = frozenset(label for label, value in of_denials.items() if value is None)
        return Classes(classes | of_denials, named, say_nothing)

    def _pieces(self, word: str) -> list[str]:
        if not self._reading.commas_separate or "," not in word:
            return [canonical(word)]
        return [canonical(piece) for piece in word.split(",") if piece.strip()]

    def _spellings(self, words: Iterable[str]) -> set[str]:
        """Return every label that the words could name, whether or not they are split at commas."""
        return {label for word in words for label in (canonical(word), *self._pieces(word))}

    def named_among(self, found: Collection[str]) -> dict[str, tuple[str, ...]]:
        """Return each option's labels, split at commas unless the file has that very label."""
        reading, named = self._reading, dict[str, tuple[str, ...]]()
        alone = {*map(canonical, reading.positive + reading.negative + reading.ignore)}
        for option in ("positive", "negative", "ignore"):
            labels = []
            for word in getattr(reading, option):
                whole, pieces = canonical(word), self._pieces(word)
                if "," not in whole or whole not in found:
                    labels += pieces
                elif all(piece in found and piece not in alone for piece in pieces):
                    labels += [whole, *pieces]
                else:
                    labels.append(whole)
            for other, taken in named.items():
                if both := set(labels) & set(taken):
                    raise TableError(f"{quoted(min(both))} is in both --{other} and --{option}.")
            named[option] = tuple(dict.fromkeys(labels))
        return named

    def _refuse_reversed_classes(self) -> None:
        for names in self._class_names:
            if _HARMLESS_NAME.fullmatch(names.get("1", "")):
                raise TableError(
                    f"class 1 is named {quoted(names['1'])}. Give --positive the abusive ones of "
                    f"{', '.join(map(quoted, names.values()))}."
                )

    def _refuse_fractions(self, others: Mapping[str, int]) -> None:
        if fraction := next(filter(_is_fraction, others), None):
            raise TableError(
                f"label {quoted(fraction)} is a fraction. Say from which value a text is abusive, "
                "as in --label-threshold 0.5.",
                others[fraction],
            )

    def _refuse_unlabelled(
        self, others: Mapping[str, int], in_use: set[str], named: dict[str, tuple[str, ...]]
    ) -> None:
        """Raise on a label that marks an unlabelled row, such as "n/a" or -1.

        -1 is no such mark if the only other label is 1, or if the scale has other negative numbers.
        """
        is_scale = self._has_scores_below_zero or any(
            (number_in(label) or 0) < 0 for label in in_use - _CODES_FOR_UNLABELLED
        )
        has_codes = any(self._class_names) or not (is_scale or in_use == {"1", "-1"})
        marks = [
            label
            for label in others
            if _UNLABELLED.fullmatch(label) or (has_codes and label in _CODES_FOR_UNLABELLED)
        ]
        if not marks:
            return
        written = self._as_written.get(marks[0], marks[0])
        cause = {"": "it has no label", EMPTY_LIST: "its list of labels is empty"}.get(
            marks[0], f"label {quoted(written)} marks an unlabelled text"
        )
        ways_out = [f"Pass {self._options('ignore', marks)} to leave such rows out."]
        if len(self._label_columns) > 1 and any(marks) and not self._reading.majority:
            ways_out.append("If each column is an annotator, add --majority, and it is no vote.")
        as_harmless = self._options("negative", marks)
        if self._by_default:
            as_harmless = f"--positive=1 --negative=0 {as_harmless}"
        elif named["positive"] and not self.are_closed:  # Then every label must be named.
            as_harmless = self._options("negative", others)
        ways_out.append(f"If it means that a text is harmless, pass {as_harmless}")
        raise TableError(f"{cause}. {' '.join(ways_out)}", others[marks[0]])

    @property
    def _label_columns(self) -> list[str]:
        return [name for given in self._reading.label_columns for name in given.split(",")]

    def _options(self, option: str, labels: Iterable[str]) -> str:
        written = (self._as_written.get(label, label) for label in labels)
        return " ".join(f"--{option}={shlex.quote(label)}" for label in written)

    def _unexpected(self, label: str, row: int, named: dict[str, tuple[str, ...]]) -> TableError:
        written = quoted(self._as_written.get(label, label))
        way_out = "Map it with --positive or --negative, or leave its rows out with --ignore."
        if self._threshold is not None:
            return TableError(f"label {written} is no number. {way_out}", row)
        if number_in(label) is not None:
            way_out += " For counts or scores, pass --label-threshold."
        positive, negative = ", ".join(named["positive"]), ", ".join(named["negative"])
        return TableError(
            f"label {written} is neither positive ({positive or 1}) nor negative "
            f"({negative or 0}). {way_out}",
            row,
        )

    def _refuse_absent(self, named: dict[str, tuple[str, ...]], found: Iterable[str]) -> None:
        """Raise if a named label is not in the file: a typo would move rows to the other class."""
        option = "positive" if named["positive"] else "negative"
        known = {*found, *(name for names in self._class_names for name in names.values())}
        if absent := set(named[option]) - known:
            way_out = "If this file has none, name both --positive and --negative."
            if self._reading.commas_separate and any("," in label for label in known):
                way_out = f"A label with a comma needs a --{option} of its own. {way_out}"
            shown = [quoted(label)[1:-1] for label in known]
            raise TableError(f"--{option}: {unknown('label', min(absent), shown)} {way_out}")
