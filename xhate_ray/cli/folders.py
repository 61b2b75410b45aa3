"""The commands that take a results folder: `status`, `report`, `ui` and `mirror`."""

from argparse import BooleanOptionalAction, Namespace
from typing import Any

from xhate_ray.schedule import progress
from xhate_ray.schedule.display import Display, duration, failure_lines, headline, running_lines
from xhate_ray.scoring.metrics import METRICS
from xhate_ray.spec.experiment import Experiment
from xhate_ray.store import lock
from xhate_ray.store.folder import ResultsFolder
from xhate_ray.store.preferences import set_abuse_rate


def add_commands(commands: Any) -> None:
    for name, command, about in [
        ("status", _status, "say how far a sweep has come; exit with 1 while work is missing"),
        ("report", _report, "build the transfer tables from what has finished"),
        ("ui", _ui, "serve the folder's MLflow runs on this machine"),
        ("mirror", _mirror, "bring MLflow up to date with the folder"),
    ]:
        parser = commands.add_parser(name, help=about, description=about)
        parser.add_argument("out", help="a results folder")
        parser.set_defaults(command=command)
        if name == "report":
            about = (
                "write errors.html, which holds test texts; the folder remembers it [as last set]"
            )
            parser.add_argument("--texts", action=BooleanOptionalAction, help=about)
            about = "the share of abuse that you expect, such as 0.03, or none [as last set]"
            parser.add_argument("--abuse-rate", type=str.lower, metavar="X", help=about)
            about = "print the main tables and the findings too"
            parser.add_argument("--tables", action="store_true", help=about)
            about = "draw the tables by this metric, and print them; it chooses nothing [F1]"
            parser.add_argument("--metric", type=str.lower, choices=METRICS, help=about)
        if name == "ui":
            parser.add_argument("--port", type=int, default=5000, help="on 127.0.0.1 [5000]")
        if name == "mirror":
            about = "write the runs anew; the old experiment goes to MLflow's deleted ones"
            parser.add_argument("--rebuild", action="store_true", help=about)


def _status(arguments: Namespace) -> int:
    folder, display = ResultsFolder.existing(arguments.out), Display()
    status = progress.read_status(folder)
    display.say(headline(status), "bold")
    for line in running_lines(status):
        display.say(line)
    for line in failure_lines(status):
        display.say(line, "red")
    if seconds := status.seconds_spent:
        pace = f"{status.tokens / seconds:,.0f} training tokens a second"
        display.say(f"The finished steps took {duration(seconds)} of trial time, at {pace}.")
    if holder := lock.holder(folder.lock):
        display.say(f"Its driver is {holder}.")
    elif not status.complete:
        display.say("No sweep is running. The command that began it does the rest.")
    return 0 if status.complete else 1


def _report(arguments: Namespace) -> int:
    from xhate_ray.report.plain import show_report
    from xhate_ray.report.writing import write_report

    folder = ResultsFolder.existing(arguments.out)
    if typed := arguments.abuse_rate:
        set_abuse_rate(folder, None if typed == "none" else Experiment(abuse_rate=typed).abuse_rate)
    report = write_report(folder, arguments.texts, arguments.metric)
    show_report(report, Display().console, arguments.tables or bool(arguments.metric))
    return 0


def _ui(arguments: Namespace) -> int:
    from xhate_ray.tracking.viewer import serve

    return serve(ResultsFolder.existing(arguments.out), arguments.port, Display())


def _mirror(arguments: Namespace) -> int:
    from xhate_ray import tracking
    from xhate_ray.tracking.mirror import mirror_folder
    from xhate_ray.tracking.privacy import TAKEN_BACK

    folder = ResultsFolder.existing(arguments.out)
    mirror_folder(folder, arguments.rebuild)
    display = Display()
    display.say(f'MLflow is up to date, as "{tracking.experiment_name(folder)}".')
    if (taken := folder.path / TAKEN_BACK).exists():
        display.say(f"Files of yours that had gone to MLflow with the report are in {taken}.")
    return 0
