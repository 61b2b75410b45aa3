"""The function that Tune runs for every job. Its process is reused from trial to trial."""

import socket
import traceback
from collections.abc import Callable
from typing import Any

import ray
from ray import tune

from xhate_ray.errors import XhateError
from xhate_ray.store.folder import codec
from xhate_ray.store.records import Point
from xhate_ray.sweep.checks import problems_here
from xhate_ray.sweep.order import Expectation, Order

Execute = Callable[[Order, Callable[[Point], None]], None]


class TrialError(Exception):
    """The job itself failed, so running it again would not help. Its arguments: cause, details."""


class UnfitNodeError(Exception):
    """The job would succeed on another node. Its arguments: the node's id, what is wrong."""


def train(order: Order, log: Callable[[Point], None]) -> None:
    from xhate_ray.sweep.execution import execute  # torch: the driver never imports it.

    execute(order, log)


def trainable(expected: Expectation, execute: Execute) -> Callable[[dict[str, Any]], None]:
    def trial(config: dict[str, Any]) -> None:
        order: Order = codec(Order).validate_json(config["order"])
        # This node may have joined after the driver's own checks.
        if problems := problems_here(expected, gpus=int(order.slot.gpu and execute is train)):
            raise UnfitNodeError(ray.get_runtime_context().get_node_id(), " ".join(problems))
        tune.report({"host": socket.gethostname()})
        try:
            execute(order, lambda point: tune.report({"point": point}))
        except Exception as error:
            raise TrialError(_cause(error), traceback.format_exc()) from None

    return trial


def _cause(error: Exception) -> str:
    message = str(error).strip().partition("\n")[0]
    if "No space left" in message or "quota exceeded" in message:
        return "the disk is full. Make room, and run the same command again."
    if isinstance(error, MemoryError) or "out of memory" in message or "allocate memory" in message:
        return (
            f"out of memory. Raise --accumulation-steps, or lower --max-tokens. {message}".strip()
        )
    return message if isinstance(error, XhateError) else f"{type(error).__name__}: {message}"
