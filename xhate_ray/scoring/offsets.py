"""How far a language's logits lie from those of the training language, without any label.

The lowest few of a language's texts are harmless however common abuse is, so the two low tails
are made to meet. docs/quick.md gives the reasons for the constants.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, logit

from xhate_ray.scoring.metrics import Floats

FEWEST_TEXTS = 30
_TAIL = (0.02, 0.04, 0.06, 0.08, 0.1)
# A head is less sure in another language, which lifts the tail more than it lifts the middle.
_SHARE_CORRECTED = 0.75
_NEAREST_TO_CERTAIN = 1e-12


def low_tail(probabilities: ArrayLike) -> float:
    return float(np.quantile(logits_of(probabilities), _TAIL).mean())


def offset(probabilities: ArrayLike, reference_tail: float) -> float:
    """Return what to subtract from a language's logits."""
    return _SHARE_CORRECTED * (low_tail(probabilities) - reference_tail)


def logits_of(probabilities: ArrayLike) -> Floats:
    values = np.asarray(probabilities, dtype=np.float64)
    found: Floats = logit(values.clip(_NEAREST_TO_CERTAIN, 1 - _NEAREST_TO_CERTAIN))
    return found


def shifted(probabilities: ArrayLike, by: float) -> Floats:
    found: Floats = expit(logits_of(probabilities) - by)
    return found
