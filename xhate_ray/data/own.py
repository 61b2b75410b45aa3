"""A user's own data: the `[[data]]` tables of an experiment."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import pydantic
from pydantic import BeforeValidator, Field

from xhate_ray.data.benchmark import AdaptSet, Benchmark, LabelledTexts, TestSet, TrainSet, Warn
from xhate_ray.data.corpus_sources import HUB
from xhate_ray.data.health import examine, left_out
from xhate_ray.data.repeats import bare, each_text_once, rows_by_text
from xhate_ray.data.splits import hold_out
from xhate_ray.data.tables import LabelledTable, read_table
from xhate_ray.data.tables.columns import TRANSLATION, plain_name
from xhate_ray.data.tables.reading import Reading
from xhate_ray.errors import XhateError
from xhate_ray.steps.set_names import SetName
from xhate_ray.steps.setting_types import AnyCase, Count, Location, Many, Number

USES = ("train", "dev", "test", "adapt")
_TEST_SHARE = 5  # A test set that is split off gets one in this many texts.


def _spelled(value: Any) -> Any:
    return str(value) if isinstance(value, int | float) else value


Word = Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9_-]*$", max_length=40), AnyCase]
AsText = Annotated[str, BeforeValidator(_spelled)]


class OwnData(pydantic.BaseModel):
    """The files of one domain in one language. The other keys are `xhate data check`'s options."""

    model_config = pydantic.ConfigDict(frozen=True, extra="forbid")

    domain: Word
    language: Word
    train: Location | None = None
    dev: Location | None = None
    test: Location | None = None
    adapt: Location | None = None
    """A winner goes on to learn from this file. Without `test`, it is also the test set."""
    hold_out_test: bool = False
    """A fifth of the training file is the test set, and is never learnt."""
    group_by: Many[AsText] = ()
    """Each value in these columns of the test file gets scores of its own."""
    translation_of: Word | None = None
    """The language whose test set this one translates, row for row."""
    eval_every: Count = 100

    text_column: AsText = ""
    label_column: Many[AsText] = ()
    positive: Many[AsText] = ()
    negative: Many[AsText] = ()
    ignore: Many[AsText] = ()
    label_threshold: Annotated[float, Field(allow_inf_nan=False), Number] | None = None
    majority: bool = False
    kind_labels: Many[AsText] = ()
    kind_columns: Many[AsText] = ()
    separator: str = ""
    quoting: Annotated[Literal["auto", "csv", "none"], AnyCase] = "auto"
    header: bool | None = None
    encoding: str = ""
    sheet: str = ""

    def anchored(self, base: Path) -> Self:
        paths = {
            use: os.path.abspath(base / Path(path).expanduser())
            for use in USES
            if (path := getattr(self, use)) and not path.startswith(HUB)
        }
        return self.model_copy(update=paths)

    @property
    def has_test(self) -> bool:
        return bool(self.test) or self.hold_out_test

    @property
    def is_tested(self) -> bool:
        return self.has_test or bool(self.adapt)

    @property
    def reading(self) -> Reading:
        options = {field.name for field in fields(Reading)} - {"group_by"}  # It is the test file's.
        return Reading(**self.model_dump(include=options))


