"""Systems that the tables know by their predictions alone: the baseline, and `xhate score`'s."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from xhate_ray.data.benchmark import TestSet, TrainSet
from xhate_ray.data.learnt import stored_form
from xhate_ray.errors import XhateError
from xhate_ray.files import replacing
from xhate_ray.files.json_files import write_json
from xhate_ray.scoring.metrics import THRESHOLD, Floats
from xhate_ray.steps.baseline import SYSTEMS, system_folder
from xhate_ray.store.folder import (
    ResultsFolder,
    predictions_file,
    read_probabilities,
    read_stored,
    write_probabilities,
)

SYSTEM_RECORD = "system.json"


@dataclass(frozen=True)
class ExternalSystem:
    """A system known only by its predictions. Tables treat it as a group without MLM or a head."""

    model: str
    train: TrainSet
    thresholds: dict[str, float] = field(default_factory=dict, compare=False)
    """This maps each test set to its decision threshold, since an exported model has its own."""

    UNKNOWN_TRAINING: ClassVar[str] = "unknown"
    head: ClassVar[str] = ""
    mlm: ClassVar[str] = "none"
    mlm_language: ClassVar[str] = ""
    recipe: ClassVar[str] = ""
    unusual_head: ClassVar[str] = ""
    unusual_recipe: ClassVar[str] = ""
    parent: ClassVar[None] = None

    @property
    def identity(self) -> tuple[str, ...]:
        return self.model, self.mlm, self.mlm_language, self.train.name

    def threshold_for(self, test: TestSet) -> float:
        return self.thresholds.get(test.name, THRESHOLD)

    def has(self, folder: ResultsFolder, test: TestSet) -> bool:
        place = self.place(folder)
        return (place / SYSTEM_RECORD).exists() and predictions_file(place, test.name).exists()

    def read(self, folder: ResultsFolder, test: TestSet) -> NDArray[np.float32]:
        return read_probabilities(self.place(folder), test.name)

    def write(
        self, folder: ResultsFolder, test: TestSet, values: Floats, threshold: float = THRESHOLD
    ) -> None:
        record = self.place(folder) / SYSTEM_RECORD
        earlier = read_stored(record, ExternalSystem).thresholds if record.exists() else {}
        write_probabilities(self.place(folder), test.name, values)
        write_json(record, replace(self, thresholds=earlier | {test.name: threshold}))

    def note_learnt(self, folder: ResultsFolder, export: Path, others: Iterable[TestSet]) -> None:
        """Copy an export's record of what it has learnt. Earlier answers on `others` stay."""
        place, files = self.place(folder), stored_form(export)
        if files == stored_form(place):
            return
        if kept := [test.name for test in others if self.has(folder, test)]:
            raise XhateError(
                f"the answers of {self.model} on {kept[0]} are from a model that learnt other "
                "texts. Score this one on that test set too, or give it another --name."
            )
        for name, content in files.items():
            if content is None:
                (place / name).unlink(missing_ok=True)
            else:
                with replacing(place / name) as partial:
                    partial.write_bytes(content)

    def place(self, folder: ResultsFolder) -> Path:
        return folder.path / SYSTEMS / system_folder(self.model, self.train.name)


def external_systems(folder: ResultsFolder) -> list[ExternalSystem]:
    return [
        read_stored(file, ExternalSystem)
        for file in sorted(folder.path.glob(f"{SYSTEMS}/*/{SYSTEM_RECORD}"))
    ]
