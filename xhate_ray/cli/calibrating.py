"""`xhate calibrate`: set an exported model's policy on the user's own texts."""

from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from xhate_ray.cli.labelled_posts import LANGUAGE, labelled_posts, not_learnt
from xhate_ray.cli.predicting import (
    add_model_and_texts,
    language_code,
    records_in,
)
from xhate_ray.cli.reading_options import reading_in
from xhate_ray.data.kinds import UNKNOWN
from xhate_ray.data.repeats import each_text_once
from xhate_ray.data.tables.reading import Reading
from xhate_ray.data.tables.streams import STANDARD_INPUT
from xhate_ray.errors import XhateError, check_names
from xhate_ray.predicting.calibration import Calibration, calibrate
from xhate_ray.predicting.exports import Export, read_export
from xhate_ray.predicting.predictor import Predictor
from xhate_ray.scoring.policy import ABUSIVE, HIDE, REVIEW
from xhate_ray.scoring.targets import Target
from xhate_ray.steps.set_names import MIXED


def add_commands(commands: Any) -> None:
    about = "set an exported model's threshold, or a language's offset, on your own texts"
    parser = commands.add_parser("calibrate", help=about, description=about)
    add_model_and_texts(parser, labelled=True)
    about = "of the texts, which then gets its own threshold or offset [mixed: the general one]"
    parser.add_argument("--language", type=language_code, default=MIXED, help=about)
    aim = parser.add_mutually_exclusive_group()
    about = "the share to flag, such as 0.02 [a language gets an offset, or else the share on dev]"
    aim.add_argument("--flag-rate", type=float, metavar="X", help=about)
    aim.add_argument("--target", metavar="X", help="precision=0.9 or fpr=0.01; it needs labels")
    about = "the share of abuse at which that precision is meant [the file's]"
    parser.add_argument("--abuse-rate", type=float, metavar="X", help=about)
    about = "set this tier alone [the threshold of abusive, which review follows unless it is set]"
    parser.add_argument("--tier", type=str.lower, choices=[REVIEW, HIDE], help=about)
    about = "set the threshold of this kind of abuse, such as threat"
    parser.add_argument("--kind", type=str.lower, default="", metavar="X", help=about)
    parser.add_argument("--dry-run", action="store_true", help="only say what would change")
    parser.set_defaults(command=_calibrate)


def _calibrate(arguments: Namespace) -> int:
    export, target = read_export(arguments.model), _target(arguments)
    language = arguments.language = _language(arguments.language, export)
    _check_tier_and_kind(arguments, export)
    rate = _flag_rate(arguments, export) if not target else None
    labels: dict[int, int] = {}
    if target:
        texts, stated, labels = _labelled(arguments, export, target)
    else:
        with records_in(arguments, _without_labels(reading_in(arguments)), export) as found:
            records = [(one.text, one.language) for chunk in found.chunks for one in chunk]
        texts, stated = [text for text, _ in records], [code for _, code in records]
    predictor = Predictor(export, arguments.precision, arguments.device)
    asked = Calibration(
        texts, stated, language, rate, target, labels, arguments.tier or ABUSIVE, arguments.kind
    )
    print("\n".join(calibrate(predictor, asked, arguments.dry_run)))
    return 0


def _check_tier_and_kind(arguments: Namespace, export: Export) -> None:
    if (arguments.tier or arguments.kind) and arguments.flag_rate is None and not arguments.target:
        raise XhateError("--tier and --kind need --flag-rate or --target.")
    if not arguments.kind:
        return
    if not export.manifest.kinds_of_abuse:
        raise XhateError("--kind: this model knows no kinds of abuse.")
    check_names("kind", [arguments.kind], export.manifest.kinds_of_abuse)
    if arguments.language:
        raise XhateError("a kind has one threshold for all languages. Leave out --language.")


def _language(code: str, export: Export) -> str:
    """Return the policy's name for the language, or an empty string for the general threshold."""
    export.check_language(code)
    if code == MIXED and MIXED not in export.languages:
        return ""
    return export.known_language(code) or code if export.detector else code


def _flag_rate(arguments: Namespace, export: Export) -> float | None:
    language, rate, manifest = arguments.language, arguments.flag_rate, export.manifest
    if rate is None:
        if not language:
            raise XhateError("pass --flag-rate or --target. For an offset, pass --language.")
        if language in manifest.adapted:
            raise XhateError(
                f"{language} has a head of its own, from {manifest.adapted[language]:,} labels, "
                "and needs no offset. For a threshold, pass --flag-rate or --target."
            )
        if export.detector:
            return None
        rate = manifest.dev_flag_rate or 0
    if not 0 < rate < 1:
        raise XhateError("pass --flag-rate, a share between 0 and 1 such as 0.05.")
    return float(rate)


def _labelled(
    arguments: Namespace, export: Export, target: Target
) -> tuple[Sequence[str], list[str], dict[int, int]]:
    """Return the texts, their languages, and the labels of those that can show the target."""
    data = labelled_posts(arguments, export)
    usable = not_learnt(each_text_once(data), arguments.model)
    labels = usable.labels
    if kind := arguments.kind:
        if kind not in usable.kinds:
            raise XhateError(f"a target for {kind} needs its labels. See --kind-columns.")
        labels = usable.kinds[kind]
    row_of = {text: row for row, text in enumerate(data.texts)}
    pairs = zip(usable.texts, labels, strict=True)
    known = {row_of[text]: label for text, label in pairs if label != UNKNOWN}
    if lack := target.lack_in([*known.values()]):
        raise XhateError(f"{lack}.")
    return data.texts, [*data.groups[LANGUAGE]], known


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


def _without_labels(reading: Reading) -> Reading:
    of_labels = reading.label_column, reading.positive, reading.negative, reading.ignore
    of_kinds = reading.kind_labels, reading.kind_columns
    if any(of_labels + of_kinds) or reading.majority or reading.label_threshold is not None:
        raise XhateError("labels are read only for a --target.")
    return replace(reading, labelled=False, commas_separate=False)
