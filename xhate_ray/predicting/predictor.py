"""Run an exported model. The command, the server and the registry all answer through this."""

import itertools
import pickle
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from xhate_ray.models.tokenizing import TOKENIZER, SavedTokenizer, StockTokenizer
from xhate_ray.predicting.answers import (
    Answer,
    Answered,
    LanguageTally,
    Sentence,
    UnknownLanguageWarning,
)
from xhate_ray.predicting.exports import Export
from xhate_ray.predicting.inputs import texts_of
from xhate_ray.predicting.manifest import EXACT, Manifest
from xhate_ray.predicting.networks import choose_device, load_networks
from xhate_ray.reading.cutter import Cutter
from xhate_ray.reading.passages import Passage, Passages
from xhate_ray.reading.pooling import text_probability
from xhate_ray.scoring.metrics import Floats
from xhate_ray.steps import Precision

_TEXTS_AT_ONCE, _PASSAGES_AT_ONCE = 512, 1024


@dataclass(frozen=True)
class ReadText:
    text: str
    passages: Passages
    """An empty text has none."""
    language: str = ""
    """The model answers as for this language."""
    is_known: bool = False


class Predictor:
    """A loaded export. Several threads may share one."""

    def __init__(
        self, export: Export, precision: Precision = "fp32", device: str | None = None
    ) -> None:
        self.export, self._options = export, (precision, device)
        self.cutter = cutter_for(export.folder, export.manifest)
        self.device = choose_device(export.manifest, precision, device)
        with self.device.in_use():
            self._networks = load_networks(export.folder, export.manifest, self.device)

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process loads the model from its folder."""
        return _loaded_once, (pickle.dumps(self.export), *self._options)

    def predict(self, texts: Iterable[str | None], language: str | None = None) -> list[Answer]:
        """Answer each text. `language` is a code such as "de", if you know it."""
        self.export.check_language(language)
        answers, remaining = [], texts_of(texts)
        while chunk := list(itertools.islice(remaining, _TEXTS_AT_ONCE)):
            answers += self.answers(self.read(chunk, [language] * len(chunk)))
        tally = LanguageTally(self.export, language)
        tally.add(answers)
        if warning := tally.warning():
            warnings.warn(warning, UnknownLanguageWarning, stacklevel=2)
        return answers

    def read(self, texts: Sequence[str], stated: Sequence[str | None]) -> list[ReadText]:
        """Cut each text into passages, and tell its language unless that is `stated`."""
        return read_texts(self.export, self.cutter, texts, stated)

    def answers(self, texts: Sequence[ReadText]) -> list[Answer]:
        return [self.answered(text, found).answer for text, found in self._run(texts)]

    def answered(self, text: ReadText, of_passages: Sequence[Floats]) -> Answered:
        if not text.passages.windows:
            return Answered(Answer(None, None, 0), [], self.export.policy.threshold)
        own = np.array([self._pooled(text, of_passages)])
        decided = self.export.policy.decide(own, text.language)
        sentences = self._sentences(text, of_passages, own)
        worst = max(sentences, key=lambda sentence: sentence.probability, default=None)
        answer = Answer(
            decided.probabilities.item(),
            decided.flags.item(),
            len(text.passages.windows),
            text.language if text.is_known else None,
            worst.start if worst else None,
            worst.end if worst else None,
        )
        return Answered(answer, sentences, decided.threshold)

    def _sentences(
        self, text: ReadText, of_passages: Sequence[Floats], of_text: Floats
    ) -> list[Sentence]:
        """Return each scored sentence, with its place in the text as it was written."""
        places = self.cutter.places_as_written(text.text, text.passages)
        if not places:
            return []
        own = text.passages.divided(of_passages)[1].mean(axis=1)
        if not len(own):  # The only sentence has the probability of its text.
            own = of_text
        seen = self.export.policy.decide(own, text.language).probabilities
        highest: dict[tuple[int, int], float] = {}  # A long sentence is scored in parts.
        for place, probability in zip(places, seen.tolist(), strict=True):
            highest[place] = max(probability, highest.get(place, 0))
        return [Sentence(*place, probability) for place, probability in highest.items()]

    def probabilities(self, asked: Sequence[tuple[Passage, str]]) -> list[Floats]:
        """Return the probabilities of each passage in its language: (spans, members)."""
        passages, names = zip(*asked, strict=True)
        with self.device.in_use():
            found = np.column_stack([one.probabilities(passages, names) for one in self._networks])
        return np.split(found, np.cumsum([len(one.spans) for one in passages])[:-1])

    def own_probabilities(self, texts: Sequence[str], language: str = "") -> Floats:
        """Return each text's probability before any offset. An empty text has one too."""
        own: list[float] = []
        for start in range(0, len(texts), _TEXTS_AT_ONCE):
            cut = self.cutter.passages(texts[start : start + _TEXTS_AT_ONCE])
            own += itertools.starmap(
                self._pooled, self._run([ReadText("", x, language) for x in cut])
            )
        return np.array(own)

    def _run(self, texts: Sequence[ReadText]) -> Iterator[tuple[ReadText, list[Floats]]]:
        pairs = ((passage, text.language) for text in texts for passage in text.passages.all)
        found: list[Floats] = []
        while batch := list(itertools.islice(pairs, _PASSAGES_AT_ONCE)):
            found += self.probabilities(batch)
        remaining = iter(found)
        for text in texts:
            yield text, list(itertools.islice(remaining, len(text.passages.all)))

    def _pooled(self, text: ReadText, of_passages: Sequence[Floats]) -> float:
        return text_probability(self.cutter.reader, text.passages, of_passages)


def read_texts(
    export: Export, cutter: Cutter, texts: Sequence[str], stated: Sequence[str | None]
) -> list[ReadText]:
    read, detector = [], export.detector
    for text, passages, code in zip(texts, cutter.passages(texts), stated, strict=True):
        language = export.known_language(code)
        if cutter.is_blank(text):
            read.append(ReadText(text, Passages()))
        elif language or not detector:
            read.append(ReadText(text, passages, language, bool(language)))
        elif code:
            read.append(ReadText(text, passages, detector.stand_in(cutter.own_tokens(passages))))
        else:
            read.append(ReadText(text, passages, *detector(text, cutter.own_tokens(passages))))
    return read


def cutter_for(folder: Path, manifest: Manifest) -> Cutter:
    first = manifest.members(folder)[0]
    needs_transformers = manifest.runtime == EXACT or not (first / TOKENIZER).is_file()
    tokenizer = StockTokenizer(first) if needs_transformers else SavedTokenizer(first)
    return Cutter(manifest.reader, tokenizer, manifest.max_tokens, manifest.prompt)


@lru_cache(maxsize=1)  # A pool sends the model anew with every task.
def _loaded_once(export: bytes, precision: Precision, device: str | None) -> Predictor:
    return Predictor(pickle.loads(export), precision, device)
