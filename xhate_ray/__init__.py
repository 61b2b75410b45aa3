"""How well does an abusive-language classifier carry over to other domains and languages?

These names are the whole public interface. Every submodule is internal.
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from xhate_ray.process import threads

if TYPE_CHECKING:
    from xhate_ray.api import plan, predictions, run, scores
    from xhate_ray.cli import main
    from xhate_ray.errors import XhateError
    from xhate_ray.predicting import load
    from xhate_ray.spec.experiment import Experiment

__all__ = ["Experiment", "XhateError", "load", "main", "plan", "predictions", "run", "scores"]

_MODULES = {
    "Experiment": "spec.experiment",
    "XhateError": "errors",
    "main": "cli",
    "load": "predicting",
}

threads.spin_briefly()  # This must run before torch loads, and every entry point passes here.
# ONNX Runtime reports its use to its maker, unless it finds this when it is imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")


def __getattr__(name: str) -> Any:
    # On demand, so that `models` and `training` import where only torch's own stack is installed.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES.get(name, 'api')}"), name)
