"""`xhate evaluate`: score an export on a labelled file, or hold a new one against the old."""

import json
import os
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from xhate_ray.cli.answer_table import sheet_text
from xhate_ray.cli.labelled_posts import LANGUAGE, labelled_posts, not_learnt
from xhate_ray.cli.predicting import add_language_column, add_runtime, language_code, note
from xhate_ray.cli.reading_options import add_reading_options
from xhate_ray.data.benchmark import LabelledTexts
from xhate_ray.data.repeats import each_text_once
from xhate_ray.errors import XhateError
from xhate_ray.files import keep_aside, write_text
from xhate_ray.predicting.answers import Answered
from xhate_ray.predicting.exports import Export, read_export
from xhate_ray.predicting.predictor import Predictor
from xhate_ray.process import progress
from xhate_ray.reading.languages import base_of, code_of
from xhate_ray.report.scores.evaluation import Evaluation, grouped
from xhate_ray.report.statistics.release import BETTER, WORSE, Change, changes
from xhate_ray.report.tables import formats
from xhate_ray.report.tables.evaluation import (
    change_json,
    change_table,
    evaluation_json,
    evaluation_tables,
)
from xhate_ray.scoring.metrics import METRICS
from xhate_ray.words import plural

_TEXTS_AT_ONCE = 512


def add_commands(commands: Any) -> None:
    about = (
        "score an exported model on a labelled file; with two, exit with 1 if the second is worse"
    )
    parser = commands.add_parser("evaluate", help=about, description=about)
    parser.add_argument("model", type=Path, help="a folder that `xhate export` wrote")
    parser.add_argument("second", type=Path, nargs="?", help="a new one, to hold against it")
    parser.add_argument("file", help="labelled posts that were picked at random")
    about = "of the texts [quick and filter tell it themselves]"
    parser.add_argument("--language", type=language_code, default="", help=about)
    add_language_column(parser)
    about = "the share of abuse in your traffic, at which shares are given too [the file's]"
    parser.add_argument("--abuse-rate", type=float, metavar="X", help=about)
    about = "by which two models are compared [f1_macro]"
    parser.add_argument("--metric", type=str.lower, choices=METRICS, help=about)
    about = "where the posts go on which two models differ [changed.csv]"
    parser.add_argument("--changes", type=Path, metavar="FILE", help=about)
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    add_runtime(parser)
    add_reading_options(parser, labelled=True)
    parser.set_defaults(command=_evaluate)


def _evaluate(arguments: Namespace) -> int:
    _check_options(arguments)
    models = [path for path in (arguments.model, arguments.second) if path]
    exports = [*map(read_export, models)]
    exports[0].check_language(arguments.language)
    read = labelled_posts(arguments, exports[0])
    distinct = each_text_once(read)
    if repeats := len(read.texts) - len(distinct.texts):
        note(f"{plural(repeats, 'row')} with repeated texts are left out.")
    data = not_learnt(distinct, *models)
    answered = [_answered(export, data, arguments) for export in exports]
    languages = _languages(exports[0], data, answered[0])
    found = [
        Evaluation(str(path), data, own, languages, arguments.abuse_rate)
        for path, own in zip(models, answered, strict=True)
    ]
    for kind in data.kinds.keys() - set(exports[-1].manifest.kinds_of_abuse):
        note(f"{models[-1]} does not know the kind {kind}.")
    compared, changed = list[Change](), 0
    if arguments.second:
        compared = changes(found[0], found[1], arguments.metric or "f1_macro")
        changed = _write_changes(found[0], found[1], arguments.changes)
    if arguments.json:
        summary: dict[str, Any] = {
            "texts": len(data.texts),
            "learnt": len(distinct.texts) - len(data.texts),
        }
        summary |= {"models": [*map(evaluation_json, found)]}
        if compared:
            summary |= {"comparisons": [*map(change_json, compared)], "changed": changed}
        print(json.dumps(summary, indent=2))
    else:
        _print(found, compared)
        if compared:
            print(f"They decide differently on {plural(changed, 'post')}. See {arguments.changes}.")
    return int(any(change.verdict == WORSE for change in compared))


def _check_options(arguments: Namespace) -> None:
    if arguments.abuse_rate is not None and not 0 < arguments.abuse_rate < 1:
        raise XhateError("--abuse-rate is a share between 0 and 1, such as 0.03.")
    if (arguments.metric or arguments.changes) and not arguments.second:
        raise XhateError("--metric and --changes need a second model.")
    arguments.changes = arguments.changes or Path("changed.csv")
    if arguments.second and os.path.realpath(arguments.changes) == os.path.realpath(arguments.file):
        raise XhateError(f"{arguments.file} would be written over. Pass another --changes.")
    if arguments.second and arguments.changes.is_dir():
        raise XhateError(f"{arguments.changes} is a folder. Give --changes a file's name.")


def _answered(export: Export, data: LabelledTexts, arguments: Namespace) -> list[Answered]:
    predictor, found = Predictor(export, arguments.precision, arguments.device), []
    with progress.stage(f"Running {export.folder}", len(data.texts)):
        for start in range(0, len(data.texts), _TEXTS_AT_ONCE):
            some = slice(start, start + _TEXTS_AT_ONCE)
            read = predictor.read(data.texts[some], data.groups[LANGUAGE][some])
            found += predictor.answers_in_full(read)
    return found


def _languages(export: Export, data: LabelledTexts, answered: Sequence[Answered]) -> list[str]:
    """A model names only the languages that it knows, so the others are told here."""
    pairs = zip(data.texts, data.groups[LANGUAGE], answered, strict=True)
    return grouped(
        [
            one.answer.language or base_of(stated or (code_of(text) if export.detector else ""))
            for text, stated, one in pairs
        ]
    )


def _write_changes(first: Evaluation, second: Evaluation, target: Path) -> int:
    rows: list[Sequence[Any]] = []
    data = first.data
    for row, (old, new) in enumerate(zip(first.answered, second.answered, strict=True)):
        pair = old.answer, new.answer
        if len({(one.abusive, one.action) for one in pair}) > 1:
            sides = (x for one in pair for x in (one.action, round(one.probability or 0, 4)))
            rows.append([data.texts[row], data.labels[row], first.languages[row], *sides])
    names = [f"{side}_{x}" for side in ("first", "second") for x in ("action", "probability")]
    content = sheet_text([["text", "label", "language", *names], *rows])
    if target.exists() and target.read_bytes() != content.encode():
        note(f"The earlier {target} is kept as {keep_aside(target)}.")
    write_text(target, content)
    return len(rows)


def _print(found: Sequence[Evaluation], compared: Sequence[Change]) -> None:
    tables = [table for one in found for table in evaluation_tables(one)]
    for table in [*tables, change_table(compared)] if compared else tables:
        print(table.title, formats.plain_table(table), *table.notes, "", sep="\n")
    if not compared:
        return
    if worse := [change.language for change in compared if change.verdict == WORSE]:
        print(f"{found[1].name} is clearly worse: {', '.join(worse)}.")
    elif better := [change.language for change in compared if change.verdict == BETTER]:
        print(
            f"{found[1].name} is clearly better ({', '.join(better)}), and nowhere clearly worse."
        )
    else:
        print(f"These texts show no clear difference between {found[0].name} and {found[1].name}.")
