"""How a model's probability and a text's language become a flag.

A policy is fitted on dev, and then for each language that needs it. The report, the model card,
`xhate calibrate` and `xhate predict` all apply it through `decide`. No weight depends on it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from xhate_ray.scoring import thresholds
from xhate_ray.scoring.metrics import Floats, Scored, flagged
from xhate_ray.scoring.offsets import FEWEST_TEXTS, offset, shifted
from xhate_ray.scoring.targets import Target

THREAT = "threat"
"""A text that likely has this kind is flagged, whatever the general threshold is."""
ALLOW, REVIEW, HIDE = "allow", "review", "hide"
ABUSIVE, OFFSET, OF_LANGUAGES, OF_KINDS = "threshold", "offset", "languages", "kinds"
Key = tuple[str, ...]
"""A value's place in `policy.toml`, such as ("hide",) or ("languages", "de", "review")."""
_HARMLESS_THREATS_AT_MOST = Target("fpr", 0.01)
_FEWEST_ON_DEV, _UNFITTED = 5, 0.25  # The latter is an even chance of abuse, and then of the kind.


class Decisions(NamedTuple):
    """The probabilities of some texts as a user sees them, and the threshold that flags them."""

    probabilities: Floats
    threshold: float

    @property
    def flags(self) -> np.ndarray:
        return flagged(self.probabilities, self.threshold)


class Judgement(NamedTuple):
    abuse: Decisions
    kinds: dict[str, Decisions]
    denied: np.ndarray
    """These texts hold an entry of the list `deny`."""

    @property
    def overall(self) -> Decisions:
        """The decisions on abuse, in which a threat or a denied text reaches the threshold."""
        probabilities, threshold = self.abuse
        forced = self.denied | self.kinds[THREAT].flags if THREAT in self.kinds else self.denied
        if not forced.any():
            return self.abuse
        lowest = np.where(forced, threshold, 0)
        return Decisions(np.maximum(probabilities, lowest, dtype=np.float64), threshold)


