"""Paired bootstrap tests, and Holm's correction for making many of them."""

from collections.abc import Sequence
from statistics import NormalDist

import numpy as np

from xhate_ray.scoring.metrics import Floats

LEVEL = 0.05


def p_value(difference: float, resampled: Floats) -> float:
    """Two-sided, from the same difference in each resample.

    Counting resamples could give nothing below 1 in 1,000, which a correction for a few dozen
    comparisons would use up. So their spread is taken as the standard error of a normal law.
    """
    if (error := float(np.std(resampled, ddof=1))) < 1e-9:
        return float(abs(difference) < 1e-9)
    return 2 * NormalDist().cdf(-abs(difference) / error)


def holm(p_values: Sequence[float]) -> list[float]:
    order, adjusted = np.argsort(p_values), np.empty(len(p_values))
    scaled = np.take(p_values, order) * np.arange(len(order), 0, -1)
    adjusted[order] = np.minimum(np.maximum.accumulate(scaled), 1)
    return [float(value) for value in adjusted]
