"""The rows of the report's CSV files."""

import csv
import io
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from xhate_ray.files.spreadsheets import spreadsheet_text
from xhate_ray.report.scores.cells import ResultCell, Run, System
from xhate_ray.report.scores.groups import group_rates
from xhate_ray.report.scores.intervals import Score
from xhate_ray.report.scores.kinds import confusion, kind_cells
from xhate_ray.report.scores.predictions import basis
from xhate_ray.report.scores.published import published_score
from xhate_ray.report.scores.results import Results
from xhate_ray.report.statistics.comparisons import Comparisons
from xhate_ray.report.statistics.recipe_gains import Gain
from xhate_ray.report.statistics.significance import cut_p
from xhate_ray.scoring.metrics import only_metric
from xhate_ray.scoring.policy import Decisions

Row = dict[str, Any]

_CELL = ("model", "mlm", "mlm_language", "train", "test", "language")
_TUNING = ("lr", "dropout", "batch_size")
COLUMNS = (
    *(*_CELL, "metric", "score", "n", "low", "high", "always_abusive", "published"),
    *(*_TUNING, "seeds", "complete", "head", "folds", "search"),
    *("seed_sd", "beats_always_abusive", "one_class"),
    *("recipe", "ensemble", "threshold", "threshold_from", "dev_score", "overlap"),
    *("shots", "draws", "adapt", "offset", "trivial", "interval"),
)
COMPARISON_COLUMNS = (
    *("question", *_CELL, "head", "metric", "difference", "low", "high", "p", "p_corrected"),
    *("recipe", "rival", "verdict"),
)
SYSTEM_COLUMNS = ("model", "head", "mlm", "mlm_language", "train", "recipe")
GAIN_COLUMNS = (
    *(*SYSTEM_COLUMNS, "test", "languages", "condition", "metric"),
    *("paper", "score", "difference", "low", "high", "complete", "tuned_alike", "interval"),
)
_PLACE = (*SYSTEM_COLUMNS, "test", "language", "shots", "adapt")
SEED_COLUMNS = (*_PLACE, "seed", "draw", "metric", "score", "threshold")
GROUP_COLUMNS = (*_PLACE, "group_by", "group", "metric", "score", "n", "low", "high", "interval")
KIND_COLUMNS = (*_PLACE, "kind", "metric", "score", "n", "low", "high", "threshold", "interval")


def score_rows(results: Results) -> Iterator[Row]:
    for cell in _in_order(results):
        about = _place(cell) | _training(results, cell) if cell.runs else {}
        for metric, score in cell.scores.items():
            published = None if cell.shots else published_score(cell.system, cell.test, metric)
            row = about | _with_interval(score, cell.covers_seeds)
            row |= _against_one_answer(results, cell, metric)
            row |= {"metric": metric, "seed_sd": rounded(cell.seed_sd(metric))}
            yield {column: row.get(column) for column in COLUMNS} | {"published": published}


def seed_rows(results: Results) -> Iterator[Row]:
    for cell in _in_order(results):
        for run, decisions in _each_seed(results, cell):
            scores = cell.by_run.get(run) or cell.scores_of(decisions)
            row = _place(cell) | {"seed": run.seed, "draw": run.draw}
            row["threshold"] = round(decisions.threshold, 6)
            yield from (row | {"metric": m, "score": rounded(scores[m])} for m in cell.scores)


def prediction_rows(results: Results) -> Iterator[Row]:
    """Yield a row for each test text and each run of a system."""
    for cell in _in_order(results):
        data = results.texts(cell.test.name)
        for run, decisions in cell.runs.items():
            about = _place(cell) | run._asdict() | {"threshold": float(decisions.threshold)}
            columns = {
                "row": range(len(data.texts)),
                "text": data.texts,
                "label": data.labels,
                "probability": decisions.probabilities.tolist(),
                "flagged": decisions.flags.tolist(),
            }
            for kind, own in (cell.judgements[run].kinds if cell.judgements else {}).items():
                columns[f"kind_{kind}"] = own.probabilities.tolist()
            for values in zip(*columns.values(), strict=True):
                yield about | dict(zip(columns, values, strict=True))


def group_rows(results: Results) -> Iterator[Row]:
    for cell in _in_order(results):
        for rate in group_rates(results, cell):
            row = {"group_by": rate.column, "group": rate.value or "(empty)", "metric": rate.metric}
            row |= _with_interval(rate.score, cell.covers_seeds)
            yield _place(cell) | row | {"n": rate.texts}


def kind_rows(results: Results) -> Iterator[Row]:
    for cell in _in_order(results):
        data = results.texts(cell.test.name)
        for kind, own in kind_cells(cell, data):
            about = _place(cell) | {"kind": kind, "n": len(own.labels), "threshold": own.threshold}
            for metric, score in own.scores.items():
                yield about | {"metric": metric} | _with_interval(score, own.covers_seeds)
        if found := confusion(cell, data):
            joint = {"metric": "joint_f1_macro", "score": rounded(found.macro_f1)}
            yield _place(cell) | joint | {"n": found.counts[0].sum()}


