"""Compare an experiment with its results folder. Nothing here writes to it or starts Ray."""

import os
from collections import Counter
from dataclasses import asdict, dataclass
from pathlib import Path

from xhate_ray import pretrained
from xhate_ray.data.benchmark import Warn
from xhate_ray.errors import XhateError
from xhate_ray.planning.planner import model_locations, with_other_steps
from xhate_ray.planning.plans import Group, Plan
from xhate_ray.schedule import disk, forecasts
from xhate_ray.schedule.backlog import Backlog
from xhate_ray.schedule.history import History
from xhate_ray.schedule.inputs import Inputs
from xhate_ray.schedule.model_check import check_model
from xhate_ray.schedule.sizes import Sizes
from xhate_ray.spec.experiment import Experiment
from xhate_ray.store.folder import ResultsFolder
from xhate_ray.store.records import RunRecord


@dataclass(frozen=True)
class Preview:
    """What a run would do."""

    out: str
    finetunes: int
    """This counts the candidates, which are heads in the quick recipe."""
    mlm_runs: int
    corpora: int
    done: int
    to_train: int
    to_predict: int
    """This many winners have their weights, but have not predicted every test set."""
    to_retrain: int
    """This many winners must be trained again, because their weights are gone."""
    may_retrain: int
    """Up to this many more are retrained if new results favour a point whose weights are gone."""
    other_jobs: int
    """This counts open baselines, encodings and few-shot runs, which the counts above omit."""
    missing_inputs: list[str]
    download_bytes: int
    """This counts the built-in sets and the models whose size is known, but no streamed corpus."""
    disk_bytes: int
    disk_bytes_per_running_trial: int
    notices: list[str]
    hours: tuple[float, float] | None = None
    gpu_hours: tuple[float, float] | None = None
    """`hours` and `gpu_hours` are ranges, or None if no speed has been measured on this machine."""
    measured_on: str | None = None


def results_path(experiment: Experiment) -> Path:
    """Return the results folder. On a cluster, XHATE_SHARED replaces the working directory."""
    return experiment.out or Path(os.environ.get("XHATE_SHARED", ""), "results", experiment.name)


