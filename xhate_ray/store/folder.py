"""The layout of a results folder, and reading and writing its files. None of them is a pickle."""

import fnmatch
import os
import uuid
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from xhate_ray.data.benchmark import LabelledTexts
from xhate_ray.errors import XhateError
from xhate_ray.files import replacing, shared_disk, staging
from xhate_ray.files.json_files import read_json, write_json
from xhate_ray.files.shared_disk import exists, names_in
from xhate_ray.planning.plans import Group, Pins, Plan
from xhate_ray.planning.stored_step import kinds
from xhate_ray.scoring.metrics import Floats
from xhate_ray.steps import Step
from xhate_ray.steps.candidate import Candidate
from xhate_ray.steps.inputs import Input
from xhate_ray.steps.mlm import Mlm
from xhate_ray.steps.search import GridPoint
from xhate_ray.steps.set_names import DEV
from xhate_ray.store import migrations
from xhate_ray.store.records import Failure, Record, RunRecord, Sweep

FORMAT = 1
RECORD, WEIGHTS, MODEL = "step.json", "weights.safetensors", "model"

STEP_FOLDERS = tuple(dict.fromkeys(kind.stored_in for kind in kinds().values()))
# Patterns of all that is ever written at the top of a results folder.
_OURS = (
    *STEP_FOLDERS,
    *("data", "failures", "pruned", "rates", "report", "studies", "work"),
    *("format.json", "inputs.json", "plan.json", "preferences.json", "runs.json"),
    *("sweep.log", ".seen-*"),
    *("mlflow.db*", "mlflow-artifacts", "mlflow-server.log", "mlflow.kept*", "from-mlflow"),
)

T = TypeVar("T")
S = TypeVar("S", bound=Step)


@dataclass(frozen=True)
class _Marker:
    format: int
    id: str


