"""`xhate.json`, in which an exported model describes itself. A later field needs a default."""

import json
import math
import os
import re
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Final, Literal

from xhate_ray.errors import XhateError
from xhate_ray.files import write_text
from xhate_ray.files.json_files import read_json
from xhate_ray.reading.reader import PROTOCOL, Reader, reader_of_format_3
from xhate_ray.scoring.decision import DecisionRule
from xhate_ray.scoring.metrics import THRESHOLD
from xhate_ray.steps.set_names import MIXED

FORMAT = 4
MANIFEST, HEAD_WEIGHTS = "xhate.json", "head.safetensors"
EXACT: Final = "torch"
Runtime = Literal["torch", "onnx", "int8"]
LANGUAGE = re.compile(r"[a-z0-9][a-z0-9_+-]*")

_LANGUAGE_CODE = re.compile(r"[a-z]{2,3}([-_][a-z0-9]{1,8})*")
_FEWEST_TOKENS, _MOST_FOLDS = 8, 100_000


@dataclass(frozen=True)
class _Versioned:
    format: int


@dataclass(frozen=True)
class _EarlierReading:
    cleans_texts: bool = False
    cutter: str = "windows"
    averages_windows: bool = True
    length_discount: float | None = None

    @property
    def reader(self) -> Reader:
        reader = reader_of_format_3(self.cutter == "sentences", self.length_discount)
        return replace(
            reader, cleans=self.cleans_texts, averages_members_first=self.averages_windows
        )


@dataclass(frozen=True)
class Manifest:
    head: str
    max_tokens: int
    folds: int = 0
    seeds: tuple[int, ...] = ()
    """An ensemble over seeds has one member for each of these seeds."""
    kind: str = ""
    """The module of this name has the `Network` that runs it. See `predicting.networks`."""
    runtime: Runtime = EXACT
    prompt: str = ""
    adapted: dict[str, int] = field(default_factory=dict)
    """This maps each language that has its own head to the number of labels that it learnt."""
    reader: Reader = PROTOCOL
    uses_nearest_language: bool = True
    """Whether a language that it does not know is treated as the nearest, rather than as none."""
    rule: DecisionRule = field(default_factory=lambda: DecisionRule(THRESHOLD))
    """In the file, the rule's fields are at the top level, beside the manifest's."""

    @property
    def tells_languages(self) -> bool:
        """Whether the model detects a text's language. Every model that takes offsets does."""
        return bool(self.rule.offsets)

    @property
    def languages(self) -> list[str]:
        """The languages that have an offset, a head or a threshold of their own."""
        rule = self.rule
        return list(dict.fromkeys([*rule.offsets, *self.adapted, *rule.language_thresholds]))

    def known_language(self, code: str) -> str | None:
        """Return the model's name for a language. pt-BR counts as pt, unless it knows both."""
        # Training languages whose texts were not told apart share one entry, joined by "+".
        names = {part: name for name in self.languages for part in name.split("+")}
        names |= {name: name for name in self.languages}
        code = code.strip().lower()
        return names.get(code) or names.get(re.split("[-_]", code)[0])

    def check_language(self, stated: str | None) -> None:
        """Refuse a language such as "german", which would be answered as an unknown one."""
        code = (stated or "").strip().lower()
        if code in ("", MIXED) or self.known_language(code) or _LANGUAGE_CODE.fullmatch(code):
            return
        known = f" The model knows {', '.join(self.languages)}." if self.languages else ""
        raise XhateError(f'the language "{code[:40]}" is no code such as de or pt-br.{known}')

    def members(self, folder: Path) -> list[Path]:
        """Return the folder of each model whose probabilities are averaged."""
        seeds = [folder / f"seed{seed}" for seed in self.seeds] or [folder]
        return [seed / f"fold{fold + 1}" for seed in seeds for fold in range(self.folds)] or seeds


def is_export(location: str) -> bool:
    """Return whether a model's location, a hub name or an absolute path, is one of our exports."""
    return os.path.isabs(location) and Path(location, MANIFEST).exists()


def adapted_head_file(folder: Path, language: str) -> Path:
    return folder / f"head.{language}.safetensors"


def read_manifest(folder: Path) -> Manifest:
    if not (path := folder / MANIFEST).is_file():
        raise XhateError(f"{folder} has no {MANIFEST}. Name a folder that `xhate export` wrote.")
    if (found := read_json(path, _Versioned).format) > FORMAT:
        raise XhateError(f"{folder} has format {found}. Upgrade xhate-ray to read it.")
    manifest = replace(read_json(path, Manifest), rule=read_json(path, DecisionRule))
    if found < FORMAT:
        manifest = replace(manifest, reader=read_json(path, _EarlierReading).reader)
    _check_values(manifest, path)
    for member in manifest.members(folder):
        for name in ("config.json", HEAD_WEIGHTS):
            if not (member / name).is_file():
                raise XhateError(f"{member / name} is missing. Copy the whole folder.")
    return manifest if manifest.kind else _migrated(manifest)


def write_manifest(folder: Path, manifest: Manifest) -> None:
    content = asdict(manifest)
    rule = content.pop("rule")
    write_text(folder / MANIFEST, json.dumps({"format": FORMAT} | content | rule, indent=1))


def write_rule(folder: Path, old: DecisionRule, new: DecisionRule) -> None:
    """Write the rule's changed fields. The rest of the file stays, even unknown fields."""
    content = json.loads((folder / MANIFEST).read_bytes())
    changes = {name: value for name, value in asdict(new).items() if value != getattr(old, name)}
    write_text(folder / MANIFEST, json.dumps(content | changes, indent=1))


def _check_values(manifest: Manifest, path: Path) -> None:
    rule = manifest.rule
    if not all(0 <= one <= 1 for one in (rule.threshold, *rule.language_thresholds.values())):
        raise XhateError(f"{path}: a threshold is not from 0 to 1.")
    if manifest.max_tokens < _FEWEST_TOKENS or not 0 <= manifest.folds <= _MOST_FOLDS:
        raise XhateError(f"{path}: max_tokens or folds is out of range. Restore it from a copy.")
    are_numbers = math.isfinite(rule.low_tail + sum(rule.offsets.values()))
    if not are_numbers or not all(map(LANGUAGE.fullmatch, manifest.adapted)):
        raise XhateError(f"{path}: an offset or a language is not valid. Restore it from a copy.")


def _migrated(manifest: Manifest) -> Manifest:
    """Give an old manifest its kind, and zero the offset of each language with its own head."""
    offsets = manifest.rule.offsets | dict.fromkeys(manifest.adapted, 0.0)
    kind = "logistic" if manifest.head == "logistic" else "finetuned"
    return replace(manifest, kind=kind, rule=replace(manifest.rule, offsets=offsets))
