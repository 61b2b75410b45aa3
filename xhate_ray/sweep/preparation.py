"""An experiment set against its results folder. Nothing here writes to it or starts Ray."""

import os
from dataclasses import asdict, dataclass
from pathlib import Path

from xhate_ray import disk, forecasts, pretrained, selection
from xhate_ray.backlog import Backlog
from xhate_ray.data.benchmark import Warn
from xhate_ray.display import plural
from xhate_ray.errors import XhateError
from xhate_ray.experiment import Experiment
from xhate_ray.inputs import Inputs
from xhate_ray.planning import model_locations
from xhate_ray.plans import Group, Plan
from xhate_ray.steps import Corpus, Mlm
from xhate_ray.store.folder import ResultsFolder
from xhate_ray.sweep.history import History
from xhate_ray.sweep.model_check import check_model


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
        self.folder = ResultsFolder(results_path(experiment))
        self._history = history = History(self.folder)
        self.inputs = Inputs(experiment, self.folder, history.sweep, history.finetunes)
        self.replan()

    def check(self, warn: Warn, download: bool = False) -> None:
        """Raise whatever a run would refuse, and give the plan its final keys."""
        self.inputs.gather_data(self.plan, warn, download)
        self.replan()  # A changed test set makes work for a model that had none.
        self.inputs.gather_models(self.needed_models(), download)
        self.replan()
        self._try_models()

    def _try_models(self) -> None:
        """Those that are to be trained, as far as this machine has them."""
        steps = [job.step for job in self.backlog.open.values() if job.action != "predict"]
        adapted = {step.model.name for step in steps if isinstance(step, Mlm)}
        for name in dict.fromkeys(s.model.name for s in steps if not isinstance(s, Corpus)):
            model = self.inputs.pins.models.get(name)
            if model and self.inputs.has_model(name):
                check_model(model, mlm=name in adapted)

    def require_inputs(self) -> None:
        if absent := self.inputs.missing(self.plan, self.needed_models(), downloads=False):
            raise XhateError("\n".join(absent))

    def replan(self) -> None:
        """From the inputs as far as they are known, and what earlier runs have left."""
        history, inputs = self._history, self.inputs
        plan = history.joined(self.folder.with_draws(inputs.plan()))
        self.earlier: list[Group] = []
        """The groups that stay in the tables, and that this run leaves alone."""
        groups, notices = list(plan.groups), [*plan.notices, *inputs.notices]
        planned = {group.shared_settings for group in groups}
        for group in history.others(plan):
            is_shared = group.shared_settings in planned
            if is_shared or not history.lacks_predictions(group, inputs.changed_texts):
                self.earlier.append(group)
            elif (ready := history.ready_to_predict(group)) and inputs.has_model(group.model):
                planned.add(group.shared_settings)
                groups.append(ready)  # A corrected test set is for earlier runs' winners too.
            else:
                self.earlier.append(group)
                notices.append(
                    f"{group.label} lacks a test set, and the weights or the model to predict it "
                    "with. A run that names that model and training set fills it in."
                )
        plan = Plan(tuple(groups), tuple(notices))
        keep_weights, changed = self.experiment.keep_weights, inputs.changed_texts
        self.backlog = Backlog(plan, self.folder, keep_weights, changed)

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
                and not self.folder.has_weights(step)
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
                known[name] = pretrained.inspect(location, folder, self.experiment.allow_pickle)
        return known
