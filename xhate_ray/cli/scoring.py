"""`xhate score`: put another system into a results folder's tables."""

from argparse import Namespace
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from xhate_ray import pretrained
from xhate_ray.cli.parsing import add_device, values_in
from xhate_ray.cli.reading_options import (
    add_reading_options,
    as_typed,
    reading_in,
    stated_reading_options,
)
from xhate_ray.data.benchmark import TestSet, TrainSet
from xhate_ray.data.learnt import Learnt, ScoredSet, overlap_notes, read_learnt
from xhate_ray.data.tables.answers import read_answers
from xhate_ray.errors import XhateError, unknown
from xhate_ray.planning.plans import Group
from xhate_ray.predicting.manifest import is_export
from xhate_ray.schedule.display import Display
from xhate_ray.scoring.metrics import THRESHOLD, Floats, defined_scores
from xhate_ray.steps.baseline import BASELINE
from xhate_ray.store.external import ExternalSystem
from xhate_ray.store.folder import ResultsFolder
from xhate_ray.words import number

_Answered = tuple[TestSet, Floats, float]
"""A test set, a system's probabilities for its texts, and the system's threshold."""


def add_commands(commands: Any) -> None:
    about = "put another system into the tables: a ready classifier, or its predictions"
    score = commands.add_parser("score", help=about, description=about)
    score.add_argument("out", help="a results folder")
    about = "its probabilities, beside the texts or in the test set's order"
    score.add_argument("file", nargs="?", help=about)
    about = "instead of a file: OWNER/NAME on the hub, or a folder. It is run over the test sets"
    score.add_argument("--model", help=about)
    about = "that model's labels that mean abuse"
    score.add_argument("--positive", dest="labels", metavar="A,B", action="append", help=about)
    about = "load a model that has only pickled weights, with torch's weights_only"
    score.add_argument("--allow-pickle", action="store_true", help=about)
    score.add_argument("--name", type=as_typed, help="what the tables call it [the model's name]")
    score.add_argument("--test", type=str.lower, help="the test domain")
    score.add_argument("--language", type=str.lower, help="the test set's language")
    about = "what it was trained on [what one of our exports says, or else unknown]"
    score.add_argument("--train", type=as_typed, help=about)
    score.add_argument("--column", default="", help="of the probabilities, or 0/1 [probability]")
    add_device(score)
    add_reading_options(score, labelled=False)
    score.set_defaults(command=_score)


def _score(arguments: Namespace) -> int:
    from xhate_ray.report.writing import write_report

    if bool(arguments.file) == bool(arguments.model):
        raise XhateError("name a file of probabilities, or a classifier with --model.")
    folder, display = ResultsFolder.existing(arguments.out), Display()
    groups = folder.sweep().groups
    location = pretrained.canonical(arguments.model, Path()) if arguments.model else ""
    _refuse_idle_options(arguments, location)
    name = (pretrained.name_of(location) if arguments.name is None else arguments.name).strip()
    if not name or name in (BASELINE, *(group.model for group in groups)):
        raise XhateError(f'--name: "{name}" is empty or taken. Choose another.')
    every = [test for group in groups for test in group.tests]
    tests = _test_sets(every, arguments)
    learnt = read_learnt(Path(location)) if is_export(location) else None
    system = ExternalSystem(name, _train_set(arguments.train, learnt, groups))
    if location:
        answered = _of_model(location, folder, tests, arguments)
    else:
        answered = iter([_of_file(folder, tests, arguments)])
    if is_export(location):
        system.note_learnt(folder, Path(location), (test for test in every if test not in tests))
    for test, probabilities, threshold in answered:
        if system.has(folder, test):
            display.say(f"This replaces the earlier answers of {name} on {test.name}.")
        system.write(folder, test, probabilities, threshold)
        scores = defined_scores(folder.texts(test.name).labels, probabilities, threshold)
        found = ", ".join(f"{metric} {number(score)}" for metric, score in scores.items())
        display.say(f"{name} on {test.name}: {found}.")
        if learnt:
            scored = ScoredSet(test.name, folder.texts(test.name).texts, test.language)
            for note in overlap_notes((scored, one) for one in learnt.sets):
                display.warn(note)
    report = write_report(folder)
    for notice in report.notices:
        display.say(notice)
    display.say(f"It is now in {report.folder / 'report.html'} and scores.csv.")
    return 0


def _refuse_idle_options(arguments: Namespace, location: str) -> None:
    """Refuse the options that this kind of system has no use for."""
    if arguments.file:
        idle = {
            "--positive": arguments.labels,
            "--allow-pickle": arguments.allow_pickle,
            "--device": arguments.device,
        }
        cause = "goes with --model. A file holds probabilities, or 0 and 1, in its --column."
    else:
        idle = dict.fromkeys(stated_reading_options(arguments), True)
        idle["--column"] = arguments.column
        cause = "goes with a file of probabilities, and not with --model."
    if given := [option for option, value in idle.items() if value]:
        raise XhateError(f"{given[0]} {cause}")
    if is_export(location) and arguments.labels:
        raise XhateError(f"--positive: {arguments.model} is one of our exports, and needs none.")


def _train_set(stated: str | None, learnt: Learnt | None, groups: Sequence[Group]) -> TrainSet:
    """Return the training set under which the tables list the system."""
    name = stated or (learnt.train if learnt else ExternalSystem.UNKNOWN_TRAINING)
    # An export's set may only share its name with one of this folder's.
    known = (group.train for group in groups if stated and group.train.name == name.lower())
    return next(known, TrainSet(name, "", (), (), eval_every=0))


def _of_file(folder: ResultsFolder, tests: list[TestSet], arguments: Namespace) -> _Answered:
    if len(tests) > 1:
        listed = ", ".join(sorted(f"{test.domain} {test.language}" for test in tests))
        raise XhateError(f"which test set? Pass --test and --language for one of: {listed}.")
    data = folder.texts(tests[0].name)
    answers = read_answers(arguments.file, reading_in(arguments), arguments.column, data)
    return tests[0], np.array(answers, dtype=np.float32), THRESHOLD


def _of_model(
    location: str, folder: ResultsFolder, tests: list[TestSet], arguments: Namespace
) -> Iterator[_Answered]:
    """Load the model now, and run it over each test set when that is asked for."""
    from xhate_ray.predicting.external import ready_model

    positive = values_in([*map(as_typed, arguments.labels or ())])
    model = ready_model(location, positive, arguments.allow_pickle, arguments.device)

    def answered(test: TestSet) -> _Answered:
        found = model.probabilities(folder.texts(test.name).texts, test.language)
        return test, found.astype(np.float32), model.threshold(test.language)

    return map(answered, tests)


def _test_sets(tests: list[TestSet], arguments: Namespace) -> list[TestSet]:
    for option, field in (("test", "domain"), ("language", "language")):
        names = {getattr(test, field) for test in tests}
        wanted = getattr(arguments, option)
        if wanted and wanted not in names:
            raise XhateError(f"--{option}: {unknown(field, wanted, names)}")
        tests = [test for test in tests if wanted in (None, getattr(test, field))]
    return list(dict.fromkeys(tests))
