"""Each fold of an ensemble, the out-of-fold score, and the ensemble itself."""

from collections.abc import Iterator
from statistics import fmean

import numpy as np

from xhate_ray.planning.plans import Group
from xhate_ray.report.scores.results import Results
from xhate_ray.report.tables.entries import READS_TEXTS
from xhate_ray.report.tables.table import Entry, ReportTable
from xhate_ray.scoring.metrics import scores
from xhate_ray.steps.set_names import DEV
from xhate_ray.words import number

_METRIC, _HELD_OUT = "f1_macro", "held out"


def fold_tables(results: Results) -> Iterator[ReportTable]:
    entries = [
        ((results.full_name(group), part), column, Entry(number(score)))
        for group in results.plan.groups
        if group.candidates[0].folds
        for part, column, score in _scores(results, group)
    ]
    if entries:
        note = (
            "Each fold keeps the state that is best on its held-out texts, so held-out and "
            "out-of-fold scores are optimistic. The ensemble averages the folds' probabilities."
        )
        if any(not g.decision.is_plain for g in results.plan.groups):
            note += (
                " It alone follows a recipe's thresholds, and is marked "
                f"{READS_TEXTS} where those were set on unlabelled test texts."
            )
        headings = "set-up", "part"
        yield ReportTable.of("folds", "Folds and ensembles, by macro F1", headings, entries, [note])


def _scores(results: Results, group: Group) -> Iterator[tuple[str, str, float]]:
    """Yield (part, column, score) for the folds and the ensemble. Scores are means over seeds."""
    folder, winner = results.folder, results.winners[group.identity]
    cells = results.with_f1(results.cell(group, test) for test in group.tests)
    cells = [cell for cell in cells if cell.in_training_language] or cells
    columns = {f"{cell.test.domain} {cell.test.language}": cell for cell in cells if cell.steps}
    labels = {}
    for fold in sorted({step.fold for step in winner}):
        steps = [step for step in winner if step.fold == fold]
        labels[fold] = np.array(results.dev_set(steps[0]).labels)
        held_out = [folder.probabilities(step, DEV) for step in steps]
        yield f"fold {fold}", _HELD_OUT, _mean_score(labels[fold], held_out)
        for column, cell in columns.items():
            if seeds := [folder.probabilities(s, cell.test.name) for s in steps if s in cell.steps]:
                yield f"fold {fold}", column, _mean_score(results.labels(cell.test), seeds)
    if len(winner) == len(group.points[0]):
        by_seed = [
            np.concatenate([folder.probabilities(s, DEV) for s in winner if s.seed == seed])
            for seed in dict.fromkeys(step.seed for step in winner)
        ]
        yield "out of fold", _HELD_OUT, _mean_score(np.concatenate([*labels.values()]), by_seed)
        for column, cell in columns.items():
            mark = READS_TEXTS if cell.reads_test_texts else ""
            yield f"ensemble{mark}", column, cell.scores[_METRIC].value


def _mean_score(labels: np.ndarray, seeds: list[np.ndarray]) -> float:
    return fmean(scores(labels, probabilities)[_METRIC] for probabilities in seeds)
