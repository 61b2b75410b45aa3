"""A user's own data: the `[[data]]` tables of an experiment."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from itertools import compress
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import pydantic
from pydantic import BeforeValidator, Field

from xhate_ray.data.benchmark import Benchmark, LabelledTexts, TestSet, TrainSet, Warn
from xhate_ray.data.corpus_sources import HUB
from xhate_ray.data.health import examine, left_out
from xhate_ray.data.tables import LabelledTable, read_table
from xhate_ray.data.tables.reading import Reading
from xhate_ray.errors import XhateError
from xhate_ray.setting_types import AnyCase, Count, Location, Many, Number

_USES = ("train", "dev", "test")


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
    translation_of: Word | None = None
    """The language whose test set this one translates, row for row."""
    eval_every: Count = 100

    text_column: AsText = ""
    label_column: Many[AsText] = ()
    positive: Many[AsText] = ()
    negative: Many[AsText] = ()
    ignore: Many[AsText] = ()
    label_threshold: Annotated[float, Field(allow_inf_nan=False), Number] | None = None
    separator: str = ""
    quoting: Annotated[Literal["auto", "csv", "none"], AnyCase] = "auto"
    header: bool | None = None
    encoding: str = ""
    sheet: str = ""

    def anchored(self, base: Path) -> Self:
        paths = {
            use: os.path.abspath(base / Path(path).expanduser())
            for use in _USES
            if (path := getattr(self, use)) and not path.startswith(HUB)
        }
        return self.model_copy(update=paths)

    @property
    def reading(self) -> Reading:
        return Reading(**self.model_dump(include={field.name for field in fields(Reading)}))


@dataclass(frozen=True)
class _File:
    location: str
    reading: Reading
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
        for line in examine(found).warnings:
            warn(f"{self.location}: {line}")
        data, reasons = found.data, [left_out(found)] if found.left_out else []
        if self.original:
            data = self._aligned(found, self.original)
        if followers := len(found.data.texts) - len(data.texts):
            reasons.append(f"{followers:,} that its original leaves out")
        if not reasons:
            return data
        note = f"Rows of {Path(self.location).name} that are left out: {' and '.join(reasons)}."
        return replace(data, notes=(note,))

    def _table(self) -> LabelledTable:
        try:
            return read_table(self.location, self.reading)
        except XhateError as error:
            message = str(error)
            if " --" in message:
                message += "\nIn [[data]], an option such as --text-column is the key text_column."
            raise XhateError(message) from None

    def _aligned(self, found: LabelledTable, original: "_File") -> LabelledTexts:
        """Less the rows that the original leaves out. A gap of its own would shift the pairs."""
        if not original.downloads and original.why_absent():
            if found.left_out:
                raise XhateError(
                    f"{self.location} has rows that are left out, and they cannot be compared "
                    f"with its original's: {original.why_absent()}"
                )
            return found.data
        theirs = original._table()
        if found.records != theirs.records:
            if not found.left_out:  # It may translate just the rows that are used.
                return found.data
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
        kept = [place not in theirs.left_out for place in used]
        texts, labels = compress(found.data.texts, kept), compress(found.data.labels, kept)
        return LabelledTexts(tuple(texts), tuple(labels))


def set_name(entry: OwnData, entries: Sequence[OwnData]) -> str:
    """A domain that is trained on in several languages has the training sets DOMAIN-LANGUAGE."""
    languages = sum(other.domain == entry.domain for other in entries if other.train)
    return f"{entry.domain}-{entry.language}" if languages > 1 else entry.domain


def benchmark(entries: Sequence[OwnData], taken_names: set[str]) -> Benchmark:
    sources: dict[str, _File] = {}
    train_sets, test_sets = [], []
    for entry in entries:
        place = f'data "{entry.domain}" in {entry.language}'
        name = set_name(entry, entries)
        test = TestSet(entry.domain, entry.language, entry.translation_of)
        if {name, entry.domain} & taken_names:
            raise XhateError(f"{place}: a built-in set has that name. Choose another domain.")
        if not (entry.train or entry.dev or entry.test):
            raise XhateError(f"{place}: it names no train, dev or test file.")
        for use, part in zip(_USES, (f"{name}.train", f"{name}.dev", test.name), strict=True):
            if location := getattr(entry, use):
                if part in sources:
                    raise XhateError(f"{place}: it has two {use} files. Give each its own domain.")
                place_of_file = location if location.startswith(HUB) else os.path.abspath(location)
                sources[part] = _File(place_of_file, entry.reading)
        if entry.train:
            train_sets.append((name, entry))
        if entry.test:
            test_sets.append(test)
    for part in sources:
        if part.endswith(".dev") and f"{part.removesuffix('.dev')}.train" not in sources:
            raise XhateError(f'data "{part.removesuffix(".dev")}": it has a dev and no train file.')
    for test in test_sets:
        if test.original_set and (
            test.original_set.name not in sources or test.original == test.language
        ):
            raise XhateError(
                f"translation_of: there is no other test set {test.original_set.name}."
            )
    for test in test_sets:
        if test.original_set:
            first = sources[_first_original(test, test_sets).name]
            sources[test.name] = replace(sources[test.name], original=first)
    return Benchmark(
        tuple(
            TrainSet(
                name,
                entry.language,
                (f"{name}.train",),
                (f"{name}.dev",) if f"{name}.dev" in sources else (),
                entry.eval_every,
                domains=(entry.domain,),
            )
            for name, entry in train_sets
        ),
        tuple(test_sets),
        sources,
    )


def _first_original(test: TestSet, tests: list[TestSet]) -> TestSet:
    """A translation of a translation follows the set that both come from."""
    by_name, met = {one.name: one for one in tests}, set()
    while test.original_set and test not in met:
        met.add(test)
        test = by_name[test.original_set.name]
    return test
