"""`xhate predict` and `calibrate`: use an exported model."""

import itertools
import math
import shlex
import sys
from argparse import ArgumentParser, Namespace
from array import array
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from xhate_ray.cli import answer_table
from xhate_ray.cli.reading_options import add_reading_options, as_typed, reading_in
from xhate_ray.data.tables.streams import STANDARD_INPUT, Record, Texts, texts_in
from xhate_ray.errors import XhateError
from xhate_ray.export.manifest import Manifest, read_manifest, set_threshold
from xhate_ray.schedule.display import Display
from xhate_ray.scoring import thresholds
from xhate_ray.scoring.metrics import flagged

if TYPE_CHECKING:
    from xhate_ray.export.predicting import Answer

_FEWEST_ON_A_SIDE = 10  # Of a threshold: with fewer texts there, chance would place it.


def add_commands(commands: Any) -> None:
    about = "print an exported model's probability of abuse for each text"
    predict = commands.add_parser("predict", help=about, description=about)
    _add_model_and_texts(predict)
    predict.add_argument("--json", action="store_true", help="print JSON Lines instead of CSV")
    predict.add_argument("--language", type=_language, help="use this language's threshold")
    predict.add_argument("--threshold", type=float, help="from which a text is abusive [its own]")
    predict.set_defaults(command=_predict)

    about = "set an exported model's threshold for a language, on unlabelled texts"
    calibrate = commands.add_parser("calibrate", help=about, description=about)
    _add_model_and_texts(calibrate)
    calibrate.add_argument("--language", type=_language, required=True, help="of the texts")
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
    with texts_in(arguments.file, reading_in(arguments), arguments.lines) as texts:
        chunks = _answers(arguments, manifest, texts)
        names = answer_table.column_names(texts.other_columns)
        sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
        if not arguments.json:
            print(answer_table.csv_header(names))
        for chunk in chunks:
            for record, answer in chunk:
                values = _values(record, answer, threshold)
                if arguments.json:
                    print(answer_table.json_line(names, values))
                else:
                    print(answer_table.csv_line(values))
            sys.stdout.flush()
    return 0


def _values(record: Record, answer: "Answer", threshold: float) -> list[Any]:
    probability = abusive = None
    if answer.probability is not None:
        probability, abusive = round(answer.probability, 6), int(answer.probability >= threshold)
    return [record.row, probability, abusive, str(record.text), answer.windows, *record.others]


def _calibrate(arguments: Namespace) -> int:
    manifest, language = read_manifest(arguments.model), arguments.language
    rate = manifest.dev_flag_rate if arguments.flag_rate is None else arguments.flag_rate
    if rate is None or not 0 < rate < 1:
        raise XhateError("pass --flag-rate, a share between 0 and 1 such as 0.05.")
    found = array("f")
    with texts_in(arguments.file, reading_in(arguments), arguments.lines) as texts:
        for chunk in _answers(arguments, manifest, texts):
            found.extend(a.probability for _, a in chunk if a.probability is not None)
    if len(found) < (needed := math.ceil(_FEWEST_ON_A_SIDE / min(rate, 1 - rate))):
        raise XhateError(
            f"a rate of {rate:.3g} needs {needed:,} texts or more, and there are {len(found):,}."
        )
    threshold = thresholds.flagging(rate, found)
    set_threshold(arguments.model, language, threshold)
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


def _language(word: str) -> str:
    return as_typed(word).lower()


def _answers(
    arguments: Namespace, manifest: Manifest, texts: Texts
) -> Iterator[list[tuple[Record, "Answer"]]]:
    first = list(itertools.islice(texts.chunks, 1))  # A bad file is refused before a model loads.

    from xhate_ray.export.predicting import predictions

    chunks = itertools.chain(first, texts.chunks)
    return predictions(arguments.model, manifest, chunks, arguments.precision)
