"""An experiment set against its results folder. Nothing here writes, downloads or starts Ray."""

import os
from dataclasses import asdict, dataclass
from pathlib import Path

from xhate_ray import disk, forecasts, pretrained, selection
from xhate_ray.backlog import Backlog
from xhate_ray.display import plural
from xhate_ray.errors import XhateError
from xhate_ray.experiment import Experiment
from xhate_ray.inputs import Inputs
from xhate_ray.planning import model_locations
from xhate_ray.plans import Plan
from xhate_ray.steps import Corpus
from xhate_ray.store.folder import ResultsFolder


@dataclass(frozen=True)
class Preview:
    """What a run would do."""

    out: str
    finetunes: int
    mlm_runs: int
    corpora: int
    done: int
    to_train: int
    to_predict: int
    """Winners that lack a test set, and have their weights."""
    to_retrain: int
    """Winners whose weights are gone."""
    may_retrain: int
    """At most this many more, if new results crown a point whose weights are gone."""
    missing_inputs: list[str]
    disk_bytes: int
    disk_bytes_per_running_trial: int
    notices: list[str]
    hours: tuple[float, float] | None = None
    gpu_hours: tuple[float, float] | None = None
    """Both are ranges, and None where no rate has been measured on this machine."""
    measured_on: str | None = None


def results_path(experiment: Experiment) -> Path:
    """On a cluster, XHATE_SHARED stands in for the working directory."""
    return experiment.out or Path(os.environ.get("XHATE_SHARED", ""), "results", experiment.name)


class Preparation:
    def __init__(self, experiment: Experiment) -> None:
        self.experiment = experiment = experiment.anchored()
        if experiment.data_dir and not experiment.data_dir.is_dir():
            raise XhateError(f"data_dir: {experiment.data_dir} is no folder.")
        self.folder = ResultsFolder(results_path(experiment))
        self.inputs = Inputs(experiment, self.folder)
        self.adopt(self.inputs.plan())

    def adopt(self, plan: Plan) -> None:
        plan = self.folder.with_draws(plan)
        self.backlog = Backlog(plan, self.folder, self.experiment.keep_weights)

    @property
    def plan(self) -> Plan:
        return self.backlog.plan

    def needed_models(self) -> set[str]:
        steps = (job.step for job in self.backlog.open.values())
        return {step.model.name for step in steps if not isinstance(step, Corpus)}

    def needed_corpora(self) -> list[str]:
        languages = (step.language for step in self.plan.corpora if step.key in self.backlog.open)
        return [self.inputs.pins.corpora[language].location for language in languages]

    def size(self) -> str:
        plan = self.plan
        counts = [plural(len(plan.finetunes), "fine-tune"), plural(len(plan.mlm_runs), "MLM run")]
        if plan.corpora:
            counts.append(
                f"{len(plan.corpora)} {'corpus' if len(plan.corpora) == 1 else 'corpora'}"
            )
        done = len(plan.steps) - len(self.backlog.open)
        return f"{self.experiment.name}: {', '.join(counts)}; {done:,} done already."

    def preview(self) -> Preview:
        plan, backlog = self.plan, self.backlog
        actions = [job.action for job in backlog.open.values()]
        models = self.known_models()
        forecast = forecasts.forecast(backlog, self.inputs.pins, models, self.experiment.device)
        return Preview(
            out=str(self.folder.path),
            finetunes=len(plan.finetunes),
            mlm_runs=len(plan.mlm_runs),
            corpora=len(plan.corpora),
            done=len(plan.steps) - len(actions),
            to_train=actions.count("train"),
            to_predict=actions.count("predict"),
            to_retrain=actions.count("retrain"),
            may_retrain=self._may_retrain(),
            missing_inputs=self.inputs.missing(plan, self.needed_models()),
            disk_bytes=int(disk.bytes_kept(backlog, models, self.experiment.keep_weights)),
            disk_bytes_per_running_trial=int(disk.bytes_per_running_trial(backlog, models)),
            notices=list(plan.notices),
            **(asdict(forecast) if forecast else {}),
        )

    def _may_retrain(self) -> int:
        backlog, total = self.backlog, 0
        for group in self.plan.groups:
            if all(s.key in backlog.dev or s.key in backlog.pruned for s in group.finetunes):
                continue
            beaten = set(selection.beaten(group, backlog.dev))
            wanted = {
                step
                for step in group.finetunes
                if step.key in backlog.dev
                and step not in beaten
                and not self.folder.weights(step).exists()
                and (
                    self.experiment.keep_weights != "none"
                    or not self.folder.predicted(step) >= set(group.predicted)
                )
            }
            total += max(len(wanted.intersection(point)) for point in group.points)
        return total

    def known_models(self) -> dict[str, pretrained.Pretrained]:
        known = dict(self.inputs.pins.models)
        for name, location in model_locations(self.experiment).items():
            if name not in known and (folder := pretrained.find(location)):
                known[name] = pretrained.inspect(location, folder)
        return known