@dataclass(frozen=True)
class Policy:
    """Thresholds and offsets. The methods take the model's own probabilities, before any offset."""

    threshold: float
    language_thresholds: dict[str, float] = field(default_factory=dict)
    """These languages have their own thresholds, which replace `threshold`."""
    offsets: dict[str, float] = field(default_factory=dict)
    """Each language's offset is subtracted from its logits. See `scoring.offsets`."""
    counts_quotes: bool = True
    """Anyone can type the sign of a quote, so only some sites may ignore them."""
    kind_thresholds: dict[str, float] = field(default_factory=dict)
    tiers: dict[Key, float] = field(default_factory=dict)
    """These are the `review` and `hide` thresholds that the user has set."""
    allow: tuple[str, ...] = ()
    deny: tuple[str, ...] = ()

    @property
    def languages(self) -> list[str]:
        of_tiers = (key[1] for key in self.tiers if key[0] == OF_LANGUAGES)
        return list(dict.fromkeys([*self.offsets, *self.language_thresholds, *of_tiers]))

    @property
    def values(self) -> dict[Key, float]:
        """Every threshold and offset, by its place in the file."""
        found: dict[Key, float] = {(ABUSIVE,): self.threshold}
        found |= {(OF_LANGUAGES, name, OFFSET): x for name, x in self.offsets.items()}
        found |= {(OF_LANGUAGES, name, ABUSIVE): x for name, x in self.language_thresholds.items()}
        found |= {(OF_KINDS, name, ABUSIVE): x for name, x in self.kind_thresholds.items()}
        return found | self.tiers

    def with_values(self, changed: Mapping[Key, float]) -> Self:
        values = self.values | dict(changed)

        def by_name(table: str, name: str) -> dict[str, float]:
            return {key[1]: x for key, x in values.items() if key[::2] == (table, name)}

        return replace(
            self,
            threshold=values[ABUSIVE,],
            offsets=by_name(OF_LANGUAGES, OFFSET),
            language_thresholds=by_name(OF_LANGUAGES, ABUSIVE),
            kind_thresholds=by_name(OF_KINDS, ABUSIVE),
            tiers={key: x for key, x in values.items() if key[-1] in (REVIEW, HIDE)},
        )

    def decide(self, probabilities: Floats, language: str) -> Decisions:
        if by := self.offsets.get(language):
            probabilities = shifted(probabilities, by)
        return Decisions(probabilities, self.threshold_for(language))

    def judge(self, scored: Scored, language: str, denied: ArrayLike = False) -> Judgement:
        """Decide on abuse and on each kind. A kind is never more likely than abuse is."""
        abuse = self.decide(scored.abusive, language)
        kinds = {
            name: Decisions(abuse.probabilities * given_abuse, self.kind_thresholds[name])
            for name, given_abuse in scored.kinds.items()
        }
        return Judgement(abuse, kinds, np.broadcast_to(denied, len(scored.abusive)))

    def reaches(self, tier: str, judgement: Judgement, language: str) -> np.ndarray:
        """Say which texts reach a tier. For `hide`, judge only the posters' own words."""
        if tier == ABUSIVE:
            return judgement.overall.flags
        probabilities = judgement.abuse.probabilities
        review = self.review_from(language)
        hide = max(review, self._tier(HIDE, language, np.inf))
        found = flagged(probabilities, review if tier == REVIEW else hide)
        if tier == REVIEW or hide < np.inf:
            found |= judgement.denied
        for name, kind in judgement.kinds.items():
            lowest = self.tiers.get((OF_KINDS, name, HIDE), np.inf)
            if tier == REVIEW:
                usual = kind.threshold if name == THREAT else np.inf
                lowest = min(lowest, self.tiers.get((OF_KINDS, name, REVIEW), usual))
            found |= flagged(kind.probabilities, lowest)
        return found

    def review_from(self, language: str) -> float:
        return self._tier(REVIEW, language, self.threshold_for(language))

    def _tier(self, tier: str, language: str, unless_set: float) -> float:
        return self.tiers.get((OF_LANGUAGES, language, tier), self.tiers.get((tier,), unless_set))

    def with_kinds(
        self, on_dev: Scored, labels: Sequence[int], kinds: Mapping[str, Sequence[int]]
    ) -> Self:
        """Give each kind the threshold with the best F1 on the dev texts where it is known.

        A missed threat costs more, so threats go by F2. Their threshold overrules the general
        one, so it is then raised until it flags hardly any harmless text.
        """
        found = {}
        for name, given_abuse in on_dev.kinds.items():
            seen, values = on_dev.abusive * given_abuse, np.array(kinds.get(name, ()))
            found[name] = _UNFITTED
            if min(np.sum(values == 0), np.sum(values == 1)) >= _FEWEST_ON_DEV:
                known, beta = values >= 0, 2 if name == THREAT else 1
                found[name] = thresholds.best_f_score(values[known], seen[known], beta)
            if name == THREAT:
                lowest, _ = thresholds.meeting(_HARMLESS_THREATS_AT_MOST, labels, seen)
                found[name] = max(found[name], lowest)
            found[name] = thresholds.shortened(found[name], seen)
        return replace(self, kind_thresholds=found)

    def threshold_for(self, language: str) -> float:
        return self.language_thresholds.get(language, self.threshold)

    def with_threshold(self, language: str, threshold: float) -> Self:
        return replace(self, language_thresholds=self.language_thresholds | {language: threshold})

    def with_offset(self, language: str, probabilities: Floats, tail_on_dev: float) -> Self:
        """Fit a language's offset to its unlabelled texts, unless they are too few."""
        if len(probabilities) < FEWEST_TEXTS:
            return self
        found = offset(probabilities, tail_on_dev)
        return replace(self, offsets=self.offsets | {language: found})

    def with_flag_rate(
        self, language: str, probabilities: Floats, rate: float, weights: Floats | None = None
    ) -> Self:
        """Fit a language's threshold so that it flags this share of its unlabelled texts."""
        seen = self.decide(probabilities, language).probabilities
        return self.with_threshold(language, thresholds.flagging(rate, seen, weights))
