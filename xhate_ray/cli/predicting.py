"""`xhate predict` and `calibrate`: use an exported model."""

import csv
import itertools
import json
import math
import shlex
import sys
from argparse import ArgumentParser, Namespace
from array import array
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from xhate_ray import thresholds
from xhate_ray.cli.reading_options import add_reading_options, reading_in
from xhate_ray.data.tables.streams import STANDARD_INPUT, texts_in
from xhate_ray.display import Display
from xhate_ray.errors import XhateError
from xhate_ray.export.manifest import MANIFEST, Manifest, read_manifest
from xhate_ray.metrics import flagged
from xhate_ray.report.formats import spreadsheet_text
from xhate_ray.store.folder import write_json

if TYPE_CHECKING:
    from xhate_ray.export.predicting import Chunk

_FEWEST_ON_A_SIDE = 10  # Of a threshold: with fewer texts there, chance would place it.
_COLUMNS = ("row", "probability", "abusive", "text")


def add_commands(commands: Any) -> None:
    about = "print an exported model's probability of abuse for each text"
    predict = commands.add_parser("predict", help=about, description=about)
    _add_model_and_texts(predict)
    predict.add_argument("--json", action="store_true", help="print JSON Lines instead of CSV")
    predict.add_argument("--language", type=str.lower, help="use this language's threshold")
    predict.add_argument("--threshold", type=float, help="from which a text is abusive [its own]")
    predict.set_defaults(command=_predict)

    about = "set an exported model's threshold for a language, on unlabelled texts"
    calibrate = commands.add_parser("calibrate", help=about, description=about)
    _add_model_and_texts(calibrate)
    calibrate.add_argument("--language", type=str.lower, required=True, help="of the texts")
    about = "the share of them to flag, such as 0.05 [the share that it flags on dev]"
    calibrate.add_argument("--flag-rate", type=float, metavar="X", help=about)
    calibrate.set_defaults(command=_calibrate)


def _add_model_and_texts(parser: ArgumentParser) -> None:
    parser.add_argument("model", type=Path, help="a folder that `xhate export` wrote")
    about = "a table, or a .txt file with a text on each line [standard input, likewise]"
    parser.add_argument("file", nargs="?", default=STANDARD_INPUT, help=about)
    parser.add_argument("--lines", action="store_true", help="each line is a text in any case")
    parser.add_argument("--precision", choices=["auto", "bf16", "fp32"], default="auto")
    add_reading_options(parser, labelled=False)


def _predict(arguments: Namespace) -> int:
    manifest = read_manifest(arguments.model)
    threshold = _threshold(arguments, manifest)
    answers = _answers(arguments, manifest)
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    table = csv.writer(sys.stdout, lineterminator="\n")
    if not arguments.json:
        table.writerow(_COLUMNS)
    for chunk, found in answers:
        for (row, text), probability in zip(chunk, found, strict=True):
            values = row, round(probability, 6), int(probability >= threshold)
            if arguments.json:
                print(json.dumps(dict(zip(_COLUMNS, (*values, text), strict=True))))
            else:
                table.writerow([*values, spreadsheet_text(text)])
        sys.stdout.flush()
    return 0


def _calibrate(arguments: Namespace) -> int:
    manifest, language = read_manifest(arguments.model), arguments.language
    rate = manifest.dev_flag_rate if arguments.flag_rate is None else arguments.flag_rate
    if rate is None or not 0 < rate < 1:
        raise XhateError("pass --flag-rate, a share between 0 and 1 such as 0.05.")
    found = array("f")
    for chunk, probabilities in _answers(arguments, manifest):
        found.extend(p for (_, text), p in zip(chunk, probabilities, strict=True) if text.strip())
    if len(found) < (needed := math.ceil(_FEWEST_ON_A_SIDE / min(rate, 1 - rate))):
        raise XhateError(
            f"a rate of {rate:.3g} needs {needed:,} texts or more, and there are {len(found):,}."
        )
    threshold = thresholds.flagging(rate, found)
    by_language = manifest.language_thresholds | {language: threshold}
    write_json(arguments.model / MANIFEST, replace(manifest, language_thresholds=by_language))
    Display().say(
        f"The threshold for {language} is now {threshold:.4g}, which flags "
        f"{flagged(found, threshold).mean():.1%} of these {len(found):,} texts. "
        f"To use it, pass --language {shlex.quote(language)} to xhate predict."
    )
    return 0


def _threshold(arguments: Namespace, manifest: Manifest) -> float:
    if arguments.threshold is not None:
        if not 0 <= arguments.threshold <= 1:
            raise XhateError("--threshold is a probability, from 0 to 1.")
        return float(arguments.threshold)
    if (by_language := manifest.language_thresholds) and arguments.language not in by_language:
        print(
            f"Warning: the general threshold is used. With --language, this model has one for "
            f"{', '.join(by_language)}; `xhate calibrate` adds another.",
            file=sys.stderr,
        )
    return by_language.get(arguments.language, manifest.threshold)


def _answers(arguments: Namespace, manifest: Manifest) -> Iterator[tuple["Chunk", list[float]]]:
    chunks = texts_in(arguments.file, reading_in(arguments), arguments.lines)
    first = list(itertools.islice(chunks, 1))  # A bad file is refused before a model is loaded.

    from xhate_ray.export.predicting import predictions

    texts = itertools.chain(first, chunks)
    return predictions(arguments.model, manifest, texts, arguments.precision)
