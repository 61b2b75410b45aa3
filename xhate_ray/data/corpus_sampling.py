"""Draw the `rand` and `filt` sentences from a stream, in one pass and in flat memory."""

import heapq
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import sentencex
from xxhash import xxh3_64_intdigest

from xhate_ray.data.cue_matching import CueMatcher, fold
from xhate_ray.data.repeats import pieces
from xhate_ray.errors import XhateError
from xhate_ray.steps.corpus import Corpus

# Reading ends once this many times the sample's size of sentences with a cue have been seen.
_POOL = 10
_LONGEST_SENTENCE = 2000  # Characters. Anything longer is a list or a table.
_FEWEST_SENTENCES = 2  # One to train on and one to hold out.


@dataclass(frozen=True)
class CorpusFacts:
    lines_read: int
    megabytes_read: float
    sentences_read: int
    sentences_with_cue: int
    kept: int
    """The number of sentences in `filt`, and so in `rand`."""
    hits: dict[str, int]
    """For each cue, the number of sentences read that contain it."""
    kept_by_cue: dict[str, int]
    ended_by: str
    """Why reading ended: `source` (it ran out), `enough` or `cap` (the limit in megabytes)."""

    def warnings(self, step: Corpus) -> list[str]:
        found = []
        cue, count = Counter(self.kept_by_cue).most_common(1)[0]
        if count > self.kept / 2:
            found.append(
                f'The cue "{cue}" supplies {count / self.kept:.0%} of the {step.language} corpus. '
                "If it is often harmless, prune it from the list."
            )
        if self.ended_by == "cap" and self.kept < step.sentences:
            found.append(
                f"The {step.language} corpus has {self.kept:,} of {step.sentences:,} sentences: "
                f"reading ended at {step.max_read_mb:g} MB. Raise --corpus-max-mb for more."
            )
        return found


class _Sample:
    """The distinct sentences with the lowest seeded hashes: a uniform sample without repeats."""

    def __init__(self, size: int, seed: int, banned_pieces: set[str]) -> None:
        self._size, self._seed, self._banned_pieces = size, seed, banned_pieces
        self._heap: list[int] = []  # Negated, so that the highest hash is on top.
        self._sentences: dict[int, str] = {}

    def __len__(self) -> int:
        return len(self._heap)

    def offer(self, sentence: str) -> None:
        rank = -xxh3_64_intdigest(sentence.encode(), self._seed)
        full = len(self._heap) == self._size
        if (full and rank <= self._heap[0]) or rank in self._sentences:
            return
        # This check comes last, since normalising is slow and few sentences get this far.
        if self._banned_pieces.issuperset(pieces(sentence)):
            return
        self._sentences[rank] = sentence
        if full:
            del self._sentences[heapq.heapreplace(self._heap, rank)]
        else:
            heapq.heappush(self._heap, rank)

    def shuffled(self) -> list[str]:
        return [self._sentences[rank] for rank in sorted(self._heap, reverse=True)]


def sample_corpus(
    step: Corpus, documents: Iterable[str], cues: Iterable[str], test_texts: Iterable[str]
) -> tuple[dict[str, list[str]], CorpusFacts]:
    """Return the shuffled sentences of `rand` and `filt`, and statistics on what was read."""
    language = step.language
    matcher = CueMatcher(cues, language, step.match_prefixes)
    parts = [part for text in test_texts for part in (text, *sentences_of(text, language))]
    banned = {fold(part, language) for part in parts}
    banned_pieces = {piece for part in parts for piece in pieces(part)}
    rand = _Sample(step.sentences, 2 * step.seed, banned_pieces)
    filt = _Sample(step.sentences, 2 * step.seed + 1, banned_pieces)
    hits = dict.fromkeys(matcher.terms, 0)
    lines = size = sentences = with_cue = 0
    ended_by = "source"
    for document in documents:
        lines += 1
        size += len(document.encode()) + 1
        for sentence in sentences_of(document, language):
            sentences += 1
            folded = fold(sentence, language)
            if folded in banned or len(sentence) > _LONGEST_SENTENCE:
                continue
            rand.offer(sentence)
            if found := matcher.cues_in_folded(folded):
                filt.offer(sentence)
                with_cue += 1
                for cue in found:
                    hits[cue] += 1
        enough = with_cue >= _POOL * step.sentences and len(filt) == step.sentences
        if enough or size >= step.max_read_mb * 1e6:
            ended_by = "enough" if enough else "cap"
            break
    if len(filt) < _FEWEST_SENTENCES:
        raise XhateError(
            f"the {language} corpus is empty: {len(filt)} of {sentences:,} sentences in "
            f'{step.source.name} hold a cue of the list "{step.cues.name}". '
            "Try --cue-prefixes, a longer list (--cues), or more text (--corpus, --corpus-max-mb)."
        )
    kept = filt.shuffled()
    by_cue = Counter(cue for sentence in kept for cue in sorted(matcher.cues_in(sentence)))
    facts = CorpusFacts(
        lines, size / 1e6, sentences, with_cue, len(kept), hits, dict(by_cue), ended_by
    )
    return {"rand": rand.shuffled()[: len(kept)], "filt": kept}, facts


def sentences_of(document: str, language: str) -> Iterator[str]:
    for line in document.splitlines():
        yield from filter(None, map(str.strip, sentencex.segment(language, line)))
