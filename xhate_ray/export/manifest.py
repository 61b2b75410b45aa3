"""`xhate.json`: what an exported model says of itself. A later field needs a default."""

from dataclasses import dataclass
from pathlib import Path

from xhate_ray.errors import XhateError
from xhate_ray.steps import HEADS
from xhate_ray.store.folder import read_json

FORMAT = 1
MANIFEST, HEAD_WEIGHTS = "xhate.json", "head.safetensors"


@dataclass(frozen=True)
class _Versioned:
    format: int


@dataclass(frozen=True)
class Manifest(_Versioned):
    head: str
    threshold: float
    max_tokens: int
    folds: int

    def members(self, folder: Path) -> list[Path]:
        """Each is a `from_pretrained` folder. Their probabilities are averaged."""
        return [folder / f"fold{fold + 1}" for fold in range(self.folds)] or [folder]


def read_manifest(folder: Path) -> Manifest:
    if not (path := folder / MANIFEST).is_file():
        raise XhateError(f"{folder} has no {MANIFEST}. Name a folder that `xhate export` wrote.")
    if (found := read_json(path, _Versioned).format) > FORMAT:
        raise XhateError(f"{folder} has format {found}. Upgrade xhate-ray to read it.")
    manifest = read_json(path, Manifest)
    if manifest.head not in HEADS or not 0 <= manifest.threshold <= 1:
        raise XhateError(f"{path}: the head is unknown, or the threshold is not from 0 to 1.")
    for member in manifest.members(folder):
        for name in ("config.json", HEAD_WEIGHTS):
            if not (member / name).is_file():
                raise XhateError(f"{member / name} is missing. Copy the whole folder.")
    return manifest
