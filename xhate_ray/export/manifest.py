"""`xhate.json`: what an exported model says of itself. A later field needs a default."""

import json
import math
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Final, Literal

from xhate_ray.errors import XhateError
from xhate_ray.files import write_text
from xhate_ray.models.heads import HEADS
from xhate_ray.steps.probe import LOGISTIC
from xhate_ray.store.folder import read_json

FORMAT = 2
"""The newest. An export that format 1 describes is still written as that."""
MANIFEST, HEAD_WEIGHTS = "xhate.json", "head.safetensors"
EXACT: Final = "torch"
Runtime = Literal["torch", "onnx", "int8"]
LANGUAGE = re.compile(r"[a-z0-9][a-z0-9_+-]*")

_FEWEST_TOKENS, _MOST_FOLDS = 8, 100_000


@dataclass(frozen=True)
class _Versioned:
    format: int


@dataclass(frozen=True)
class Manifest(_Versioned):
    head: str
    threshold: float
    max_tokens: int
    folds: int
    seeds: tuple[int, ...] = ()
    """Of an ensemble over seeds."""
    language_thresholds: dict[str, float] = field(default_factory=dict)
    """They take the place of `threshold`."""
    dev_flag_rate: float | None = None
    """The share of the dev texts that `threshold` flags."""
    runtime: Runtime = EXACT

    # Of a quick model.
    prompt: str = ""
    low_tail: float = 0
    """Of its logits on dev: what offsets are measured from."""
    offsets: dict[str, float] = field(default_factory=dict)
    """By language. Several languages of training are one, joined by "+"."""
    adapted: dict[str, int] = field(default_factory=dict)
    """The languages that have a head of their own, and how many labels each has learnt."""

    @property
    def is_quick(self) -> bool:
        return self.head == LOGISTIC

    @property
    def languages(self) -> list[str]:
        """Those that it has something of their own for."""
        return list(dict.fromkeys([*self.offsets, *self.adapted, *self.language_thresholds]))

    def known_language(self, code: str) -> str | None:
        """Its own name for a language. pt-BR counts as pt, unless it knows both."""
        names = {part: name for name in self.languages for part in name.split("+")}
        names |= {name: name for name in self.languages}
        code = code.strip().lower()
        return names.get(code) or names.get(re.split("[-_]", code)[0])

    def threshold_for(self, language: str) -> float:
        return self.language_thresholds.get(language, self.threshold)

    def members(self, folder: Path) -> list[Path]:
        """Each is a `from_pretrained` folder. Their probabilities are averaged."""
        seeds = [folder / f"seed{seed}" for seed in self.seeds] or [folder]
        return [seed / f"fold{fold + 1}" for seed in seeds for fold in range(self.folds)] or seeds


def adapted_head_file(folder: Path, language: str) -> Path:
    return folder / f"head.{language}.safetensors"


def read_manifest(folder: Path) -> Manifest:
    if not (path := folder / MANIFEST).is_file():
        raise XhateError(f"{folder} has no {MANIFEST}. Name a folder that `xhate export` wrote.")
    if (found := read_json(path, _Versioned).format) > FORMAT:
        raise XhateError(f"{folder} has format {found}. Upgrade xhate-ray to read it.")
    manifest = read_json(path, Manifest)
    thresholds = manifest.threshold, *manifest.language_thresholds.values()
    if manifest.head not in (*HEADS, LOGISTIC) or not all(0 <= one <= 1 for one in thresholds):
        raise XhateError(f"{path}: the head is unknown, or a threshold is not from 0 to 1.")
    if manifest.max_tokens < _FEWEST_TOKENS or not 0 <= manifest.folds <= _MOST_FOLDS:
        raise XhateError(f"{path}: max_tokens or folds is out of range. Restore it from a copy.")
    are_numbers = math.isfinite(manifest.low_tail + sum(manifest.offsets.values()))
    if not are_numbers or not all(map(LANGUAGE.fullmatch, manifest.adapted)):
        raise XhateError(f"{path}: an offset or a language is not valid. Restore it from a copy.")
    for member in manifest.members(folder):
        for name in ("config.json", HEAD_WEIGHTS):
            if not (member / name).is_file():
                raise XhateError(f"{member / name} is missing. Copy the whole folder.")
    return manifest


def change_manifest(folder: Path, **changes: Any) -> None:
    """All else in the file stays, even what this version does not know."""
    content = json.loads((folder / MANIFEST).read_bytes())
    write_text(folder / MANIFEST, json.dumps(content | changes, indent=1))
