"""What the error browser shows: test texts, their translations, and each prediction."""

import base64
from typing import Any

import numpy as np

from xhate_ray.data.benchmark import TestSet
from xhate_ray.report.languages import language_name
from xhate_ray.report.scores.best import with_most_labels
from xhate_ray.report.scores.cells import ResultCell, System
from xhate_ray.report.scores.results import Results
from xhate_ray.scoring.metrics import flagged
from xhate_ray.words import plural

_MOST_ROWS, _MOST_CHARACTERS = 2000, 2000


def content(results: Results) -> dict[str, Any]:
    aligned: dict[TestSet, dict[TestSet, None]] = {}
    for test in results.tests:
        original = test.original_set or test
        aligned.setdefault(original, {original: None})[test] = None
    sets = [_aligned_sets(results, list(tests)) for tests in aligned.values()]
    codes = dict.fromkeys(test.language for tests in aligned.values() for test in tests)
    names = {code: language_name(code) for code in codes}
    return {"sets": [one for one in sets if one["systems"]], "languages": names}


def _aligned_sets(results: Results, tests: list[TestSet]) -> dict[str, Any]:
    labels = results.labels(tests[0])
    rows = np.linspace(0, len(labels) - 1, min(len(labels), _MOST_ROWS)).round().astype(int)
    systems = []
    for system in list[System]([*results.plan.groups, *results.external]):
        cells = [cell for test in tests if (cell := results.cell(system, test)).runs]
        if percents := {cell.test.language: _percents(cell, rows) for cell in cells}:
            systems.append({"name": results.full_name(system), "percents": percents})
    for cell in results.cells:
        if cell.shots and cell.test in tests and cell is with_most_labels(results, cell):
            language, shots = cell.test.language, plural(cell.shots, "label")
            name = f"{results.full_name(cell.system)}, with {shots} in {language}"
            systems.append({"name": name, "percents": {language: _percents(cell, rows)}})
    return {
        "name": f"{tests[0].domain} ({', '.join(test.language for test in tests)})",
        "total": len(labels),
        "rows": (rows + 1).tolist(),
        "labels": labels[rows].astype(int).tolist(),
        "texts": [
            [test.language, [_cut(results.texts(test.name).texts[row]) for row in rows]]
            for test in tests
        ],
        "systems": systems,
    }


def _percents(cell: ResultCell, rows: np.ndarray) -> str:
    """Encode each text's probability in percent as one byte, whose highest bit is its flag."""
    mean = np.mean(
        [run.probabilities[rows] for run in cell.runs.values()], axis=0, dtype=np.float64
    )
    flags = flagged(mean, cell.threshold)
    return base64.b64encode((100 * mean + 128 * flags).astype(np.uint8).tobytes()).decode()


def _cut(text: str) -> str:
    return f"{text[:_MOST_CHARACTERS]}…" if len(text) > _MOST_CHARACTERS else text
