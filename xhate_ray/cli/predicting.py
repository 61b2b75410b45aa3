"""`xhate predict` and `xhate serve`: use an exported model."""

import itertools
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from xhate_ray.cli import answer_table
from xhate_ray.cli.parsing import add_device
from xhate_ray.cli.reading_options import add_reading_options, as_typed, reading_in
from xhate_ray.data.tables.reading import Reading
from xhate_ray.data.tables.streams import STANDARD_INPUT, Record, Texts, texts_in
from xhate_ray.errors import XhateError
from xhate_ray.predicting.answers import Answer, LanguageTally
from xhate_ray.predicting.exports import Export, read_export
from xhate_ray.predicting.predictor import Predictor
from xhate_ray.process import memory, progress
from xhate_ray.serving.models import ModelSource
from xhate_ray.serving.server import CLIENTS_THRESHOLD, KEY_VARIABLE, serve

_WINDOWS_BETWEEN_TRIMS = 5000
_TEXTS_BEFORE_A_WARNING = 20
_UNDETERMINED = "und"  # Sites write this code where they do not know the language.


def add_commands(commands: Any) -> None:
    about = "print an exported model's probability of abuse for each text"
    predict = commands.add_parser("predict", help=about, description=about)
    add_model_and_texts(predict, labelled=False)
    predict.add_argument("--json", action="store_true", help="print JSON Lines instead of CSV")
    about = "of the texts, for its offset or threshold [quick and filter tell it themselves]"
    predict.add_argument("--language", type=language_code, default="", help=about)
    predict.add_argument("--threshold", type=float, help="from which a text is abusive [its own]")
    predict.set_defaults(command=_predict)

    about = "answer over HTTP with an exported model, also as the Perspective API does"
    server = commands.add_parser("serve", help=about, description=about)
    _add_model(server)
    about = f"beyond loopback, it needs a key in {KEY_VARIABLE} [%(default)s]"
    server.add_argument("--host", default="127.0.0.1", help=about)
    server.add_argument("--port", type=int, default=8000, help="[%(default)s]")
    about = "the Perspective route scores a flagged text at least so high [%(default)s]"
    server.add_argument(
        "--perspective-threshold", type=float, default=CLIENTS_THRESHOLD, metavar="X", help=about
    )
    server.set_defaults(command=_serve)


def _add_model(parser: ArgumentParser) -> None:
    parser.add_argument("model", type=Path, help="a folder that `xhate export` wrote")
    add_runtime(parser)


def add_runtime(parser: ArgumentParser) -> None:
    about = "auto is bf16 where that is faster; it rounds [%(default)s]"
    parser.add_argument("--precision", choices=["auto", "bf16", "fp32"], default="fp32", help=about)
    add_device(parser)


def add_model_and_texts(parser: ArgumentParser, labelled: bool) -> None:
    _add_model(parser)
    about = "a table, or a .txt file with a text on each line [standard input, likewise]"
    parser.add_argument("file", nargs="?", default=STANDARD_INPUT, help=about)
    parser.add_argument("--lines", action="store_true", help="each line is a text in any case")
    add_language_column(parser)
    add_reading_options(parser, labelled)


def add_language_column(parser: ArgumentParser) -> None:
    about = "a column with each text's language; where it is empty, the model or --language tells"
    parser.add_argument("--language-column", type=as_typed, default="", metavar="X", help=about)


def _predict(arguments: Namespace) -> int:
    export = read_export(arguments.model)
    export.check_language(arguments.language)
    if arguments.threshold is not None:
        if not 0 <= arguments.threshold <= 1:
            raise XhateError("--threshold is a probability, from 0 to 1.")
        own = dict.fromkeys(export.policy.language_thresholds, arguments.threshold)
        policy = replace(export.policy, threshold=arguments.threshold, language_thresholds=own)
        export = replace(export, policy=policy)
    with records_in(arguments, reading_in(arguments), export) as texts, ExitStack() as stack:
        predictor = Predictor(export, arguments.precision, arguments.device)
        more = _more_columns(export)
        kinds = export.manifest.kinds_of_abuse
        of_kinds = answer_table.kind_columns(kinds, arguments.json)
        names = answer_table.column_names(
            [*answer_table.COLUMNS, *more, *of_kinds], texts.other_columns
        )
        if not arguments.json:
            print(answer_table.csv_line(names))
        is_watched = sys.stderr.isatty() and not sys.stdout.isatty()
        stack.enter_context(progress.stage("Predicting") if is_watched else nullcontext())
        for chunk in _answered(predictor, texts.chunks, arguments.language):
            for record, answer in chunk:
                values = _values(record, answer, more)
                values += [*answer_table.kind_values(answer, kinds, arguments.json), *record.others]
                if arguments.json:
                    print(answer_table.json_line(names, values))
                else:
                    print(answer_table.csv_line(values))
            sys.stdout.flush()
    return 0


