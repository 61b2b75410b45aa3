"""`xhate data check` and `xhate init`: from a user's files to an experiment."""

import dataclasses
import json
import os
import shlex
import tempfile
from argparse import Namespace
from pathlib import Path
from typing import Any

from xhate_ray.cli import public_sets
from xhate_ray.cli.reading_options import add_reading_options, reading_in, stated_reading_options
from xhate_ray.cli.template import experiment_file, is_from_init
from xhate_ray.data.health import examine, left_out, listed
from xhate_ray.data.own import USES
from xhate_ray.data.tables import read_table
from xhate_ray.errors import XhateError
from xhate_ray.files import write_text
from xhate_ray.schedule.display import Display
from xhate_ray.schedule.preparation import Preparation
from xhate_ray.spec.experiment import Experiment


def add_commands(commands: Any) -> None:
    about = "check a labelled file (data check FILE), or list the public sets (data sets)"
    data = commands.add_parser("data", help=about).add_subparsers(required=True)
    public_sets.add_command(data)
    about = "show what would be read from a labelled file"
    check = data.add_parser("check", help=about, description=about)
    check.add_argument("file", help="CSV, TSV, JSON, Parquet or a workbook, compressed or not")
    check.add_argument("--json", action="store_true", help="print one JSON object")
    add_reading_options(check, labelled=True)
    check.set_defaults(command=_check)

    about = "write a commented experiment for your files, or without any for a filter"
    init = commands.add_parser("init", help=about, description=about)
    about = "train, dev, test or adapt by their names; else the first trains and the others test"
    init.add_argument("files", nargs="*", type=Path, help=about)
    for use in USES:
        about = "labelled texts in a new language, to learn from" if use == "adapt" else ""
        shape: dict[str, Any] = {"nargs": "+", "action": "extend", "metavar": "FILE"}
        init.add_argument(f"--{use}", type=Path, help=about, **shape)
    about = "of files whose name does not say, or mixed; with --adapt, not of training files [en]"
    init.add_argument("--language", type=str.lower, help=about)
    init.add_argument("--out", type=Path, default=Path("experiment.toml"), help="[%(default)s]")
    init.add_argument("--force", action="store_true", help="replace one that init wrote")
    add_reading_options(init, labelled=True)
    init.set_defaults(command=_init)


def _check(arguments: Namespace) -> int:
    found = read_table(arguments.file, reading_in(arguments))
    health = examine(found)
    if arguments.json:
        print(json.dumps(dataclasses.asdict(health), indent=2))
        return 0
    share, display = health.positives / health.rows, Display()
    facts = {
        "read as": health.read_as,
        "rows": f"{health.rows:,}",
        "abusive": f"{health.positives:,} ({share:.1%}): {listed(health.positive_labels)}",
        "not abusive": f"{health.rows - health.positives:,}: {listed(health.negative_labels)}",
        "left out": left_out(found) or "0",
        "characters": ", ".join(f"{name} {n:,}" for name, n in health.characters.items()),
        "repeats": f"{health.repeats:,}",
        "conflicts": f"{health.conflicts:,}",
        "ties": f"{health.ties:,}",
        "texts": f"{health.texts:,}, of which {health.positive_texts:,} are abusive",
    }
    if health.ignored:
        facts["left out"] += f": {listed(health.ignored_labels)}"
    for name, fact in facts.items():
        display.say(f"{name:<13}{fact}")
    for name, counts in health.kinds.items():
        display.say(f"{'kind':<13}{name}: {', '.join(f'{n:,} {x}' for x, n in counts.items())}")
    for line in health.warnings:
        display.warn(line)
    return 0


def _init(arguments: Namespace) -> int:
    target, display = arguments.out, Display()
    files = [("", file) for file in arguments.files]
    files += [(use, file) for use in USES for file in vars(arguments)[use] or ()]
    idle = stated_reading_options(arguments) + (["--language"] if arguments.language else [])
    if idle and not files:
        raise XhateError(f"{idle[0]} describes a file, and none is named.")
    if os.path.lexists(target) and not is_from_init(target):
        raise XhateError(f"{target} exists, and xhate init did not write it. Pass another --out.")
    if target.exists() and not arguments.force:
        raise XhateError(f"{target} exists. Pass another --out, or --force to replace it.")
    for _, file in files:
        if not file.is_file():
            raise XhateError(f"{file} is no file.")
    content, warnings = experiment_file(files, reading_in(arguments), arguments.language, target)
    _check_as_a_run_would(content, target)
    write_text(target, content)
    for line in warnings:
        display.warn(line)
    display.say(f"Wrote {target}. Look it over, then: xhate run {shlex.quote(str(target))}")
    return 0


def _check_as_a_run_would(content: str, target: Path) -> None:
    """Check the experiment and read its data, as a run into an empty results folder would."""
    with tempfile.TemporaryDirectory() as out:
        preparation = Preparation(Experiment.parse(content, target).replace(out=out))
        preparation.inputs.gather_data(preparation.plan, warn=lambda _: None, download=False)
