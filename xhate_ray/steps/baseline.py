"""TF-IDF and logistic regression: what an encoder has to beat. Nothing about it is tuned."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from xhate_ray.steps import Input, Step, digest, slug

if TYPE_CHECKING:
    from xhate_ray.planning.plans import Group
    from xhate_ray.spec.experiment import Experiment
    from xhate_ray.store.records import Record

BASELINE = "tfidf-logreg"
SYSTEMS = "systems"


def system_folder(model: str, train: str) -> str:
    """Within `SYSTEMS`, where the report finds the baseline among the external systems."""
    return f"{slug(model)}_{slug(train)}_{digest([model, 'none', '', train])[:12]}"


@dataclass(frozen=True)
class Baseline(Step):
    kind = "baseline"
    stored_in = SYSTEMS
    priority = 2  # It takes seconds, and then every report of the sweep has it.
    needs_gpu = False
    runner = "xhate_ray.work.baseline"
    noun, plural = "baseline", "baselines"
    verb, activity = "fit", "fitting"

    train: str
    train_data: tuple[Input, ...]

    @classmethod
    def beside(cls, groups: "Sequence[Group]", experiment: "Experiment") -> Iterable[Self]:
        if not experiment.baseline:
            return ()
        data = {group.train.name: group.candidates[0].train_data for group in groups}
        return [cls(train, train_data) for train, train_data in data.items()]

    def tests(self, groups: "Sequence[Group]") -> tuple[str, ...]:
        rivals = (group for group in groups if group.train.name == self.train)
        return tuple(dict.fromkeys(test.name for group in rivals for test in group.tests))

    @property
    def label(self) -> str:
        return f"{BASELINE}_{slug(self.train)}"

    @property
    def name_parts(self) -> tuple[str, ...]:
        return self.train, BASELINE

    @property
    def folder_name(self) -> str:
        """It needs no key, since a results folder's training sets never change."""
        return system_folder(BASELINE, self.train)

    def outcome(self, record: "Record") -> str:
        return "fitted"
