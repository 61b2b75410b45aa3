"""Give a new export the policy of an earlier one.

Two models' probabilities are not on one scale. So each threshold and offset goes to the place
where the new model flags as many of the same dev texts as the earlier one does.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np
from scipy.special import expit

from xhate_ray.data import samples
from xhate_ray.data.benchmark import LabelledTexts
from xhate_ray.files import digest_files
from xhate_ray.predicting.exports import Export
from xhate_ray.predicting.predictor import Predictor, cutter_for
from xhate_ray.reading import languages
from xhate_ray.reading.passages import Passages
from xhate_ray.reading.reader import PROTOCOL
from xhate_ray.scoring.metrics import Floats, Scored
from xhate_ray.scoring.offsets import logits_of
from xhate_ray.scoring.policy import OF_KINDS, OF_LANGUAGES, OFFSET, Key, Policy

_MOST_TEXTS, _TEXTS_THAT_SHOW_A_TOKENIZER = 600, 50


def with_policy_of(old: Export, new: Export, dev: LabelledTexts, device: str | None) -> Export:
    texts = samples.proportional(dev, _MOST_TEXTS, 0).texts
    policy = old.policy if _have_same_weights(old, new) else _rescaled(old, new, texts, device)
    wanted = {name: one for name, one in old.profiles.items() if _is_needed(old, new, name)}
    if wanted and _share_a_tokenizer(old, new, texts):
        new = replace(new, profiles=new.profiles | wanted)
    return replace(new, policy=policy)


def _have_same_weights(*exports: Export) -> bool:
    """Return whether their heads and readers are equal. A head fits only its own encoder."""
    heads = (digest_files(one.folder.rglob("head*.safetensors")) for one in exports)
    others = {(one.manifest.reader, one.manifest.kinds_of_abuse) for one in exports}
    return len({*heads}) == len(others) == 1


def _rescaled(old: Export, new: Export, texts: Sequence[str], device: str | None) -> Policy:
    models = [Predictor(one, device=device) for one in (old, new)]

    @cache
    def scored(model: Predictor, head: str) -> Scored:
        return model.own_scores(texts, head)

    def cut(language: str, threshold: float) -> float:
        """Return the new model's own logit from which it is to flag a language's texts."""
        before, after = (
            scored(one, language if language in one.export.manifest.adapted else "").abusive
            for one in models
        )
        at = float(logits_of(threshold)) + policy.offsets.get(language, 0)
        return _moved(at, before, after)

    policy, values = old.policy, dict[Key, float]()
    for language, offset in policy.offsets.items():
        if language not in policy.language_thresholds:
            offset = round(cut(language, policy.threshold) - cut("", policy.threshold), 3)
        values[OF_LANGUAGES, language, OFFSET] = offset
    before, after = (one.export.policy.judge(scored(one, ""), "").kinds for one in models)
    for key, value in policy.values.items():
        name = key[1] if len(key) > 1 else ""
        if key[0] != OF_KINDS and key[-1] != OFFSET:
            logit = cut(name, value) - values.get((OF_LANGUAGES, name, OFFSET), 0)
        elif key[0] == OF_KINDS and name in after:
            logit = _moved(float(logits_of(value)), before[name][0], after[name][0])
        else:
            continue
        values[key] = float(f"{expit(logit):.6g}")
    counts_quotes = policy.counts_quotes or not new.manifest.reader.as_displayed
    carried = Policy(0, counts_quotes=counts_quotes, kind_thresholds=new.policy.kind_thresholds)
    return replace(carried, allow=policy.allow, deny=policy.deny).with_values(values)


def _moved(logit: float, before: Floats, after: Floats) -> float:
    """Return the logit that has the same rank among the later probabilities."""
    old, new = (np.sort(logits_of(one)) for one in (before, after))
    return logit + float(np.interp(logit, old, new - old))


def _is_needed(old: Export, new: Export, language: str) -> bool:
    """Return whether the new export could tell a calibrated language only by the old profile."""
    if not (new.detector and language in old.policy.languages and old.profiles[language].decides):
        return False
    return old.manifest.detector == languages.LIBRARY or not languages.has_code(language)


def _share_a_tokenizer(old: Export, new: Export, texts: Sequence[str]) -> bool:
    """Return whether the earlier export has token counts that mean the same to the new one."""
    words = [word for text in texts[:_TEXTS_THAT_SHOW_A_TOKENIZER] for word in text.split()]
    before, after = (
        cutter_for(one.folder, replace(one.manifest, reader=PROTOCOL, prompt="")).passages(words)
        for one in (old, new)
    )
    return all(map(Passages.is_read_as, before, after))
