"""Check that a model scores better on dev than an answer that never reads the text."""

from dataclasses import dataclass

from xhate_ray.report.scores.predictions import Predictions
from xhate_ray.scoring.metrics import (
    METRIC_NAMES,
    constant_probabilities,
    dev_scores,
    trivial_answer,
)
from xhate_ray.words import number


@dataclass(frozen=True)
class DevCheck:
    metric: str
    threshold: float
    score: float
    trivial_answer: str
    trivial_score: float

    @property
    def passed(self) -> bool:
        return self.score > self.trivial_score + 1e-9

    def __str__(self) -> str:
        return (
            f"its {METRIC_NAMES[self.metric]} on dev is {number(self.score)} at threshold "
            f"{self.threshold:.3g}, and always answering {self.trivial_answer} scores "
            f"{number(self.trivial_score)}"
        )


def check_on_dev(predictions: Predictions) -> DevCheck:
    """Score a model on dev, by the metric that selected it and at its export's threshold."""
    metric, threshold = predictions.steps[0].metric, predictions.policy_on_dev.threshold
    dev = predictions.dev
    answer = trivial_answer(dev.labels, metric)
    trivial = dev_scores(dev, constant_probabilities(answer, len(dev.labels)))[metric]
    score = dev_scores(dev, predictions.probabilities_on_dev, threshold)[metric]
    return DevCheck(metric, threshold, score, answer.removeprefix("always "), trivial)
