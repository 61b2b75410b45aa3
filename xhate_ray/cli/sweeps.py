"""`xhate run` and `xhate doctor`, here or on the cluster that this machine has launched."""

import argparse
import dataclasses
import json
import signal
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any, get_origin

from xhate_ray.cli.parsing import values_in
from xhate_ray.cli.plan_view import show_plan, show_runs
from xhate_ray.cluster import submission
from xhate_ray.errors import XhateError
from xhate_ray.schedule.display import Display
from xhate_ray.schedule.preparation import Preparation
from xhate_ray.schedule.repetition import Repetition, is_results_folder
from xhate_ray.spec.experiment import PRESETS, Experiment
from xhate_ray.spec.settings import SECTIONS

_EXPERIMENT = f"a preset ({', '.join(sorted(PRESETS))}) or a TOML file"


def add_commands(commands: Any) -> None:
    about = "run a sweep, finish one, or repeat one"
    run = commands.add_parser("run", help=about, description=about)
    run.add_argument("experiment", help=f"{_EXPERIMENT}; or a results folder to repeat in --out")
    add_run_options(run)

    about = "check that every node, the disk and MLflow are fit for a sweep"
    doctor = commands.add_parser("doctor", help=about, description=about)
    doctor.add_argument("experiment", nargs="?", help=f"{_EXPERIMENT}; adds its models and disk")
    _add_place(doctor)
    add_settings(doctor)
    doctor.set_defaults(command=_doctor)


def add_run_options(parser: ArgumentParser, scripted: Experiment | None = None) -> None:
    parser.add_argument("--plan", action="store_true", help="show the steps and train nothing")
    parser.add_argument("--json", action="store_true", help="print the plan as one JSON object")
    _add_place(parser)
    add_settings(parser, scripted)
    parser.set_defaults(command=_run, scripted=scripted)


def perform(action: str, experiment: Experiment, local: bool) -> int:
    """Plan, run or check an experiment on this machine, which may be a cluster's head."""
    if action in ("plan", "json"):
        _plan(Preparation(experiment), as_json=action == "json")
        return 0
    if action == "run":
        from xhate_ray.sweep.driver import run_sweep

        signal.signal(signal.SIGHUP, signal.SIG_IGN)  # A sweep outlives the login that started it.
        return 0 if run_sweep(experiment, Display(), local).complete else 1
    from xhate_ray.sweep.doctor import examine

    return 0 if examine(experiment, action == "doctor", local, Display()) else 1


def _plan(preparation: Preparation, as_json: bool) -> None:
    if as_json:
        preparation.check(warn=lambda _: None)
        print(json.dumps(dataclasses.asdict(preparation.preview()), indent=2))
    else:
        display = Display()
        preparation.check(display.warn)
        show_plan(preparation, display)
    preparation.require_inputs()  # Last, since a plan is worth seeing before the data has come.


def _add_place(parser: ArgumentParser) -> None:
    place = parser.add_mutually_exclusive_group()
    place.add_argument("--cluster", type=Path, metavar="FILE", help="use this file's cluster")
    place.add_argument("--local", action="store_true", help="use this machine alone")


def _run(arguments: Namespace) -> int:
    if arguments.json and not arguments.plan:
        raise XhateError("--json goes with --plan.")
    settings = settings_in(arguments)
    if not arguments.scripted and is_results_folder(arguments.experiment, settings.get("out")):
        return _repeat(arguments)
    experiment = arguments.scripted or Experiment.load(arguments.experiment)
    action = "run"
    if arguments.plan:
        action = "json" if arguments.json else "plan"
    return _route(action, experiment.replace(**settings), arguments)


def _repeat(arguments: Namespace) -> int:
    repetition, display = Repetition(arguments.experiment, settings_in(arguments)), Display()
    if arguments.json:
        raise XhateError("--json goes with a preset or an experiment file.")
    if arguments.plan:
        show_runs(repetition, display)
        return 0
    if not arguments.local and submission.find_cluster(arguments.cluster):
        raise XhateError(
            "a folder is repeated where it lies. Copy it to the cluster's shared disk and run this "
            "command on the head, or pass --local to use this machine."
        )
    from xhate_ray.sweep.driver import repeat

    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    return 0 if repeat(repetition, display, arguments.local).complete else 1


def _doctor(arguments: Namespace) -> int:
    named, settings = arguments.experiment, settings_in(arguments)
    experiment = Experiment.load(named) if named else Experiment(name="full_grid")
    action = "doctor" if named or "models" in settings else "doctor-without-sweep"
    return _route(action, experiment.replace(**settings), arguments)


def _route(action: str, experiment: Experiment, arguments: Namespace) -> int:
    cluster = None if arguments.local else submission.find_cluster(arguments.cluster)
    if cluster:
        try:
            return submission.submit(cluster, action, experiment)
        except submission.UnreachableError as error:
            if arguments.cluster or action not in ("plan", "json"):
                raise
            print(f"Warning: {error} This plan is for this machine.", file=sys.stderr)
    return perform(action, experiment, arguments.local)


def add_settings(parser: argparse.ArgumentParser, defaults: Experiment | None = None) -> None:
    added = {"data"}  # It holds tables within tables, and so is for files and Python alone.
    for section in SECTIONS:
        group = parser.add_argument_group(section.title)
        for name in section.model_fields:
            if name not in added:
                _add_setting(group, name, defaults)
                added.add(name)


def _add_setting(group: Any, name: str, defaults: Experiment | None) -> None:
    field = Experiment.model_fields[name]
    value = getattr(defaults, name) if defaults else field.default
    shown = " ".join(map(str, value)) if isinstance(value, tuple) else value or ""
    about = f"{field.description}{f' [{shown}]' if shown else ''}".replace("%", "%%")
    shape: dict[str, Any] = {"metavar": "X"}
    if field.annotation in (bool, bool | None):
        shape = {"action": argparse.BooleanOptionalAction}
    elif get_origin(field.annotation) is tuple:
        shape |= {"nargs": "*", "action": "extend"}
    option = "--" + name.replace("_", "-")
    group.add_argument(option, default=argparse.SUPPRESS, help=about, **shape)


def settings_in(arguments: argparse.Namespace) -> dict[str, Any]:
    """Return the experiment's settings that were given on the command line."""
    typed = {k: v for k, v in vars(arguments).items() if k in Experiment.model_fields}
    return {name: values_in(v) if isinstance(v, list) else v for name, v in typed.items()}
