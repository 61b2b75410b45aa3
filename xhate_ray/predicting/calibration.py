"""Set an exported model's threshold, or a language's offset, from the user's own texts."""

import fcntl
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace

import numpy as np

from xhate_ray.errors import XhateError
from xhate_ray.predicting.exports import PROFILES, Export, read_export, write_profiles
from xhate_ray.predicting.manifest import FORMAT, HEAD_WEIGHTS, write_manifest
from xhate_ray.predicting.policy_file import POLICY, hides_too_early, write_policy
from xhate_ray.predicting.predictor import Predictor, read_texts
from xhate_ray.process import progress
from xhate_ray.reading import languages
from xhate_ray.reading.languages import Profile, stated_as
from xhate_ray.scoring import thresholds
from xhate_ray.scoring.metrics import AT_RATE, Floats, Scored, scores
from xhate_ray.scoring.offsets import FEWEST_TEXTS, offset, shifted
from xhate_ray.scoring.policy import (
    ABUSIVE,
    HIDE,
    OF_KINDS,
    OF_LANGUAGES,
    OFFSET,
    REVIEW,
    Key,
    Policy,
)
from xhate_ray.scoring.targets import Target
from xhate_ray.words import number

_FEWEST_ON_A_SIDE = 10  # With fewer texts on one side of a threshold, chance would place it.
_TEXTS_AT_ONCE, _ABOVE_ALL = 512, 2.0
_VERBS = {
    ABUSIVE: ("flags", "flagged"),
    REVIEW: ("holds back", "held back"),
    HIDE: ("hides", "hid"),
}


@dataclass(frozen=True)
class Calibration:
    """What to fit on some texts. Without a flag rate or a target, only an offset is fitted."""

    texts: Sequence[str]
    stated: Sequence[str]
    """This has each text's language, or an empty string where the model is to tell it."""
    language: str = ""
    """If this is empty, the general threshold is set."""
    flag_rate: float | None = None
    target: Target | None = None
    labels: Mapping[int, int] = field(default_factory=dict)
    """The target is met on the texts with these indices."""
    tier: str = ABUSIVE
    kind: str = ""
    """If this is set, the threshold is that kind's, and so are the labels."""

    @property
    def key(self) -> Key:
        if self.kind:
            return OF_KINDS, self.kind, self.tier
        return (OF_LANGUAGES, self.language, self.tier) if self.language else (self.tier,)


def calibrate(predictor: Predictor, asked: Calibration, dry_run: bool = False) -> list[str]:
    """Return the lines that say what was set. Nothing is written unless all of it can be."""
    calibrator, old = _Calibrator(predictor, asked), predictor.export
    with progress.stage("Reading the posts", len(asked.texts)):
        calibrator.flags(old, asked.stated)  # The slow part comes before the lock.
    with nullcontext(old) if dry_run else _newest(old) as old:
        new = calibrator.fitted(old)
        if key := hides_too_early(new.policy):
            raise XhateError(
                f"{'.'.join(key)} would lie below {REVIEW}. Hide less than you review."
            )
        lines = [*_changes(old, new), *calibrator.shares(old, new), *calibrator.notes]
        if dry_run:
            return [*lines, "This was a dry run, so nothing has changed."]
        if new.profiles is not old.profiles:
            write_profiles(new)
        write_policy(new.folder, new.policy)
        if old.manifest.format < FORMAT:  # An earlier release would ignore the new file.
            write_manifest(new.folder, new.manifest)
            lines.append(f"The folder now has format {FORMAT}, with its policy in {POLICY}.")
    return lines


