"""How the logits of a text's windows and sentences become one.

A mean over tokens lets calm sentences hide an insult, so each sentence is scored alone too. The
worst of many passages is high by chance, so it counts for less the more there are.
"""

import math

from xhate_ray.scoring.metrics import Floats

LENGTH_DISCOUNT = 0.5
"""The results of probes that read whole texts depend on this. docs/quick.md gives its reason."""


def text_logit(of_windows: Floats, of_sentences: Floats, discount: float) -> float:
    kinds = (logits for logits in (of_windows, of_sentences) if len(logits))
    return max(float(logits.max()) - discount * math.log(len(logits)) for logits in kinds)
