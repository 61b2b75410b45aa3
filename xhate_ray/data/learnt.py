"""What a model has learnt from. Every claim that a text or a language is new to it asks this.

Texts are known by digests, so that the record can travel with an export and hold none of them.
"""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from xhate_ray.data.benchmark import LabelledTexts
from xhate_ray.data.repeats import bare, normalised, pieces
from xhate_ray.files import replacing
from xhate_ray.files.json_files import read_json, write_json
from xhate_ray.pretrained.model_files import damaged
from xhate_ray.steps.set_names import MIXED, SetName

_RECORD, _DIGESTS = "learnt.json", "learnt.safetensors"

Digests = NDArray[np.uint64]
Rows = NDArray[np.bool_]


def digests_of(forms: Iterable[str]) -> Digests:
    found = (hashlib.blake2b(form.encode(errors="replace"), digest_size=8) for form in forms)
    return np.frombuffer(b"".join(one.digest() for one in found), dtype="<u8")


@dataclass(frozen=True, eq=False)
class LearntSet:
    """A labelled set, known by its texts' bare forms, or an MLM corpus, known by its sentences."""

    name: str
    read: Callable[[], Digests]
    is_corpus: bool = False

    @classmethod
    def of_texts(cls, name: str, read: Callable[[], Iterable[str]]) -> Self:
        return cls(name, lambda: digests_of(filter(None, map(bare, read()))))

    @classmethod
    def of_corpus(cls, name: str, path: Path) -> Self:
        def read() -> Digests:
            if not path.exists():
                return digests_of([])
            with path.open(encoding="utf-8") as lines:
                return digests_of(piece for line in lines for piece in pieces(line) if piece)

        return cls(name, read, is_corpus=True)

    @cached_property
    def digests(self) -> Digests:
        return np.unique(self.read())

    def holds(self, digests: Digests) -> Rows:
        places = np.searchsorted(self.digests, digests)
        return places < np.searchsorted(self.digests, digests, side="right")


class ScoredSet:
    """Texts on which a model is scored."""

    def __init__(self, name: str, texts: Sequence[str], language: str = "") -> None:
        self.name, self.texts, self._language = name, texts, language
        self.rows_in = cache(self._rows_in)

    def _rows_in(self, learnt: LearntSet) -> Rows:
        """Mark the texts that a set holds. A corpus holds a text if it has all its sentences."""
        if not learnt.is_corpus:
            return learnt.holds(self._digests)
        found = [any(learnt.holds(cut).all() for cut in cuts) for cuts in self._cuts]
        return np.array(found, dtype=bool)

    @cached_property
    def near_duplicates(self) -> Rows:
        """The rows that have a near duplicate in this very set, beside any mere repeats."""
        digests = self._digests.tolist()
        spellings = set(zip(digests, map(normalised, self.texts), strict=True))
        counts = Counter(digest for digest, _ in spellings)
        return np.array([counts[digest] > 1 for digest in digests], dtype=bool)

    @cached_property
    def _digests(self) -> Digests:
        return digests_of(map(bare, self.texts))

    @cached_property
    def _cuts(self) -> list[tuple[Digests, Digests]]:
        """Each text's pieces, cut in two ways: as a line of a corpus, and sentence by sentence."""
        # An installation for serving has no sentence splitter.
        from xhate_ray.data.corpus_sampling import sentences_of

        cuts = []
        for text in self.texts:
            apart = [one for part in sentences_of(text, self._language) for one in pieces(part)]
            cuts.append((digests_of(pieces(text)), digests_of(apart or [""])))
        return cuts


class DigestedSets:
    """Named sets, each of which is digested only once."""

    def __init__(self, read: Callable[[str], LabelledTexts]) -> None:
        self._read = read
        self.learnt, self.scored = cache(self._learnt), cache(self._scored)

    def _learnt(self, name: str) -> LearntSet:
        # An adapt file that is cross-validated is stored as a test set.
        shown = SetName(name).with_part("adapt") if SetName(name).part == "test" else name
        return LearntSet.of_texts(shown, lambda: self._read(name).texts)

    def _scored(self, name: str) -> ScoredSet:
        return ScoredSet(name, self._read(name).texts, SetName(name).language)


