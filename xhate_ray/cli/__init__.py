"""The `xhate` command, and the same options for a recipe. Heavy imports happen on demand."""

import signal
import sys
from collections.abc import Callable, Sequence
from typing import NoReturn

from xhate_ray.cli import cues, exports, folders, own_data, predicting, scoring, sweeps
from xhate_ray.cli.parsing import Parser
from xhate_ray.errors import XhateError
from xhate_ray.experiment import Experiment


def xhate(argv: Sequence[str] | None = None) -> NoReturn:
    parser = Parser(
        prog="xhate",
        description="How well does an abusive-language classifier carry over to other domains "
        "and languages? Start with: xhate run demo",
    )
    parser.set_defaults(command=lambda _: parser.parse_args(["--help"]))
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for module in (sweeps, folders, own_data, exports, predicting, scoring, cues):
        module.add_commands(commands)
    exit_with(lambda: _obey(parser, argv))


def main(experiment: Experiment, argv: Sequence[str] | None = None) -> NoReturn:
    """Run a recipe as `xhate run` would, with the command line's options, and exit."""
    parser = Parser(description=f"Run the {experiment.name} sweep.")
    sweeps.add_run_options(parser, experiment)
    exit_with(lambda: _obey(parser, argv))


def _obey(parser: Parser, argv: Sequence[str] | None) -> int:
    arguments = parser.parse_args(argv)
    return int(arguments.command(arguments))


def exit_with(command: Callable[[], int]) -> NoReturn:
    """What the user can mend is said without a traceback."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        sys.exit(command())
    except BrokenPipeError:
        sys.exit(1)
    except (XhateError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        print(
            "Stopped. A sweep keeps its finished steps, and goes on when run again.",
            file=sys.stderr,
        )
        sys.exit(130)