@dataclass(frozen=True)
class _File:
    location: str
    reading: Reading
    group_by: tuple[str, ...] = ()
    translates: bool = False
    original: "_File | None" = None
    """The test file that this one translates, row for row."""

    @property
    def downloads(self) -> bool:
        return self.location.startswith(HUB)

    def why_absent(self) -> str | None:
        if self.downloads:
            return f"{self.location} is not here yet. A run reads it from the hub."
        if os.path.isfile(self.location):
            return None
        return f"{self.location} is missing. Paths in an experiment file are relative to that file."

    def read(self, warn: Warn) -> LabelledTexts:
        found = self._table()
        names = {*map(plain_name, found.table.columns.names)}
        if self.translates and not self.reading.text_column and {"text", TRANSLATION} <= names:
            raise XhateError(
                f'{self.location} has the columns "text" and "{TRANSLATION}". '
                "Say with text_column which one is in the new language."
            )
        for line in examine(found).warnings:
            warn(f"{self.location}: {line}")
        aligned, originals = found.data, tuple[str, ...]()
        if self.original:
            aligned, originals = self._aligned(found, self.original)
        # A translation keeps its original's rows, even where two texts have one translation.
        data = aligned if self.translates and not originals else each_text_once(aligned, originals)
        if not data.texts:
            raise XhateError(
                f"{self.location}: every text is as often in one class as in the other."
            )
        rows_of_texts = rows_by_text(aligned.texts) if aligned.groups else []
        for column, values in aligned.groups.items():
            if any(len({values[row] for row in rows}) > 1 for rows in rows_of_texts):
                warn(
                    f"{self.location}: a text with several values of {column} counts for its first."
                )
        reasons = [left_out(found)] if found.left_out else []
        if dropped := len(found.data.texts) - len(aligned.texts):
            reasons.append(f"{dropped:,} that its original leaves out")
        if dropped := len(aligned.texts) - len(data.texts):
            reasons.append(f"{dropped:,} of repeated texts, which count once unless they are tied")
        if not reasons:
            return data
        note = f"Rows of {Path(self.location).name} that are left out: {' and '.join(reasons)}."
        return replace(data, notes=(note,))

    def _table(self) -> LabelledTable:
        try:
            return read_table(self.location, self.reading, self.group_by)
        except XhateError as error:
            message = str(error)
            if " --" in message:
                message += "\nIn [[data]], an option such as --text-column is the key text_column."
            raise XhateError(message) from None

    def _aligned(
        self, found: LabelledTable, original: "_File"
    ) -> tuple[LabelledTexts, tuple[str, ...]]:
        """Drop the rows that the original leaves out. Refuse other gaps, which shift the pairs.

        Also return each row's original text, if the rows can be paired.
        """
        if not original.downloads and original.why_absent():
            if found.left_out:
                raise XhateError(
                    f"{self.location} has rows that are left out, and they cannot be compared "
                    f"with its original's: {original.why_absent()}"
                )
            return found.data, ()
        theirs = original._table()
        if found.records != theirs.records:
            if not found.left_out:  # It may translate just the rows that are used.
                are_paired = len(found.data.texts) == len(theirs.data.texts)
                return found.data, theirs.data.texts if are_paired else ()
            raise XhateError(
                f"{self.location} has {found.records:,} rows and its original "
                f"{theirs.records:,}. A translation must match row for row."
            )
        if gaps := [row for place, row in found.left_out.items() if place not in theirs.left_out]:
            raise XhateError(
                f"{self.location}, row {gaps[0]}: it has no text or an ignored label, unlike its "
                "original, and a translation must match row for row. Fill it in, or empty that "
                f"text in {original.location} too."
            )
        used = (place for place in range(found.records) if place not in found.left_out)
        kept = [row for row, place in enumerate(used) if place not in theirs.left_out]
        return found.data.rows(kept), theirs.data.texts


@dataclass(frozen=True)
class _PartOfFile(_File):
    """The training texts or the test texts of a file that holds both."""

    is_test: bool = False

    def read(self, warn: Warn) -> LabelledTexts:
        # The training part has the warnings and notes of the whole file.
        whole = super().read((lambda _: None) if self.is_test else warn)
        train, test = hold_out(whole, _TEST_SHARE, 1, bare)
        return replace(test, notes=()) if self.is_test else replace(train, notes=whole.notes)


def training_set_name(entry: OwnData, entries: Sequence[OwnData]) -> str:
    """Return the training set's name: DOMAIN, or DOMAIN-LANGUAGE if it has several languages."""
    languages = sum(other.domain == entry.domain for other in entries if other.train)
    return f"{entry.domain}-{entry.language}" if languages > 1 else entry.domain


