"""An export's answers to a labelled file, as the cells that a report has."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from xhate_ray.data.benchmark import LabelledTexts, TestSet, TrainSet
from xhate_ray.predicting.answers import Answered
from xhate_ray.report.scores.cells import ResultCell, Run
from xhate_ray.report.scores.intervals import Score, share_of
from xhate_ray.report.scores.kinds import kind_cells
from xhate_ray.scoring.metrics import THRESHOLD, Floats
from xhate_ray.scoring.offsets import logits_of
from xhate_ray.scoring.policy import ALLOW, HIDE, REVIEW, Decisions, Judgement
from xhate_ray.store.external import ExternalSystem

ALL, OTHERS = "all", "others"
FEWEST_OF_A_LANGUAGE = 30
_EDGES = (0, 0.2, 0.4, 0.6, 0.8, 0.9, 1)


class Band(NamedTuple):
    """The texts whose probability lies between two values."""

    low: float
    high: float
    texts: int
    probability: float
    abusive: Score
    """This percentage of them is labelled abusive."""
    at_rate: float | None
    """That percentage at the user's own share of abuse."""
    weight: float
    """This share of all texts lies here, at that share of abuse if there is one."""


@dataclass(frozen=True)
class Evaluation:
    name: str
    data: LabelledTexts
    answered: Sequence[Answered]
    languages: Sequence[str]
    """Texts are grouped by these, which are the same for all models that are compared."""
    abuse_rate: float | None = None

    @cached_property
    def by_language(self) -> dict[str, ResultCell]:
        """The cell of all texts comes first."""
        cells = {ALL: self._cell(ALL, self._decisions)}
        if len(names := sorted(set(self.languages), key=lambda x: (x == OTHERS, x))) > 1:
            for name in names:
                cells[name] = self._cell(name, self._decisions, np.equal(self.languages, name))
        return cells

    @cached_property
    def by_tier(self) -> dict[str, ResultCell]:
        """A text that is hidden has reached review too. A tier that none reaches is left out."""
        actions = np.array([one.answer.action for one in self.answered])
        reached = {REVIEW: actions != ALLOW, HIDE: actions == HIDE}
        return {
            tier: self._cell(ALL, Decisions(flags.astype(float), THRESHOLD))
            for tier, flags in reached.items()
            if flags.any()
        }

    @cached_property
    def by_kind(self) -> dict[str, ResultCell]:
        first = next((one.judgement for one in self.answered if one.judgement), None)
        kinds = {
            name: Decisions(
                np.array([x.answer.kinds.get(name, 0) for x in self.answered]), threshold
            )
            for name, (_, threshold) in (first.kinds if first else {}).items()
        }
        judgement = Judgement(self._decisions, kinds, np.zeros(len(self.answered), dtype=bool))
        whole = replace(self.by_language[ALL], judgements={Run(0): judgement})
        return dict(kind_cells(whole, self.data))

    @cached_property
    def bands(self) -> list[Band]:
        return [*self._bands()]

    @property
    def calibration_error(self) -> float:
        """By how many points a probability lies from the observed share, on average."""
        shares = (
            band.abusive.value if band.at_rate is None else band.at_rate for band in self.bands
        )
        return sum(
            x.weight * abs(100 * x.probability - y) for x, y in zip(self.bands, shares, strict=True)
        )

    def _bands(self) -> Iterator[Band]:
        probabilities = np.array([one.answer.probability or 0 for one in self.answered])
        labels, weights = np.array(self.data.labels), np.ones(len(probabilities))
        rate = self.abuse_rate if self.data.has_both_classes else None
        if rate:
            weights = np.where(labels, rate / labels.mean(), (1 - rate) / (1 - labels.mean()))
        places = np.digitize(probabilities, _EDGES[1:-1])
        for place in np.unique(places):
            rows, texts = places == place, int(np.sum(places == place))
            yield Band(
                _EDGES[place],
                _EDGES[place + 1],
                texts,
                float(np.average(probabilities[rows], weights=weights[rows])),
                share_of([100 * labels[rows].mean()], texts),
                100 * float(np.average(labels[rows], weights=weights[rows])) if rate else None,
                float(weights[rows].sum() / weights.sum()),
            )

    @cached_property
    def _decisions(self) -> Decisions:
        """Each language's threshold is moved to 0.5, so that all texts can be scored together."""
        nothing = Decisions(np.zeros(1), THRESHOLD)
        each = [one.judgement.overall if one.judgement else nothing for one in self.answered]
        own, thresholds = np.array([(one.probabilities[0], one.threshold) for one in each]).T
        moved: Floats = expit(logits_of(own) - logits_of(thresholds))
        flags, below = own >= thresholds, np.nextafter(THRESHOLD, 0)
        return Decisions(
            np.where(flags, moved.clip(min=THRESHOLD), moved.clip(max=below)), THRESHOLD
        )

    def _cell(
        self, language: str, decisions: Decisions, rows: np.ndarray | slice = slice(None)
    ) -> ResultCell:
        system = ExternalSystem(self.name, TrainSet("", "", (), (), 0))
        labels = np.array(self.data.labels, dtype=bool)[rows]
        runs = {Run(0): Decisions(decisions.probabilities[rows], THRESHOLD)}
        return ResultCell(system, TestSet("", language), labels, runs, abuse_rate=self.abuse_rate)


def grouped(languages: Sequence[str]) -> list[str]:
    """Put texts without a language together with those whose language has too few to be scored."""
    counts = Counter(languages)
    return [x if x and counts[x] >= FEWEST_OF_A_LANGUAGE else OTHERS for x in languages]
