"""The experiment file that `xhate init` writes. What a file's name suggests is only a draft."""

import json
import os
import re
from dataclasses import asdict, dataclass, field
from pathlib import Path

from xhate_ray import pretrained
from xhate_ray.data.catalogue import catalogue
from xhate_ray.data.health import examine
from xhate_ray.data.tables import read_table
from xhate_ray.data.tables.reading import Reading
from xhate_ray.errors import XhateError
from xhate_ray.experiment import FORMAT

_USES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("dev", "val", "valid", "validation"), "dev"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_EXTENSIONS = r"(\.(csv|tsv|txt|jsonl?|ndjson|parquet|xls[xmb]?|ods))?(\.gz)?$"
_LANGUAGES = "ar bg bn cs da de el en es fa fi fr hi hr hu ja ko nl pl pt ro ru sq sv tr uk zh"

_TOP = f"""\
# An xhate-ray experiment. Paths are relative to this file, and `xhate run --help` lists every key.
format = {FORMAT}

# Without a GPU, "{pretrained.DEMO_MODEL}" is faster.
models = ["xlm-roberta-base"]

# Every combination is trained, and the best on dev wins.
lr = [1e-5, 3e-5]
batch_size = [32]
seeds = [1]  # Three seeds show how much of a difference is luck.
# recipe = "robust"  # It may lose less in other languages. Run both, and compare.

# By default, all the sets below. XHate's (wul, trac, gao) and HASOC's may join them.
"""
_KEYS = {
    "text_column": ("text", "A name, or a number from 1."),
    "label_column": ("label", ""),
    "positive": (["1"], "The abusive labels. All others are not abusive."),
}


@dataclass
class _Entry:
    domain: str
    language: str
    is_guessed: bool
    files: dict[str, Path] = field(default_factory=dict)


def experiment_file(
    files: list[tuple[str, Path]], reading: Reading, language: str | None, target: Path
) -> tuple[str, list[str]]:
    """From (use, file), where the use may be empty. Also what the user still has to settle."""
    entries, doubts = _entries(files, language), list[str]()
    domains = [entry.domain for entry in entries if "train" in entry.files]
    trains = [
        entry.domain + f"-{entry.language}" * (domains.count(entry.domain) > 1)
        for entry in entries
        if "train" in entry.files
    ]
    tests = list(dict.fromkeys(entry.domain for entry in entries if "test" in entry.files))
    top = f"{_TOP}# train = {_toml(trains or ['gao'])}\n# test = {_toml([*tests, 'gao'])}\n"
    tables = ["\n".join(_table(entry, reading, target.parent, doubts)) for entry in entries]
    return "\n".join([top, *(table + "\n" for table in tables)]), doubts


def _entries(files: list[tuple[str, Path]], language: str | None) -> list[_Entry]:
    named = []
    for use, file in files:
        words = re.findall(r"[a-z0-9]+", re.sub(_EXTENSIONS, "", file.name.lower()))
        use = use or next((_USES[word] for word in words if word in _USES), "")
        named.append((use, file, [word for word in words if word not in _USES]))
    entries: dict[tuple[str, str], _Entry] = {}
    taken, lacks_train = catalogue(None).names, all(use != "train" for use, _, _ in named)
    for use, file, words in named:
        if not use:
            use, lacks_train = "train" if lacks_train else "test", False
        stated = words.pop() if words and words[-1] in _LANGUAGES.split() else language
        stem = "-".join(words)[:30] or "own"
        stem = f"own-{stem}" if stem in taken else stem
        for domain in (stem, *(f"{stem}-{number + 2}" for number in range(len(files)))):
            key = domain, stated or "en"
            if use not in (entry := entries.setdefault(key, _Entry(*key, not stated))).files:
                entry.files[use] = file
                break
    trained = [entry for entry in entries.values() if "train" in entry.files]
    for key, entry in list(entries.items()):
        if [*entry.files] == ["dev"] and len(trained) == 1 and "dev" not in trained[0].files:
            trained[0].files |= entries.pop(key).files
    return list(entries.values())


def _table(entry: _Entry, reading: Reading, base: Path, doubts: list[str]) -> list[str]:
    lines = ["[[data]]", f"domain = {_toml(entry.domain)}", f"language = {_toml(entry.language)}"]
    lines[-1] += "  # A guess: check it." * entry.is_guessed
    for use, file in entry.files.items():
        line = f"{use} = {_toml(os.path.relpath(file, base))}"
        try:
            health = examine(read_table(str(file), reading), reading)
            lines.append(f"{line}  # {health.rows:,} texts, {health.positives:,} abusive")
        except XhateError as error:
            # The message may quote a text, and an experiment file is often shared.
            doubts.append(str(error))
            lines.append(f"{line}  # TODO: set the keys below. `xhate data check` tries them out.")
    if "train" in entry.files and "dev" not in entry.files:
        lines.append('# dev = "dev.csv"  # Without one, a tenth of the training texts is held out.')
    given = {key: v for key, v in asdict(reading).items() if v != getattr(Reading(), key)}
    lines += [f"{key} = {_toml(value)}" for key, value in given.items()]
    for key, (example, about) in _KEYS.items():
        lines += [f"# {key} = {_toml(example)}  # {about}".rstrip(" #")] * (key not in given)
    return lines


def _toml(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
