"""Whether a model is worth more on dev than an answer that never reads the text."""

from dataclasses import dataclass

import numpy as np

from xhate_ray.report.predictions import Predictions
from xhate_ray.report.results import METRIC_NAMES
from xhate_ray.report.table import number
from xhate_ray.scoring.metrics import scores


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
    """By the metric that chose it, and at the threshold that its export has."""
    metric, threshold = predictions.steps[0].metric, predictions.general_threshold
    labels = predictions.labels_on_dev
    constants = {"abusive": np.ones(len(labels)), "harmless": np.zeros(len(labels))}
    trivial = {name: scores(labels, answers)[metric] for name, answers in constants.items()}
    best = max(trivial, key=trivial.__getitem__)
    score = scores(labels, predictions.probabilities_on_dev, threshold)[metric]
    return DevCheck(metric, threshold, score, best, trivial[best])
