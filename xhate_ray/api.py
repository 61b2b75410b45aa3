"""The Python interface."""

from pathlib import Path
from typing import Any

from xhate_ray.errors import XhateError
from xhate_ray.schedule.display import Display
from xhate_ray.schedule.preparation import Preparation, Preview, results_path
from xhate_ray.schedule.repetition import Repetition, is_results_folder
from xhate_ray.spec.experiment import Experiment
from xhate_ray.store.folder import ResultsFolder


def run(experiment: Experiment | str | Path, *, local: bool = False, **settings: Any) -> Path:
    """Train what the results folder lacks, write the report, and return the folder.

    `experiment` may also be a preset's name or a TOML file; `settings` override its own.
    If it is a results folder, all the runs of that are repeated in the folder `out`. The
    sweep uses the Ray that this process has joined or this machine belongs to, unless `local`.
    If a step fails, the others still run, and then XhateError is raised.
    """
    from xhate_ray.sweep.driver import repeat, run_sweep

    out = settings.get("out")
    if not isinstance(experiment, Experiment) and is_results_folder(experiment, out):
        repetition = Repetition(experiment, settings)
        status, out = repeat(repetition, Display(), local), repetition.copy.path
    else:
        experiment = _resolved(experiment, settings)
        status = run_sweep(experiment, Display(), local)
        out = ResultsFolder(results_path(experiment)).path
    if not status.complete:
        raise XhateError(
            f"{out}: {status.total - status.done} of {status.total} steps are missing."
        )
    return out


def plan(experiment: Experiment | str | Path, **settings: Any) -> Preview:
    """Return what `run` would do. It makes the same checks, but needs no download and no Ray."""
    preparation = Preparation(_resolved(experiment, settings))
    preparation.check(warn=lambda _: None)
    preparation.require_inputs()
    return preparation.preview()


def scores(out: str | Path) -> list[dict[str, Any]]:
    """Return the rows of a results folder's `scores.csv`, computed from its stored predictions."""
    from xhate_ray.report.scores.results import Results
    from xhate_ray.report.tables.csv_rows import score_rows

    return list(score_rows(Results(ResultsFolder.existing(out))))


def predictions(out: str | Path) -> list[dict[str, Any]]:
    """Return a row for each test text and each system behind `scores`, for `pandas.DataFrame`.

    A system with several seeds, or several draws of few-shot labels, has a row for each.
    """
    from xhate_ray.report.scores.results import Results
    from xhate_ray.report.tables.csv_rows import prediction_rows

    return list(prediction_rows(Results(ResultsFolder.existing(out))))


def _resolved(experiment: Experiment | str | Path, settings: dict[str, Any]) -> Experiment:
    if not isinstance(experiment, Experiment):
        experiment = Experiment.load(experiment)
    return experiment.replace(**settings).anchored()
