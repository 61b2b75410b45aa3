"""`xhate export`: write a winner as a model of its own."""

import os
import shlex
from argparse import Namespace
from pathlib import Path
from typing import Any

from xhate_ray.errors import XhateError
from xhate_ray.export.card import named_seeds
from xhate_ray.export.choice import AXES, choose
from xhate_ray.export.dev_check import check_on_dev
from xhate_ray.report.results import Results
from xhate_ray.schedule.display import Display
from xhate_ray.store.folder import ResultsFolder


def add_commands(commands: Any) -> None:
    about = "write a winner as a model of its own"
    export = commands.add_parser("export", help=about, description=about)
    export.add_argument("out", help="a results folder")
    export.add_argument("target", nargs="?", type=Path, default=Path("model"), help="[model]")
    which = export.add_argument_group("which one; the best on dev of those that are left")
    for axis in AXES:
        which.add_argument(f"--{axis.replace('_', '-')}", metavar="X")
    which.add_argument("--seed", type=int, metavar="N")
    about = "export a model that does not beat the trivial answer on dev"
    export.add_argument("--force", action="store_true", help=about)
    export.set_defaults(command=_export)


def _export(arguments: Namespace) -> int:
    target, display = Path(os.path.abspath(arguments.target)), Display()
    if target.exists() and (target.is_file() or any(target.iterdir()) or target == Path.cwd()):
        raise XhateError(f"{arguments.target} exists. Name a new folder.")
    results = Results(ResultsFolder.existing(arguments.out))
    wanted = {axis: value for axis in AXES if (value := getattr(arguments, axis))}
    group, steps = choose(results, wanted, arguments.seed)
    name = f"{group.label}_{steps[0].point}, {named_seeds(steps)}"
    check = check_on_dev(results.predictions(group, steps))
    if not (check.passed or arguments.force):
        raise XhateError(
            f"{name}, does not beat the trivial answer: {check}. Train with more texts, another "
            "--lr or --recipe robust, or pass --force to export it anyway."
        )
    display.say(f"Exporting {name}.")
    if not check.passed:
        display.warn(f"it does not beat the trivial answer: {check}.")

    from xhate_ray.export.saving import save

    gap = save(results, group, steps, target)
    display.say(f"On dev texts its probabilities are within {gap:.1g} of the stored ones.")
    display.say(f"Its scores and limits are in {arguments.target / 'README.md'}.")
    display.say(f"To use it: xhate predict {shlex.quote(str(arguments.target))} FILE")
    return 0
