"""Convert an export to ONNX, and compare that with the exact model on dev, language by language."""

import math
from dataclasses import dataclass, replace

import numpy as np

from xhate_ray.data import samples
from xhate_ray.data.benchmark import LabelledTexts
from xhate_ray.errors import XhateError
from xhate_ray.export.choice import Choice
from xhate_ray.predicting.exports import Export
from xhate_ray.predicting.manifest import Runtime
from xhate_ray.predicting.predictor import Predictor
from xhate_ray.process import progress
from xhate_ray.report.scores.results import Results
from xhate_ray.scoring.metrics import METRIC_NAMES, flagged, scores
from xhate_ray.words import number

MOST_POINTS_LOST = 1
_STANDARD_ERRORS = 2.5
_MOST_TEXTS, _FEWEST_OF_A_CLASS = 2000, 100


@dataclass(frozen=True)
class Comparison:
    """The two runtimes on some dev texts."""

    texts: int
    worse: int
    """This many flags were right, and became wrong."""
    better: int
    exact_score: float
    score: float

    @property
    def changed_flags(self) -> int:
        return self.worse + self.better

    @property
    def loses_too_much(self) -> bool:
        return self.score < self.exact_score - MOST_POINTS_LOST

    @property
    def is_beyond_chance(self) -> bool:
        return self.worse - self.better > _STANDARD_ERRORS * math.sqrt(self.changed_flags)


@dataclass(frozen=True)
class Agreement:
    runtime: Runtime
    metric: str
    largest_gap: float
    overall: Comparison
    by_language: dict[str, Comparison]

    @property
    def is_enough(self) -> bool:
        # A language may have so few dev texts that one changed flag makes a point.
        each = self.by_language.values()
        harms_one = any(one.loses_too_much and one.is_beyond_chance for one in each)
        return not (self.overall.loses_too_much or harms_one)

    def __str__(self) -> str:
        overall = self.overall
        sentences = (
            f"On {overall.texts:,} dev texts, {self.runtime} changes {overall.changed_flags:,} of "
            f"the exact model's flags at 0.5 ({overall.changed_flags / overall.texts:.1%}), and no "
            f"probability by more than {self.largest_gap:.2g}. The {METRIC_NAMES[self.metric]} "
            f"goes from {number(overall.exact_score)} to {number(overall.score)}."
        )
        if len(self.by_language) == 1:
            return f"{sentences} No language but {next(iter(self.by_language))} has a dev set."
        each = (
            f"{language} {one.changed_flags:,} of {one.texts:,} "
            f"({number(one.exact_score)} to {number(one.score)})"
            for language, one in self.by_language.items()
        )
        return f"{sentences} By language: {', '.join(each)}."


def convert(results: Results, choice: Choice, export: Export, runtime: Runtime) -> Agreement:
    """Convert the weights, and check them at a probability of 0.5, whatever the policy is."""
    from xhate_ray.models.onnx_writing import write_onnx

    manifest = export.manifest
    progress.say(f"Converting the encoder to {runtime}")
    for member in manifest.members(export.folder):
        write_onnx(member, runtime == "int8", manifest.max_tokens, manifest.reader.joins_sentences)
    dev = samples.proportional(results.dev_set(choice.steps[0]), _MOST_TEXTS, _FEWEST_OF_A_CLASS)
    metric = choice.steps[0].metric
    with progress.stage(f"Comparing {runtime} with the exact model", 2 * len(dev.texts)):
        exact, fast = (
            Predictor(replace(export, manifest=x), device=choice.device).own_probabilities(
                dev.texts
            )
            for x in (manifest, replace(manifest, runtime=runtime))
        )
    labels, languages = np.array(dev.labels), np.array(_languages(results, choice, dev))

    def compared(rows: np.ndarray) -> Comparison:
        was_right, is_right = (flagged(x[rows]) == labels[rows] for x in (exact, fast))
        worse, better = int(np.sum(was_right & ~is_right)), int(np.sum(is_right & ~was_right))
        both = (scores(labels[rows], x[rows])[metric] for x in (exact, fast))
        return Comparison(len(was_right), worse, better, *both)

    agreement = Agreement(
        runtime,
        metric,
        float(np.abs(exact - fast).max()),
        compared(np.arange(len(labels))),
        {name: compared(languages == name) for name in sorted(set(languages.tolist()))},
    )
    if not agreement.is_enough:
        way_out = "Export it with --onnx, which is exact." if runtime == "int8" else ""
        raise XhateError(f"--{runtime} loses more than a point. {agreement} {way_out}".strip())
    return agreement


def _languages(results: Results, choice: Choice, dev: LabelledTexts) -> list[str]:
    """Return each dev text's language, which is that of the set that it was taken from."""
    train, language_of = choice.group.train, dict[str, str]()
    for part in train.train_parts:
        names = [part, *(one for one in train.dev_parts if one == part.with_part("dev"))]
        language_of |= dict.fromkeys(results.texts(*names).texts, train.language_of(part))
    return [language_of.get(text, train.language) for text in dev.texts]
