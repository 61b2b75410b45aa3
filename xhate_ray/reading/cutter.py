"""Tokenise texts, and cut them into the passages that a model reads: windows, and sentences."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from xhate_ray.reading.glossary import glossed
from xhate_ray.reading.passages import Ids, Passage, Passages
from xhate_ray.reading.spelling import respelled
from xhate_ray.reading.texts import Place, cleaned, sentences_in, whole_characters


class Tokenised(NamedTuple):
    ids: Ids
    is_added: Sequence[int]
    """This is 1 for the special tokens that every text is given."""


class Tokenizer(Protocol):
    keeps_the_end: bool
    """Whether truncation keeps a text's last tokens, rather than its first."""

    def __call__(self, texts: Sequence[str]) -> list[Tokenised]: ...


class WindowCutter:
    """Cut a text, and each of its sentences, into windows. The first is what truncation keeps."""

    def __init__(
        self, tokenizer: Tokenizer, max_tokens: int, prompt: str = "", cleans: bool = False
    ) -> None:
        self._tokenizer, self._max_tokens = tokenizer, max_tokens
        self._prompt, self._cleans = prompt, cleans
        (alone,) = tokenizer([prompt.rstrip()])
        self._prompt_length = len(alone.ids) - sum(alone.is_added)
        self._in_every_text = alone.ids

    def passages(self, texts: Sequence[str], with_sentences: bool) -> list[Passages]:
        texts = [*map(self.prepared, texts)]
        found = []
        for text, windows in zip(texts, self._windows(texts), strict=True):
            places = sentences_in(text) if with_sentences else []
            if len(places) < 2:
                found.append(Passages(windows, (), places))
                continue
            cut = self._windows([text[start:end] for start, end in places])
            places = [place for place, parts in zip(places, cut, strict=True) for _ in parts]
            found.append(Passages(windows, [part for parts in cut for part in parts], places))
        return found

    def first_windows(self, texts: Sequence[str]) -> list[Ids]:
        return [one.windows[0].ids for one in self.passages(texts, with_sentences=False)]

    def prepared(self, text: str) -> str:
        return cleaned(text) if self._cleans else text

    def own_tokens(self, window: Ids) -> Ids:
        return np.setdiff1d(window, self._in_every_text)

    def _tokenised(self, texts: Sequence[str]) -> list[Tokenised]:
        if not texts:
            return []
        return self._tokenizer([self._prompt + whole_characters(text) for text in texts])

    def _body(self, tokens: Tokenised) -> tuple[int, int]:
        """Return the span of the text's own tokens. Every window repeats those around it."""
        own = np.flatnonzero(np.array(tokens.is_added) == 0)
        if not len(own):
            return len(tokens.ids), len(tokens.ids)
        end = int(own[-1]) + 1
        return min(end, int(own[0]) + min(self._prompt_length, self._max_tokens // 2)), end

    def _windows(self, texts: Sequence[str]) -> list[list[Passage]]:
        return [[*map(Passage, self._cut(tokens))] for tokens in self._tokenised(texts)]

    def _cut(self, tokens: Tokenised) -> list[Ids]:
        if len(tokens.ids) <= self._max_tokens:
            return [tokens.ids]
        opening, body, closing = np.split(tokens.ids, self._body(tokens))
        size = self._max_tokens - len(opening) - len(closing)
        starts = overlapping_starts(0, len(body), size)
        if self._tokenizer.keeps_the_end:
            starts.reverse()
        return [np.concatenate([opening, body[start : start + size], closing]) for start in starts]


def overlapping_starts(start: int, end: int, size: int) -> list[int]:
    """Cover a span with windows, so that any part of half their size stands whole in one."""
    return [*range(start, end - size, max(1, size // 2)), end - size]


class SentenceCutter(WindowCutter):
    def passages(self, texts: Sequence[str], with_sentences: bool = True) -> list[Passages]:
        found = []
        for places, sentences in self._sentences(texts):
            if len(sentences) == 1:
                found.append(Passages(sentences[0], (), places))
                continue
            places = [place for place, cut in zip(places, sentences, strict=True) for _ in cut]
            found.append(Passages([*self._filled([*itertools.chain(*sentences)])], (), places))
        return found

    def beginnings(self, texts: Sequence[str]) -> list[Passage]:
        """Return the sentences of each text that lie at least half within `max_tokens`."""
        found = []
        for _, sentences in self._sentences(texts):
            parts = [part.ids for part in itertools.chain(*sentences)]
            lengths = np.array([*map(len, parts)])
            kept = [*itertools.compress(parts, lengths.cumsum() - lengths / 2 <= self._max_tokens)]
            found.append(Passage.of_sentences(kept) if len(kept) > 1 else Passage(kept[0]))
        return found

    def _sentences(self, texts: Sequence[str]) -> Iterator[tuple[list[Place], list[list[Passage]]]]:
        """Yield the places of each text's sentences, and their tokens. A long one is cut."""
        texts = [*map(self.prepared, texts)]
        places = [*map(sentences_in, texts)]
        pieces = [*map(_pieces, texts, places)]
        cut = iter(self._windows([*itertools.chain(*pieces)]))
        return zip(places, ([next(cut) for _ in some] for some in pieces), strict=True)

    def _filled(self, sentences: list[Passage]) -> Iterator[Passage]:
        window, length = [sentences[0].ids], len(sentences[0].ids)
        for sentence in sentences[1:]:
            if length + len(sentence.ids) > self._max_tokens:
                yield Passage.of_sentences(window)
                window, length = [], 0
            window.append(sentence.ids)
            length += len(sentence.ids)
        yield Passage.of_sentences(window)


def _pieces(text: str, places: list[Place]) -> list[str]:
    """Cut the text before each sentence but the first, so that emojis stay with theirs."""
    cuts = [0, *(start for start, _ in places[1:]), len(text)]
    return [glossed(respelled(text[start:end].strip())) for start, end in itertools.pairwise(cuts)]
