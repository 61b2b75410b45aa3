"""The source-by-target matrix, and each target's best foreign source."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from xhate_ray.data.benchmark import TestSet
from xhate_ray.report.scores.cells import ResultCell
from xhate_ray.report.scores.matrix import OTHER_LANGUAGES, Matrix, row_name
from xhate_ray.report.statistics.comparisons import HOW_TO_GET_A_VERDICT, Comparison
from xhate_ray.report.tables.csv_rows import Row, as_csv, rounded
from xhate_ray.report.tables.entries import NO_BETTER, explained, legend, score_entry, trivial_entry
from xhate_ray.report.tables.table import Entry, ReportTable, in_file_name
from xhate_ray.scoring.metrics import METRIC_NAMES

BEST_FOREIGN, IN_DOMAIN = "best foreign source", "in-domain"
_MARKS = {"higher": "▲", "lower": "▼"}
_OF_MARKS = (
    f'Marked ▲ or ▼: clearly higher or lower than the row "{OTHER_LANGUAGES}", by a paired test '
    "at p<0.05, corrected by Holm's method within the column."
)
_PICKED_ON_TEST = "It was picked on these test scores, so its score is likely a little high."
_OF_OTHER_LANGUAGES = f'The row "{OTHER_LANGUAGES}" joins all sets outside the column\'s language.'
_Verdicts = dict[ResultCell, str]


def matrix_table(matrix: Matrix, tested: Sequence[Comparison]) -> ReportTable:
    results, entries, shown, verdicts = matrix.results, [], [], _verdicts(matrix, tested)
    for label, cells in _rows(matrix).items():
        for test, cell in cells.items():
            entry = _entry(matrix, cell, verdicts)
            if label != OTHER_LANGUAGES and cell is matrix.in_domain(test):
                entry = replace(entry, main=f"[{entry.main}]", is_outlined=True)
            entries.append(((label,), _column(test), entry))
            shown.append(cell)
    for test in matrix.targets:
        entry = trivial_entry(results, test, results.table_metric)
        entries.append(((results.table_trivial,), _column(test), Entry(entry.main, lead=0)))
    notes = []
    if any(map(matrix.in_domain, matrix.targets)):
        notes.append("In square brackets: in-domain, a set's model on its own test texts.")
    if any(map(matrix.other_languages, matrix.targets)):
        notes.append(_OF_OTHER_LANGUAGES)
    table = ReportTable.of(
        f"matrix-{in_file_name(matrix.system)}",
        f"Source by target, {METRIC_NAMES[results.table_metric]}: {matrix.system}",
        ("trained on",),
        entries,
        [*notes, *_legend(matrix, shown, verdicts)],
    )
    return replace(table, columns=tuple(map(_column, matrix.targets)), is_matrix=True)


def best_sources_table(matrix: Matrix, tested: Sequence[Comparison]) -> ReportTable:
    entries, shown, verdicts = [], [], _verdicts(matrix, tested)
    for test in matrix.targets:
        row, best = (_column(test),), matrix.best_foreign(test)
        cells = {
            IN_DOMAIN: matrix.in_domain(test),
            OTHER_LANGUAGES: matrix.other_languages(test),
            BEST_FOREIGN: best,
        }
        for column, cell in cells.items():
            if cell:
                entries.append((row, column, replace(_entry(matrix, cell, verdicts), lead=None)))
                shown.append(cell)
        if best:
            entries.append((row, "which is", Entry(row_name(best.system.train))))
    notes = [f"The {BEST_FOREIGN} is one set in another language. {_PICKED_ON_TEST}"]
    return ReportTable.of(
        f"best-sources-{in_file_name(matrix.system)}",
        f"What helps each target, {METRIC_NAMES[matrix.results.table_metric]}: {matrix.system}",
        ("tested on",),
        entries,
        [*notes, *_legend(matrix, shown, verdicts)],
    )


def matrix_csv(matrices: Sequence[Matrix], tested: Sequence[Comparison]) -> str:
    """Return a row of scores for each source, and below them their intervals and verdicts."""
    targets = dict.fromkeys(_column(test) for matrix in matrices for test in matrix.targets)
    rows = (row for matrix in matrices for row in _csv_rows(matrix, _verdicts(matrix, tested)))
    return as_csv(["system", "metric", "value", "source", *targets], rows)


def _csv_rows(matrix: Matrix, verdicts: _Verdicts) -> Iterator[Row]:
    metric = matrix.results.table_metric
    about = {"system": matrix.system, "metric": metric}
    best = {test: cell for test in matrix.targets if (cell := matrix.best_foreign(test))}
    picked = f"{BEST_FOREIGN} (picked on test scores)"
    for value, attribute in {"score": "value", "low": "low", "high": "high"}.items():
        for label, cells in (_rows(matrix) | {picked: best}).items():
            scores = {
                _column(test): rounded(getattr(cell.scores[metric], attribute))
                for test, cell in cells.items()
                if cell.runs
            }
            yield about | {"value": value, "source": label} | scores
    names = {_column(test): cell.system.train.name for test, cell in best.items()}
    yield about | {"value": "name", "source": picked} | names
    for label, cells in _rows(matrix).items():
        if found := {_column(test): verdicts[x] for test, x in cells.items() if x in verdicts}:
            yield about | {"value": "verdict", "source": label} | found


def _rows(matrix: Matrix) -> dict[str, dict[TestSet, ResultCell]]:
    rows: dict[str, dict[TestSet, ResultCell]] = {}

    def add(cell: ResultCell | None, label: str = "") -> None:
        if cell:
            rows.setdefault(label or row_name(cell.system.train), {})[cell.test] = cell

    for train in matrix.sources:
        for test in matrix.targets:
            add(matrix.cells.get((train, test)))
    for test in matrix.targets:
        add(matrix.other_languages(test), OTHER_LANGUAGES)
    for train in matrix.joins:
        for test in matrix.targets:
            add(matrix.cells.get((train, test)))
    for test in matrix.targets:
        for cell in matrix.external(test):
            add(cell, matrix.results.full_name(cell.system))
    return rows


def _verdicts(matrix: Matrix, tested: Sequence[Comparison]) -> _Verdicts:
    rivals = set(map(matrix.other_languages, matrix.targets))
    return {one.cell: one.verdict for one in tested if one.rival in rivals}


def _entry(matrix: Matrix, cell: ResultCell, verdicts: _Verdicts) -> Entry:
    """Return a score with its verdict. Its colour says whether it beats the trivial answer."""
    entry = score_entry(matrix.results, cell, matrix.results.table_metric, with_published=False)
    mark = _MARKS.get(verdicts.get(cell, ""), "")
    return replace(entry, main=entry.main.replace(NO_BETTER, "") + mark)


def _legend(matrix: Matrix, shown: Sequence[ResultCell], verdicts: _Verdicts) -> list[str]:
    notes = [note for note in legend(matrix.results, shown) if note not in explained(NO_BETTER)]
    if any(cell.allows_verdict for cell in verdicts):
        return [_OF_MARKS, *notes]
    return [*notes, HOW_TO_GET_A_VERDICT] if verdicts else notes


def _column(test: TestSet) -> str:
    return f"{test.domain} ({test.language})"
