"""`xhate compare`: set any two systems of a results folder against each other."""

import json
from argparse import Namespace
from typing import Any

from xhate_ray.cli.reading_options import as_typed
from xhate_ray.errors import XhateError
from xhate_ray.report.scores.named import find_system
from xhate_ray.report.scores.results import Results
from xhate_ray.report.statistics.comparisons import Comparison, compare_systems
from xhate_ray.report.tables.csv_rows import rounded
from xhate_ray.report.tables.differences import notes_on_tests, tested_entry
from xhate_ray.report.tables.formats import terminal
from xhate_ray.report.tables.table import Entry, ReportTable
from xhate_ray.schedule.display import Display
from xhate_ray.scoring.metrics import METRICS
from xhate_ray.store.folder import ResultsFolder
from xhate_ray.words import number


def add_commands(commands: Any) -> None:
    about = "test whether one system of a results folder differs from another"
    compare = commands.add_parser("compare", help=about, description=about)
    compare.add_argument("out", help="a results folder")
    about = (
        "its name in the report, or words of it, such as 'gao', 'other languages' or '50 labels'"
    )
    compare.add_argument("first", type=as_typed, help=about)
    compare.add_argument("second", type=as_typed, help="likewise")
    compare.add_argument("--metric", type=str.lower, choices=METRICS, help="[the tables' own]")
    compare.add_argument("--json", action="store_true", help="print one JSON object")
    compare.set_defaults(command=_compare)


def _compare(arguments: Namespace) -> int:
    results = Results(ResultsFolder.existing(arguments.out))
    ours, theirs = (find_system(results, words) for words in (arguments.first, arguments.second))
    if ours == theirs:
        raise XhateError(f"both names mean {ours.name}.")
    metric = arguments.metric or results.metric
    if not (family := compare_systems(results, ours, theirs, metric)):
        raise XhateError(f"there is no test set on which both have a score for {metric}.")
    if arguments.json:
        about = {"first": ours.name, "second": theirs.name, "metric": metric}
        print(json.dumps(about | {"comparisons": [*map(_as_json, family)]}, indent=2))
    else:
        _show(f"First: {ours.name}\nSecond: {theirs.name}\nBy {metric}:\n", family)
    return 0


def _place(one: Comparison) -> tuple[str, str]:
    test = one.cell.test
    return (test.domain, test.language) if len(one.pairs) == 1 else ("mean", "")


def _as_json(one: Comparison) -> dict[str, Any]:
    test, language = _place(one)
    return {
        "test": test,
        "language": language,
        "first": rounded(one.ours.value),
        "second": rounded(one.theirs.value),
        "difference": rounded(one.difference.value),
        "low": rounded(one.difference.low),
        "high": rounded(one.difference.high),
        "p": one.p,
        "p_corrected": one.p_corrected,
        "verdict": one.verdict,
    }


def _show(heading: str, family: list[Comparison]) -> None:
    entries, display = [], Display()
    for one in family:
        row = _place(one)
        entries.append((row, "first", Entry(number(one.ours.value))))
        entries.append((row, "second", Entry(number(one.theirs.value))))
        entries += [(row, "difference", tested_entry(one)), (row, "first is", Entry(one.verdict))]
    display.say(heading)
    display.console.print(terminal(ReportTable.of("", "", ("test", "language"), entries)))
    display.say("\n".join(["", *notes_on_tests([one for one in family if len(one.pairs) == 1])]))
    if len(family[-1].pairs) > 1:
        display.say(f"The mean is over {len(family[-1].pairs):,} test sets, and is one test.")
