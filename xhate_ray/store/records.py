"""What the JSON files of a results folder hold. A field that is added later needs a default."""

from dataclasses import dataclass, field
from typing import Any

from xhate_ray.data.corpus_sampling import CorpusFacts
from xhate_ray.planning.plans import CorpusInputs, Group, Plan
from xhate_ray.planning.stored_step import StoredStep
from xhate_ray.steps.candidate import Candidate
from xhate_ray.steps.corpus import Corpus
from xhate_ray.work.facts import Adaptation, Encoded, Training


@dataclass(frozen=True)
class Record:
    """`step.json`: a finished step, with the circumstances that its key leaves out."""

    step: StoredStep
    started: float
    seconds: float
    host: str
    hardware: str
    versions: dict[str, str]
    training: Training | None = None
    corpus: CorpusFacts | None = None
    encoded: Encoded | None = None
    adaptation: Adaptation = field(default_factory=Adaptation)
    gpu_path: str = ""
    """This is the path that really ran. It is empty on a CPU."""

    @property
    def dev_score(self) -> float:
        assert self.training
        assert self.step.select_by
        return self.training.best[self.step.select_by]

    @property
    def tuned(self) -> dict[str, float]:
        """The settings that were chosen on dev for a candidate, by its grid or within the step."""
        assert self.training
        assert isinstance(self.step, Candidate)
        within = {name: self.training.best[name] for name in self.step.tunes}
        return self.step.hyperparameters | within

    @property
    def outcome(self) -> str:
        """The summary that a run prints when the step has ended."""
        if self.corpus:
            return f"{self.corpus.kept:,} sentences from {self.corpus.lines_read:,} lines"
        if self.encoded:
            return f"{self.encoded.texts:,} texts"
        if self.adaptation.declined:
            return "declined"
        if not self.training:
            return "done"
        first, best = self.training.curve[0], self.training.best
        if isinstance(self.step, Candidate):
            place = ", ".join(f"{name} {best[name]:.9g}" for name in self.step.tunes or ["update"])
            return f"dev F1 {self.dev_score:.1f} at {place}"
        if "held_out/loss" in best:
            return f"held-out loss {first['held_out/loss']:.2f} to {best['held_out/loss']:.2f}"
        return "done"

    @property
    def warnings(self) -> list[str]:
        if self.corpus and isinstance(self.step, Corpus):
            return self.corpus.warnings(self.step)
        return []

    @property
    def dev_curve(self) -> list[float]:
        assert self.training
        assert self.step.select_by
        return [point[self.step.select_by] for point in self.training.curve]


@dataclass(frozen=True)
class Failure:
    cause: str
    host: str
    details: str


@dataclass(frozen=True)
class Sweep:
    """`plan.json`: what the latest run set out to do, joined with what earlier runs finished."""

    experiment: dict[str, Any]
    plan: Plan
    earlier: tuple[Group, ...]
    """These groups have results, but only earlier runs planned them. They stay in the tables."""
    command: str = ""
    earlier_steps: tuple[StoredStep, ...] = ()
    """These finished steps belong to no group, and only earlier runs planned them."""

    @property
    def groups(self) -> tuple[Group, ...]:
        return self.earlier + self.plan.groups

    @property
    def of_all_runs(self) -> Plan:
        return Plan(self.groups, other_steps=self.earlier_steps + self.plan.other_steps)


@dataclass(frozen=True)
class RunRecord:
    """An entry of `runs.json`: what one run was asked for."""

    experiment: dict[str, Any]
    """This has every setting, so that a later release's defaults do not change it."""
    corpora: dict[str, CorpusInputs]
    """Unlike a labelled set, a language's corpus and cue list may differ from run to run."""
    is_migrated: bool = False
    """An earlier release made this run, and kept no record of any before it."""
