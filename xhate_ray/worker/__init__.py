"""What a worker does with a job: read from the results folder, work, and publish to it."""

from collections.abc import Callable

from xhate_ray.schedule.queue import Order
from xhate_ray.work.facts import Evaluation

Log = Callable[[Evaluation], None]
Execute = Callable[[Order, Log], None]


def execute(order: Order, log: Log) -> None:
    from xhate_ray.worker import jobs  # It imports torch, which the driver never does.

    jobs.execute(order, log)
