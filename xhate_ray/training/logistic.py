"""Logistic heads on sentence vectors: one from a training set, and its few-shot correction."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import OptimizeResult, minimize
from scipy.special import expit

from xhate_ray.models.logistic_head import LogisticHead
from xhate_ray.process import heartbeat
from xhate_ray.scoring.metrics import Floats

PENALTIES = (8, 4, 2, 1, 0.5, 0.25)
"""The L2 penalties to try, in units of the vectors' width. In a tie on dev, the first wins."""
# A correction's penalties: on its weights, on the slope of the first head's logit, and on its bias.
_CORRECTION_PENALTY, _SLOPE_PENALTY, _BIAS_PENALTY = 1 / 3, 30, 1


def fit(
    vectors: Floats,
    labels: np.ndarray,
    penalty: float,
    importance: Floats | None = None,
    log_loss: Callable[[float], None] = lambda loss: None,
) -> LogisticHead:
    """Fit a logistic regression. By default, each class has half of the loss."""
    if importance is None:
        importance = _class_weights(labels)
    mean, scale = vectors.mean(axis=0), vectors.std(axis=0) + 1e-6
    width = vectors.shape[1]
    features = np.column_stack([(vectors - mean) / scale, np.ones(len(labels), dtype=np.float32)])
    penalties = np.append(np.full(width, penalty * width), 0)
    solution = _solve(features, labels, importance, penalties, 0, log_loss)
    weights = solution[:-1] / scale
    return LogisticHead(weights, float(solution[-1] - mean @ weights), scale)


def corrected(
    first: LogisticHead, vectors: Floats, labels: np.ndarray, prior: Floats
) -> LogisticHead:
    """Fit a second head on `first`'s logit and the vectors, and return the two merged into one.

    All of the second is penalised, so with few labels, even of one class, it stays near `first`.
    `prior` has `first`'s logit for each text.
    """
    centre = vectors.mean(axis=0)
    width, at_centre = len(centre), float(first.logits(centre))
    features = np.column_stack(
        [(vectors - centre) / first.scale, prior - at_centre, np.ones(len(labels))]
    )
    penalties = np.append(
        np.full(width, _CORRECTION_PENALTY * width), [_SLOPE_PENALTY, _BIAS_PENALTY]
    )
    # The commoner class is weighted down. Weighted up, a few rare texts would be memorised.
    counts = np.bincount(labels.astype(int), minlength=2).clip(min=1)
    importance = (counts.min() / counts)[labels.astype(int)]
    solution = _solve(features, labels, importance, penalties, prior)
    slope, bias = solution[-2:]
    weights = solution[:-2] / first.scale + (1 + slope) * first.weights
    return LogisticHead(weights, float(at_centre + bias - centre @ weights), first.scale)


def _class_weights(labels: np.ndarray) -> Floats:
    abusive = (labels.sum() + 1) / (len(labels) + 2)  # Never 0 or 1.
    weights: Floats = np.where(labels, 0.5 / abusive, 0.5 / (1 - abusive))
    return weights


def _solve(
    features: Floats,
    labels: np.ndarray,
    importance: Floats,
    penalties: Floats,
    prior: Floats | int,
    log_loss: Callable[[float], None] = lambda loss: None,
) -> Floats:
    """Fit a logistic regression. scikit-learn's takes no prior logit or per-weight penalties."""
    features = features.astype(np.float64)

    def loss_and_gradient(weights: Floats) -> tuple[float, Floats]:
        heartbeat.beat()
        logits = features @ weights + prior
        loss = importance @ (np.logaddexp(0, logits) - labels * logits) + penalties @ weights**2 / 2
        return float(loss), (importance * (expit(logits) - labels)) @ features + penalties * weights

    def log(intermediate_result: OptimizeResult) -> None:  # SciPy looks for this argument's name.
        log_loss(intermediate_result.fun / len(labels))

    start = np.zeros(features.shape[1])
    solution: Floats = minimize(
        loss_and_gradient, start, jac=True, method="L-BFGS-B", callback=log
    ).x
    return solution