def comparison_rows(results: Results, comparisons: Comparisons) -> Iterator[Row]:
    families = {
        "language": comparisons.languages,
        "filt-rand": comparisons.filtering,
        "system": comparisons.systems,
        "source": comparisons.sources,
    }
    for question, family in families.items():
        for one in family:
            row = _place(one.cell) | _with_interval(one.difference, one.covers_seeds)
            row |= {
                "question": question,
                "metric": results.table_metric,
                "difference": row["score"],
                "p": float(f"{cut_p(one.p, 4):.3g}"),
                "p_corrected": float(f"{cut_p(one.p_corrected, 4):.3g}"),
                "rival": results.full_name(one.rival.system),
                "verdict": one.verdict,
            }
            yield {column: row[column] for column in COMPARISON_COLUMNS}


def gain_rows(gains: Iterable[Gain]) -> Iterator[Row]:
    for gain in gains:
        one = gain.comparison
        row = _system(gain.group) | _with_interval(one.difference, one.covers_seeds)
        row |= {
            "test": gain.test,
            "languages": gain.languages,
            "condition": gain.condition,
            "metric": gain.metric,
            "paper": rounded(one.theirs.value),
            "score": rounded(one.ours.value),
            "difference": row["score"],
            "complete": one.complete,
            "tuned_alike": gain.tuned_alike,
        }
        yield {column: row[column] for column in GAIN_COLUMNS}


def as_csv(columns: Sequence[str], rows: Iterable[Row]) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, columns, lineterminator="\n")
    writer.writeheader()
    for row in rows:
        writer.writerow(
            {k: spreadsheet_text(v) if isinstance(v, str) else v for k, v in row.items()}
        )
    return text.getvalue()


def _in_order(results: Results) -> list[ResultCell]:
    return sorted(results.cells, key=lambda c: (c.system.identity, c.test.name, c.adapt, c.shots))


def _each_seed(results: Results, cell: ResultCell) -> Iterator[tuple[Run, Decisions]]:
    """Yield each run with its decisions. For an ensemble, yield each member's instead."""
    if not cell.without_each_seed:
        yield from cell.runs.items()
        return
    for seed in dict.fromkeys(step.seed for step in cell.steps):
        member = results.predictions(cell.group, [s for s in cell.steps if s.seed == seed])
        yield Run(seed), member.decisions(cell.test)


def _training(results: Results, cell: ResultCell) -> Row:
    row = {
        "n": len(cell.labels),
        "seeds": cell.seeds,
        "draws": len({run.draw for run in cell.runs} - {0}),
        "complete": cell.complete,
        "overlap": results.overlap(cell),
        "ensemble": cell.is_ensemble,
        "threshold": round(cell.threshold, 6),
        "offset": None if cell.offset is None else rounded(cell.offset),
    }
    if not cell.steps:
        return row | {"search": "", "threshold_from": "fixed"}
    return (
        row
        | cell.steps[0].hyperparameters
        | {
            "folds": cell.steps[0].folds,
            "search": cell.group.search.name,
            "threshold_from": basis(cell.group, cell.test, cell.shots),
            "dev_score": rounded(results.dev_score(cell.steps)),
        }
    )


def _against_one_answer(results: Results, cell: ResultCell, metric: str) -> Row:
    if only_metric(cell.labels):  # There, one answer for every text is the right one.
        return {}
    abusive = results.always_abusive(cell.test)[metric].value
    lead = round(cell.scores[metric].value - abusive, 9)
    return {
        "always_abusive": rounded(abusive),
        "beats_always_abusive": lead < 0 if metric == "fpr" else lead > 0,
        "trivial": rounded(results.trivial(cell.test, metric)[1].value),
        "one_class": cell.one_class,
    }


def _with_interval(score: Score, covers_seeds: bool) -> Row:
    ends = {"score": score.value, "low": score.low, "high": score.high}
    covers = "texts and training" if covers_seeds else "texts"
    return {name: rounded(value) for name, value in ends.items()} | {"interval": covers}


def _place(cell: ResultCell) -> Row:
    tested = {"test": cell.test.domain, "language": cell.test.language}
    return _system(cell.system) | tested | {"shots": cell.shots, "adapt": cell.adapt}


def _system(system: System) -> Row:
    return {
        "model": system.model,
        "head": system.head,
        "mlm": system.mlm,
        "mlm_language": system.mlm_language,
        "train": system.train.name,
        "recipe": system.recipe,
    }


def rounded(value: float) -> float | None:
    return None if math.isnan(value) else round(float(value), 4)
