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
from xhate_ray.predicting.policy_file import POLICY, entries, write_policy
from xhate_ray.predicting.predictor import Predictor, read_texts
from xhate_ray.reading import languages
from xhate_ray.reading.languages import Profile, stated_as
from xhate_ray.scoring import thresholds
from xhate_ray.scoring.metrics import AT_RATE, Floats, Scored, scores
from xhate_ray.scoring.offsets import FEWEST_TEXTS, offset, shifted
from xhate_ray.scoring.policy import THREAT
from xhate_ray.scoring.targets import Target
from xhate_ray.words import number

_FEWEST_ON_A_SIDE = 10  # With fewer texts on one side of a threshold, chance would place it.
_TEXTS_AT_ONCE = 512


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


def calibrate(predictor: Predictor, asked: Calibration, dry_run: bool = False) -> list[str]:
    """Return the lines that say what was set. Nothing is written unless all of it can be."""
    calibrator, old = _Calibrator(predictor, asked), predictor.export
    calibrator.flags(old, asked.stated)  # The slow part comes before the lock.
    with nullcontext(old) if dry_run else _newest(old) as old:
        new = calibrator.fitted(old)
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
        self._told: dict[object, list[str]] = {}
        self.notes: list[str] = []

    def fitted(self, export: Export) -> Export:
        asked = self._asked
        told = np.array(self._languages(export, asked.stated))
        if not asked.language:
            own = sorted(export.policy.language_thresholds.keys() & told.tolist())
            if (left_out := np.isin(told, own)).any():
                self.notes.append(
                    f"The threshold is not fitted on {left_out.sum():,} texts, since their "
                    f"language keeps its own: {', '.join(own)}. Set that with --language."
                )
            threshold = self._threshold(self._seen(export, told.tolist()), ~left_out)
            return replace(export, policy=replace(export.policy, threshold=threshold))

        language, sets_threshold = asked.language, asked.flag_rate or asked.target
        stated = (stated_as(asked.stated[row], [*export.languages, language]) for row in self._rows)
        used = np.array([name == language for name in stated], dtype=bool)
        if export.detector and not (sets_threshold and language in export.languages):
            export = self._with_offset(export, used)
        if sets_threshold:
            told = np.where(used, language, told)
            threshold = self._threshold(self._seen(export, told.tolist()), used)
            export = replace(export, policy=export.policy.with_threshold(language, threshold))
        return export

    def flags(self, export: Export, stated: Sequence[str]) -> np.ndarray:
        """Return the flags that `predict` gives to the texts that are not empty."""
        told = self._languages(export, stated)
        return self._seen(export, told) >= [*map(export.policy.threshold_for, told)]

    def shares(self, old: Export, new: Export) -> Iterator[str]:
        asked, count = self._asked, len(self._texts)
        before, after = (self.flags(export, asked.stated) for export in (old, new))
        yield (
            f"It flags {after.mean():.1%} of these {count:,} texts, "
            f"and flagged {before.mean():.1%} before."
        )
        if asked.language and set(asked.stated) == {asked.language}:
            if not new.detector:
                yield f"To use it, pass --language {asked.language} to xhate predict."
                return
            untold = [""] * len(asked.texts)
            share = self._languages(new, untold).count(asked.language) / count
            yield (
                f"Without --language, xhate predict takes {share:.1%} of them for "
                f"{asked.language}, and flags {self.flags(new, untold).mean():.1%}."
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
        if moved and language in old.language_thresholds:
            threshold = float(shifted(old.threshold_for(language), moved))
            seen = policy.decide(own, language).probabilities
            policy = policy.with_threshold(language, thresholds.shortened(threshold, seen))
            self.notes.append(f"The threshold of {language} moves along, and flags the same texts.")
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
            if (threats := np.mean(seen[used] == 1)) > rate:
                self.notes.append(
                    f"{threats:.1%} are flagged at any threshold, as likely threats are. To flag "
                    f"fewer, raise the threshold of [kinds.{THREAT}]."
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

    def _seen(self, export: Export, told: list[str]) -> Floats:
        """Return each text's probability after its offset, or 1 if it is flagged as a threat."""
        own, names, seen = self._own(self._texts, told), np.array(told), np.empty(len(told))
        for language in set(told):
            judgement = export.policy.judge(own.rows(names == language), language)
            seen[names == language] = np.where(judgement.threats, 1, judgement.abuse.probabilities)
        return seen

    def _own(self, texts: list[str], told: list[str]) -> Scored:
        """Return each text's own probabilities, which are computed once for each head."""
        manifest = self._predictor.export.manifest
        heads = [name if name in manifest.adapted else "" for name in told]
        pairs = [*zip(texts, heads, strict=True)]
        for head in set(heads):
            new = [x for x in dict.fromkeys(pairs) if x[1] == head and x not in self._by_head]
            found = self._predictor.own_scores([text for text, _ in new], head)
            self._by_head.update(zip(new, found.table, strict=True))
        return Scored.of_table([self._by_head[pair] for pair in pairs], manifest.kinds_of_abuse)


def _changes(old: Export, new: Export) -> list[str]:
    before, lines = entries(old.policy), []
    for place, value in entries(new.policy).items():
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
