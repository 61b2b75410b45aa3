"""Tokenise texts, and cut them into the passages that their reader asks for.

A window has at most `max_tokens`, and the first is what truncation keeps. Where each sentence is
read alone, calm neighbours cannot hide an insult, and a window is a run of whole sentences.
"""

import itertools
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple, Protocol

import numpy as np

from xhate_ray.process import heartbeat
from xhate_ray.reading.contexts import contexts
from xhate_ray.reading.display import displayed, without_placeholders
from xhate_ray.reading.glossary import Glosser
from xhate_ray.reading.letters import in_plain_words
from xhate_ray.reading.passages import CONTEXT, QUOTED, SENTENCE, WINDOW, Ids, Passage, Passages
from xhate_ray.reading.post import Post
from xhate_ray.reading.reader import Reader
from xhate_ray.reading.spelling import respelled
from xhate_ray.reading.texts import Place, cleaned, sentences_in, whole_characters

_TOKENISED_AT_ONCE = 2048
_IN_NO_VOCABULARY = "\U0001f700"  # This is an alchemical symbol.


class Tokenised(NamedTuple):
    ids: Ids
    is_added: Sequence[int]
    """This is 1 for the special tokens that every text is given."""


class Tokenizer(Protocol):
    keeps_the_end: bool
    """Whether truncation keeps a text's last tokens, rather than its first."""

    def __call__(self, texts: Sequence[str]) -> list[Tokenised]: ...


class _Piece(NamedTuple):
    text: str
    """This is a sentence, and whatever without letters stands around it."""
    place: Place | None


