"""What a step's runner is given, and what it gives back."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TypedDict

from xhate_ray import pretrained
from xhate_ray.data.corpus_sampling import CorpusFacts
from xhate_ray.models.tokenizing import StockTokenizer
from xhate_ray.reading.cutter import Cutter
from xhate_ray.reading.reader import Reader
from xhate_ray.schedule.order import Order
from xhate_ray.scoring.metrics import DevSet, Floats, dev_scores
from xhate_ray.steps.candidate import Candidate
from xhate_ray.steps.encoding import Encoding
from xhate_ray.steps.inputs import Input
from xhate_ray.store.folder import DEV, WEIGHTS, ResultsFolder, write_probabilities
from xhate_ray.store.records import Adaptation, Encoded, Evaluation, Training
from xhate_ray.training.batches import Tokens
from xhate_ray.training.hardware import Hardware


class Facts(TypedDict, total=False):
    """What a step adds to its `Record`."""

    training: Training
    corpus: CorpusFacts
    encoded: Encoded
    adaptation: Adaptation


@dataclass(frozen=True)
class Work:
    order: Order
    folder: ResultsFolder
    hardware: Hardware
    log: Callable[[Evaluation], None]

    def pretrained_folder(self, model: Input) -> Path:
        pinned = self.order.models[model.name]
        return pretrained.fetch(pinned.location, pinned.revision)

    def cutter(self, step: Candidate | Encoding) -> Cutter:
        return _cutter(
            step.reader, self.pretrained_folder(step.model), step.max_tokens, step.prompt
        )

    def tokens(self, step: Candidate, texts: Sequence[str]) -> Tokens:
        """Return the tokens that the step learns from of each text."""
        return _beginnings(self.cutter(step), tuple(texts))

    def weights_file(self, target: Path) -> Path:
        return target / WEIGHTS

    def predict_tests(self, target: Path, predict: Callable[[str], Floats]) -> None:
        """Store what `predict` gives for the name of each of the job's test sets."""
        for name in self.order.job.tests:
            write_probabilities(target, name, predict(name))

    def keep_best_on_dev(
        self,
        step: Candidate,
        target: Path,
        dev: DevSet,
        tried: Iterable[tuple[dict[str, float], Floats]],
    ) -> tuple[int, Facts]:
        """Score classifiers that one step has fitted, and return the best one's index and facts.

        `tried` gives each classifier's values of `step.tunes`, and its probabilities on dev.
        """
        began = time.monotonic()
        curve: list[Evaluation] = []
        probabilities = []
        for settings, found in tried:
            point = {"update": len(curve) + 1, "seconds": time.monotonic() - began} | settings
            curve.append(point | {f"dev/{name}": x for name, x in dev_scores(dev, found).items()})
            probabilities.append(found)
        best = max(range(len(curve)), key=lambda index: curve[index][step.select_by])
        write_probabilities(target, DEV, probabilities[best])
        training = Training(curve, curve[best], "converged", 0, 0, curve[-1]["seconds"], "fp64")
        return best, {"training": training}


@lru_cache(maxsize=1)
def _cutter(reader: Reader, folder: Path, max_tokens: int, prompt: str) -> Cutter:
    return Cutter(reader, StockTokenizer(folder), max_tokens, prompt)


@lru_cache(maxsize=32)  # A reused worker reads the same sets in every trial.
def _beginnings(cutter: Cutter, texts: tuple[str, ...]) -> Tokens:
    return [passage.ids for passage in cutter.beginnings(texts)]
