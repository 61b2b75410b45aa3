"""The function that Tune runs for every job.

Its process is reused from trial to trial, unless it raises an error.
"""

import re
import socket
import traceback
from collections.abc import Callable
from typing import Any

import ray
from ray import tune

from xhate_ray import worker
from xhate_ray.cluster import card_check
from xhate_ray.cluster.checks import Expectation, problems_here
from xhate_ray.errors import XhateError, first_line, is_out_of_memory
from xhate_ray.files.json_files import codec
from xhate_ray.process import heartbeat
from xhate_ray.schedule.queue import Order
from xhate_ray.schedule.silence import SECONDS_BETWEEN_SIGNS
from xhate_ray.work.facts import Evaluation
from xhate_ray.worker import Execute

_FROM_A_GPU = re.compile(r"\b(CUDA|cuDNN|CUDNN|CUBLAS|HIP)(\b|_)")


class TrialError(Exception):
    """The job itself failed, so a retry would not help. The arguments are cause and details."""


class GpuError(Exception):
    """Either the job or its card is at fault. The arguments are cause and details."""


class UnfitCardError(Exception):
    """The job would succeed on another card. The argument says what is wrong with this one."""


class UnfitNodeError(Exception):
    """The job would succeed on another node. The arguments are this node's id and its problem."""


def trainable(expected: Expectation, execute: Execute) -> Callable[[dict[str, Any]], None]:
    def trial(config: dict[str, Any]) -> None:
        with heartbeat.listening(heartbeat.Heartbeat(_report_life, SECONDS_BETWEEN_SIGNS)):
            _run(codec(Order).validate_json(config["order"]), expected, execute)

    return trial


def _run(order: Order, expected: Expectation, execute: Execute) -> None:
    node_id, host = ray.get_runtime_context().get_node_id(), socket.gethostname()
    if order.slot.gpu:  # If the card is set aside, the driver keeps the trial waiting here.
        tune.report({"card": str(ray.get_gpu_ids()[0]), "node_id": node_id, "host": host})
    # This node may have joined after the driver's own checks.
    if problems := problems_here(expected):
        raise UnfitNodeError(node_id, " ".join(problems))
    uses_card = order.slot.gpu and execute is worker.execute
    if uses_card and (problem := card_check.problem_of_own_card()):
        raise UnfitCardError(problem)
    heartbeat.forget_pace()  # The card's check has trained a tiny model.
    tune.report({"began_on": host})
    try:
        execute(order, _report_point)
    except Exception as error:
        raise _classified(error, order) from None


def _report_point(point: Evaluation) -> None:
    with heartbeat.pause():  # `tune.report` blocks until the driver has taken the result.
        tune.report({"point": point})


def _report_life(next_within_seconds: float) -> None:
    tune.report({"next_within": next_within_seconds})


def _classified(error: Exception, order: Order) -> Exception:
    message = first_line(error)
    if not order.slot.gpu or isinstance(error, XhateError) or not _FROM_A_GPU.search(message):
        return TrialError(_cause(error, order), traceback.format_exc())
    has_card_alone = order.slot.trials_per_gpu == 1
    if "out of memory" in message and has_card_alone and card_check.others_hold_its_memory():
        return UnfitCardError("another program holds its memory.")
    return GpuError(_cause(error, order), traceback.format_exc())


def _cause(error: Exception, order: Order) -> str:
    message = first_line(error)
    if "No space left" in message or "quota exceeded" in message:
        path = getattr(error, "filename", None) or order.out
        return f"the disk is full. Make room for {path}, and run the same command again."
    if is_out_of_memory(error):
        return (
            f"out of memory. Raise --accumulation-steps, or lower --max-tokens. {message}".strip()
        )
    return message if isinstance(error, XhateError) else f"{type(error).__name__}: {message}"
