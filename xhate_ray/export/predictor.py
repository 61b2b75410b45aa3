"""An exported model at work. The command, the server and the registry all answer through this."""

import itertools
import math
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch

from xhate_ray.errors import XhateError, unknown
from xhate_ray.export import languages, networks
from xhate_ray.export.manifest import EXACT, Manifest, read_manifest
from xhate_ray.export.windows import Ids, WindowCutter
from xhate_ray.scoring.metrics import Floats
from xhate_ray.steps import Precision
from xhate_ray.training.precision import resolved

_TEXTS_AT_ONCE, _WINDOWS_AT_ONCE = 512, 1024
_UNKNOWN_SHARE_AT_MOST = 0.2  # A few texts of any language are too short or too odd to be told.


@dataclass(frozen=True)
class Answer:
    probability: float | None
    """The highest of its windows'. None where there is no text."""
    abusive: bool | None
    windows: int
    language: str | None = None
    """The one whose offset, head or threshold was used. None if the model has none for the text."""


@dataclass(frozen=True)
class ReadText:
    windows: list[Ids]
    """Empty where there is no text."""
    language: str = ""
    """Where the model has nothing for the text's own, the nearest that it has."""
    is_known: bool = False


class UnknownLanguageWarning(UserWarning):
    pass


class Predictor:
    """Threads may share one."""

    def __init__(
        self,
        folder: Path,
        precision: Precision = "fp32",
        device: str | None = None,
        manifest: Manifest | None = None,
    ) -> None:
        self.manifest = manifest = manifest or read_manifest(folder)
        self.cutter = WindowCutter(
            manifest.members(folder)[0], manifest.max_tokens, manifest.prompt
        )
        self._profiles = languages.read_profiles(folder) if manifest.is_quick else {}
        self.device = _device(manifest, precision, device)
        kind = networks.Quick if manifest.is_quick else networks.Finetuned
        with torch.random.fork_rng(devices=[]):  # New layers draw weights that are then replaced.
            self._network: networks.Network = kind(folder, manifest, self.device)

    def predict(self, texts: Iterable[str | None], language: str | None = None) -> list[Answer]:
        """An answer for each text. `language` is a code such as "de", if you know it."""
        if isinstance(texts, str | bytes):
            raise XhateError("predict takes a list of texts. For one, write predict([text]).")
        answers, remaining = [], iter(texts)
        while chunk := list(itertools.islice(remaining, _TEXTS_AT_ONCE)):
            answers += self.answers(self.read(chunk, language))
        given = [answer for answer in answers if answer.windows]
        if doubt := self.doubt(len(given), sum(not one.language for one in given), language):
            warnings.warn(doubt, UnknownLanguageWarning, stacklevel=2)
        return answers

    def read(self, texts: Sequence[str | None], language: str | None = None) -> list[ReadText]:
        plain = [*map(_as_text, texts)]
        found = iter(self.cutter.windows([text for text in plain if text.strip()]))
        stated = self.manifest.known_language(language or "")
        return [
            self._placed(next(found), stated, bool(language)) if text.strip() else ReadText([])
            for text in plain
        ]

    def answers(self, texts: Sequence[ReadText]) -> list[Answer]:
        pairs = ((window, text.language) for text in texts for window in text.windows)
        found: list[float] = []
        while batch := list(itertools.islice(pairs, _WINDOWS_AT_ONCE)):
            found += self.probabilities(batch).tolist()
        remaining = iter(found)
        return [self.answer(t, [*itertools.islice(remaining, len(t.windows))]) for t in texts]

    def probabilities(self, windows: Sequence[tuple[Ids, str]]) -> Floats:
        """Each window is given with its text's language."""
        ids, names = zip(*windows, strict=True)
        return self._network.probabilities(ids, names)

    def first_windows(self, texts: Sequence[str], language: str) -> Floats:
        """The probabilities that a report goes by, as if the texts were cut."""
        stated = self.manifest.known_language(language) or language
        return self.probabilities([(one[0], stated) for one in self.cutter.windows(texts)])

    def answer(self, text: ReadText, of_windows: Sequence[float]) -> Answer:
        if not of_windows:
            return Answer(None, None, 0)
        probability = max(of_windows)
        abusive = probability >= self.manifest.threshold_for(text.language)
        return Answer(
            probability, abusive, len(of_windows), text.language if text.is_known else None
        )

    def doubt(self, texts: int, unknown_texts: int, language: str | None) -> str | None:
        """What a user should be told if so many of the answers have no language."""
        known = ", ".join(self.manifest.languages)
        if not known or unknown_texts <= _UNKNOWN_SHARE_AT_MOST * texts:
            return None
        if not self.manifest.is_quick:
            return (
                "the general threshold is used. Given the language, this model has one for "
                f"{known}; `xhate calibrate` adds another."
            )
        what = f'"{language}"' if language else "the language of many texts"
        return (
            f"this model has no offset for {what}, only for {known}. It uses the nearest one's, "
            "and may flag far too much or too little. `xhate calibrate` adds a language."
        )

    def _placed(self, windows: list[Ids], stated: str | None, is_stated: bool) -> ReadText:
        if stated or not self._profiles:
            return ReadText(windows, stated or "", bool(stated))
        guess = languages.guess(self._profiles, self.cutter.own_tokens(windows[0]))
        return ReadText(windows, guess.language, guess.is_sure and not is_stated)


def _as_text(value: object) -> str:
    """An empty cell of a data frame is None or NaN."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if not isinstance(value, str):
        raise XhateError(f"predict takes texts, and was given one of type {type(value).__name__}.")
    return value


def _device(manifest: Manifest, precision: Precision, name: str | None) -> networks.Device:
    if precision not in (precisions := ("fp32", "bf16", "auto")):
        raise XhateError(unknown("precision", str(precision), precisions))
    if manifest.runtime != EXACT:
        return networks.Device("cpu")
    name = name or (
        str(torch.accelerator.current_accelerator()) if torch.cuda.is_available() else "cpu"
    )
    try:
        torch.empty(0, device=name)
    except (RuntimeError, AssertionError):
        raise XhateError(f'there is no device "{name}" that torch can use.') from None
    return networks.Device(name, bf16=resolved(precision, on_gpu=name != "cpu") == "bf16")
