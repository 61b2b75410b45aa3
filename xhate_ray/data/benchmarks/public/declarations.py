"""What `sets.toml` declares of each openly licensed set, and what `files.csv` pins of its files."""

import csv
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Literal, Self

import pydantic

from xhate_ray.steps.set_names import Part

_HERE = Path(__file__).parent


class _Declared(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(frozen=True, extra="forbid")


class Votes(_Declared):
    """A text is abusive if the first pattern's columns hold more votes than the second's."""

    abusive: str
    harmless: str


class Sample(_Declared):
    """For each value of the column `by`, at most `most` texts are used."""

    by: str
    most: int


class KindRule(_Declared):
    """An abusive text has the kind if any column matches `yes`, and lacks it if all match `no`.

    The values are shell patterns. Otherwise, the kind is unknown.
    """

    columns: tuple[str, ...]
    yes: tuple[str, ...] = ()
    no: tuple[str, ...] = ()


class Lookup(_Declared):
    """These further files have more columns for the same texts."""

    files: tuple[str, ...]
    header: tuple[str, ...] = ()


class PublicSet(_Declared):
    name: str
    licence: str
    citation: str
    about: str
    """This phrase says what the texts are, and what counts as abuse."""

    is_further: bool = False
    """A further set is no part of `public`, and has no test set."""
    in_extended: bool = True
    """A set that did not help in docs/results/further-sets.toml is left out of that join."""

    language: str = ""
    files: Mapping[Part, str] = {}
    """These are the authors' parts. A part that they lack is split off the training texts."""
    tests: Mapping[str, str] = {}
    """A set that is only for testing has a file for each language instead."""
    archive: str = ""
    """The files lie in this zip file."""
    is_synthetic: bool = False
    """Made-up texts are for training alone, so no test set is split off."""

    layout: Literal["table", "json lines", "last bar", "parallel lines", "spans"] = "table"
    """See `layouts.py`."""
    beside: tuple[str, ...] = ()
    """The layout reads these files too."""
    header: tuple[str, ...] = ()
    """These name the columns of files that have no header."""
    quoted: bool = True
    text_column: str = "text"
    label_column: str = "label"
    harmless: tuple[str, ...] = ("0",)
    """Every other label is abusive."""
    votes: Votes | None = None
    only_class: Literal[0, 1] | None = None
    """All of its texts have this label, so it serves only in a join."""
    without: Mapping[str, str] = {}
    """Rows with this value in this column are left out."""
    kinds: Mapping[str, KindRule] = {}
    harmless_lacks: tuple[str, ...] = ()
    """The set's idea of abuse covers these kinds, so its harmless texts have none of them."""
    lookup: Lookup | None = None
    written_for: str = ""
    """It shares its authors and their style with this test domain."""
    holds_languages: tuple[str, ...] = ()
    """If its language is mixed, it holds these."""
    part_column: str = ""
    """In a file that holds several parts, this column says train, dev or test."""
    group_by: tuple[str, ...] = ()
    plain_words: Mapping[str, str] = {}
    """Tables show these for those columns and their values, whose keys are in small letters."""
    sample: Sample | None = None
    held_elsewhere: frozenset[str] = frozenset()
    """These are the fingerprints of its texts that another set holds for dev or test.

    They are listed so that a set can be used without fetching all the others.
    """

    @property
    def languages(self) -> list[str]:
        return [*self.tests] or [self.language]

    @property
    def test_languages(self) -> list[str]:
        return [] if self.is_synthetic or self.is_further else self.languages

    @property
    def has_kinds(self) -> bool:
        return bool(self.kinds or self.harmless_lacks)

    def without_kinds(self) -> Self:
        return self.model_copy(update={"kinds": {}, "harmless_lacks": (), "lookup": None})


@dataclass(frozen=True)
class PinnedFile:
    repository: str
    commit: str
    path: str
    bytes: int
    sha256: str


@cache
def public_sets() -> dict[str, PublicSet]:
    declared = tomllib.loads((_HERE / "sets.toml").read_text(encoding="utf-8"))
    return {name: PublicSet(name=name, **entry) for name, entry in declared.items()}


@cache
def pinned_files() -> dict[tuple[str, str], PinnedFile]:
    """Return every file, by the name of its set and its own name."""
    with (_HERE / "files.csv").open(encoding="utf-8") as listing:
        return {
            (row["set"], PurePosixPath(row["path"]).name): PinnedFile(
                row["repository"], row["commit"], row["path"], int(row["bytes"]), row["sha256"]
            )
            for row in csv.DictReader(listing)
        }
