"""The experiment file that `xhate init` writes. What a file's name suggests is only a draft."""

import json
import os
import re
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from xhate_ray.cli.reading_options import as_typed
from xhate_ray.data.catalogue import EXTENDED, Catalogue
from xhate_ray.data.health import left_out
from xhate_ray.data.repeats import each_text_once
from xhate_ray.data.tables import LabelledTable, read_table
from xhate_ray.data.tables.kinds import LONGEST_NAME, MOST_KINDS, name_of_kind, named_kinds
from xhate_ray.data.tables.labels import LabelMapping, canonical
from xhate_ray.data.tables.reading import Reading
from xhate_ray.errors import XhateError
from xhate_ray.spec.experiment import FORMAT, PRESETS, Experiment

_USES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("dev", "val", "valid", "validation"), "dev"),
    **dict.fromkeys(("test", "testing"), "test"),
    "adapt": "adapt",
}
_EXTENSIONS = r"(\.(csv|tsv|txt|jsonl?|ndjson|parquet|xls[xmb]?|ods))?(\.(gz|bz2|xz|zip))?$"
_LANGUAGES = "ar bg bn cs da de el en es fa fi fr hi hr hu ja ko nl pl pt ro ru sq sv tr uk zh"
_ROWS_OF_A_CLASS = 10

_MARK = "# An xhate-ray experiment. Paths are relative to this file"
_TOP = f"""\
{_MARK}, and `xhate run --help` lists every key.
format = {FORMAT}

# A frozen encoder with a logistic head, which takes minutes and needs no GPU.
recipe = "quick"

# With few labels, put these in the place of recipe and train: the public sets teach it too.
# recipe = "filter"
# train = {{with_public}}

# To fine-tune on your labels instead, put these in its place. The best on dev wins.
# recipe = "paper"
# models = ["xlm-roberta-base"]
# lr = [1e-5, 3e-5]
# seeds = [1, 2, 3]

# abuse_rate = 0.03  # The share of abuse that you expect. The report says what flags mean there.

# Without these keys, all the sets below. XHate's (wul, trac, gao) and HASOC's may join them.
"""
_WITHOUT_FILES = f"""\
{_MARK}, and `xhate run --help` lists every key.
{PRESETS["filter"].read_text(encoding="utf-8")}
# To add labels of your own, which the filter then goes on to learn from:
# [[data]]
# domain = "posts"
# language = "mixed"  # Or one language, such as "de".
# adapt = "labelled.csv"
"""
_KEYS = {
    "text_column": ("text", "A name, or a number from 1."),
    "label_column": ("label", ""),
    "positive": (["1"], "The abusive labels. All others are not abusive."),
    "ignore": (["-1"], "Labels whose rows are left out."),
}


@dataclass
class _Entry:
    domain: str
    language: str
    is_guessed: bool
    files: dict[str, Path] = field(default_factory=dict)
    read: list[LabelledTable] = field(default_factory=list)
    holds_out_test: bool = False

    @property
    def is_tested(self) -> bool:
        return self.holds_out_test or not self.files.keys().isdisjoint(("test", "adapt"))


def experiment_file(
    files: list[tuple[str, Path]], reading: Reading, language: str | None, target: Path
) -> tuple[str, list[str]]:
    """Return the file's text and warnings, for pairs of (use, file). An empty use is guessed."""
    if not files:
        return _WITHOUT_FILES, []
    entries, warnings = _entries(files, language), list[str]()
    lacks_test = not any(entry.is_tested for entry in entries)
    for entry in entries:
        entry.read = [read_table(str(file), reading) for file in entry.files.values()]
        has_kinds = bool(reading.kind_labels or reading.kind_columns or _classes(entry))
        # XHate-999's test sets, which would stand in, cannot score kinds.
        entry.holds_out_test = lacks_test and has_kinds and "train" in entry.files
        if entry.is_guessed and "train" not in entry.files:
            name = next(iter(entry.files.values())).name
            warnings.append(
                f"{name} is taken to be in English. If it is not, correct its language."
            )
    uses = {use for entry in entries for use in entry.files}
    if "train" not in uses:
        warnings.append("there is no training file, so a run downloads and trains on XHate-999's.")
    if not (tested := [entry.domain for entry in entries if entry.is_tested]):
        warnings.append("there is no test file, so a run downloads and tests on XHate-999's.")
    domains = [entry.domain for entry in entries if "train" in entry.files]
    trains = [
        f"{entry.domain}-{entry.language}" if domains.count(entry.domain) > 1 else entry.domain
        for entry in entries
        if "train" in entry.files
    ]
    with_public = _toml(["+".join([EXTENDED, *trains])])
    top, defaults = _TOP.format(with_public=with_public), Experiment()
    if trains:
        top += f"# train = {_toml(trains)}\n"
    else:
        top += f"train = {_toml(defaults.train)}  # XHate-999's, for lack of a train file.\n"
    if tested:
        top += f"# test = {_toml([*dict.fromkeys(tested), 'gao'])}\n"
    else:
        top += f"test = {_toml(defaults.test)}  # XHate-999's, for lack of a test file.\n"
    if any("adapt" in entry.files for entry in entries):
        top += '\n# shots = [0, 50, 200, "all"]  # Labels of each adapt file to learn from.\n'
    tables = ["\n".join(_table(entry, reading, target.parent)) for entry in entries]
    return "\n".join([top, *(table + "\n" for table in tables)]), warnings


