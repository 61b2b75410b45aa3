"""The paper's two error analyses. Counts are summed over test domains and seeds."""

from collections.abc import Iterator

import numpy as np

from xhate_ray.data.benchmark import TestSet
from xhate_ray.data.cue_matching import CueMatcher
from xhate_ray.metrics import flagged
from xhate_ray.report.results import Cell, Results
from xhate_ray.report.table import Entry, Labels, Table
from xhate_ray.steps import Finetune

Shares = dict[tuple[Labels, str], list[int]]
"""From (row, column) to [part, whole]."""


def analysis_tables(results: Results) -> Iterator[Table]:
    cells = [c for c in results.cells if c.group.mlm_language in ("", c.test.language)]
    if shares := _missed_abuse(results, cells):
        yield _table(
            "missed-abuse",
            "Missed abuse, as a share of the errors that only the translation causes",
            ("model", "trained on", "MLM"),
            shares,
            "These texts are right in the original, wrong in translation. The paper finds 90%.",
        )
    if shares := _cue_words(results, cells):
        yield _table(
            "cue-words",
            "Texts with a cue word, as a share of those that filt gets right and rand wrong",
            ("model", "trained on"),
            shares,
            "The paper finds 40% to 57%, with its longer cue lists.",
        )


def _missed_abuse(results: Results, cells: list[Cell]) -> Shares:
    shares: Shares = {}
    for cell in cells:
        group, test = cell.group, cell.test
        for step in cell.steps:
            if test.twin and test.twin.name in results.folder.predicted(step):
                errors = _right(results, step, test.twin) & ~_right(results, step, test)
                row = results.short_name(group.model), group.train.name, group.mlm
                _count(shares, row, test.language, results.labels(test)[errors])
    return dict(sorted(shares.items(), key=lambda item: item[0][0][:2]))


def _cue_words(results: Results, cells: list[Cell]) -> Shares:
    shares: Shares = {}
    rand = {(c.group.model, c.group.train, c.test): c for c in cells if c.group.mlm == "rand"}
    has_cue: dict[TestSet, np.ndarray] = {}
    for cell in cells:
        group, test = cell.group, cell.test
        rival = rand.get((group.model, group.train, test))
        if not (group.parent and group.mlm == "filt" and rival):
            continue
        corpus = group.parent.parent
        matcher = CueMatcher(results.folder.cues(corpus.cues), test.language, corpus.match_prefixes)
        texts = results.texts(test.name).texts
        has_cue[test] = np.array([bool(matcher.cues_in(text)) for text in texts])
        rivals = {step.seed: step for step in rival.steps}
        for step in cell.steps:
            if step.seed in rivals:
                gained = _right(results, step, test) & ~_right(results, rivals[step.seed], test)
                row = results.short_name(group.model), group.train.name
                _count(shares, row, test.language, has_cue[test][gained])
    for test in has_cue if shares else ():
        _count(shares, ("all test texts", ""), test.language, has_cue[test])
    return shares


def _right(results: Results, step: Finetune, test: TestSet) -> np.ndarray:
    right: np.ndarray = flagged(results.folder.probabilities(step, test.name)) == results.labels(
        test
    )
    return right


def _count(shares: Shares, row: Labels, column: str, hits: np.ndarray) -> None:
    share = shares.setdefault((row, column), [0, 0])
    share[0] += int(hits.sum())
    share[1] += len(hits)


def _table(name: str, title: str, headings: Labels, shares: Shares, note: str) -> Table:
    entries = (
        (row, column, Entry(f"{part / whole:.0%}" if whole else "-", f"of {whole:,}"))
        for (row, column), (part, whole) in shares.items()
    )
    return Table.of(name, title, headings, entries, [note])
