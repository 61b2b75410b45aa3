"""Run an exported model. The command, the server and the registry all answer through this."""

import itertools
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from xhate_ray.files.json_files import codec
from xhate_ray.models.tokenizing import TOKENIZER, SavedTokenizer, StockTokenizer
from xhate_ray.predicting import languages
from xhate_ray.predicting.answers import (
    Answer,
    Answered,
    LanguageTally,
    Sentence,
    UnknownLanguageWarning,
)
from xhate_ray.predicting.inputs import texts_of
from xhate_ray.predicting.manifest import EXACT, Manifest, read_manifest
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
        self,
        folder: Path,
        precision: Precision = "fp32",
        device: str | None = None,
        manifest: Manifest | None = None,
    ) -> None:
        self.manifest = manifest = manifest or read_manifest(folder)
        self._arguments = folder, precision, device
        self.cutter = cutter_for(folder, manifest)
        self._profiles = languages.read_profiles(folder) if manifest.tells_languages else {}
        self.device = choose_device(manifest, precision, device)
        with self.device.in_use():
            self._networks = load_networks(folder, manifest, self.device)

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process loads the model from its folder."""
        return _loaded_once, (*self._arguments, codec(Manifest).dump_json(self.manifest))

    def predict(self, texts: Iterable[str | None], language: str | None = None) -> list[Answer]:
        """Answer each text. `language` is a code such as "de", if you know it."""
        self.manifest.check_language(language)
        answers, remaining = [], texts_of(texts)
        while chunk := list(itertools.islice(remaining, _TEXTS_AT_ONCE)):
            answers += self.answers(self.read(chunk, language))
        tally = LanguageTally(self.manifest, language)
        tally.add(answers)
        if warning := tally.warning():
            warnings.warn(warning, UnknownLanguageWarning, stacklevel=2)
        return answers

    def read(self, texts: Sequence[str], language: str | None = None) -> list[ReadText]:
        stated = self.manifest.known_language(language or "")
        read = []
        for text, passages in zip(texts, self.cutter.passages(texts), strict=True):
            if not self.cutter.is_blank(text):
                read.append(self._placed(text, passages, stated, is_stated=bool(language)))
            else:
                read.append(ReadText(text, Passages()))
        return read

    def answers(self, texts: Sequence[ReadText]) -> list[Answer]:
        return [self.answered(text, found).answer for text, found in self._run(texts)]

    def answered(self, text: ReadText, of_passages: Sequence[Floats]) -> Answered:
        if not text.passages.windows:
            return Answered(Answer(None, None, 0), [], self.manifest.rule.threshold)
        own = np.array([self._pooled(text, of_passages)])
        decided = self.manifest.rule.decide(own, text.language)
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
        seen = self.manifest.rule.decide(own, text.language).probabilities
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
        pairs = zip(texts, self.cutter.passages(texts), strict=True)
        read = [ReadText(text, passages, language) for text, passages in pairs]
        return np.array([self._pooled(text, found) for text, found in self._run(read)])

    def _run(self, texts: Sequence[ReadText]) -> Iterator[tuple[ReadText, list[Floats]]]:
        pairs = ((passage, text.language) for text in texts for passage in text.passages.all)
        found: list[Floats] = []
        while batch := list(itertools.islice(pairs, _PASSAGES_AT_ONCE)):
            found += self.probabilities(batch)
        remaining = iter(found)
        for text in texts:
            yield text, list(itertools.islice(remaining, len(text.passages.all)))

    def _pooled(self, text: ReadText, of_passages: Sequence[Floats]) -> float:
        return text_probability(self.manifest.reader, text.passages, of_passages)

    def _placed(
        self, text: str, passages: Passages, stated: str | None, is_stated: bool
    ) -> ReadText:
        if stated or not self._profiles:
            return ReadText(text, passages, stated or "", bool(stated))
        guess = languages.guess(self._profiles, self.cutter.own_tokens(passages))
        is_known = guess.is_sure and not is_stated
        if is_known or self.manifest.uses_nearest_language:
            return ReadText(text, passages, guess.language, is_known)
        return ReadText(text, passages)


def cutter_for(folder: Path, manifest: Manifest) -> Cutter:
    first = manifest.members(folder)[0]
    needs_transformers = manifest.runtime == EXACT or not (first / TOKENIZER).is_file()
    tokenizer = StockTokenizer(first) if needs_transformers else SavedTokenizer(first)
    return Cutter(manifest.reader, tokenizer, manifest.max_tokens, manifest.prompt)


@lru_cache(maxsize=1)  # A pool sends the model anew with every task.
def _loaded_once(
    folder: Path, precision: Precision, device: str | None, stored: bytes
) -> Predictor:
    return Predictor(folder, precision, device, codec(Manifest).validate_json(stored))
