"""Cut texts as the filter reads them: in windows of whole sentences, with spellings undone.

Each sentence is scored from the states of its own tokens, so a text passes the encoder only once.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from xhate_ray.errors import XhateError
from xhate_ray.models.glossary import glossed
from xhate_ray.models.passage import Ids, Passage, Spans
from xhate_ray.models.spelling import respelled
from xhate_ray.models.texts import Place, sentences_in
from xhate_ray.models.tokenizing import Tokenised
from xhate_ray.predicting.windows import Passages, WindowCutter, overlapping_starts


@dataclass(frozen=True)
class _Text:
    opening: Ids
    body: Ids
    closing: Ids
    size: int
    """A window holds at most this many tokens of the body."""
    sentences: Spans
    """These cover the body."""
    places: list[Place]

    def window(self, start: int, end: int) -> tuple[Passage, list[Place]]:
        """Return a span of the body as a passage, with the places of its sentences."""
        ids = np.concatenate([self.opening, self.body[start:end], self.closing])
        if len(self.sentences) < 2:
            return Passage(ids), []
        first = np.searchsorted(self.sentences[:, 1], start, side="right")
        last = np.searchsorted(self.sentences[:, 0], end)
        spans = self.sentences[first:last].clip(start, end) - start + len(self.opening)
        return Passage(ids, spans), self.places[first:last]

    def window_spans(self) -> Iterator[tuple[int, int]]:
        """Fill each window with whole sentences. Only one that is too long is cut."""
        begin = 0
        for start, end in self.sentences.tolist():
            if end - begin <= self.size:
                continue
            if start > begin:
                yield begin, start
                begin = start
            if end - start > self.size:
                yield from ((x, x + self.size) for x in overlapping_starts(start, end, self.size))
                begin = end
        if begin < len(self.body) or not begin:
            yield begin, len(self.body)


class SentenceCutter(WindowCutter):
    def passages(self, texts: Sequence[str], with_sentences: bool = True) -> list[Passages]:
        found = []
        for text in self._texts(texts):
            windows, places = zip(*itertools.starmap(text.window, text.window_spans()), strict=True)
            found.append(Passages(windows, (), [*itertools.chain(*places)] or text.places))
        return found

    def truncated(self, texts: Sequence[str]) -> list[tuple[Passage, tuple[int, int]]]:
        """Return each text's first tokens, and the span that its own tokens have among them."""
        found = []
        for text in self._texts(texts):
            length, start = min(len(text.body), text.size), len(text.opening)
            found.append((text.window(0, length)[0], (start, start + length)))
        return found

    def _texts(self, texts: Sequence[str]) -> Iterator[_Text]:
        texts = [*map(self.prepared, texts)]
        places = [*map(sentences_in, texts)]
        pieces = [*map(_respelled_pieces, texts, places)]
        return map(self._text, self._tokenised([*map("".join, pieces)]), pieces, places)

    def _text(self, tokens: Tokenised, pieces: list[str], places: list[Place]) -> _Text:
        if tokens.places is None:
            raise XhateError(
                "the recipe filter needs a tokenizer that says where each token stands, and this "
                "model's does not. Choose a model that has a tokenizer.json."
            )
        first, end = self._body(tokens)
        opening, body, closing = np.split(tokens.ids, [first, end])
        token_ends = [place[1] for place in tokens.places[first:end]]
        piece_ends = len(self._prompt) + np.cumsum([*map(len, pieces)])
        bounds = [0, *np.searchsorted(token_ends, piece_ends[:-1], side="right"), len(body)]
        sentences = np.column_stack([bounds[:-1], bounds[1:]])
        has_tokens = sentences[:, 0] < sentences[:, 1]
        size = self._max_tokens - len(opening) - len(closing)
        kept = [*itertools.compress(places, has_tokens)]
        return _Text(opening, body, closing, size, sentences[has_tokens], kept)


def _respelled_pieces(text: str, places: list[Place]) -> list[str]:
    """Cut the text before each sentence but the first, so that emojis stay with theirs."""
    cuts = [0, *(start for start, _ in places[1:]), len(text)]
    return [glossed(respelled(text[start:end])) for start, end in itertools.pairwise(cuts)]
