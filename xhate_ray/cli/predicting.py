"""`xhate predict`, `calibrate` and `serve`: use an exported model."""

import itertools
import shlex
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from xhate_ray.cli import answer_table
from xhate_ray.cli.parsing import add_device
from xhate_ray.cli.reading_options import add_reading_options, as_typed, reading_in
from xhate_ray.data.benchmark import LabelledTexts
from xhate_ray.data.repeats import each_text_once
from xhate_ray.data.tables import read_table
from xhate_ray.data.tables.reading import Reading
from xhate_ray.data.tables.streams import STANDARD_INPUT, Record, Texts, texts_in
from xhate_ray.errors import XhateError
from xhate_ray.predicting.answers import Answer, LanguageTally
from xhate_ray.predicting.manifest import LANGUAGE, Manifest, read_manifest
from xhate_ray.scoring.targets import Target
from xhate_ray.serving.server import CLIENTS_THRESHOLD, KEY_VARIABLE, serve
from xhate_ray.steps.set_names import MIXED

if TYPE_CHECKING:
    from xhate_ray.predicting.predictor import Predictor

_WINDOWS_BETWEEN_TRIMS = 5000
_TEXTS_BEFORE_A_WARNING, _TEXTS_AT_ONCE = 20, 512


def add_commands(commands: Any) -> None:
    about = "print an exported model's probability of abuse for each text"
    predict = commands.add_parser("predict", help=about, description=about)
    _add_model_and_texts(predict, labelled=False)
    predict.add_argument("--json", action="store_true", help="print JSON Lines instead of CSV")
    about = "of the texts, for its offset or threshold [quick and filter tell it themselves]"
    predict.add_argument("--language", type=_language, help=about)
    predict.add_argument("--threshold", type=float, help="from which a text is abusive [its own]")
    predict.set_defaults(command=_predict)

    about = "set an exported model's threshold, or a language's offset, on your own texts"
    calibrate = commands.add_parser("calibrate", help=about, description=about)
    _add_model_and_texts(calibrate, labelled=True)
    about = "of the texts, which then gets its own threshold or offset [mixed: the general one]"
    calibrate.add_argument("--language", type=_language, default=MIXED, help=about)
    aim = calibrate.add_mutually_exclusive_group()
    about = "the share to flag, such as 0.02 [a language gets an offset, or else the share on dev]"
    aim.add_argument("--flag-rate", type=float, metavar="X", help=about)
    aim.add_argument("--target", metavar="X", help="precision=0.9 or fpr=0.01; it needs labels")
    about = "the share of abuse at which that precision is meant [the file's]"
    calibrate.add_argument("--abuse-rate", type=float, metavar="X", help=about)
    calibrate.set_defaults(command=_calibrate)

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
    about = "auto is bf16 where that is faster; it rounds [%(default)s]"
    parser.add_argument("--precision", choices=["auto", "bf16", "fp32"], default="fp32", help=about)
    add_device(parser)


def _add_model_and_texts(parser: ArgumentParser, labelled: bool) -> None:
    _add_model(parser)
    about = "a table, or a .txt file with a text on each line [standard input, likewise]"
    parser.add_argument("file", nargs="?", default=STANDARD_INPUT, help=about)
    parser.add_argument("--lines", action="store_true", help="each line is a text in any case")
    add_reading_options(parser, labelled)


def _predict(arguments: Namespace) -> int:
    manifest = read_manifest(arguments.model)
    manifest.check_language(arguments.language)
    if arguments.threshold is not None:
        if not 0 <= arguments.threshold <= 1:
            raise XhateError("--threshold is a probability, from 0 to 1.")
        rule = replace(manifest.rule, threshold=arguments.threshold, language_thresholds={})
        manifest = replace(manifest, rule=rule)
    with texts_in(arguments.file, reading_in(arguments), arguments.lines) as texts:
        chunks = _prefetched(texts)

        from xhate_ray.predicting.predictor import Predictor

        predictor = Predictor(arguments.model, arguments.precision, arguments.device, manifest)
        names = answer_table.column_names(texts.other_columns, _more_columns(manifest))
        if not arguments.json:
            print(answer_table.csv_line(names))
        for chunk in _answered(predictor, chunks, arguments.language):
            for record, answer in chunk:
                values = _values(record, answer, manifest)
                if arguments.json:
                    print(answer_table.json_line(names, values))
                else:
                    print(answer_table.csv_line(values))
            sys.stdout.flush()
    return 0


def _answered(
    predictor: "Predictor", chunks: Iterator[list[Record]], language: str | None
) -> Iterator[list[tuple[Record, Answer]]]:
    """Yield each chunk with its answers. Warn once, as early as possible, of unknown languages."""
    from xhate_ray.training import memory

    tally = LanguageTally(predictor.manifest, language)
    has_warned, since_trim = False, 0
    enough = _TEXTS_BEFORE_A_WARNING if predictor.manifest.tells_languages else 1
    for chunk in itertools.chain(chunks, [[]]):
        answers = predictor.answers(predictor.read([record.text for record in chunk], language))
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


