"""`xhate.json`: what an exported model says of itself. A later field needs a default."""

import json
from dataclasses import dataclass, field
from pathlib import Path

from xhate_ray.errors import XhateError
from xhate_ray.files import write_text
from xhate_ray.models.heads import HEADS
from xhate_ray.store.folder import read_json

FORMAT = 1
MANIFEST, HEAD_WEIGHTS = "xhate.json", "head.safetensors"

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

    def members(self, folder: Path) -> list[Path]:
        """Each is a `from_pretrained` folder. Their probabilities are averaged."""
        seeds = [folder / f"seed{seed}" for seed in self.seeds] or [folder]
        return [seed / f"fold{fold + 1}" for seed in seeds for fold in range(self.folds)] or seeds


def read_manifest(folder: Path) -> Manifest:
    if not (path := folder / MANIFEST).is_file():
        raise XhateError(f"{folder} has no {MANIFEST}. Name a folder that `xhate export` wrote.")
    if (found := read_json(path, _Versioned).format) > FORMAT:
        raise XhateError(f"{folder} has format {found}. Upgrade xhate-ray to read it.")
    manifest = read_json(path, Manifest)
    thresholds = manifest.threshold, *manifest.language_thresholds.values()
    if manifest.head not in HEADS or not all(0 <= threshold <= 1 for threshold in thresholds):
        raise XhateError(f"{path}: the head is unknown, or a threshold is not from 0 to 1.")
    if manifest.max_tokens < _FEWEST_TOKENS or not 0 <= manifest.folds <= _MOST_FOLDS:
        raise XhateError(f"{path}: max_tokens or folds is out of range. Restore it from a copy.")
    for member in manifest.members(folder):
        for name in ("config.json", HEAD_WEIGHTS):
            if not (member / name).is_file():
                raise XhateError(f"{member / name} is missing. Copy the whole folder.")
    return manifest


def set_threshold(folder: Path, language: str, threshold: float) -> None:
    """All else in the file stays, even what this version does not know."""
    manifest = read_manifest(folder)
    content = json.loads((folder / MANIFEST).read_bytes())
    content["language_thresholds"] = manifest.language_thresholds | {language: threshold}
    write_text(folder / MANIFEST, json.dumps(content, indent=1))