def is_from_init(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.read(len(_MARK)) == _MARK


def _entries(files: list[tuple[str, Path]], language: str | None) -> list[_Entry]:
    named = []
    for use, file in files:
        words = re.findall(r"[a-z0-9]+", re.sub(_EXTENSIONS, "", file.name.lower()))
        use = use or next((_USES[word] for word in words if word in _USES), "")
        named.append((use, file, [word for word in words if word not in _USES]))
    entries: dict[tuple[str, str], _Entry] = {}
    taken = Catalogue(None).shipped_names
    lacks_train = all(use != "train" for use, _, _ in named)
    has_adapt = any(use == "adapt" for use, _, _ in named)
    for use, file, words in named:
        if not use:
            use = "train" if lacks_train else "test"
            lacks_train = False
        stated = words.pop() if words and words[-1] in _LANGUAGES.split() else None
        # Beside an adapt file, --language names the new language, and not that of training.
        if not stated and not (has_adapt and use in ("train", "dev")):
            stated = language
        if use == "adapt" and not stated:
            raise XhateError(
                f"which language is {file} in? Pass --language de, say, or --language mixed."
            )
        stem = "-".join(words)[:30] or "own"
        stem = f"own-{stem}" if stem in taken else stem
        for domain in (stem, *(f"{stem}-{number + 2}" for number in range(len(files)))):
            key = domain, stated or "en"
            entry = entries.setdefault(key, _Entry(*key, not stated))
            if use not in entry.files:
                entry.files[use] = file
                break
    trained = [entry for entry in entries.values() if "train" in entry.files]
    for key, entry in list(entries.items()):
        if [*entry.files] == ["dev"] and len(trained) == 1 and "dev" not in trained[0].files:
            trained[0].files |= entries.pop(key).files
        tested = [e for e in entries.values() if e.language == entry.language and "test" in e.files]
        if [*entry.files] == ["adapt"] and len(tested) == 1 and "adapt" not in tested[0].files:
            tested[0].files |= entries.pop(key).files
    return list(entries.values())


def _table(entry: _Entry, reading: Reading, base: Path) -> list[str]:
    lines = ["[[data]]", f"domain = {_toml(entry.domain)}", f"language = {_toml(entry.language)}"]
    if entry.is_guessed:
        lines[-1] += "  # A guess: check it."
    for (use, file), found in zip(entry.files.items(), entry.read, strict=True):
        line = f"{use} = {_toml(as_typed(os.path.relpath(file, base)))}"
        lines.append(f"{line}  # {_counts(found)}")
    if entry.holds_out_test:
        lines.append("hold_out_test = true  # A fifth of it is the test set.")
    if "train" in entry.files and "dev" not in entry.files:
        lines.append('# dev = "dev.csv"  # Without one, some of the training texts are held out.')
    given = _keys(reading, entry.read)
    lines += [f"{key} = {_toml(value)}" for key, value in given.items()]
    if not (reading.kind_labels or reading.kind_columns) and (classes := _classes(entry)):
        about = "Each is learnt and scored too. Only the recipes quick and filter can do that."
        lines.append(f"kind_labels = {_toml(classes)}  # {about}")
    for key, (example, about) in _KEYS.items():
        if key not in given:
            lines.append(f"# {key} = {_toml(example)}  # {about}".rstrip(" #"))
    return lines


def _classes(entry: _Entry) -> list[str]:
    """Return the abusive labels that can be learnt as kinds, if there are several."""
    files = dict(zip(entry.files, entry.read, strict=True))
    counts = files.get("train", entry.read[0]).positive
    labels = [x for x, rows in counts.items() if rows >= _ROWS_OF_A_CLASS and name_of_kind(x)]
    are_plain = all("=" not in label and len(label) <= LONGEST_NAME for label in labels)
    return labels if 1 < len(labels) <= MOST_KINDS and are_plain else []


def _counts(found: LabelledTable) -> str:
    data = each_text_once(found.data)
    counts = f"{len(data.texts):,} texts, {sum(data.labels):,} abusive"
    return f"{counts}; left out: {left_out(found)}" if found.left_out else counts


def _keys(reading: Reading, read: list[LabelledTable]) -> dict[str, object]:
    """Return the reading options that are not defaults, with labels listed one by one."""
    # In an experiment file, a comma does not separate labels.
    keys = asdict(replace(reading, commas_separate=False))
    found = {label for table in read for label in table.classes.of}
    for option, labels in LabelMapping(reading).named_among(found).items():
        spelled = (part.strip() for word in keys[option] for part in (word, *word.split(",")))
        typed = {canonical(word): word for word in spelled}
        keys[option] = tuple(typed[label] for label in labels)
    for option, named in zip(("kind_labels", "kind_columns"), named_kinds(reading), strict=True):
        pairs = ((name, source) for name, sources in named.items() for source in sources)
        keys[option] = tuple(x if name == name_of_kind(x) else f"{name}={x}" for name, x in pairs)
    if len(reading.label_columns) == 1:
        (keys["label_column"],) = reading.label_columns
    return {key: value for key, value in keys.items() if value != getattr(Reading(), key)}


def _toml(value: object) -> str:
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
