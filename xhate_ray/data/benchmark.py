"""Named training and test sets. Nothing after `data/` asks which benchmark they came from."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Protocol

from xhate_ray.data.kinds import Kinds, joined_kinds
from xhate_ray.steps import MainMetric, digest
from xhate_ray.steps.set_names import KINDS, MIXED, SetName

Warn = Callable[[str], None]
SOURCE_COLUMN = "source"


@dataclass(frozen=True)
class AsRead:
    """A user's file as it was before each of its texts was counted once."""

    digest: str
    dropped_rows: tuple[int, ...]


@dataclass(frozen=True)
class LabelledTexts:
    texts: tuple[str, ...]
    labels: tuple[int, ...]
    """A label is 1 for an abusive text, and 0 otherwise."""
    notes: tuple[str, ...] = ()
    """These notes about the file are shown in every run and report that uses it."""
    groups: dict[str, tuple[str, ...]] = field(default_factory=dict, hash=False)
    """This maps each column that scores are grouped by to each text's value."""
    as_read: AsRead | None = None
    """This is set only if the file repeats texts."""
    kinds: Kinds = field(default_factory=dict, hash=False)

    @property
    def sources(self) -> tuple[str, ...]:
        """Each text's source in a balanced join. Its dev set is scored as the mean over those."""
        return self.groups.get(SOURCE_COLUMN, ())

    @staticmethod
    def joined(parts: "list[LabelledTexts]") -> "LabelledTexts":
        if len(parts) == 1:
            return parts[0]
        texts = tuple(text for part in parts for text in part.texts)
        labels = tuple(label for part in parts for label in part.labels)
        notes = tuple(note for part in parts for note in part.notes)
        groups = {}
        if parts and all(part.sources for part in parts):
            groups[SOURCE_COLUMN] = tuple(source for part in parts for source in part.sources)
        kinds = joined_kinds([part.kinds for part in parts], [len(part.texts) for part in parts])
        return LabelledTexts(texts, labels, notes, groups, kinds=kinds)

    def where(self, keep: Callable[[str], bool]) -> "LabelledTexts":
        rows = [row for row, text in enumerate(self.texts) if keep(text)]
        return replace(self.rows(rows), groups={})

    def rows(self, rows: Sequence[int]) -> "LabelledTexts":
        texts, labels = (tuple(self.texts[r] for r in rows), tuple(self.labels[r] for r in rows))
        groups = {name: tuple(values[r] for r in rows) for name, values in self.groups.items()}
        kinds = {name: tuple(values[r] for r in rows) for name, values in self.kinds.items()}
        return LabelledTexts(texts, labels, groups=groups, kinds=kinds)

    @cached_property
    def digest(self) -> str:
        """A digest of the texts and labels, which does not depend on how the file was saved."""
        if self.kinds:
            return digest([self.texts, self.labels, self.kinds])
        return digest([self.texts, self.labels])

    @property
    def has_both_classes(self) -> bool:
        return 0 in self.labels and 1 in self.labels


class Source(Protocol):
    """Where one part of a benchmark, such as `gao.dev`, comes from."""

    @property
    def downloads(self) -> bool:
        """Whether `read` fetches what is absent."""

    def why_absent(self) -> str | None:
        """Say what is missing and how to get it, or return None if the data is on this machine."""

    def read(self, warn: Warn) -> LabelledTexts: ...


def location_of(source: Source) -> str:
    """Return the source's absolute path or hub address, or an empty string if it has none."""
    return getattr(source, "location", "")


def download_sizes_of(source: Source) -> dict[str, int]:
    """Return the size in bytes of each file that the source would download, as far as it knows."""
    return getattr(source, "download_sizes", {}) if source.downloads else {}


