"""Logistic heads on the vectors of texts, and their correction by a few labels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from xhate_ray.data.benchmark import LabelledTexts
from xhate_ray.models.logistic_head import Heads, LogisticHead
from xhate_ray.reading.pooling import text_logit
from xhate_ray.reading.reader import Reader
from xhate_ray.scoring.metrics import Floats, Scored
from xhate_ray.training import logistic
from xhate_ray.work.facts import Facts


class TextVectors(NamedTuple):
    of_spans: NDArray[np.float32]
    roles: Sequence[int]


class VectorSource:
    """The vectors of texts' windows and sentences, for heads to learn from and to score."""

    reader: Reader

    def lookup(self, texts: Sequence[str]) -> Sequence[TextVectors]:
        raise NotImplementedError

    def of(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """Return the vectors of the texts' first windows, which heads learn from."""
        return np.stack([text.of_spans[0] for text in self.lookup(texts)])

    def logits(self, texts: Sequence[str], head: Callable[[Floats], Floats]) -> Floats:
        """Return each text's logit, from those that `head` gives its passages' vectors."""
        found = self.lookup(texts)
        return np.array([text_logit(self.reader, x.roles, head(x.of_spans)) for x in found])

    def scored(self, texts: Sequence[str], heads: Heads) -> Scored:
        kinds = {name: expit(self.logits(texts, one.logits)) for name, one in heads.kinds.items()}
        return Scored(expit(self.logits(texts, heads.abusive.logits)), kinds)


@dataclass
class _Refitted:
    head: LogisticHead
    vectors: VectorSource
    facts: Facts = field(default_factory=Facts)

    def logits(self, texts: Sequence[str]) -> Floats:
        return self.vectors.logits(texts, self.head.logits)

    def shift(self, by: float) -> None:
        self.head = self.head.shifted(by)

    def save(self, path: Path) -> None:
        self.head.save(path)


class Refitter:
    def __init__(self, first: LogisticHead, vectors: VectorSource) -> None:
        self._first, self._vectors = first, vectors

    def load(self, weights: Path) -> _Refitted:
        return _Refitted(LogisticHead.load(weights), self._vectors)

    def learn(self, sample: LabelledTexts, shift: float) -> _Refitted:
        first, vectors = self._first.shifted(shift), self._vectors
        prior = vectors.logits(sample.texts, first.logits)
        head = logistic.corrected(first, vectors.of(sample.texts), np.array(sample.labels), prior)
        return _Refitted(head, vectors)