_Placed = tuple[Passage, Place | None]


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
        self._has_token = cache(self._is_known)

    def passages(self, texts: Sequence[str]) -> list[Passages]:
        """Return all that is scored of each text."""
        return self.of_posts([post_of(self.reader, text) for text in heartbeat.each(texts)])

    def of_posts(self, posts: Sequence[Post]) -> list[Passages]:
        if self.reader.scores_sentences:
            return [self._of_post(post) for post in heartbeat.each(posts)]
        most = 1 if self.reader.scope == "first window" else None
        cut = self._windows([post.text for post in posts])
        return [Passages.alone(itertools.islice(windows, most), WINDOW) for windows in cut]

    def beginnings(self, texts: Sequence[str]) -> list[Passages]:
        """Return what a model learns from of each text, which is about one window."""
        posts = [post_of(self.reader, text) for text in texts]
        if self.reader.joins_sentences:
            return [self._of_post(post, is_cut_off=True) for post in heartbeat.each(posts)]
        cut = self._windows([post.text for post in posts])
        return [Passages.alone([next(windows)], WINDOW) for windows in cut]

    def is_blank(self, text: str) -> bool:
        return not (cleaned(text) if self.reader.cleans else text).strip()

    def own_tokens(self, passages: Passages) -> Ids:
        """Return the distinct tokens of a text's first window, but none that every text has."""
        return np.setdiff1d(passages.all[0].ids, self._in_every_text)

    def _of_post(self, post: Post, is_cut_off: bool = False) -> Passages:
        """Read the poster's own words and the quotes apart, so that neither sways the other."""
        found = []
        for added_role, stretches in (0, post.own), (QUOTED, post.quotes):
            pieces = [piece for one in stretches for piece in self._pieces(post.text, one)]
            if not pieces and (added_role == QUOTED or post.quotes):
                continue
            if self.reader.joins_sentences:
                read = self._by_sentence(pieces or [_Piece("", None)], is_cut_off)
            else:
                whole = " ".join(post.text[start:end] for start, end in stretches)
                read = self._whole_and_by_sentence(whole, post.text, pieces)
            found.append(read._replace(roles=[role + added_role for role in read.roles]))
        if not found:  # It has only an empty quote.
            found.append(Passages.alone(next(self._windows([""])), WINDOW))
        return Passages.joined(found)._replace(post=post)

    def _pieces(self, text: str, stretch: Place) -> list[_Piece]:
        """Cut a stretch before each sentence but the first, so that emoji stay with theirs."""
        first, part = stretch[0], text[slice(*stretch)]
        places = sentences_in(part)
        if self.reader.as_displayed:
            words = (without_placeholders(part[slice(*place)]) for place in places)
            places = [*itertools.compress(places, (any(map(str.isalpha, x)) for x in words))]
        if not places:
            return [_Piece(part.strip(), None)] if part.strip() else []
        cuts = itertools.pairwise([0, *(start for start, _ in places[1:]), len(part)])
        return [
            _Piece(part[slice(*cut)].strip(), (first + start, first + end))
            for cut, (start, end) in zip(cuts, places, strict=True)
        ]

    def _whole_and_by_sentence(self, whole: str, text: str, pieces: list[_Piece]) -> Passages:
        windows, places = next(self._windows([whole])), [one.place for one in pieces if one.place]
        if len(places) < 2:
            return Passages.alone(windows, WINDOW, *places)
        cut = self._windows([text[start:end] for start, end in places])
        sentences = map(Passages.alone, cut, itertools.repeat(SENTENCE), places)
        return Passages.joined([Passages.alone(windows, WINDOW), *sentences])

    def _by_sentence(self, pieces: list[_Piece], is_cut_off: bool) -> Passages:
        cut = [[*windows] for windows in self._windows([piece.text for piece in pieces])]
        parts = [(part, index) for index, some in enumerate(cut) for part in some]
        if is_cut_off:  # Keep what lies at least half within the first window.
            lengths = np.array([len(part.ids) for part, _ in parts])
            parts = [*itertools.compress(parts, lengths.cumsum() - lengths / 2 <= self._max_tokens)]
            pieces = pieces[: parts[-1][1] + 1]
        placed = [(part, pieces[index].place) for part, index in parts]
        if is_cut_off and len(parts) > 1:
            found = [_window_of(placed)]
        elif len(pieces) == 1:
            found = [Passages.alone((part for part, _ in parts), WINDOW, pieces[0].place)]
        else:
            found = [*map(_window_of, self._filled(placed))]
        if most := self.reader.context_tokens:
            tokens = [sum(len(part.ids) for part in some) for some in cut]
            for windows in self._windows([*contexts([one.text for one in pieces], tokens, most)]):
                found.append(Passages.alone([next(windows)] if is_cut_off else windows, CONTEXT))
        return Passages.joined(found)

    def _filled(self, parts: list[_Placed]) -> Iterator[list[_Placed]]:
        window: list[_Placed] = []
        for part in parts:
            if sum(len(one.ids) for one, _ in [*window, part]) > self._max_tokens:
                yield window
                window = []
            window.append(part)
        yield window

    def _windows(self, texts: Sequence[str]) -> Iterator[Iterator[Passage]]:
        for start in heartbeat.each(range(0, len(texts), _TOKENISED_AT_ONCE)):
            spelled = map(self._spelled, texts[start : start + _TOKENISED_AT_ONCE])
            yield from map(self._cut, self._tokenizer([self._prompt + text for text in spelled]))

    def _spelled(self, text: str) -> str:
        if self.reader.as_displayed:
            text = in_plain_words(text, self._has_token)
        if self.reader.respells:
            text = respelled(text, is_careful=self.reader.as_displayed)
        if self.reader.glossary:
            text = self._glossed(text)
        return whole_characters(text)

    def _is_known(self, emoji: str) -> bool:
        ours, unknown = self._tokenizer([emoji, _IN_NO_VOCABULARY])
        return not np.array_equal(ours.ids, unknown.ids)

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


def _window_of(parts: list[_Placed]) -> Passages:
    passage = Passage.of_sentences([part.ids for part, _ in parts])
    places = {span: place for span, (_, place) in enumerate(parts, start=1) if place}
    return Passages([passage], [WINDOW] + [SENTENCE] * len(parts), places)


def post_of(reader: Reader, text: str) -> Post:
    """Return a text after the reader's cleaning."""
    if reader.as_displayed:
        return displayed(text)
    post = Post(text)
    if reader.cleans:
        post.clean()
    return post
