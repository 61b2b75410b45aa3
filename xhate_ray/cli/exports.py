"""`xhate export` and `xhate register`: write a winner as a model of its own, and register one."""

import importlib.util
import os
import shlex
from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import Any

from xhate_ray.cli.parsing import add_device
from xhate_ray.errors import INSTALL_ONNX, XhateError
from xhate_ray.export.choice import AXES, Choice, choose, with_labels
from xhate_ray.export.dev_check import check_on_dev
from xhate_ray.predicting.exports import read_export
from xhate_ray.predicting.manifest import EXACT, Runtime
from xhate_ray.predicting.predictor import Predictor
from xhate_ray.report.prose.caveats import adaptation_notes
from xhate_ray.report.scores.results import Results
from xhate_ray.schedule.display import Display
from xhate_ray.store.folder import ResultsFolder
from xhate_ray.tracking import registry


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
    about = "whose labels it has learnt: a language of an adapt file, or none [all that fit in one]"
    which.add_argument("--adapt", type=str.lower, metavar="X", help=about)
    about = "fit offsets and flag rates on this test domain alone, as the report does [all]"
    export.add_argument("--domain", type=str.lower, default="", metavar="X", help=about)
    about = "flag as strictly as this earlier export, which `xhate calibrate` has set"
    export.add_argument("--thresholds-from", type=Path, metavar="MODEL", help=about)
    fast = export.add_argument_group("for speed on a CPU; they need the extra xhate-ray[onnx]")
    fast.add_argument("--onnx", action="store_true", help="run it through ONNX Runtime")
    about = "the same in 8-bit integers: smaller and faster, and it changes some flags"
    fast.add_argument("--int8", action="store_true", help=about)
    export.add_argument(
        "--register", metavar="NAME", help="put it into MLflow's model registry too"
    )
    add_device(export)
    export.set_defaults(command=_export)

    about = "put an exported model, as it stands, into MLflow's model registry"
    register = commands.add_parser("register", help=about, description=about)
    register.add_argument("model", type=Path, help="a folder that `xhate export` wrote")
    register.add_argument("name", help="it becomes a new version of this name")
    about = "use this results folder's MLflow [MLFLOW_TRACKING_URI, or else ./mlflow.db]"
    register.add_argument("--out", metavar="FOLDER", help=about)
    register.set_defaults(command=_register)


def _register(arguments: Namespace) -> int:
    export = read_export(arguments.model.absolute())
    folder = ResultsFolder.existing(arguments.out) if arguments.out else None
    registry.check_registry(arguments.name)
    Predictor(export, device="cpu")  # Damaged weights are refused before the upload.
    print(registry.register(export, arguments.name, folder))
    return 0


def _export(arguments: Namespace) -> int:
    target, display = Path(os.path.abspath(arguments.target)), Display()
    if target.exists() and (target.is_file() or any(target.iterdir()) or target == Path.cwd()):
        raise XhateError(f"{arguments.target} exists. Name a new folder.")
    runtime = _runtime(arguments)
    results = Results(ResultsFolder.existing(arguments.out))
    wanted = {axis: value for axis in AXES if (value := getattr(arguments, axis))}
    choice = choose(results, wanted, arguments.seed, arguments.domain)
    choice = replace(with_labels(results, choice, arguments.adapt), device=arguments.device)
    if earlier := arguments.thresholds_from:
        choice = replace(choice, thresholds_from=read_export(earlier))
    if arguments.register is not None:
        registry.check_registry(arguments.register)
    _announce(results, choice, arguments, display)

    from xhate_ray.export.saving import save
    from xhate_ray.predicting.with_torch import usable_device

    if arguments.device:
        usable_device(arguments.device, "fp32")  # Some exports would never notice a wrong name.
    gap, agreement = save(results, choice, target, runtime)
    if gap is not None:
        display.say(f"On some texts its probabilities are within {gap:.1g} of the stored ones.")
    if earlier:
        display.say(
            f"It flags as many dev texts as {earlier} does, from a probability of "
            f"{read_export(target).policy.threshold:.4g}. If its weights are new, calibrate it "
            "on new posts when you can."
        )
    if agreement:
        display.say(str(agreement))
    display.say(f"Its scores and limits are in {arguments.target / 'README.md'}.")
    if arguments.register:
        display.say(registry.register(read_export(target), arguments.register, results.folder))
    model = shlex.quote(str(arguments.target))
    display.say(f"To use it: xhate predict {model} FILE, or xhate serve {model}")
    return 0


def _runtime(arguments: Namespace) -> Runtime:
    if not (arguments.onnx or arguments.int8):
        return EXACT
    if not all(map(importlib.util.find_spec, ("onnx", "onnxruntime"))):
        raise XhateError(f"--onnx and --int8 need more libraries. {INSTALL_ONNX}")
    return "int8" if arguments.int8 else "onnx"


def _announce(results: Results, choice: Choice, arguments: Namespace, display: Display) -> None:
    name = f"{results.full_name(choice.group)}, with {choice.settings(results)}"
    check = check_on_dev(results.predictions(choice.group, choice.steps))
    if not (check.passed or arguments.force):
        raise XhateError(
            f"{name}, does not beat the trivial answer: {check}. Train with more texts, another "
            "--lr or another --recipe, or pass --force to export it anyway."
        )
    display.say(f"Exporting {name}.")
    if not check.passed:
        display.warn(f"it does not beat the trivial answer: {check}.")
    if choice.adapted:
        display.say(f"It has also learnt {choice.labels}.")
    for note in adaptation_notes(results, choice.declined):
        display.warn(note)
    if choice.group.few_shot and not (choice.adapted or choice.declined or arguments.adapt):
        display.warn("it has learnt none of an adapt file's labels. For that, run --shots all.")
