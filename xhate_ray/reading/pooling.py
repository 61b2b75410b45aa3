"""How the scores of a text's windows and sentences become one.

A mean over tokens lets calm sentences hide an insult, so a reader may score each sentence too. The
worst of many spans is high by chance, so it counts for less the more there are in its role.
"""

from collections.abc import Sequence
from statistics import fmean

import numpy as np
from scipy.special import expit, logit

from xhate_ray.reading.passages import QUOTED, WINDOW
from xhate_ray.reading.reader import Reader
from xhate_ray.scoring.metrics import Floats


def text_logit(reader: Reader, roles: Sequence[int], of_spans: Floats) -> float:
    """Pool a text's spans. The filter's loss has the only other copy, for gradients."""
    return float((of_spans - reader.discounts(roles)).max(initial=-np.inf))


def text_probability(
    reader: Reader, roles: Sequence[int], of_spans: Floats, with_quotes: bool = True
) -> float:
    """Pool the probabilities that an ensemble gives, which are (spans, members)."""
    if [*roles] == [WINDOW]:
        return fmean(of_spans[0].tolist())
    if reader.averages_members_first:
        of_spans = of_spans.mean(axis=1, keepdims=True)
    counted = np.less(roles, QUOTED) | with_quotes
    members = logit(of_spans[counted].astype(float)).T
    return fmean(expit(text_logit(reader, [*np.compress(counted, roles)], one)) for one in members)
