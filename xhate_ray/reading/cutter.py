"""Tokenise texts, and cut them into the passages that their reader asks for.

A window has at most `max_tokens`, and the first is what truncation keeps. Where each sentence is
read alone, calm neighbours cannot hide an insult, and a window is a run of whole sentences.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from xhate_ray.process import heartbeat
from xhate_ray.reading.glossary import Glosser
from xhate_ray.reading.passages import Ids, Passage, Passages
from xhate_ray.reading.reader import Reader
from xhate_ray.reading.spelling import respelled
from xhate_ray.reading.texts import Place, as_written, sentences_in, whole_characters

_TOKENISED_AT_ONCE = 2048


class Tokenised(NamedTuple):
    ids: Ids
    is_added: Sequence[int]
    """This is 1 for the special tokens that every text is given."""


class Tokenizer(Protocol):
    keeps_the_end: bool
    """Whether truncation keeps a text's last tokens, rather than its first."""

    def __call__(self, texts: Sequence[str]) -> list[Tokenised]: ...


class Cutter:
    def __init__(
        self, reader: Reader, tokenizer: Tokenizer, max_tokens: int, prompt: str = ""
    ) -> None:
        self.reader, self._tokenizer = reader, tokenizer
        self._max_tokens, self._prompt = max_tokens, prompt
        self._glossed = Glosser(reader.glossary)
        (alone,) = tokenizer([prompt.rstrip()])
        self._prompt_length = len(alone.ids) - sum(alone.is_added)
        self._in_every_text = alone.ids

    def passages(self, texts: Sequence[str]) -> list[Passages]:
        """Return all that is scored of each text."""
        texts = [*map(self.reader.prepared, texts)]
        match self.reader.scope:
            case "first window":
                return [Passages([next(windows)]) for windows in self._windows(texts)]
            case "windows":
                return [Passages([*windows]) for windows in self._windows(texts)]
            case "windows and sentences":
                return [*map(self._with_sentences, texts, self._windows(texts))]
            case "sentences":
                return [*itertools.starmap(self._of_sentences, self._sentences(texts))]

    def beginnings(self, texts: Sequence[str]) -> list[Passage]:
        """Return what a model learns from of each text, which is about one window."""
        texts = [*map(self.reader.prepared, texts)]
        if not self.reader.joins_sentences:
            return [next(windows) for windows in self._windows(texts)]
        found = []
        for _, sentences in self._sentences(texts):
            parts = [part.ids for part in itertools.chain(*sentences)]
            lengths = np.array([*map(len, parts)])
            kept = [*itertools.compress(parts, lengths.cumsum() - lengths / 2 <= self._max_tokens)]
            found.append(Passage.of_sentences(kept) if len(kept) > 1 else Passage(kept[0]))
        return found

    def is_blank(self, text: str) -> bool:
        return not self.reader.prepared(text).strip()

    def places_as_written(self, text: str, passages: Passages) -> list[Place]:
        return as_written(text, passages.places) if self.reader.cleans else [*passages.places]

    def own_tokens(self, passages: Passages) -> Ids:
        """Return the distinct tokens of a text's first window, but none that every text has."""
        return np.setdiff1d(passages.windows[0].ids, self._in_every_text)

    def _with_sentences(self, text: str, windows: Iterator[Passage]) -> Passages:
        if len(places := sentences_in(text)) < 2:
            return Passages([*windows], (), places)
        sentences = [[*cut] for cut in self._windows([text[start:end] for start, end in places])]
        return Passages([*windows], [*itertools.chain(*sentences)], _of_parts(places, sentences))

    def _of_sentences(self, places: list[Place], sentences: list[list[Passage]]) -> Passages:
        if len(sentences) == 1:
            return Passages(sentences[0], (), places)
        windows, filling, length = [], list[Ids](), 0
        for part in itertools.chain(*sentences):
            if filling and length + len(part.ids) > self._max_tokens:
                windows.append(Passage.of_sentences(filling))
                filling, length = [], 0
            filling.append(part.ids)
            length += len(part.ids)
        return Passages([*windows, Passage.of_sentences(filling)], (), _of_parts(places, sentences))

    def _sentences(self, texts: Sequence[str]) -> Iterator[tuple[list[Place], list[list[Passage]]]]:
        """Yield the places of each text's sentences, and their tokens. A long one is cut."""
        places = [*map(sentences_in, texts)]
        pieces = [*map(_pieces, texts, places)]
        cut = self._windows([*itertools.chain(*pieces)])
        return zip(places, ([[*next(cut)] for _ in some] for some in pieces), strict=True)

    def _windows(self, texts: Sequence[str]) -> Iterator[Iterator[Passage]]:
        for start in heartbeat.each(range(0, len(texts), _TOKENISED_AT_ONCE)):
            spelled = map(self._spelled, texts[start : start + _TOKENISED_AT_ONCE])
            yield from map(self._cut, self._tokenizer([self._prompt + text for text in spelled]))

    def _spelled(self, text: str) -> str:
        if self.reader.respells:
            text = respelled(text)
        if self.reader.glossary:
            text = self._glossed(text)
        return whole_characters(text)

    def _cut(self, tokens: Tokenised) -> Iterator[Passage]:
        """Yield windows, so that any part of half their size stands whole in one."""
        if len(tokens.ids) <= self._max_tokens:
            yield Passage(tokens.ids)
            return
        opening, body, closing = np.split(tokens.ids, self._body(tokens))
        size = self._max_tokens - len(opening) - len(closing)
        starts = [*range(0, len(body) - size, max(1, size // 2)), len(body) - size]
        for start in reversed(starts) if self._tokenizer.keeps_the_end else starts:
            yield Passage(np.concatenate([opening, body[start : start + size], closing]))

    def _body(self, tokens: Tokenised) -> tuple[int, int]:
        """Return the span of the text's own tokens. Every window repeats those around it."""
        own = np.flatnonzero(np.array(tokens.is_added) == 0)
        if not len(own):
            return len(tokens.ids), len(tokens.ids)
        end = int(own[-1]) + 1
        return min(end, int(own[0]) + min(self._prompt_length, self._max_tokens // 2)), end


def _pieces(text: str, places: list[Place]) -> list[str]:
    """Cut the text before each sentence but the first, so that emojis stay with theirs."""
    cuts = [0, *(start for start, _ in places[1:]), len(text)]
    return [text[start:end].strip() for start, end in itertools.pairwise(cuts)]


def _of_parts(places: list[Place], sentences: list[list[Passage]]) -> list[Place]:
    """Repeat each sentence's place for each of its parts."""
    return [place for place, parts in zip(places, sentences, strict=True) for _ in parts]
