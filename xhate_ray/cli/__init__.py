"""The `xhate` command, and the same options for a script. Heavy imports happen on demand."""

import errno
import io
import signal
import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import TYPE_CHECKING, NoReturn

from xhate_ray.cli.parsing import Parser
from xhate_ray.errors import XhateError
from xhate_ray.process import progress

if TYPE_CHECKING:
    from xhate_ray.spec.experiment import Experiment

_MODULES = (
    "sweeps",
    "folders",
    "own_data",
    "exports",
    "predicting",
    "calibrating",
    "evaluating",
    "picking",
    "checking",
    "scoring",
    "comparing",
    "cues",
)
# These commands load only their own module. So they start quickly, and need few libraries.
_USING_A_MODEL = {
    "predict": "predicting",
    "serve": "predicting",
    "calibrate": "calibrating",
    "evaluate": "evaluating",
    "pick": "picking",
}


def xhate(argv: Sequence[str] | None = None) -> NoReturn:
    exit_with(lambda: _dispatch(parser_for(sys.argv[1:] if argv is None else argv), argv))


def parser_for(words: Sequence[str]) -> Parser:
    parser = Parser(
        prog="xhate",
        description="How well does an abusive-language classifier carry over to other domains "
        "and languages? Start with: xhate run demo",
    )
    parser.set_defaults(command=lambda _: parser.parse_args(["--help"]))
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    modules = [_USING_A_MODEL[words[0]]] if words and words[0] in _USING_A_MODEL else _MODULES
    for module in modules:
        import_module(f"{__name__}.{module}").add_commands(commands)
    return parser


def main(experiment: "Experiment", argv: Sequence[str] | None = None) -> NoReturn:
    """Run an experiment as `xhate run` would, with the command line's options, and exit."""
    from xhate_ray.cli import sweeps

    parser = Parser(description=f"Run the {experiment.name} sweep.")
    sweeps.add_run_options(parser, experiment)
    exit_with(lambda: _dispatch(parser, argv))


def _dispatch(parser: Parser, argv: Sequence[str] | None) -> int:
    arguments = parser.parse_args(argv)
    with progress.shown():
        return int(arguments.command(arguments))


def exit_with(command: Callable[[], int]) -> NoReturn:
    """Run a command and exit. An error that the user can fix is printed without a traceback."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # Print UTF-8, whatever the locale.
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        sys.exit(command())
    except BrokenPipeError:
        sys.exit(1)
    except (XhateError, OSError, UnicodeEncodeError, ModuleNotFoundError) as error:
        print(f"Error: {_explained(error)}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        print(
            "Stopped. A sweep keeps its finished steps, and goes on when run again.",
            file=sys.stderr,
        )
        sys.exit(130)


def _explained(error: Exception) -> str:
    if isinstance(error, ModuleNotFoundError):
        return (
            f"this needs {error.name}, which is not installed. An installation for serving runs "
            f"only {', '.join(_USING_A_MODEL)}, with an ONNX export. `make setup` installs all."
        )
    if isinstance(error, UnicodeEncodeError):
        return (
            f"{error.object[:200]!r} cannot be written as {error.encoding}. "
            "If the locale is not UTF-8, set PYTHONUTF8=1."
        )
    if not isinstance(error, OSError) or not error.strerror:
        return str(error)
    message = f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        message += " Make room there, and run the same command again."
    return message
