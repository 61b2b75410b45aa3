"""What a group's run shows: its winner's settings, the report's scores, and the time it took."""

from collections import Counter
from collections.abc import Iterable
from statistics import fmean

from xhate_ray.planning import selection
from xhate_ray.planning.plans import Group
from xhate_ray.report.scores.results import Results
from xhate_ray.scoring.metrics import only_metric
from xhate_ray.steps import slug
from xhate_ray.steps.set_names import SetName
from xhate_ray.tracking.run_store import Run

DEV_SCORE = "dev_score"
"""The dev score that selected the winner is logged under this name."""


def metric_name(test: SetName, metric: str, is_raw: bool = False) -> str:
    """Name a score of the report, or a raw one: a single run's, before any decision rule."""
    return f"{'raw_test' if is_raw else 'test'}/{slug(test.language)}/{slug(test.domain)}/{metric}"


def group_facts(
    results: Results, group: Group
) -> tuple[dict[str, str], dict[str, float], dict[str, str]]:
    """Return the parameters, metrics and tags of a group's MLflow run."""
    best = results.winners[group.identity]
    record = results.records[best[0].key]
    assert record.training
    settings = best[0].parameters() | record.tuned | record.training.resolved
    runs_of_winner = selection.by_seed_or_ensemble(group, best).values()
    policies = [results.predictions(group, steps).policy_on_dev for steps in runs_of_winner]
    settings["threshold"] = round(fmean(policy.threshold for policy in policies), 4)
    parameters = {name: str(v) for name, v in settings.items() if name not in ("seed", "fold")}
    scores = {DEV_SCORE: results.dev_score(best)}
    cells = [cell for test in group.tests for cell in results.by_labels(group, test) if cell.runs]
    samples = Counter((cell.test, cell.shots) for cell in cells)
    for cell in cells:
        runs, only = [*cell.by_run.values()], only_metric(cell.labels)
        shots = f"/shots{cell.shots}" if cell.shots else ""
        is_own = cell.adapt == cell.test.name.with_part("adapt")
        if samples[cell.test, cell.shots] > 1 and not is_own:
            shots += f"_of_{slug(cell.adapt)}"
        for metric in [only] if only else runs[0]:
            name = metric_name(cell.test.name, metric) + shots
            scores[name] = fmean(run[metric] for run in runs)
        if round(cell.threshold, 4) != settings["threshold"]:
            scores[metric_name(cell.test.name, "threshold") + shots] = cell.threshold
    counted = results.for_means(cell for cell in cells if cell.fits_its_mlm and not cell.shots)
    main = [scores[metric_name(cell.test.name, results.metric)] for cell in counted]
    if main:
        scores[f"test/mean/{results.metric}"] = fmean(main)
    seeds = " ".join(map(str, dict.fromkeys(step.seed for step in best)))
    tags = {"chosen_by": best[0].select_by, "set_up": results.full_name(group)}
    return parameters, scores, tags | {"seeds": "" if best[0].is_deterministic else seeds}


def busy_seconds(runs: Iterable[Run]) -> float:
    """Return how long at least one run was active. The days between two sweeps do not count."""
    total = reached = 0
    for start, end in sorted((run.start_time, run.end_time) for run in runs if run.end_time):
        total += max(0, end - max(start, reached))
        reached = max(reached, end)
    return total / 1000
