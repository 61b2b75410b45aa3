"""An export's policy, and the test scores that it gets with it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from xhate_ray.data.benchmark import TestSet
from xhate_ray.export.choice import Choice
from xhate_ray.predicting.exports import Export
from xhate_ray.predicting.predictor import Predictor, cutter_for
from xhate_ray.reading.cutter import Cutter
from xhate_ray.reading.passages import Passages
from xhate_ray.report.scores.cells import ZERO_SHOT, ResultCell, Run, Sample
from xhate_ray.report.scores.results import Results
from xhate_ray.scoring.metrics import Floats, Scored
from xhate_ray.scoring.policy import Policy
from xhate_ray.steps.few_shot import FewShot
from xhate_ray.steps.set_names import MIXED


def policy_of(results: Results, choice: Choice) -> Policy:
    """Return the report's policy for the chosen domain, or one that is fitted on all domains."""
    tests = [test for test in choice.tests if choice.domain in ("", test.domain)]
    policy = results.predictions(choice.group, choice.steps).policy(tests)
    # Mixed languages come first, since they set the threshold that the others are compared with.
    for language, steps in sorted(choice.adapted.items(), key=lambda item: item[0] != MIXED):
        own = [test for test in tests if test.language == language]
        own = [test for test in own if _have_predicted(results, steps, test)]
        later = results.predictions(choice.group, choice.steps, steps).policy(own)
        if choice.is_continued:
            policy = later
        elif language == MIXED:
            policy = replace(policy, threshold=later.threshold_for(MIXED))
        else:
            others = {name: one for name, one in policy.offsets.items() if name != language}
            policy = replace(policy, offsets=others | later.offsets)
            if later.threshold_for(language) != policy.threshold_for(language):
                policy = policy.with_threshold(language, later.threshold_for(language))
    return policy


def measured_cells(results: Results, choice: Choice, export: Export) -> Iterator[ResultCell]:
    """Yield a cell for each test set. A set that it has learnt from needs cross-validation."""
    group, manifest = choice.group, export.manifest
    predictor = cache(lambda: Predictor(export, device=choice.device))
    cutter = cache(lambda reader: cutter_for(export.folder, replace(manifest, reader=reader)))
    trained_with = replace(choice.steps[0].reader, keyed_as=())
    for test in choice.tests:
        adapted = choice.adapted.get(test.language) or choice.adapted.get(MIXED, [])
        sample = Sample(adapted[0].adapt, adapted[0].shots) if adapted else ZERO_SHOT
        if sample.adapt == test.name:
            cells = results.by_labels(group, test)
            if not choice.thresholds_from:  # Those scores are for the report's threshold.
                yield from (cell for cell in cells if (cell.adapt, cell.shots) == sample)
            continue
        if choice.is_continued and not adapted:
            continue
        texts = results.texts(test.name).texts
        found: Floats = np.zeros((len(texts), 1 + len(manifest.kinds_of_abuse)))
        unknown = list(range(len(texts)))
        if _have_predicted(results, adapted, test):
            found = results.predictions(group, choice.steps, adapted).scored(test).table
            unknown = _read_otherwise(cutter(manifest.reader), cutter(trained_with), texts)
        if unknown:
            found[unknown] = (
                predictor().own_scores([texts[i] for i in unknown], test.language).table
            )
        judged = export.policy.judge(Scored.of_table(found, manifest.kinds_of_abuse), test.language)
        cell = replace(results.cell(group, test), steps=choice.steps, predictions={})
        cell = replace(cell, runs={Run(0): judged.overall}, judgements={Run(0): judged})
        learnt = results.sources.learnt(group, [sample.adapt] if adapted else [])
        yield replace(cell, adapt=sample.adapt, shots=sample.shots, learnt=learnt)


def _have_predicted(results: Results, steps: Sequence[FewShot], test: TestSet) -> bool:
    return all(results.folder.has_predicted(step, test.name) for step in steps)


def _read_otherwise(ours: Cutter, theirs: Cutter, texts: Sequence[str]) -> list[int]:
    """Return the rows of which an export reads other tokens than its step did."""
    if ours is theirs:
        return []
    alike = map(Passages.is_read_as, ours.passages(texts), theirs.passages(texts))
    return [row for row, is_alike in enumerate(alike) if not is_alike]