class ResultsFolder:
    def __init__(self, path: Path) -> None:
        """Open a folder that need not exist yet. Nothing is written before `create`."""
        self.path = Path(os.path.abspath(path))
        self.work = self.path / "work"
        self.lock = self.work / "lock"
        self.report = self.path / "report"
        self.log = self.path / "sweep.log"
        self._marker = self.path / "format.json"
        if self.path.is_file():
            raise XhateError(f"{self.path} is a file, not a results folder.")
        # List the files before reading the marker, since another driver may be creating both.
        names = names_in(self.path)
        if (marker := self._read_marker()) is None:
            self._refuse_others_files(names)
        elif marker.format > FORMAT:
            raise XhateError(
                f"{self.path} has format {marker.format}. Upgrade xhate-ray to read it."
            )

    def _read_marker(self) -> _Marker | None:
        if not exists(self._marker):
            return None
        try:
            return read_stored(self._marker, _Marker)
        except (XhateError, IsADirectoryError):
            raise XhateError(
                f"{self._marker} is damaged, or another program's. "
                "Restore it from a copy, or name another folder with --out."
            ) from None

    def _refuse_others_files(self, names: Iterable[str]) -> None:
        for name in sorted(names):
            # Ignore case, since some file systems do.
            if any(fnmatch.fnmatch(name.lower(), pattern) for pattern in _OURS):
                raise XhateError(
                    f'{self.path} is no results folder, and a run would write over its "{name}". '
                    f"Name another, such as --out {self.path / 'results'}."
                )

    @classmethod
    def existing(cls, path: str | Path) -> Self:
        path = Path(path).expanduser()
        if not exists(path / "plan.json"):
            inside = sorted(str(plan.parent) for plan in path.glob("*/plan.json"))
            hint = f" Did you mean {' or '.join(inside)}?" if inside else ""
            raise XhateError(f"{path} holds no sweep: it has no plan.json.{hint}")
        return cls(path)

    def create(self) -> None:
        if not exists(self._marker):
            write_json(self._marker, _Marker(FORMAT, uuid.uuid4().hex))

    def recover(self) -> None:
        """Put right what a killed run left half done. The caller holds the lock."""
        for name in STEP_FOLDERS:
            staging.recover(self.path / name)
        for token in self.path.glob(".seen-*"):
            token.unlink(missing_ok=True)

    @cached_property
    def id(self) -> str:
        return read_stored(self._marker, _Marker).id

    # What was asked for, and from which inputs.

    def pins(self) -> Pins:
        path = self.path / "inputs.json"
        return read_stored(path, Pins) if exists(path) else Pins()

    def text_versions(self) -> dict[str, str]:
        return self.pins().texts

    def save_pins(self, pins: Pins) -> None:
        write_json(self.path / "inputs.json", pins)

    def sweep(self) -> Sweep:
        sweep: Sweep = read_stored(self.path / "plan.json", migrations.AnySweep)
        earlier = self.with_suggestions(Plan(sweep.earlier)).groups
        return replace(sweep, plan=self.with_suggestions(sweep.plan), earlier=earlier)

    def save_sweep(self, sweep: Sweep) -> None:
        write_json(self.path / "plan.json", sweep, indent=None)

    def has_sweep(self) -> bool:
        return exists(self.path / "plan.json")

    def runs(self) -> list[RunRecord]:
        """Return what each run was asked for, oldest first."""
        if exists(self.path / "runs.json"):
            return read_stored(self.path / "runs.json", list[RunRecord])
        return migrations.runs_of(self.sweep(), self.pins()) if self.has_sweep() else []

    def save_runs(self, runs: list[RunRecord]) -> None:
        write_json(self.path / "runs.json", runs)

    def texts(self, *names: str) -> LabelledTexts:
        """Read the named sets, and join them into one."""
        parts = [read_stored(self.texts_file(name), LabelledTexts) for name in names]
        return LabelledTexts.joined(parts)

    def has_texts(self, name: str) -> bool:
        return exists(self.texts_file(name))

    def texts_file(self, name: str) -> Path:
        return self.path / "data" / f"{name}.json"

    def cues(self, cues: Input) -> tuple[str, ...]:
        return read_stored(self.cues_file(cues), tuple[str, ...])

    def cues_file(self, cues: Input) -> Path:
        return self.path / "data" / f"cues-{cues.version[:12]}.json"

    # The search.

    def suggestions(self, group: Group) -> list[GridPoint]:
        """Return the points that Optuna has suggested, in order."""
        path = self.suggestions_file(group)
        return read_stored(path, list[GridPoint]) if exists(path) else []

    def suggestions_file(self, group: Group) -> Path:
        return self.path / "studies" / f"{group.study}.json"

    def with_suggestions(self, plan: Plan) -> Plan:
        groups = (
            g.with_suggestions(self.suggestions(g)) if g.search.space else g for g in plan.groups
        )
        return replace(plan, groups=tuple(groups))

    def pruned(self, group: Group) -> dict[str, Record]:
        """Return the pruned trials' records by grid point. They count only in a pruned search."""
        first_seeds = [point[0] for point in group.points] if group.search.grace else []
        stopped = [
            s for s in first_seeds if exists(self.pruned_file(s)) and not self.is_finished(s)
        ]
        if len(stopped) == len(first_seeds):  # They lost to points that the grid no longer has.
            return {}
        return {step.point: _read_record(self.pruned_file(step)) for step in stopped}

    def pruned_file(self, step: Step) -> Path:
        return self.path / "pruned" / f"{step.folder_name}.json"

    # Steps.

    def of(self, step: Step) -> Path:
        return self.path / step.stored_in / step.folder_name

    def staging(self, step: Step) -> staging.Staging:
        return staging.Staging(self.work / step.folder_name, self.of(step))

    def finished(self, steps: Iterable[Step]) -> list[Step]:
        present = cache(lambda place: set(names_in(self.path / place)))
        return [step for step in steps if step.folder_name in present(step.stored_in)]

    def is_finished(self, step: Step) -> bool:
        return exists(self.of(step))

    def catch_up(self, step: Step, tests: Iterable[str] = ()) -> None:
        """Wait until this host sees the files that another host has written for a step."""
        shared_disk.wait_for(self.of(step))
        shared_disk.refresh(self.of(step))
        for name in tests:
            shared_disk.wait_for(predictions_file(self.of(step), name))

    def record(self, step: Step) -> Record:
        path = self.of(step) / RECORD
        return migrations.unwritten_record(step, path) or _read_record(path)

    def dev_scores(self) -> dict[Candidate, float]:
        """Return the dev score of every finished candidate, whichever run planned it."""
        return {step: record.dev_score for step, record in self.records_of(Candidate).items()}

    def records_of(self, kind: type[S]) -> dict[S, Record]:
        """Return the record of every finished step of a kind, whichever run planned it."""
        places = {one.stored_in for one in kinds().values() if issubclass(one, kind)}
        records = {}
        for place in sorted(places):
            for name in sorted(names_in(self.path / place)):
                with suppress(XhateError, OSError):  # It is reported if a plan needs that step.
                    record = _read_record(self.path / place / name / RECORD)
                    if isinstance(record.step, kind) and record.step.folder_name == name:
                        records[record.step] = record
        return records

    def weights(self, step: Step) -> Path:
        return self.of(step) / WEIGHTS

    def has_weights(self, step: Step) -> bool:
        return exists(self.weights(step))

    def drop_weights(self, step: Candidate) -> None:
        if self.has_weights(step):
            self.weights(step).unlink(missing_ok=True)

    def adapted_model(self, step: Mlm) -> Path:
        return self.of(step) / MODEL

    def predicted(self, step: Step) -> set[str]:
        """Return the names of the test sets for which a step has stored probabilities."""
        names = names_in(self.of(step) / "predictions")
        return {name.removesuffix(".npy") for name in fnmatch.filter(names, "[!.]*.npy")} - {DEV}

    def has_predicted(self, step: Step, name: str) -> bool:
        return exists(predictions_file(self.of(step), name))

    def probabilities(self, step: Step, name: str) -> NDArray[np.float32]:
        return read_probabilities(self.of(step), name)

    def kinds(self, step: Step, name: str) -> dict[str, NDArray[np.float32]]:
        """Return the probability of each kind that the step has learnt, given that of abuse."""
        if not exists(path := kinds_file(self.of(step), name)):
            return {}
        table: Any = _read_array(path, self.of(step), name)
        return {kind: table[kind] for kind in table.dtype.names}

    def failure(self, step: Step) -> Failure | None:
        path = self.failure_file(step)
        return read_stored(path, Failure) if exists(path) else None

    def failure_file(self, step: Step) -> Path:
        return self.path / "failures" / f"{step.folder_name}.json"


