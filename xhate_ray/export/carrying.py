"""Give a new export the thresholds and offsets that an earlier one was calibrated to.

Two models' probabilities are not on one scale. So each threshold goes to the place where the new
model flags as many of the same dev texts as the earlier one does. For the same weights, that is
where it was.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from scipy.special import expit

from xhate_ray.predicting import languages
from xhate_ray.predicting.manifest import Manifest
from xhate_ray.predicting.predictor import Predictor
from xhate_ray.reading.passages import Passages
from xhate_ray.scoring.decision import DecisionRule
from xhate_ray.scoring.metrics import Floats
from xhate_ray.scoring.offsets import logits_of

_TEXTS_THAT_SHOW_A_TOKENIZER = 50


def carried_rule(
    earlier: Path, target: Path, manifest: Manifest, dev_texts: Sequence[str], device: str | None
) -> DecisionRule:
    """Return the rule for the export in `target`, and copy the languages that it must tell."""
    old, new = (
        Predictor(earlier, device=device),
        Predictor(target, device=device, manifest=manifest),
    )
    old_rule = old.manifest.rule

    @cache
    def logits(predictor: Predictor, head: str) -> Floats:
        return np.sort(logits_of(predictor.own_probabilities(dev_texts, head)))

    def cut(language: str) -> float:
        """Return the new model's own logit from which it flags texts in a language."""
        before, after = (
            logits(one, language if language in one.manifest.adapted else "") for one in (old, new)
        )
        at = float(logits_of(old_rule.threshold_for(language))) + old_rule.offsets.get(language, 0)
        return at + float(np.interp(at, before, after - before))

    rule = replace(manifest.rule, threshold=float(expit(cut(""))))
    calibrated = [name for name, offset in old_rule.offsets.items() if offset]
    calibrated = list(dict.fromkeys([*calibrated, *old_rule.language_thresholds]))
    if manifest.tells_languages and _share_a_tokenizer(old, new, dev_texts):
        known = languages.read_profiles(earlier)
        theirs = {name: known[name] for name in calibrated if name in known}
        languages.write_profiles(target, languages.read_profiles(target) | theirs)
    for language in calibrated:
        if manifest.tells_languages and language not in manifest.adapted:
            offset = old_rule.offsets.get(language, 0)
            rule = replace(rule, offsets=rule.offsets | {language: offset})
        threshold = float(expit(cut(language) - rule.offsets.get(language, 0)))
        rule = rule.with_threshold(language, threshold)
    return rule


def _share_a_tokenizer(old: Predictor, new: Predictor, texts: Sequence[str]) -> bool:
    """Return whether the earlier export has token counts that mean the same to the new one."""
    if not old.manifest.tells_languages:
        return False
    words = [word for text in texts[:_TEXTS_THAT_SHOW_A_TOKENIZER] for word in text.split()]
    plain = [word for word in words if word.isalpha()]
    return all(map(Passages.is_read_as, old.cutter.passages(plain), new.cutter.passages(plain)))