@dataclass(frozen=True)
class TrainSet:
    name: str
    language: str
    """Several languages are joined by "+"."""
    train_parts: tuple[SetName, ...]
    dev_parts: tuple[SetName, ...]
    """If a training part has no dev part of its name, some of its texts are split off for dev."""
    eval_every: int
    """By default, a fine-tune evaluates after this many updates, or once an epoch if this is 0."""
    note: str = ""
    """This note is shown with the scores of models trained on the set."""
    metric: MainMetric = "f1_abusive"
    for_its_language: bool = False
    """Whether a sweep of several training sets leaves this one out if its language is untested."""
    domains: tuple[str, ...] = field(default=(), compare=False)
    """The test domains that its texts come from."""
    is_balanced: bool = False
    """Whether it joins unlike sets, and so caps and balances each. See `data.joining`."""
    part_languages: dict[SetName, str] = field(default_factory=dict, compare=False)
    """If it has several languages, this gives that of each training part."""

    def with_kinds(self) -> "TrainSet":
        """Return the edition of a built-in set that also labels kinds of abuse."""
        return replace(
            self,
            name=f"{self.name}-{KINDS}",
            train_parts=tuple(part.with_kinds() for part in self.train_parts),
            dev_parts=tuple(part.with_kinds() for part in self.dev_parts),
        )

    def language_of(self, part: SetName) -> str:
        return self.part_languages.get(part, self.language)

    @property
    def languages(self) -> list[str]:
        return self.language.split("+")

    def parts_by_language(self) -> dict[str, list[SetName]]:
        """Return the training parts from which an export learns to tell each language.

        Beside single languages, a part of mixed ones is left out, since it would claim their texts.
        """
        found: dict[str, list[SetName]] = {}
        for part in self.train_parts:
            found.setdefault(self.language_of(part), []).append(part)
        if len(found) > 1:
            found.pop(MIXED, None)
        return found

    @staticmethod
    def of_domain(name: str, language: str, eval_every: int, note: str = "") -> "TrainSet":
        parts = (SetName.of(name, "train"),), (SetName.of(name, "dev"),)
        return TrainSet(name, language, *parts, eval_every, note, domains=(name,))

    @staticmethod
    def joined(name: str, sets: "list[TrainSet]", eval_every: int) -> "TrainSet":
        return TrainSet(
            name,
            "+".join(dict.fromkeys(language for one in sets for language in one.languages)),
            tuple(dict.fromkeys(part for one in sets for part in one.train_parts)),
            tuple(dict.fromkeys(part for one in sets for part in one.dev_parts)),
            eval_every,
            " ".join(filter(None, dict.fromkeys(one.note for one in sets))),
            "f1_macro" if all(one.metric == "f1_macro" for one in sets) else "f1_abusive",
            domains=tuple(dict.fromkeys(domain for one in sets for domain in one.domains)),
            part_languages={
                part: one.language_of(part) for one in sets for part in one.train_parts
            },
        )


@dataclass(frozen=True)
class TestSet:
    __test__ = False  # Despite its name, pytest must not collect it.

    domain: str
    language: str
    original: str | None = None
    """The language of which this set is a translation, row for row."""

    @property
    def name(self) -> SetName:
        return SetName.of(self.domain, "test", self.language)

    @property
    def original_set(self) -> "TestSet | None":
        return TestSet(self.domain, self.original) if self.original else None


@dataclass(frozen=True)
class AdaptSet:
    """Labelled texts in a new language, which a winner goes on to learn from."""

    domain: str
    language: str
    is_test: bool = False
    """Whether the set also serves as the test set, by cross-validation, for lack of another."""

    @property
    def name(self) -> SetName:
        return SetName.of(self.domain, "test" if self.is_test else "adapt", self.language)

    @property
    def test(self) -> TestSet:
        return TestSet(self.domain, self.language)


PublishedCell = tuple[str, str, str, str, str, str]
"""A published score's key: model, MLM variant, training set, test domain, language, metric."""


def _as_named(train: str, settings: Mapping[str, Any]) -> str:
    return train


@dataclass(frozen=True)
class Benchmark:
    train_sets: tuple[TrainSet, ...]
    test_sets: tuple[TestSet, ...]
    sources: Mapping[SetName, Source]
    preset: str = "paper"
    """This preset holds the settings of the benchmark's protocol."""
    published: Mapping[PublishedCell, float] = field(default_factory=dict)
    notes: Mapping[str, str] = field(default_factory=dict)
    """This maps a test domain to a note that is shown where heads are compared on it."""
    ablated: Callable[[str, Mapping[str, Any]], str] = _as_named
    """This function maps a training set's name to the one to use under an experiment's settings."""
    adapt_sets: tuple[AdaptSet, ...] = ()
    descriptions: Mapping[str, str] = field(default_factory=dict)
    """This maps a domain to the phrase with which a report says what its texts are."""
    credits: Mapping[str, str] = field(default_factory=dict)
    """This maps a domain to its citation and licence."""
    share_alike: tuple[str, ...] = ()
    """The licences of these domains ask that what is made from them is shared on the same terms."""
    languages: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """This maps a domain of mixed languages to those that it holds."""
    written_for: Mapping[str, str] = field(default_factory=dict)
    """This maps a domain to the test domain in view of which its texts were written."""
    plain_words: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """This maps a domain to the words that tables show for its group columns and their values."""
    further_sets: tuple[TrainSet, ...] = ()
    """These came after `train_sets`, whose joins must keep their meaning. See `data.catalogue`."""

    @property
    def names(self) -> set[str]:
        """The names of the benchmark's training sets and test domains."""
        trains = {train.name for train in (*self.train_sets, *self.further_sets)}
        return trains | {test.domain for test in self.test_sets}


def translations(domains: tuple[str, ...], languages: tuple[str, ...]) -> tuple[TestSet, ...]:
    """Return aligned test sets for each domain. The first language is the original."""
    return tuple(
        TestSet(domain, language, None if language == languages[0] else languages[0])
        for language in languages
        for domain in domains
    )