class _Calibrator:
    def __init__(self, predictor: Predictor, asked: Calibration) -> None:
        self._predictor, self._asked = predictor, asked
        self._rows = [
            row for row, text in enumerate(asked.texts) if not predictor.cutter.is_blank(text)
        ]
        self._texts = [asked.texts[row] for row in self._rows]
        self._by_head: dict[tuple[str, str], Floats] = {}
        self._denied: dict[str, bool] = {}
        self._told: dict[object, list[str]] = {}
        self.notes: list[str] = []

    def fitted(self, export: Export) -> Export:
        asked = self._asked
        told = np.array(self._languages(export, asked.stated))
        if not asked.language:
            keys = export.policy.values
            own = sorted({x for x in told.tolist() if (OF_LANGUAGES, x, *asked.key) in keys})
            if (left_out := np.isin(told, own)).any():
                self.notes.append(
                    f"The threshold is not fitted on {left_out.sum():,} texts, since their "
                    f"language keeps its own: {', '.join(own)}. Set that with --language."
                )
            return self._with_threshold(export, told.tolist(), ~left_out)

        language, sets_threshold = asked.language, asked.flag_rate or asked.target
        stated = (stated_as(asked.stated[row], [*export.languages, language]) for row in self._rows)
        used = np.array([name == language for name in stated], dtype=bool)
        if export.detector and not (sets_threshold and language in export.languages):
            export = self._with_offset(export, used)
        if sets_threshold:
            return self._with_threshold(export, np.where(used, language, told).tolist(), used)
        return export

    def _with_threshold(self, export: Export, told: list[str], used: np.ndarray) -> Export:
        key = self._asked.key
        seen, _ = self._judged(export.policy, told)
        # Another rule may flag a text at any threshold, or keep it from this tier.
        always, at_best = (
            self._judged(export.policy.with_values({key: x}), told)[1] for x in (_ABOVE_ALL, 0)
        )
        threshold = self._threshold(np.where(always, 1, np.where(at_best, seen, 0)), used)
        review = export.policy.review_from(self._asked.language)
        if key[-1] == HIDE and not self._asked.kind and threshold < review:
            threshold = review
            self.notes.append("Only what reaches review can be hidden, and now all of that is.")
        if key[-1] == ABUSIVE and (*key[:-1], REVIEW) in export.policy.tiers:
            self.notes.append(
                f"{REVIEW} is set apart, and stays. To move it, pass --tier {REVIEW}."
            )
        return replace(export, policy=export.policy.with_values({key: threshold}))

    def flags(self, export: Export, stated: Sequence[str]) -> np.ndarray:
        """Return the flags that `predict` gives to the texts that are not empty."""
        return self._judged(export.policy, self._languages(export, stated))[1]

    def shares(self, old: Export, new: Export) -> Iterator[str]:
        asked, count = self._asked, len(self._texts)
        before, after = (self.flags(export, asked.stated) for export in (old, new))
        does, did = _VERBS[asked.tier]
        yield (
            f"It {does} {after.mean():.1%} of these {count:,} texts"
            f"{f' as {asked.kind}' if asked.kind else ''}, and {did} {before.mean():.1%} before."
        )
        if asked.language and set(asked.stated) == {asked.language}:
            if not new.detector:
                yield f"To use it, pass --language {asked.language} to xhate predict."
                return
            untold = [""] * len(asked.texts)
            share = self._languages(new, untold).count(asked.language) / count
            yield (
                f"Without --language, xhate predict takes {share:.1%} of them for "
                f"{asked.language}, and {does} {self.flags(new, untold).mean():.1%}."
            )

    def _with_offset(self, export: Export, used: np.ndarray) -> Export:
        language, old = self._asked.language, export.policy
        texts = [text for text, is_used in zip(self._texts, used, strict=True) if is_used]
        _require(FEWEST_TEXTS, len(texts), f"an offset for {language}")
        own = self._own(texts, [language] * len(texts)).abusive
        policy = replace(
            old, offsets=old.offsets | {language: round(offset(own, export.manifest.low_tail), 3)}
        )
        moved = policy.offsets[language] - old.offsets.get(language, 0)
        seen = policy.decide(own, language).probabilities
        for key, value in old.values.items():
            if moved and key[:2] == (OF_LANGUAGES, language) and key[-1] != OFFSET:
                threshold = thresholds.shortened(float(shifted(value, moved)), seen)
                policy = policy.with_values({key: threshold})
                self.notes.append(
                    f"The {key[-1]} of {language} moves along, and flags the same texts."
                )
        export, sample = replace(export, policy=policy), texts[: languages.MOST_TEXTS]
        if export.manifest.detector == languages.LIBRARY and languages.is_named_by_library(
            language, sample
        ):
            return export
        cutter = self._predictor.cutter
        profile = Profile.of([*map(cutter.own_tokens, cutter.passages(sample))])
        self.notes.append(f"It tells {language} by these texts' tokens, which {PROFILES} holds.")
        return replace(export, profiles=export.profiles | {language: profile})

    def _threshold(self, seen: Floats, used: np.ndarray) -> float:
        asked = self._asked
        try:
            if asked.target:
                used = used & np.isin(self._rows, [*asked.labels])
                labels = [asked.labels[row] for row in np.compress(used, self._rows)]
                return self._meeting(asked.target, labels, seen[used], seen)
            rate = asked.flag_rate
            assert rate
            needed = math.ceil(_FEWEST_ON_A_SIDE / min(rate, 1 - rate))
            _require(needed, int(used.sum()), f"a rate of {rate:.3g}")
            if (always := np.mean(seen[used] == 1)) > rate:
                self.notes.append(
                    f"{always:.1%} are flagged at any threshold, by a kind such as threats or by "
                    f"the list deny. To flag fewer, change those in {POLICY}."
                )
            return thresholds.shortened(thresholds.flagging(rate, seen[used]), seen)
        except XhateError as error:
            raise XhateError(" ".join([str(error), *self.notes])) from None

    def _meeting(self, target: Target, labels: list[int], labelled: Floats, seen: Floats) -> float:
        if lack := target.lack_in(labels):
            raise XhateError(f"{lack}.")
        threshold, is_met = thresholds.meeting(target, labels, labelled)
        there = scores(labels, labelled, threshold, target.abuse_rate)
        precision = number(there.get(AT_RATE, there["precision"]))
        if not is_met:
            best = f" The best is {precision}%." if target.metric == "precision" else ""
            raise XhateError(f"no threshold has {target.phrase} on these texts.{best}")
        rates = f"wrongly flags {number(there['fpr'])}% of the harmless texts"
        if any(labels):
            recall = number(there["recall"])
            rates += f", finds {recall}% of the abuse, and has a precision of {precision}%"
        self.notes.append(f"Here it {rates}. On new texts, expect a little less.")
        return thresholds.shortened(threshold, seen)

    def _languages(self, export: Export, stated: Sequence[str]) -> list[str]:
        codes = tuple(stated[row] for row in self._rows)
        key = codes, *export.languages, *(x.counts.tobytes() for x in export.profiles.values())
        if key not in self._told:
            self._told[key] = []
            for start in range(0, len(codes), _TEXTS_AT_ONCE):
                some = slice(start, start + _TEXTS_AT_ONCE)
                read = read_texts(export, self._predictor.cutter, self._texts[some], codes[some])
                self._told[key] += [text.language for text in read]
        return self._told[key]

    def _judged(self, policy: Policy, told: list[str]) -> tuple[Floats, np.ndarray]:
        """Return the probabilities that meet the threshold, and the flags of its tier."""
        asked, own, names = self._asked, self._own(self._texts, told), np.array(told)
        denied = np.array([self._denied[text] for text in self._texts], dtype=bool)
        seen, flags = np.empty(len(told)), np.empty(len(told), dtype=bool)
        for language in set(told):
            rows = names == language
            judgement = policy.judge(own.rows(rows), language, denied[rows])
            if asked.kind:
                seen[rows] = judgement.kinds[asked.kind].probabilities
                flags[rows] = seen[rows] >= policy.values.get(asked.key, _ABOVE_ALL)
            else:
                seen[rows] = judgement.abuse.probabilities
                flags[rows] = policy.reaches(asked.tier, judgement, language)
        return seen, flags

    def _own(self, texts: list[str], told: list[str]) -> Scored:
        """Return each text's own probabilities, which are computed once for each head."""
        predictor, export = self._predictor, self._predictor.export
        with_quotes = export.policy.counts_quotes and self._asked.tier != HIDE
        heads = [name if name in export.manifest.adapted else "" for name in told]
        pairs = [*zip(texts, heads, strict=True)]
        new = [pair for pair in dict.fromkeys(pairs) if pair not in self._by_head]
        for start in range(0, len(new), _TEXTS_AT_ONCE):
            some = new[start : start + _TEXTS_AT_ONCE]
            read = predictor.read([text for text, _ in some], [None] * len(some))
            read = [replace(one, language=head) for one, (_, head) in zip(read, some, strict=True)]
            scored, denied = predictor.evidence(read, with_quotes)
            self._by_head.update(zip(some, scored.table, strict=True))
            self._denied.update(zip((text for text, _ in some), denied, strict=True))
        table = [self._by_head[pair] for pair in pairs]
        return Scored.of_table(table, export.manifest.kinds_of_abuse)


def _changes(old: Export, new: Export) -> list[str]:
    before, lines = old.policy.values, []
    for place, value in new.policy.values.items():
        if before.get(place) != value:
            lines.append(f"{'.'.join(place)}: {before.get(place, 'none')} -> {value}")
    return lines or [f"{POLICY} has these values already."]


@contextmanager
def _newest(export: Export) -> Iterator[Export]:
    """Read the export again under a lock, since another calibration may have changed it."""
    # The policy itself cannot be locked, because it is replaced.
    with (export.manifest.members(export.folder)[0] / HEAD_WEIGHTS).open("ab") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield read_export(export.folder)


def _require(needed: int, found: int, what: str) -> None:
    if found < needed:
        raise XhateError(f"{what} needs {needed:,} texts or more, and there are {found:,}.")