class Preparation:
    def __init__(self, experiment: Experiment, repeated: RunRecord | None = None) -> None:
        self.experiment = experiment = experiment.anchored()
        self.folder = ResultsFolder(results_path(experiment))
        self._history = history = History(self.folder)
        self.inputs = Inputs(experiment, self.folder, history.sweep, history.candidates, repeated)
        self.replan()

    def check(self, warn: Warn, download: bool = False) -> None:
        """Raise whatever a run would refuse, and give the plan its final keys."""
        self.inputs.gather_data(self.plan, warn, download)
        self.replan()  # A changed test set makes work for a model that had none.
        self.inputs.gather_models(self.needed_models(), warn, download)
        self.replan()
        self._try_models()

    def _try_models(self) -> None:
        """Try out each model that is to be trained, if this machine has it."""
        steps = [job.step for job in self.backlog.queue.open.values() if job.action != "predict"]
        adapted = {run.model.name for run in self.plan.mlm_runs if run in steps}
        for name in dict.fromkeys(step.model_name for step in steps if step.model_name):
            model = self.inputs.pins.models.get(name)
            if model and self.inputs.has_model(name):
                check_model(model, mlm=name in adapted)

    def require_inputs(self) -> None:
        if absent := self.inputs.missing(self.plan, self.needed_models(), downloads=False):
            raise XhateError("\n".join(absent))

    def replan(self) -> None:
        """Rebuild the plan and backlog from the inputs known so far and from earlier runs."""
        history, inputs = self._history, self.inputs
        plan = history.joined(self.folder.with_suggestions(inputs.plan()))
        self.earlier: list[Group] = []
        """These groups stay in the tables, but this run does no work for them."""
        groups, notices = list(plan.groups), [*plan.notices, *dict.fromkeys(inputs.notices)]
        planned = {group.shared_settings for group in groups}
        for group in history.other_groups(plan):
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
        plan = with_other_steps(Plan(tuple(groups), tuple(notices)), self.experiment, inputs.pins)
        self.earlier_steps = history.other_steps(plan)
        keep_weights, changed = self.experiment.keep_weights, inputs.changed_texts
        self.backlog = Backlog(plan, self.folder, inputs.pins, keep_weights, changed)

    @property
    def plan(self) -> Plan:
        return self.backlog.plan

    def needed_models(self) -> set[str]:
        steps = (job.step for job in self.backlog.queue.open.values())
        return {step.model_name for step in steps if step.model_name}

    def needed_corpora(self) -> list[str]:
        languages = (
            step.language for step in self.plan.corpora if step.key in self.backlog.queue.open
        )
        return [self.inputs.pins.corpora[language].location for language in languages]

    def downloads(self) -> dict[str, int]:
        """Return the size in bytes of each file and model to download, or 0 where it is unknown."""
        sizes, needed = self.inputs.download_sizes(self.plan), self.needed_models()
        for name, location in model_locations(self.experiment).items():
            is_lacking = name in needed and not self.inputs.has_model(name)
            if is_lacking and not pretrained.is_folder(location):
                sizes[name] = 10**6 * pretrained.MEGABYTES.get(name, 0)
        return sizes

    def download_size(self) -> str:
        sizes = self.downloads().values()
        if not any(sizes):
            return "of a size that is not known beforehand"
        unknown = "" if all(sizes) else ", and a model of unknown size"
        return f"about {disk.gigabytes(max(sum(sizes), 1e6))}{unknown}"

    def size(self) -> str:
        plan, steps = self.plan, self.backlog.steps
        kinds = Counter(
            type(step) for step in dict.fromkeys([*plan.candidates, *plan.mlm_runs, *steps])
        )
        counts = [f"{n:,} {kind.noun if n == 1 else kind.plural}" for kind, n in kinds.items()]
        done = len(steps) - len(self.backlog.queue.open)
        return f"{self.experiment.name}: {', '.join(counts)}; {done:,} done already."

    def preview(self) -> Preview:
        plan, backlog = self.plan, self.backlog
        jobs = backlog.queue.open
        counted = {step.key for step in (*plan.corpora, *plan.mlm_runs, *plan.candidates)}
        actions = [job.action for key, job in jobs.items() if key in counted]
        sizes = self.sizes()
        forecast = forecasts.forecast(backlog, sizes, self.experiment.device)
        return Preview(
            out=str(self.folder.path),
            finetunes=len(plan.candidates),
            mlm_runs=len(plan.mlm_runs),
            corpora=len(plan.corpora),
            done=len(counted) - len(actions),
            to_train=actions.count("train"),
            to_predict=actions.count("predict"),
            to_retrain=actions.count("retrain"),
            may_retrain=sum(map(backlog.weights.may_retrain, plan.groups)),
            other_jobs=len(jobs) - len(actions),
            missing_inputs=self.inputs.missing(plan, self.needed_models()),
            download_bytes=sum(self.downloads().values()),
            disk_bytes=int(disk.bytes_kept(backlog, sizes, self.experiment.keep_weights)),
            disk_bytes_per_running_trial=int(disk.bytes_per_running_trial(backlog, sizes)),
            notices=list(plan.notices),
            **(asdict(forecast) if forecast else {}),
        )

    def sizes(self) -> Sizes:
        return Sizes(self.folder, self.inputs.pins, self.known_models(), self.inputs.at_hand)

    def known_models(self) -> dict[str, pretrained.Pretrained]:
        known = dict(self.inputs.pins.models)
        for name, location in model_locations(self.experiment).items():
            if name not in known and (folder := pretrained.find(location)):
                known[name] = pretrained.inspect(location, folder, self.experiment.allow_pickle)
        return known
