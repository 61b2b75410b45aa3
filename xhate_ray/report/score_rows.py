"""`scores.csv`: one row for each cell and metric."""

import csv
import io
import math
from collections.abc import Iterator
from typing import Any

from xhate_ray.report.formats import spreadsheet_text
from xhate_ray.report.published import published_score
from xhate_ray.report.results import Results

COLUMNS = (
    *("model", "mlm", "mlm_language", "train", "test", "language", "metric", "score", "n"),
    *("low", "high", "always_abusive", "published"),
    *("lr", "dropout", "batch_size", "seeds", "complete"),
)


def score_rows(results: Results) -> Iterator[dict[str, Any]]:
    for cell in sorted(results.cells, key=lambda cell: (cell.group.identity, cell.test.name)):
        group, test = cell.group, cell.test
        for metric, score in cell.scores.items():
            winner = cell.steps[0]
            yield {
                "model": group.model,
                "mlm": group.mlm,
                "mlm_language": group.mlm_language,
                "train": group.train.name,
                "test": test.domain,
                "language": test.language,
                "metric": metric,
                "score": _rounded(score.value),
                "n": cell.texts,
                "low": _rounded(score.low),
                "high": _rounded(score.high),
                "always_abusive": _rounded(results.always_abusive(test)[metric].value),
                "published": published_score(group, test, metric),
                "lr": winner.lr,
                "dropout": winner.dropout,
                "batch_size": winner.batch_size,
                "seeds": len(cell.steps),
                "complete": cell.complete,
            }


def as_csv(rows: list[dict[str, Any]]) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, COLUMNS, lineterminator="\n")
    writer.writeheader()
    for row in rows:
        writer.writerow(
            {k: spreadsheet_text(v) if isinstance(v, str) else v for k, v in row.items()}
        )
    return text.getvalue()


def _rounded(value: float) -> float | None:
    return None if math.isnan(value) else round(value, 4)
