"""How large a step's inputs are, as far as that is known before it runs."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path

from xhate_ray.planning.plans import Pins
from xhate_ray.pretrained import Pretrained
from xhate_ray.steps import Input
from xhate_ray.steps.corpus import Corpus
from xhate_ray.store.folder import ResultsFolder

# For a plan made before a model is downloaded: XLM-R base, the largest of the paper's.
_UNKNOWN_MODEL = Pretrained("", "", None, True, bytes=1_113_000_000, finetuned_bytes=498_000_000)
_UNKNOWN_TEXTS = 2_000, 20_000
_BYTES_A_SENTENCE = 100


class Sizes:
    """Counts are ranges: the least, and the likely most."""

    def __init__(self, folder: ResultsFolder, pins: Pins, models: Mapping[str, Pretrained]) -> None:
        self._folder, self._pins, self._models = folder, pins, models
        self.texts = cache(self._texts)
        self.sentences = cache(self._sentences)

    def model(self, name: str | None) -> Pretrained:
        return self._models.get(name or "", _UNKNOWN_MODEL)

    def _texts(self, sets: tuple[Input, ...]) -> tuple[int, int]:
        names = [one.name for one in sets]
        if not all(map(self._folder.has_texts, names)):
            return _UNKNOWN_TEXTS
        count = len(self._folder.texts(*names).labels)
        return count, count

    def _sentences(self, corpus: Corpus) -> tuple[float, float]:
        if self._folder.is_finished(corpus) and (facts := self._folder.record(corpus).corpus):
            return facts.kept, facts.kept
        most, source = corpus.sentences, Path(self._pins.corpora[corpus.language].location)
        if source.is_file():  # Few of a file's sentences hold a cue.
            most = min(most, source.stat().st_size // _BYTES_A_SENTENCE)
            return most / 100, most
        return most, most
