"""How the scores of a text's windows and sentences become one.

A mean over tokens lets calm sentences hide an insult, so a reader may score each sentence too. The
worst of many passages is high by chance, so it counts for less the more there are.
"""

import math
from collections.abc import Sequence
from statistics import fmean

from scipy.special import expit, logit

from xhate_ray.reading.passages import Passages
from xhate_ray.reading.reader import Reader
from xhate_ray.scoring.metrics import Floats


def text_logit(reader: Reader, of_windows: Floats, of_sentences: Floats) -> float:
    """Pool a text's passages. The filter's loss has the only other copy, for gradients."""
    kinds = (logits for logits in (of_windows, of_sentences) if len(logits))
    return max(float(one.max()) - reader.length_discount * math.log(len(one)) for one in kinds)


def text_probability(reader: Reader, passages: Passages, found: Sequence[Floats]) -> float:
    """Pool what an ensemble has `found`, which is (spans, members) for each passage."""
    if len(found) == 1 and len(found[0]) == 1:
        return fmean(found[0][0].tolist())
    windows, sentences = (one.astype(float) for one in passages.divided(found))
    if reader.averages_members_first:
        windows, sentences = (one.mean(axis=1, keepdims=True) for one in (windows, sentences))
    members = zip(logit(windows).T, logit(sentences).T, strict=True)
    return fmean(expit(text_logit(reader, *member)) for member in members)
