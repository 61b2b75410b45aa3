"""Cut texts as the filter reads them: sentence by sentence, respelled and with rude words glossed.

The encoder reads each sentence once and alone, so calm neighbours cannot hide an insult. A window
is a run of whole sentences, and is scored too, from the mean of all their tokens.
"""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from xhate_ray.models.glossary import glossed
from xhate_ray.models.passage import Passage
from xhate_ray.models.spelling import respelled
from xhate_ray.models.texts import Place, sentences_in
from xhate_ray.predicting.windows import Passages, WindowCutter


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