def predictions_file(step_folder: Path, name: str) -> Path:
    return step_folder / "predictions" / f"{name}.npy"


def read_probabilities(step_folder: Path, name: str) -> NDArray[np.float32]:
    return _read_array(predictions_file(step_folder, name), step_folder, name)


def _read_array(path: Path, step_folder: Path, name: str) -> NDArray[np.float32]:
    shared_disk.refresh(path)
    try:
        probabilities: NDArray[np.float32] = np.load(path, allow_pickle=False)
    except (ValueError, EOFError) as error:
        remade = step_folder if name == DEV else predictions_file(step_folder, name)
        raise XhateError(f"{path} is damaged. {_way_to_mend(remade)}") from error
    return probabilities


def kinds_file(step_folder: Path, name: str) -> Path:
    return step_folder / "predictions" / "kinds" / f"{name}.npy"


def write_probabilities(
    step_folder: Path, name: str, values: Floats, kinds: Mapping[str, Floats] = {}
) -> None:
    if kinds:  # They come first, since the other file says that the set is done.
        table = np.rec.fromarrays([*kinds.values()], dtype=[(kind, "f4") for kind in kinds])
        with replacing(kinds_file(step_folder, name)) as partial:
            np.save(partial, table, allow_pickle=False)
    with replacing(predictions_file(step_folder, name)) as partial:
        np.save(partial, values.astype(np.float32), allow_pickle=False)


def read_stored(path: Path, kind: type[T]) -> T:
    """Read a JSON file of a results folder, which a run can make again."""
    return read_json(path, kind, _way_to_mend(path.parent if path.name == RECORD else path))


def _read_record(path: Path) -> Record:
    record: Record = read_stored(path, migrations.AnyRecord)
    return record


def _way_to_mend(remade: Path) -> str:
    return (
        f"Restore it from a copy. Or move {remade.name} out of the results folder, "
        "and the next run makes it again."
    )
