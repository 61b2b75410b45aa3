"""A user's own data: the `[[data]]` tables of an experiment."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import pydantic
from pydantic import BeforeValidator, Field

from xhate_ray.data.benchmark import Benchmark, LabelledTexts, Source, TestSet, TrainSet, Warn
from xhate_ray.data.corpus_sources import HUB
from xhate_ray.data.health import examine
from xhate_ray.data.tables import read_table
from xhate_ray.data.tables.reading import Reading
from xhate_ray.errors import XhateError
from xhate_ray.setting_types import AnyCase, Count, Location, Many

_USES = ("train", "dev", "test")


def _spelled(value: Any) -> Any:
    return str(value) if isinstance(value, int | float) else value


Word = Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9_-]*$", max_length=40), AnyCase]
Cell = Annotated[str, BeforeValidator(_spelled)]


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

    text_column: Cell = ""
    label_column: Cell = ""
    positive: Many[Cell] = ()
    negative: Many[Cell] = ()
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
        try:
            found = read_table(self.location, self.reading)
        except XhateError as error:
            hint = "\nIn [[data]], an option such as --text-column is the key text_column."
            raise XhateError(f"{error}{hint * (' --' in str(error))}") from None
        for line in examine(found, self.reading).warnings:
            warn(f"{self.location}: {line}")
        return found.data


def benchmark(entries: Sequence[OwnData], taken: Benchmark) -> Benchmark:
    """A domain that is trained on in several languages has the training sets DOMAIN-LANGUAGE."""
    sources: dict[str, Source] = {}
    trained = Counter(entry.domain for entry in entries if entry.train)
    train_sets, test_sets = [], []
    for entry in entries:
        place = f'data "{entry.domain}" in {entry.language}'
        name = entry.domain + f"-{entry.language}" * (trained[entry.domain] > 1)
        test = TestSet(entry.domain, entry.language, entry.translation_of)
        if {name, entry.domain} & taken.names:
            raise XhateError(f"{place}: a built-in set has that name. Choose another domain.")
        if not (entry.train or entry.dev or entry.test):
            raise XhateError(f"{place}: it names no train, dev or test file.")
        for use, part in zip(_USES, (f"{name}.train", f"{name}.dev", test.name), strict=True):
            if location := getattr(entry, use):
                if part in sources:
                    raise XhateError(f"{place}: it has two {use} files. Give each its own domain.")
                place_of_file = location if location.startswith(HUB) else os.path.abspath(location)
                sources[part] = _File(place_of_file, entry.reading)
        train_sets += [(name, entry)] * bool(entry.train)
        test_sets += [test] * bool(entry.test)
    for part in sources:
        if part.endswith(".dev") and f"{part.removesuffix('.dev')}.train" not in sources:
            raise XhateError(f'data "{part.removesuffix(".dev")}": it has a dev and no train file.')
    for test in test_sets:
        if test.twin and (test.twin.name not in sources or test.original == test.language):
            raise XhateError(f"translation_of: there is no other test set {test.twin.name}.")
    return Benchmark(
        tuple(
            TrainSet(
                name,
                entry.language,
                (f"{name}.train",),
                (f"{name}.dev",) * (f"{name}.dev" in sources),
                entry.eval_every,
            )
            for name, entry in train_sets
        ),
        tuple(test_sets),
        sources,
    )
