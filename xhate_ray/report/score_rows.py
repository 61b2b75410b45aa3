"""`scores.csv`, with a row for each cell and metric; `comparisons.csv` and `recipe_gains.csv`."""

import csv
import io
import math
from collections.abc import Iterable, Iterator, Sequence
from statistics import fmean
from typing import Any

from xhate_ray.report.comparisons import Comparisons
from xhate_ray.report.formats import spreadsheet_text
from xhate_ray.report.one_class import defined, rate_name
from xhate_ray.report.predictions import ENSEMBLE, basis
from xhate_ray.report.published import published_score
from xhate_ray.report.recipe_gains import Gain
from xhate_ray.report.results import ResultCell, Results, System
from xhate_ray.report.seen_texts import SeenTexts

_CELL = ("model", "mlm", "mlm_language", "train", "test", "language")
_TUNING = ("lr", "dropout", "batch_size")
COLUMNS = (
    *(*_CELL, "metric", "score", "n", "low", "high", "always_abusive", "published"),
    *(*_TUNING, "seeds", "complete", "head", "folds", "search"),
    *("seed_sd", "beats_always_abusive", "one_class"),
    *("recipe", "ensemble", "threshold", "threshold_from", "dev_score", "overlap"),
)
COMPARISON_COLUMNS = (
    *("question", *_CELL, "head", "metric", "difference", "low", "high", "p", "p_corrected"),
    "recipe",
)
SYSTEM_COLUMNS = ("model", "head", "mlm", "mlm_language", "train", "recipe")
GAIN_COLUMNS = (
    *(*SYSTEM_COLUMNS, "test", "languages", "condition", "metric"),
    *("paper", "score", "difference", "low", "high", "complete", "tuned_alike"),
)


def score_rows(results: Results, seen: SeenTexts | None = None) -> Iterator[dict[str, Any]]:
    seen = seen or SeenTexts(results)
    for cell in sorted(results.cells, key=lambda cell: (cell.system.identity, cell.test.name)):
        winner = cell.steps[0] if cell.steps else None
        overlap = seen.count(cell.system, cell.test)
        for metric, score in defined(results, cell).items():
            row = _place(cell) | {
                "metric": metric,
                "score": _rounded(score.value),
                "n": len(results.labels(cell.test)),
                "low": _rounded(score.low),
                "high": _rounded(score.high),
                **_against_one_answer(results, cell, metric),
                "published": published_score(cell.system, cell.test, metric),
                **{name: getattr(winner, name, None) for name in (*_TUNING, "folds")},
                "seeds": len({step.seed for step in cell.steps}) or 1,
                "complete": cell.complete,
                "search": cell.group.search.name if winner else "",
                "seed_sd": _rounded(score.seed_sd),
                "overlap": overlap,
                "ensemble": ENSEMBLE in cell.seeds,
                "threshold": round(fmean(cell.thresholds.values()), 6),
                "threshold_from": basis(cell.group, cell.test) if winner else "fixed",
                "dev_score": winner and _rounded(fmean(results.dev[s.key] for s in cell.steps)),
            }
            yield {column: row[column] for column in COLUMNS}


def comparison_rows(comparisons: Comparisons, metric: str) -> Iterator[dict[str, Any]]:
    families = {"language": comparisons.languages, "filt-rand": comparisons.filtering}
    for question, family in families.items():
        for one in family:
            yield _place(one.cell) | {
                "question": question,
                "metric": metric,
                **{name: _rounded(getattr(one, name)) for name in ("difference", "low", "high")},
                **{name: float(f"{getattr(one, name):.3g}") for name in ("p", "p_corrected")},
            }


def gain_rows(gains: Iterable[Gain]) -> Iterator[dict[str, Any]]:
    for gain in gains:
        row = _system(gain.group) | vars(gain) | {"difference": gain.score - gain.paper}
        yield {c: _rounded(row[c]) if isinstance(row[c], float) else row[c] for c in GAIN_COLUMNS}


def as_csv(columns: Sequence[str], rows: Iterable[dict[str, Any]]) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, columns, lineterminator="\n")
    writer.writeheader()
    for row in rows:
        writer.writerow(
            {k: spreadsheet_text(v) if isinstance(v, str) else v for k, v in row.items()}
        )
    return text.getvalue()


def _against_one_answer(results: Results, cell: ResultCell, metric: str) -> dict[str, Any]:
    if rate_name(results, cell.test):  # There, one answer for every text is the right one.
        return dict.fromkeys(("always_abusive", "beats_always_abusive", "one_class"))
    return {
        "always_abusive": _rounded(results.always_abusive(cell.test)[metric].value),
        "beats_always_abusive": round(results.lead(cell, metric), 9) > 0,
        "one_class": cell.one_class,
    }


def _place(cell: ResultCell) -> dict[str, Any]:
    return _system(cell.system) | {"test": cell.test.domain, "language": cell.test.language}


def _system(system: System) -> dict[str, Any]:
    return {
        "model": system.model,
        "head": system.head,
        "mlm": system.mlm,
        "mlm_language": system.mlm_language,
        "train": system.train.name,
        "recipe": system.recipe,
    }


def _rounded(value: float) -> float | None:
    return None if math.isnan(value) else round(value, 4)
