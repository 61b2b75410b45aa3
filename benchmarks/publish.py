"""Add results folders' scores to docs/results, and redraw that page's tables and figures.

A row replaces the published one of the same cell. Unfinished cells are left out, and so are texts.
"""

import argparse
import csv
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from benchmarks import published_tables
from benchmarks.published_tables import Rows
from xhate_ray.planning.plans import Group
from xhate_ray.recipes.paper.steps import Finetune
from xhate_ray.report.figures import heat_map
from xhate_ray.report.scores.results import Results
from xhate_ray.report.tables import formats
from xhate_ray.report.tables.csv_rows import (
    COLUMNS,
    SYSTEM_COLUMNS,
    as_csv,
    score_rows,
)
from xhate_ray.spec.experiment import Experiment
from xhate_ray.store.folder import ResultsFolder

HOME = Path(__file__).parents[1] / "docs" / "results"
_CAPTION = (
    "F1 of the abusive class, ± half a 95% interval over test texts. ≤ N: training was cut at N "
    "updates."
)
_SCORE_KEY = (*SYSTEM_COLUMNS, "test", "language", "shots", "metric")


def cut_at(group: Group) -> int | None:
    """The most updates that it could make, where that is fewer than the protocol allows."""
    if not isinstance(step := group.candidates[0], Finetune):
        return None
    is_cut = step.max_evaluations < Experiment.model_fields["max_evaluations"].default
    return step.eval_every * step.max_evaluations if is_cut and step.eval_every else None


def rows_with_cuts(results: Results) -> Iterator[dict[str, Any]]:
    """A report states a short schedule once. Here the rows of many reports stand together."""
    cuts = {
        (g.model, g.head, g.mlm, g.mlm_language, g.train.name, g.recipe): cut_at(g)
        for g in results.plan.groups
    }
    for row in score_rows(results):
        if not row["shots"] or row["adapt"].startswith(f"{row['test']}."):  # Of its own domain.
            yield row | {"cut_at": cuts.get(tuple(row[column] for column in SYSTEM_COLUMNS))}


def merged(name: str, columns: Sequence[str], key: Sequence[str], new: Iterable[Any]) -> Rows:
    path = HOME / name
    texts = [path.read_text() if path.exists() else "", as_csv(columns, new)]
    rows = (row for text in texts for row in csv.DictReader(text.splitlines()))
    kept = {tuple(row[c] for c in key): row for row in rows if row["complete"] == "True"}
    with path.open("w", newline="") as file:  # The rows are escaped already.
        writer = csv.DictWriter(file, columns, lineterminator="\n")
        writer.writeheader()
        writer.writerows(kept.values())
    return list(kept.values())


def page_with(page: str, scores: Rows) -> str:
    """Each table goes between the two comments that bear its name."""
    for table in (
        published_tables.quick(scores),
        published_tables.by_shots(scores),
        published_tables.beside_the_paper(scores),
    ):
        before, _, after = page.split(mark := f"<!-- {table.name} -->")
        page = f"{before}{mark}\n\n{formats.markdown_table(table)}\n\n{mark}{after}"
    return page


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, nargs="*", help="results folders")
    folders = [Results(ResultsFolder.existing(out)) for out in parser.parse_args().out]
    new_scores = (row for results in folders for row in rows_with_cuts(results))
    scores = merged("scores.csv", (*COLUMNS, "cut_at"), _SCORE_KEY, new_scores)
    page = HOME / "README.md"
    page.write_text(page_with(page.read_text("utf-8"), scores), "utf-8")
    heat_map.draw(published_tables.transfer_map(scores), [_CAPTION], HOME / "transfer.png")


if __name__ == "__main__":
    main()
