"""What `xhate calibrate` is worth on the native sets, and what flags mean where abuse is rare.

It reads a finished run of docs/results/quick.toml, and uses no few-shot run. Each language's offset
and profile come from the texts of its adapt file, without their labels.
usage: python -m benchmarks.offsets OUT
"""

import argparse
from collections.abc import Iterator
from statistics import fmean

import numpy as np

from benchmarks.native import NativeSets
from xhate_ray import pretrained
from xhate_ray.models.tokenizing import StockTokenizer
from xhate_ray.predicting import languages
from xhate_ray.reading.cutter import Cutter
from xhate_ray.scoring.decision import DecisionRule
from xhate_ray.scoring.metrics import flagged, scores, weighted_scores
from xhate_ray.store.folder import DEV

_RARE = 0.05
Figures = Iterator[tuple[str, float]]


class _Calibrated:
    def __init__(self, native: NativeSets) -> None:
        self._native, step = native, native.step
        pinned = native.folder.pins().models[step.model.name]
        base = pretrained.fetch(pinned.location, pinned.revision)
        self._cutter = Cutter(step.reader, StockTokenizer(base), step.max_tokens, step.prompt)
        self._rule = DecisionRule.on_dev(native.folder.probabilities(step, DEV))
        self._profiles = {"en": languages.Profile.of(self._tokens(step.train_data[0].name))}
        for language in native.languages:
            adapt = native.name(language, "adapt")
            self._rule = self._rule.with_offset(language, native.probabilities(adapt))
            self._profiles[language] = languages.Profile.of(self._tokens(adapt))

    def as_they_are(self, language: str) -> Figures:
        name = self._native.name(language, "test")
        labels, found = self._native.folder.texts(name).labels, self._native.probabilities(name)
        guesses = [languages.guess(self._profiles, tokens) for tokens in self._tokens(name)]
        told = [guess.language if guess.is_sure else "" for guess in guesses]
        shifted = [
            self._rule.decide(one, x).probabilities for one, x in zip(found, told, strict=True)
        ]
        yield "% abusive", 100 * fmean(labels)
        yield "% flagged", 100 * flagged(found).mean()
        yield "macro F1", scores(labels, found)["f1_macro"]
        yield "calibrated: % flagged", 100 * flagged(shifted).mean()
        yield "calibrated: macro F1", scores(labels, shifted)["f1_macro"]
        yield "calibrated: % with the right language", 100 * told.count(language) / len(told)

    def where_rare(self, language: str) -> Figures:
        name = self._native.name(language, "test")
        labels = np.array(self._native.folder.texts(name).labels)
        weights = np.where(labels, _RARE / labels.mean(), (1 - _RARE) / (1 - labels.mean()))
        found = weighted_scores(labels, self._native.probabilities(name), weights[:, None])
        yield "macro F1", found["f1_macro"][0]
        yield "precision", found["precision"][0]
        yield "recall", found["recall"][0]
        never = weighted_scores(labels, np.zeros(len(labels)), weights[:, None])
        yield "macro F1 of always harmless", never["f1_macro"][0]

    def _tokens(self, name: str) -> list[languages.Tokens]:
        texts = self._native.folder.texts(name).texts[: languages.MOST_TEXTS]
        return [*map(self._cutter.own_tokens, self._cutter.passages(texts))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", help="a results folder")
    native = NativeSets(parser.parse_args().out)
    calibrated = _Calibrated(native)
    native.print_table("", calibrated.as_they_are)
    native.print_table("at 5% abuse", calibrated.where_rare)


if __name__ == "__main__":
    main()