@dataclass(frozen=True)
class Learnt:
    """Dev sets count too, since they chose the model. Without any set, nothing is known."""

    train: str = ""
    """This is the name of the model's training set."""
    domains: tuple[str, ...] = ()
    languages: tuple[str, ...] = ()
    """If `mixed` is among these, the model may have learnt any other language too."""
    written_for: tuple[tuple[str, str], ...] = ()
    """Each pair is a source, and a test domain in view of which its texts were written."""
    sets: tuple[LearntSet, ...] = ()

    def with_labels(self, adapt: SetName, texts: LearntSet) -> Self:
        """Return what the model has learnt once it has gone on with an adapt file."""
        return replace(
            self,
            domains=tuple(dict.fromkeys([*self.domains, adapt.domain])),
            languages=tuple(dict.fromkeys([*self.languages, adapt.language])),
            sets=(*self.sets, texts),
        )

    def lacks_language(self, language: str) -> bool:
        """Say whether a language is known to be new. With texts in mixed ones, that is unknown."""
        is_known = bool(self.languages) and MIXED not in (language, *self.languages)
        return is_known and language not in self.languages

    def why_not_independent(self, domain: str) -> str:
        """Say why a test domain is no independent test, or return an empty string if it is one."""
        if sources := [source for source, tested in self.written_for if tested == domain]:
            return (
                f"{domain} is no independent test of a model that has learnt from "
                f"{' and '.join(sources)}, whose texts were written in view of it."
            )
        return ""

    def seen(self, scored: ScoredSet) -> Rows | None:
        """Mark the texts that it has learnt, or return None if that is not known."""
        if not self.sets:
            return None
        rows: Rows = np.logical_or.reduce([scored.rows_in(one) for one in self.sets])
        return rows


def overlap_notes(pairs: Iterable[tuple[ScoredSet, LearntSet]]) -> Iterator[str]:
    """Yield a note for each scored set that shares texts with a learnt one."""
    for scored, learnt in dict.fromkeys(pairs):
        if shared := int(scored.rows_in(learnt).sum()):
            place = f"{scored.name} also stand in {learnt.name}"
            yield f"{shared:,} of the texts of {place}, and are kept."


@dataclass(frozen=True)
class _Record:
    train: str
    domains: tuple[str, ...]
    languages: tuple[str, ...]
    written_for: tuple[tuple[str, str], ...]
    sets: tuple[str, ...]
    corpora: tuple[str, ...]


def write_learnt(folder: Path, learnt: Learnt) -> None:
    with replacing(folder / _DIGESTS) as scratch:
        scratch.write_bytes(save({one.name: one.digests for one in learnt.sets}))
    sets = tuple(one.name for one in learnt.sets if not one.is_corpus)
    corpora = tuple(one.name for one in learnt.sets if one.is_corpus)
    facts = learnt.train, learnt.domains, learnt.languages, learnt.written_for
    write_json(folder / _RECORD, _Record(*facts, sets, corpora))


def read_learnt(folder: Path) -> Learnt | None:
    """Return None for a folder without the record. Its digests may have been deleted alone."""
    if not (folder / _RECORD).is_file():
        return None
    record, path = read_json(folder / _RECORD, _Record), folder / _DIGESTS
    sets = tuple(
        LearntSet(name, partial(_stored_digests, path, name), name in record.corpora)
        for name in record.sets + record.corpora
    )
    facts = record.train, record.domains, record.languages, record.written_for
    return Learnt(*facts, sets if path.is_file() else ())


def stored_form(folder: Path) -> dict[str, bytes | None]:
    """Return the content of each of the record's files, or None for one that is absent."""
    paths = (folder / name for name in (_DIGESTS, _RECORD))
    return {path.name: path.read_bytes() if path.is_file() else None for path in paths}


def _stored_digests(path: Path, name: str) -> Digests:
    try:
        return load_file(path)[name]
    except (OSError, SafetensorError, LookupError) as error:
        raise damaged(path, error) from None
