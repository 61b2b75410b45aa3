"""TF-IDF and logistic regression: what an encoder has to beat. Nothing about it is tuned."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

from xhate_ray.steps import Step, digest, slug
from xhate_ray.steps.inputs import Input

BASELINE = "tfidf-logreg"
SYSTEMS = "systems"


def system_folder(model: str, train: str) -> str:
    """Return the name of the folder in `SYSTEMS` for a baseline or an external system."""
    return f"{slug(model)}_{slug(train)}_{digest([model, 'none', '', train])[:12]}"


@dataclass(frozen=True)
class Baseline(Step):
    kind = "baseline"
    stored_in = SYSTEMS
    priority = 2  # It takes seconds, so it runs early enough to be in every report.
    needs_gpu = False
    noun, plural = "baseline", "baselines"
    verb, activity = "fit", "fitting"

    train: str
    train_data: tuple[Input, ...]

    @classmethod
    def for_plan(
        cls, training_sets: Mapping[str, tuple[Input, ...]], settings: Mapping[str, Any]
    ) -> Iterable[Self]:
        if not settings["baseline"]:
            return ()
        return [cls(train, parts) for train, parts in training_sets.items()]

    @property
    def predicts_for(self) -> str:
        return self.train

    @property
    def label(self) -> str:
        return f"{BASELINE}_{slug(self.train)}"

    @property
    def name_parts(self) -> tuple[str, ...]:
        return self.train, BASELINE

    @property
    def folder_name(self) -> str:
        """The name has no step key, since a results folder's training sets never change."""
        return system_folder(BASELINE, self.train)
