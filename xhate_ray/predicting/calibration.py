"""Give an exported model a threshold, or an offset for a language, from the user's own texts."""

import fcntl
import math
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from xhate_ray.errors import XhateError
from xhate_ray.predicting import languages
from xhate_ray.predicting.manifest import HEAD_WEIGHTS, Manifest, read_manifest, write_rule
from xhate_ray.predicting.predictor import Predictor
from xhate_ray.scoring import thresholds
from xhate_ray.scoring.decision import Decisions
from xhate_ray.scoring.metrics import AT_RATE, Floats, scores
from xhate_ray.scoring.offsets import FEWEST_TEXTS
from xhate_ray.scoring.targets import Target
from xhate_ray.words import number

_FEWEST_ON_A_SIDE = 10  # With fewer texts on one side of a threshold, chance would place it.


@dataclass(frozen=True)
class Calibration:
    """What to fit for a language. Without a flag rate or a target, only the offset is fitted."""

    language: str
    """If this is empty, the texts are in any languages, and the general threshold is set."""
    flag_rate: float | None = None
    target: Target | None = None
    labels: Sequence[int] = ()


def calibrate(
    predictor: Predictor, folder: Path, chunks: Iterable[list[str]], asked: Calibration
) -> list[str]:
    """Return the sentences that say what was set. Nothing is written unless all of it can be."""
    manifest = predictor.manifest
    if asked.target and (lack := asked.target.lack_in(asked.labels)):
        raise XhateError(f"{lack}.")
    if not asked.language:
        return _calibrate_mixed(predictor, folder, chunks, asked)
    if manifest.tells_languages:
        asked = replace(asked, language=manifest.known_language(asked.language) or asked.language)
    if asked.language in manifest.adapted and not (asked.flag_rate or asked.target):
        raise XhateError(
            f"{asked.language} has a head of its own, from {manifest.adapted[asked.language]:,} "
            "labels, and needs no offset. For a threshold, pass --flag-rate or --target."
        )
    probabilities, tokens = _read(predictor, chunks, asked.language)
    with _newest_manifest(folder) as manifest:
        return _fit_and_write(folder, manifest, asked, probabilities, tokens)


def _calibrate_mixed(
    predictor: Predictor, folder: Path, chunks: Iterable[list[str]], asked: Calibration
) -> list[str]:
    """Set the general threshold on the texts that it decides, as `predict` would answer them."""
    own = predictor.manifest.rule.language_thresholds
    probabilities, rows, left_out = array("d"), array("q"), Counter[str]()
    read = (text for chunk in chunks for text in _answered(predictor, chunk))
    for row, (language, probability) in enumerate(read):
        if language in own:
            left_out[language] += 1
        elif probability is not None:
            probabilities.append(probability)
            rows.append(row)
    notes = []
    if left_out:
        notes.append(
            f"{left_out.total():,} texts are left out, since their language keeps its own "
            f"threshold: {', '.join(sorted(left_out))}. Set that with --language."
        )
    seen = np.array(probabilities)
    try:
        if asked.target:
            labels = [asked.labels[row] for row in rows]
            if lack := asked.target.lack_in(labels):
                raise XhateError(f"{lack}.")
            threshold, is_met = thresholds.meeting(asked.target, labels, seen)
            notes.insert(0, _outcome(asked.target, is_met, labels, Decisions(seen, threshold)))
        else:
            assert asked.flag_rate
            _require_for_rate(asked.flag_rate, len(seen))
            threshold = thresholds.flagging(asked.flag_rate, seen)
    except XhateError as error:
        raise XhateError(" ".join([str(error), *notes])) from None
    with _newest_manifest(folder) as manifest:
        write_rule(folder, manifest.rule, replace(manifest.rule, threshold=threshold))
    return [f"The general threshold is now {_flagging(Decisions(seen, threshold))}.", *notes]


