"""What a step is given to do its work with."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Protocol

from accelerate import Accelerator

from xhate_ray import pretrained
from xhate_ray.data.benchmark import LabelledTexts
from xhate_ray.models.tokenizing import StockTokenizer
from xhate_ray.pretrained import Pretrained
from xhate_ray.reading.cutter import Cutter
from xhate_ray.reading.reader import Reader
from xhate_ray.scoring.metrics import DevSet, Floats, dev_scores
from xhate_ray.steps import GpuPath, Precision, Step
from xhate_ray.steps.candidate import Candidate, Reads
from xhate_ray.steps.inputs import Input
from xhate_ray.steps.mlm import Mlm
from xhate_ray.steps.set_names import DEV
from xhate_ray.training.batches import Tokens
from xhate_ray.training.checkpoint import Checkpoints
from xhate_ray.training.hardware import Hardware, Log, accelerate
from xhate_ray.training.loop import Outcome
from xhate_ray.work.facts import Evaluation, Facts, Training


class StepFolders(Protocol):
    """What a step may read of the results folder."""

    def texts(self, *names: str) -> LabelledTexts: ...

    def text_versions(self) -> Mapping[str, str]: ...

    def of(self, step: Step) -> Path: ...

    def weights(self, step: Step) -> Path: ...

    def adapted_model(self, step: Mlm) -> Path: ...


class Store(Protocol):
    def __call__(self, name: str, values: Floats, kinds: Mapping[str, Floats] = ...) -> None:
        """Store the probabilities for the set of that name."""


@dataclass(frozen=True)
class Work:
    folder: StepFolders
    target: Path
    weights_file: Path
    store: Store
    tests: Sequence[str]
    models: Mapping[str, Pretrained]
    hardware: Hardware
    gpu_path: GpuPath
    checkpoints: Callable[[], Checkpoints]
    keep_weights: str
    log: Log

    def pretrained_folder(self, model: Input) -> Path:
        pinned = self.models[model.name]
        return pretrained.fetch(pinned.location, pinned.revision)

    def start_folder(self, step: Reads) -> Path:
        if step.parent:
            return self.folder.adapted_model(step.parent)
        return self.pretrained_folder(step.model)

    def cutter(self, step: Reads) -> Cutter:
        tokenizer = self.pretrained_folder(step.model)
        return _cutter(step.reader, tokenizer, step.max_tokens, step.prompt)

    def tokens(self, step: Reads, texts: Sequence[str]) -> Tokens:
        """Return the tokens that the step learns from of each text."""
        return _beginnings(self.cutter(step), tuple(texts))

    def accelerate(self, precision: Precision) -> AbstractContextManager[Accelerator]:
        return accelerate(self.hardware, precision, self.log)

    def predict_tests(self, predict: Callable[[Sequence[str]], Floats]) -> None:
        for name in self.tests:
            self.store(name, predict(self.folder.texts(name).texts))

    def facts_of(self, outcome: Outcome, precision: Precision, **resolved: int) -> Facts:
        progress = outcome.progress
        training = Training(
            curve=progress.curve,
            best=outcome.best,
            stop_reason=outcome.stop_reason,
            updates=progress.updates,
            tokens=progress.tokens,
            seconds=progress.seconds,
            precision=self.hardware.precision(precision),
            keep_weights=self.keep_weights == "all",
            losses=progress.losses,
            resolved=resolved,
        )
        if self.hardware.gpu:
            return {"training": training, "gpu_path": outcome.gpu_path}
        return {"training": training}

    def keep_best_on_dev(
        self,
        step: Candidate,
        dev: DevSet,
        tried: Iterable[tuple[dict[str, float], Floats]],
        losses: Sequence[list[Evaluation]] = (),
    ) -> tuple[int, Facts]:
        """Score classifiers that one step has fitted, and return the best one's index and facts.

        `tried` gives each classifier's values of `step.tunes`, and its probabilities on dev.
        `losses` has each one's training curve by the time that it is tried.
        """
        began = time.monotonic()
        curve: list[Evaluation] = []
        probabilities = []
        for settings, found in tried:
            point = {"update": len(curve) + 1, "seconds": time.monotonic() - began} | settings
            curve.append(point | {f"dev/{name}": x for name, x in dev_scores(dev, found).items()})
            probabilities.append(found)
        best = max(range(len(curve)), key=lambda index: curve[index][step.select_by])
        self.store(DEV, probabilities[best])
        training = Training(curve, curve[best], "converged", 0, 0, curve[-1]["seconds"], "fp64")
        return best, {"training": replace(training, losses=losses[best] if losses else [])}


@lru_cache(maxsize=1)
def _cutter(reader: Reader, folder: Path, max_tokens: int, prompt: str) -> Cutter:
    return Cutter(reader, StockTokenizer(folder), max_tokens, prompt)


@lru_cache(maxsize=32)  # A reused worker reads the same sets in every trial.
def _beginnings(cutter: Cutter, texts: tuple[str, ...]) -> Tokens:
    return [passages.all[0].ids for passages in cutter.beginnings(texts)]
