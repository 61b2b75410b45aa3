"""`xhate export` and `xhate predict`: use a winner."""

import csv
import itertools
import json
import os
import shlex
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

from xhate_ray.cli.reading_options import add_reading_options, reading_in
from xhate_ray.data.tables.streams import STANDARD_INPUT, texts_in
from xhate_ray.display import Display
from xhate_ray.errors import XhateError
from xhate_ray.export.choice import AXES, choose
from xhate_ray.export.manifest import read_manifest
from xhate_ray.report.formats import spreadsheet_text
from xhate_ray.report.results import Results
from xhate_ray.store.folder import ResultsFolder

_COLUMNS = ("row", "probability", "abusive", "text")


def add_commands(commands: Any) -> None:
    about = "write a winner as a model of its own"
    export = commands.add_parser("export", help=about, description=about)
    export.add_argument("out", help="a results folder")
    export.add_argument("target", nargs="?", type=Path, default=Path("model"), help="[model]")
    which = export.add_argument_group("which one; the best on dev of those that are left")
    for axis in AXES:
        which.add_argument(f"--{axis.replace('_', '-')}", metavar="X")
    which.add_argument("--seed", type=int, metavar="N")
    export.set_defaults(command=_export)

    about = "print an exported model's probability of abuse for each text"
    predict = commands.add_parser("predict", help=about, description=about)
    predict.add_argument("model", type=Path, help="a folder that `xhate export` wrote")
    about = "a table, or a .txt file with a text on each line [standard input, likewise]"
    predict.add_argument("file", nargs="?", default=STANDARD_INPUT, help=about)
    predict.add_argument("--lines", action="store_true", help="each line is a text in any case")
    predict.add_argument("--json", action="store_true", help="print JSON Lines instead of CSV")
    predict.add_argument("--threshold", type=float, help="from which a text is abusive [its own]")
    predict.add_argument("--precision", choices=["auto", "bf16", "fp32"], default="auto")
    add_reading_options(predict, labelled=False)
    predict.set_defaults(command=_predict)


def _export(arguments: Namespace) -> int:
    target, display = Path(os.path.abspath(arguments.target)), Display()
    if target.exists() and (target.is_file() or any(target.iterdir()) or target == Path.cwd()):
        raise XhateError(f"{arguments.target} exists. Name a new folder.")
    results = Results(ResultsFolder.existing(arguments.out))
    wanted = {axis: value for axis in AXES if (value := getattr(arguments, axis))}
    group, steps = choose(results, wanted, arguments.seed)
    display.say(f"Exporting {group.label}_{steps[0].point}, seed {steps[0].seed}.")

    from xhate_ray.export.saving import save

    gap = save(results, group, steps, target)
    display.say(f"On dev texts its probabilities are within {gap:.1g} of the stored ones.")
    display.say(f"Its scores and limits are in {arguments.target / 'README.md'}.")
    display.say(f"To use it: xhate predict {shlex.quote(str(arguments.target))} FILE")
    return 0


def _predict(arguments: Namespace) -> int:
    manifest = read_manifest(arguments.model)
    threshold = manifest.threshold if arguments.threshold is None else arguments.threshold
    if not 0 <= threshold <= 1:
        raise XhateError("--threshold is a probability, from 0 to 1.")
    chunks = texts_in(arguments.file, reading_in(arguments), arguments.lines)
    first = list(itertools.islice(chunks, 1))  # A bad file is refused before a model is loaded.

    from xhate_ray.export.predicting import predictions

    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    table = csv.writer(sys.stdout, lineterminator="\n")
    if not arguments.json:
        table.writerow(_COLUMNS)
    texts = itertools.chain(first, chunks)
    for chunk, found in predictions(arguments.model, manifest, texts, arguments.precision):
        for (row, text), probability in zip(chunk, found, strict=True):
            values = row, round(probability, 6), int(probability >= threshold)
            if arguments.json:
                print(json.dumps(dict(zip(_COLUMNS, (*values, text), strict=True))))
            else:
                table.writerow([*values, spreadsheet_text(text)])
        sys.stdout.flush()
    return 0