def _answered(predictor: Predictor, texts: list[str]) -> Iterator[tuple[str, float | None]]:
    read = predictor.read(texts)
    for text, answer in zip(read, predictor.answers(read), strict=True):
        yield text.language, answer.probability


def _fit_and_write(
    folder: Path,
    manifest: Manifest,
    asked: Calibration,
    probabilities: Floats,
    tokens: list[languages.Tokens],
) -> list[str]:
    rule, language = manifest.rule, asked.language
    sets_threshold = asked.flag_rate or asked.target
    is_ready = sets_threshold and language in manifest.languages
    sets_offset = manifest.tells_languages and not is_ready
    sentences = []
    if sets_offset:
        _require(FEWEST_TEXTS, len(probabilities), "an offset")
        rule = rule.with_offset(language, probabilities)
        sentences.append(f"The offset of {language} is now {rule.offsets[language]:+.2f}.")
    if asked.target:
        rule, is_met = rule.with_target(language, probabilities, asked.labels, asked.target)
        decided = rule.decide(probabilities, language)
        sentences.append(_outcome(asked.target, is_met, asked.labels, decided))
    elif rate := asked.flag_rate:
        _require_for_rate(rate, len(probabilities))
        rule = rule.with_flag_rate(language, probabilities, rate)

    if sets_offset:
        profiles = languages.read_profiles(folder) | {language: languages.Profile.of(tokens)}
        languages.write_profiles(folder, profiles)
    write_rule(folder, manifest.rule, rule)
    decided = rule.decide(probabilities, language)
    now = "now " if sets_threshold else ""
    return [f"The threshold for {language} is {now}{_flagging(decided)}.", *sentences]


def _flagging(decided: Decisions) -> str:
    share = f"{decided.flags.mean():.1%} of these {len(decided.flags):,} texts"
    return f"{decided.threshold:.4g}, which flags {share}"


@contextmanager
def _newest_manifest(folder: Path) -> Iterator[Manifest]:
    """Read the manifest under a lock, since another calibration may have changed it."""
    # The manifest itself cannot be locked, because it is replaced.
    with (read_manifest(folder).members(folder)[0] / HEAD_WEIGHTS).open("ab") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield read_manifest(folder)


def _read(
    predictor: Predictor, chunks: Iterable[list[str]], language: str
) -> tuple[Floats, list[languages.Tokens]]:
    """Return each text's own probability, and the tokens of the first texts."""
    cutter, probabilities = predictor.cutter, array("d")
    tokens: list[languages.Tokens] = []
    for chunk in chunks:
        texts = [text for text in chunk if not cutter.is_blank(text)]
        probabilities.extend(predictor.own_probabilities(texts, language))
        wanted = texts[: languages.MOST_TEXTS - len(tokens)]
        tokens += map(cutter.own_tokens, cutter.passages(wanted))
    return np.array(probabilities), tokens


def _require_for_rate(rate: float, found: int) -> None:
    needed = math.ceil(_FEWEST_ON_A_SIDE / min(rate, 1 - rate))
    _require(needed, found, f"a rate of {rate:.3g}")


def _require(needed: int, found: int, what: str) -> None:
    if found < needed:
        raise XhateError(f"{what} needs {needed:,} texts or more, and there are {found:,}.")


def _outcome(target: Target, is_met: bool, labels: Sequence[int], decided: Decisions) -> str:
    there = scores(labels, *decided, target.abuse_rate)
    precision = number(there.get(AT_RATE, there["precision"]))
    if not is_met:
        best = f" The best is {precision}%." if target.metric == "precision" else ""
        raise XhateError(f"no threshold has {target.phrase} on these texts.{best}")
    rates = f"wrongly flags {number(there['fpr'])}% of the harmless texts"
    if any(labels):
        rates += (
            f", finds {number(there['recall'])}% of the abuse, and has a precision of {precision}%"
        )
    return f"Here it {rates}. On new texts, expect a little less."