def benchmark(entries: Sequence[OwnData], shipped: Sequence[Benchmark]) -> Benchmark:
    shipped_tests = {test.name: test for one in shipped for test in one.test_sets}
    sources: dict[SetName, _File] = {}
    test_sets, adapt_sets = [], []
    for entry in entries:
        name = training_set_name(entry, entries)
        test = TestSet(entry.domain, entry.language, entry.translation_of)
        _check_table(entry, name, test, shipped)
        alike = (e for e in entries if (e.domain, e.language) == (entry.domain, entry.language))
        has_test = test.name in shipped_tests or any(e.has_test for e in alike)
        adapt = AdaptSet(entry.domain, entry.language, is_test=not has_test)
        parts = SetName.of(name, "train"), SetName.of(name, "dev"), test.name, adapt.name
        for use, part in zip(USES, parts, strict=True):
            if file := _file(entry, use, is_test=part == test.name):
                if part in sources:
                    raise XhateError(
                        f"{_place(entry)}: it has two {use} files. Give each its own domain."
                    )
                sources[part] = file
        if entry.adapt:
            adapt_sets.append(adapt)
        if entry.has_test or (entry.adapt and adapt.is_test):
            test_sets.append(test)
    for part in sources:
        if part.part == "dev" and part.with_part("train") not in sources:
            raise XhateError(f'data "{part.domain}": it has a dev and no train file.')
    _link_translations(test_sets, [*shipped_tests.values()], sources)
    train_sets = tuple(_train_set(entry, entries, sources) for entry in entries if entry.train)
    return Benchmark(train_sets, tuple(test_sets), sources, adapt_sets=tuple(adapt_sets))


def _place(entry: OwnData) -> str:
    return f'data "{entry.domain}" in {entry.language}'


def _check_table(entry: OwnData, name: str, test: TestSet, shipped: Sequence[Benchmark]) -> None:
    """Check a `[[data]]` table. A built-in domain may add only adapt files and translations."""
    place, tests = _place(entry), [test for one in shipped for test in one.test_sets]
    if not any(getattr(entry, use) for use in USES):
        raise XhateError(f"{place}: it names no train, dev, test or adapt file.")
    if entry.hold_out_test and (entry.test or entry.translation_of or not entry.train):
        raise XhateError(
            f"{place}: hold_out_test needs train, and neither test nor translation_of."
        )
    if entry.group_by and not entry.is_tested:
        raise XhateError(f"{place}: group_by goes with a test file.")
    if all({name, entry.domain}.isdisjoint(one.names) for one in shipped):
        return
    if entry.train or entry.dev or all(one.domain != entry.domain for one in tests):
        raise XhateError(f"{place}: a built-in set has that name. Choose another domain.")
    is_shipped = any(one.name == test.name for one in tests)
    if is_shipped and entry.test:
        raise XhateError(f"{place}: a built-in test set has that name. Choose another domain.")
    if not is_shipped and not entry.translation_of:
        raise XhateError(
            f"{place}: a built-in set has that name. If this file translates its test set row for "
            'row, add translation_of = "en". Otherwise choose another domain.'
        )


def _file(entry: OwnData, use: str, is_test: bool) -> _File | None:
    is_divided = entry.hold_out_test and use in ("train", "test")
    if not (location := entry.train if is_divided else getattr(entry, use)):
        return None
    place = location if location.startswith(HUB) else os.path.abspath(location)
    if is_divided:
        return _PartOfFile(place, entry.reading, entry.group_by if is_test else (), is_test=is_test)
    if not is_test:
        return _File(place, entry.reading)
    return _File(place, entry.reading, entry.group_by, translates=bool(entry.translation_of))


def _train_set(
    entry: OwnData, entries: Sequence[OwnData], sources: dict[SetName, _File]
) -> TrainSet:
    name = training_set_name(entry, entries)
    train, dev = SetName.of(name, "train"), SetName.of(name, "dev")
    parts = (train,), (dev,) if dev in sources else ()
    return TrainSet(name, entry.language, *parts, entry.eval_every, domains=(entry.domain,))


def _link_translations(
    own: list[TestSet], shipped: list[TestSet], files: dict[SetName, _File]
) -> None:
    names = {test.name for test in (*own, *shipped)}
    translations = {test: test.original_set for test in own if test.original_set}
    for test, original in translations.items():
        if original.name not in names or test.original == test.language:
            raise XhateError(f"translation_of: there is no other test set {original.name}.")
    for test in translations:
        first = _first_original(test, [*own, *shipped])
        if isinstance(files.get(first.name), _PartOfFile):
            raise XhateError(
                f"translation_of: {first.name} is held out. Give it a file of its own."
            )
        files[test.name] = replace(files[test.name], original=files.get(first.name))


def _first_original(test: TestSet, tests: list[TestSet]) -> TestSet:
    """Follow a chain of translations back to the test set that they all come from."""
    by_name, met = {one.name: one for one in tests}, set()
    while test.original_set and test not in met:
        met.add(test)
        test = by_name[test.original_set.name]
    return test