def _answered(
    predictor: Predictor, chunks: Iterator[list[Record]], language: str | None
) -> Iterator[list[tuple[Record, Answer]]]:
    """Yield each chunk with its answers. Warn once, as early as possible, of unknown languages."""
    tally = LanguageTally(predictor.export, language)
    has_warned, since_trim = False, 0
    enough = _TEXTS_BEFORE_A_WARNING if predictor.export.detector else 1
    for chunk in itertools.chain(chunks, [[]]):
        read = predictor.read([one.text for one in chunk], [one.language for one in chunk])
        answers = predictor.answers(read)
        yield list(zip(chunk, answers, strict=True))
        tally.add(answers)
        is_due = tally.texts >= enough or not chunk
        if is_due and not has_warned and (warning := tally.warning()):
            has_warned = True
            print(f"Warning: {warning}", file=sys.stderr)
        since_trim += sum(answer.windows for answer in answers)
        if since_trim >= _WINDOWS_BETWEEN_TRIMS:
            since_trim = 0
            memory.give_back()


def _values(record: Record, answer: Answer, more: list[str]) -> list[Any]:
    probability = abusive = None
    if answer.probability is not None:
        probability, abusive = round(answer.probability, 6), int(bool(answer.abusive))
    ours = [record.row, probability, abusive, str(record.text), answer.windows]
    further = (getattr(answer, name) for name in more)
    return [*ours, *(int(x) if isinstance(x, bool) else x for x in further)]


def _more_columns(export: Export) -> list[str]:
    """Return the fields of an answer that only some models or policies fill."""
    manifest, policy = export.manifest, export.policy
    columns = ["language"] if manifest.detector else []
    if manifest.reader.scores_sentences:
        columns += ["sentence_start", "sentence_end"]
    if manifest.reader.as_displayed:
        columns.append("quoted")
    if manifest.taught_languages:
        columns.append("untaught_language")
    if manifest.reader.as_displayed or policy.tiers:
        columns.append("action")
    if policy.allow or policy.deny:
        columns.append("list_entry")
    return columns


def _serve(arguments: Namespace) -> int:
    if not 0 < arguments.perspective_threshold < 1:
        raise XhateError("--perspective-threshold is a score between 0 and 1, such as 0.8.")
    source = ModelSource(arguments.model.absolute(), arguments.precision, arguments.device)
    say = partial(print, flush=True)
    serve(source, arguments.host, arguments.port, arguments.perspective_threshold, say)
    return 0


def language_code(word: str) -> str:
    return as_typed(word).strip().lower()


@contextmanager
def records_in(arguments: Namespace, reading: Reading, export: Export) -> Iterator[Texts]:
    """Open the texts, each with its stated language. A bad file is refused before a model loads."""
    if arguments.lines and arguments.language_column:
        raise XhateError("--language-column needs a table. Leave out --lines.")

    def stated(record: Record) -> Record:
        place = f"{arguments.file}, row {record.row}"
        return record._replace(language=stated_language(record.language, arguments, export, place))

    with texts_in(arguments.file, reading, arguments.lines, arguments.language_column) as texts:
        note(texts.guess_note)
        chunks = ([*map(stated, chunk)] for chunk in texts.chunks)
        yield replace(texts, chunks=itertools.chain(list(itertools.islice(chunks, 1)), chunks))


def stated_language(cell: str, arguments: Namespace, export: Export, place: str) -> str:
    code = cell.strip().lower()
    try:
        export.check_language(code)
    except XhateError as error:
        raise XhateError(f"{place}: {error}") from None
    return arguments.language if code in ("", _UNDETERMINED) else code


def note(sentence: str) -> None:
    if sentence:
        print(sentence, file=sys.stderr)
