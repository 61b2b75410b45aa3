"""`xhate.json`, in which an exported model describes itself. A later field needs a default."""

import json
import math
import os
import re
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import Final, Literal

from xhate_ray.errors import XhateError
from xhate_ray.files import write_text
from xhate_ray.files.json_files import read_json
from xhate_ray.reading.languages import Method
from xhate_ray.reading.reader import PROTOCOL, Reader, reader_of_format_3
from xhate_ray.scoring.policy import Policy

FORMAT = 4
MANIFEST, HEAD_WEIGHTS = "xhate.json", "head.safetensors"
KIND_WEIGHTS = "kinds.safetensors"
EXACT: Final = "torch"
Runtime = Literal["torch", "onnx", "int8"]
LANGUAGE = re.compile(r"[a-z0-9][a-z0-9_+-]*")

_FEWEST_TOKENS, _MOST_FOLDS = 8, 100_000


@dataclass(frozen=True)
class Manifest:
    head: str
    max_tokens: int
    format: int = FORMAT
    folds: int = 0
    seeds: tuple[int, ...] = ()
    """An ensemble over seeds has one member for each of these seeds."""
    kind: str = ""
    """The `Network` of this kind runs it. See `predicting.networks`."""
    runtime: Runtime = EXACT
    prompt: str = ""
    adapted: dict[str, int] = field(default_factory=dict)
    """This maps each language that has its own head to the number of labels that it learnt."""
    detector: Method = ""
    """How it tells a text's language. A model that does so takes an offset for each."""
    languages: tuple[str, ...] = ()
    """It knows these without a word in its policy."""
    low_tail: float = 0
    """Offsets are measured from this low tail of the logits on dev."""
    dev_flag_rate: float | None = None
    """As it was trained, it flags this share of the dev texts."""
    dev_threshold: float | None = None
    """It does so from this probability, which is also where learning from new labels starts."""
    reader: Reader = PROTOCOL
    taught_languages: tuple[str, ...] = ()
    """Its encoder was taught these. If this is empty, they are not known."""
    kinds_of_abuse: tuple[str, ...] = ()

    def members(self, folder: Path) -> list[Path]:
        """Return the folder of each model whose probabilities are averaged."""
        seeds = [folder / f"seed{seed}" for seed in self.seeds] or [folder]
        return [seed / f"fold{fold + 1}" for seed in seeds for fold in range(self.folds)] or seeds


@dataclass(frozen=True)
class _Versioned:
    format: int


@dataclass(frozen=True)
class _EarlierFields:
    """What formats 1 to 3 had in the place of a reader, a detector and a policy."""

    threshold: float
    language_thresholds: dict[str, float] = field(default_factory=dict)
    offsets: dict[str, float] = field(default_factory=dict)
    cleans_texts: bool = False
    cutter: Literal["windows", "sentences"] = "windows"
    averages_windows: bool = True
    length_discount: float | None = None
    uses_nearest_language: bool = True


def is_export(location: str) -> bool:
    """Return whether a model's location, a hub name or an absolute path, is one of our exports."""
    return os.path.isabs(location) and Path(location, MANIFEST).exists()


def adapted_head_file(folder: Path, language: str) -> Path:
    return folder / f"head.{language}.safetensors"


def read_manifest(folder: Path) -> tuple[Manifest, Policy | None]:
    """Return the manifest, and the policy that it holds if it has an earlier format."""
    if not (path := folder / MANIFEST).is_file():
        raise XhateError(f"{folder} has no {MANIFEST}. Name a folder that `xhate export` wrote.")
    if (found := read_json(path, _Versioned).format) > FORMAT:
        raise XhateError(f"{folder} has format {found}. Upgrade xhate-ray to read it.")
    manifest, policy = read_json(path, Manifest), None
    if found < FORMAT:
        manifest, policy = _migrated(manifest, read_json(path, _EarlierFields))
        if not all(
            0 <= one <= 1 for one in (policy.threshold, *policy.language_thresholds.values())
        ):
            raise XhateError(f"{path}: a threshold is not from 0 to 1.")
    if manifest.max_tokens < _FEWEST_TOKENS or not 0 <= manifest.folds <= _MOST_FOLDS:
        raise XhateError(f"{path}: max_tokens or folds is out of range. Restore it from a copy.")
    are_numbers = math.isfinite(manifest.low_tail + sum(policy.offsets.values() if policy else ()))
    if not are_numbers or not all(map(LANGUAGE.fullmatch, manifest.adapted)):
        raise XhateError(f"{path}: an offset or a language is not valid. Restore it from a copy.")
    for member in manifest.members(folder):
        for name in ("config.json", HEAD_WEIGHTS):
            if not (member / name).is_file():
                raise XhateError(f"{member / name} is missing. Copy the whole folder.")
    return manifest, policy


def write_manifest(folder: Path, manifest: Manifest) -> None:
    """Write it in today's format. Fields that a user has added to the file stay."""
    path = folder / MANIFEST
    content = json.loads(path.read_bytes()) if path.exists() else {}
    for earlier in fields(_EarlierFields):
        content.pop(earlier.name, None)
    content |= asdict(replace(manifest, format=FORMAT))
    write_text(path, json.dumps(content, indent=1, ensure_ascii=False))


def _migrated(manifest: Manifest, earlier: _EarlierFields) -> tuple[Manifest, Policy]:
    offsets = earlier.offsets
    if not manifest.kind:  # Before format 3, a language with a head of its own had no offset.
        offsets = offsets | dict.fromkeys(manifest.adapted, 0.0)
        manifest = replace(
            manifest, kind="logistic" if manifest.head == "logistic" else "finetuned"
        )
    if offsets:
        method: Method = "nearest profile" if earlier.uses_nearest_language else "profiles"
        manifest = replace(manifest, detector=method, languages=tuple(offsets))
    reader = replace(
        reader_of_format_3(earlier.cutter == "sentences", earlier.length_discount),
        cleans=earlier.cleans_texts,
        averages_members_first=earlier.averages_windows,
    )
    shifted = {language: offset for language, offset in offsets.items() if offset}
    policy = Policy(earlier.threshold, earlier.language_thresholds, shifted)
    return replace(manifest, reader=reader), policy
