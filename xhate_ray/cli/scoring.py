"""`xhate score`: put another system's predictions into a results folder's tables."""

from argparse import Namespace
from typing import Any

import numpy as np

from xhate_ray.cli.reading_options import add_reading_options, reading_in
from xhate_ray.data.benchmark import TestSet, TrainSet
from xhate_ray.data.tables.answers import read_answers
from xhate_ray.errors import XhateError, unknown
from xhate_ray.report.table import number
from xhate_ray.schedule.display import Display
from xhate_ray.scoring.metrics import defined_scores
from xhate_ray.steps.baseline import BASELINE
from xhate_ray.store.external import ExternalSystem
from xhate_ray.store.folder import ResultsFolder


def add_commands(commands: Any) -> None:
    about = "put another system's predictions into the tables"
    score = commands.add_parser("score", help=about, description=about)
    score.add_argument("out", help="a results folder")
    score.add_argument(
        "file", help="its probabilities, beside the texts or in the test set's order"
    )
    score.add_argument("--name", required=True, type=_text, help="what the tables call the system")
    score.add_argument("--test", type=str.lower, help="the test domain")
    score.add_argument("--language", type=str.lower, help="the test set's language")
    score.add_argument(
        "--train", default="unknown", type=_text, help="what it was trained on [unknown]"
    )
    score.add_argument("--column", default="", help="of the probabilities, or 0/1 [probability]")
    add_reading_options(score, labelled=False)
    score.set_defaults(command=_score)


def _text(word: str) -> str:
    """In an ASCII locale, an argument's other letters arrive as escaped bytes."""
    return word.encode(errors="surrogateescape").decode(errors="replace")


def _score(arguments: Namespace) -> int:
    from xhate_ray.report.writing import write_report

    folder, name = ResultsFolder.existing(arguments.out), arguments.name.strip()
    groups = folder.sweep().groups
    if not name or name in (BASELINE, *(group.model for group in groups)):
        raise XhateError(f'--name: "{name}" is empty or taken. Choose another.')
    test = _test_set({test for group in groups for test in group.tests}, arguments)
    data = folder.texts(test.name)
    answers = read_answers(arguments.file, reading_in(arguments), arguments.column, data.texts)
    known = (group.train for group in groups if group.train.name == arguments.train.lower())
    train = next(known, TrainSet(arguments.train, "", (), (), eval_every=0))
    system, display = ExternalSystem(name, train), Display()
    if system.has(folder, test):
        display.say(f"This replaces the earlier answers of {name} on {test.name}.")
    probabilities = np.array(answers, dtype=np.float32)
    system.write(folder, test, probabilities)
    scores = defined_scores(data.labels, probabilities)
    found = ", ".join(f"{metric} {number(score)}" for metric, score in scores.items())
    display.say(f"{name} on {test.name}: {found}.")
    report = write_report(folder)
    for notice in report.notices:
        display.say(notice)
    display.say(f"It is now in {report.folder / 'report.html'} and scores.csv.")
    return 0


def _test_set(tests: set[TestSet], arguments: Namespace) -> TestSet:
    for option, field in (("test", "domain"), ("language", "language")):
        names = {getattr(test, field) for test in tests}
        wanted = getattr(arguments, option)
        if wanted and wanted not in names:
            raise XhateError(f"--{option}: {unknown(field, wanted, names)}")
        tests = {test for test in tests if wanted in (None, getattr(test, field))}
    if len(tests) > 1:
        listed = ", ".join(sorted(f"{test.domain} {test.language}" for test in tests))
        raise XhateError(f"which test set? Pass --test and --language for one of: {listed}.")
    return tests.pop()