def _values(record: Record, answer: Answer, manifest: Manifest) -> list[Any]:
    probability = abusive = None
    if answer.probability is not None:
        probability, abusive = round(answer.probability, 6), int(bool(answer.abusive))
    ours = [record.row, probability, abusive, str(record.text), answer.windows]
    return [*ours, *(getattr(answer, name) for name in _more_columns(manifest)), *record.others]


def _more_columns(manifest: Manifest) -> list[str]:
    """Return the fields of an answer that only some models fill."""
    columns = ["language"] if manifest.tells_languages else []
    if manifest.reader.scores_sentences:
        columns += ["sentence_start", "sentence_end"]
    return columns


def _calibrate(arguments: Namespace) -> int:
    manifest, target = read_manifest(arguments.model), _target(arguments)
    language, rate, reading = arguments.language, arguments.flag_rate, reading_in(arguments)
    if not LANGUAGE.fullmatch(language):
        raise XhateError(f'--language: "{language}" is no code such as de or pt-br.')
    if language == MIXED and MIXED not in manifest.languages:
        language = ""
    if rate is None and not target:
        if not language:
            raise XhateError("pass --flag-rate or --target. For an offset, pass --language.")
        if not manifest.tells_languages:
            rate = manifest.rule.dev_flag_rate or 0
    if rate is not None and not 0 < rate < 1:
        raise XhateError("pass --flag-rate, a share between 0 and 1 such as 0.05.")
    with ExitStack() as stack:
        chunks: Iterator[list[str]]
        if target:
            found = read_table(arguments.file, reading)
            _note(found.table.columns.guess_note())
            data = _not_learnt(each_text_once(found.data), arguments.model)
            starts = range(0, len(data.texts), _TEXTS_AT_ONCE)
            chunks = ([*data.texts[start : start + _TEXTS_AT_ONCE]] for start in starts)
        else:
            reading = _without_labels(reading)
            texts = stack.enter_context(texts_in(arguments.file, reading, arguments.lines))
            chunks = ([record.text for record in chunk] for chunk in _prefetched(texts))

        from xhate_ray.predicting.calibration import Calibration, calibrate
        from xhate_ray.predicting.predictor import Predictor

        predictor = Predictor(arguments.model, arguments.precision, arguments.device, manifest)
        asked = Calibration(language, rate, target, data.labels if target else ())
        sentences = calibrate(predictor, arguments.model, chunks, asked)
    if language and not manifest.tells_languages:
        sentences.append(f"To use it, pass --language {shlex.quote(language)} to xhate predict.")
    print(" ".join(sentences))
    return 0


def _target(arguments: Namespace) -> Target | None:
    target = Target.read(arguments.target or "")
    if arguments.target is not None and not target:
        raise XhateError("--target: write precision=0.9 or fpr=0.01, with a share from 0 to 1.")
    if target and (arguments.file == STANDARD_INPUT or arguments.lines):
        raise XhateError("--target needs a labelled file.")
    if arguments.abuse_rate is None:
        return target
    if not target or target.metric != "precision":
        raise XhateError("--abuse-rate goes with --target precision=X.")
    if not 0 < arguments.abuse_rate < 1:
        raise XhateError("--abuse-rate is a share between 0 and 1, such as 0.03.")
    return replace(target, abuse_rate=arguments.abuse_rate)


def _not_learnt(data: LabelledTexts, model: Path) -> LabelledTexts:
    """Leave out the texts that the model has learnt, on which any target would seem to be met."""
    from xhate_ray.data.learnt import Learnt, ScoredSet, read_learnt

    learnt = read_learnt(model) or Learnt()
    labelled = replace(learnt, sets=tuple(one for one in learnt.sets if not one.is_corpus))
    seen = labelled.seen(ScoredSet("", data.texts))
    if seen is None or not seen.any():
        return data
    if seen.all():
        raise XhateError("the model has learnt all these texts. --target needs labels of new ones.")
    _note(f"The model has learnt {seen.sum():,} of these texts, so they are left out.")
    return data.rows([row for row, is_seen in enumerate(seen) if not is_seen])


def _without_labels(reading: Reading) -> Reading:
    of_labels = reading.label_column, reading.positive, reading.negative, reading.ignore
    if any(of_labels) or reading.majority or reading.label_threshold is not None:
        raise XhateError("labels are read only for a --target.")
    return replace(reading, labelled=False, commas_separate=False)


def _serve(arguments: Namespace) -> int:
    if not 0 < arguments.perspective_threshold < 1:
        raise XhateError("--perspective-threshold is a score between 0 and 1, such as 0.8.")
    manifest = read_manifest(arguments.model)

    def load() -> "Predictor":
        from xhate_ray.predicting.predictor import Predictor

        return Predictor(arguments.model, arguments.precision, arguments.device, manifest)

    say = partial(print, flush=True)
    serve(load, arguments.host, arguments.port, arguments.perspective_threshold, say)
    return 0


def _language(word: str) -> str:
    return as_typed(word).strip().lower()


def _prefetched(texts: Texts) -> Iterator[list[Record]]:
    """Return the chunks with the first one read, so a bad file is refused before a model loads."""
    _note(texts.guess_note)
    return itertools.chain(list(itertools.islice(texts.chunks, 1)), texts.chunks)


def _note(sentence: str) -> None:
    if sentence:
        print(sentence, file=sys.stderr)
