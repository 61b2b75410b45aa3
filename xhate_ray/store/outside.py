"""Systems that were not trained here as steps, such as the baseline: only their predictions."""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from xhate_ray.data.benchmark import TestSet, TrainSet
from xhate_ray.steps import digest, slug
from xhate_ray.store.folder import (
    ResultsFolder,
    predictions_file,
    read_json,
    read_probabilities,
    write_json,
    write_probabilities,
)

BASELINE = "tfidf-logreg"
_RECORD = "system.json"


@dataclass(frozen=True)
class Outside:
    """To the tables it looks like a group without MLM or a head."""

    model: str
    train: TrainSet

    head: ClassVar[str] = ""
    mlm: ClassVar[str] = "none"
    mlm_language: ClassVar[str] = ""
    recipe: ClassVar[str] = ""
    parent: ClassVar[None] = None

    @property
    def identity(self) -> tuple[str, ...]:
        return self.model, self.mlm, self.mlm_language, self.train.name

    def has(self, folder: ResultsFolder, test: TestSet) -> bool:
        place = self._place(folder)
        return (place / _RECORD).exists() and predictions_file(place, test.name).exists()

    def read(self, folder: ResultsFolder, test: TestSet) -> NDArray[np.float32]:
        return read_probabilities(self._place(folder), test.name)

    def write(self, folder: ResultsFolder, test: TestSet, values: NDArray[np.float32]) -> None:
        write_probabilities(self._place(folder), test.name, values)
        write_json(self._place(folder) / _RECORD, self)

    def _place(self, folder: ResultsFolder) -> Path:
        name = f"{slug(self.model)}_{slug(self.train.name)}_{digest(self.identity)[:12]}"
        return folder.path / "systems" / name


def outside_systems(folder: ResultsFolder) -> list[Outside]:
    return [read_json(file, Outside) for file in sorted(folder.path.glob(f"systems/*/{_RECORD}"))]
