"""`xhate check`: how a classifier holds up on posts with links, markup, quotes and disguises."""

import json
import math
import textwrap
from argparse import Namespace
from functools import partial
from pathlib import Path
from typing import Any

from xhate_ray import pretrained
from xhate_ray.cli.parsing import add_device, positive, values_in
from xhate_ray.cli.predicting import language_code, note
from xhate_ray.cli.reading_options import (
    add_reading_options,
    as_typed,
    reading_in,
    stated_reading_options,
)
from xhate_ray.data import samples
from xhate_ray.data.benchmark import LabelledTexts
from xhate_ray.data.catalogue import Catalogue
from xhate_ray.data.repeats import each_text_once
from xhate_ray.data.robustness import effects
from xhate_ray.data.tables import read_table
from xhate_ray.errors import XhateError, check_names
from xhate_ray.predicting.exports import read_export
from xhate_ray.predicting.manifest import is_export
from xhate_ray.process import progress
from xhate_ray.report.tables import formats
from xhate_ray.report.tables.robustness import robustness_table

_USUAL_TEST = "hatecheck"


def add_commands(commands: Any) -> None:
    about = "say how a classifier holds up on posts with links, markup, quotes and disguises"
    check = commands.add_parser("check", help=about, description=about)
    check.add_argument("model", help="one of our exports, OWNER/NAME on the hub, or a folder")
    check.add_argument("file", nargs="?", help="labelled posts of your own")
    about = f"instead of a file: a test domain, as `xhate data sets` lists them [{_USUAL_TEST}]"
    check.add_argument("--test", type=str.lower, metavar="X", help=about)
    check.add_argument("--data-dir", type=Path, metavar="DIR", help="read that from this folder")
    about = "of the posts, or of the test sets to take [all]"
    check.add_argument("--language", type=language_code, default="", help=about)
    about = "take a seeded sample of so many posts, half of them abusive [%(default)s]"
    check.add_argument("--posts", type=positive, default=200, metavar="N", help=about)
    check.add_argument("--seed", type=int, default=1, help="of the changes [%(default)s]")
    about = "the model's labels that mean abuse, unless it is one of our exports"
    check.add_argument("--model-positive", metavar="A,B", action="append", default=[], help=about)
    about = "load a model that has only pickled weights, with torch's weights_only"
    check.add_argument("--allow-pickle", action="store_true", help=about)
    check.add_argument("--json", action="store_true", help="print a JSON object for each change")
    add_device(check)
    add_reading_options(check, labelled=True)
    check.set_defaults(command=_check)


def _check(arguments: Namespace) -> int:
    location = pretrained.canonical(arguments.model, Path())
    if is_export(location):
        read_export(Path(location)).check_language(arguments.language)
        if arguments.model_positive or arguments.allow_pickle:
            raise XhateError("one of our exports takes no --model-positive or --allow-pickle.")
    data, source = _own_posts(arguments) if arguments.file else _test_posts(arguments)
    posts = samples.balanced(data, arguments.posts)

    from xhate_ray.predicting.external import ready_model

    labels = values_in([*map(as_typed, arguments.model_positive)])
    model = ready_model(
        location, labels, arguments.allow_pickle, arguments.device, "--model-positive"
    )
    with progress.stage("Trying each change"):
        found = effects(partial(model.flags, arguments.language), posts, arguments.seed)
    if arguments.json:
        for change, effect in found.items():
            shares = {
                k: None if math.isnan(x) else round(x, 2) for k, x in effect._asdict().items()
            }
            print(json.dumps({"change": change} | shares))
    else:
        table = robustness_table(found, posts, source)
        print(formats.plain_table(table), *map(textwrap.fill, table.notes), sep="\n\n")
    return 0


def _own_posts(arguments: Namespace) -> tuple[LabelledTexts, str]:
    if arguments.test or arguments.data_dir:
        raise XhateError("name a file or a --test, but not both.")
    found = read_table(arguments.file, reading_in(arguments))
    note(found.table.columns.guess_note())
    return each_text_once(found.data), Path(arguments.file).name


def _test_posts(arguments: Namespace) -> tuple[LabelledTexts, str]:
    if stated := stated_reading_options(arguments):
        raise XhateError(f"{stated[0]} says how a file is read. Name a file, or leave it out.")
    catalogue, domain = Catalogue(arguments.data_dir), arguments.test or _USUAL_TEST
    check_names("test domain", [domain], (test.domain for test in catalogue.test_sets))
    tests = [test for test in catalogue.test_sets if test.domain == domain]
    if arguments.language:
        check_names("language", [arguments.language], (test.language for test in tests))
    sources = [catalogue.sources[x.name] for x in tests if arguments.language in ("", x.language)]
    for source in sources:
        if not source.downloads and (absent := source.why_absent()):
            raise XhateError(absent)
    return LabelledTexts.joined([source.read(note) for source in sources]), domain
