"""How long the open jobs will take: the texts that each will train on, at a measured speed.

A plan goes by this machine's earlier sweeps, and gives a range. A running sweep goes by its own
steps, and gives the likely value.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from statistics import fmean
from typing import NamedTuple

from xhate_ray.schedule.backlog import Backlog
from xhate_ray.schedule.display import duration
from xhate_ray.schedule.finished import Spent
from xhate_ray.schedule.sizes import Sizes
from xhate_ray.schedule.throughputs import Concurrency, Throughput, guessed, measure, remembered
from xhate_ray.steps import Step
from xhate_ray.steps.inputs import Cost
from xhate_ray.work.facts import Evaluation

_LARGE_ON_CPUS = 1e6  # A number of texts trained on, which takes about half a day on two cores.
_SECONDS_TO_START = 30  # Starting Ray and writing the report take this long.
_SECONDS_A_JOB = 0.5  # Tune and MLflow add this to each job.
# Without measurements, assume a base-sized encoder and texts between a tweet and a comment.
_LAYER_WEIGHTS, _TOKENS_A_TEXT = 86_000_000, (25.0, 90.0)
_NOISE, _OTHER_MODEL = 1.25, 2.0  # An estimate may be off by these factors, in either direction.


@dataclass(frozen=True)
class Forecast:
    hours: tuple[float, float]
    gpu_hours: tuple[float, float] | None
    measured_on: str


class Seconds(NamedTuple):
    low: float
    likely: float
    high: float


class Estimator:
    def __init__(self, speeds: list[Throughput], lengths: list[Throughput], sizes: Sizes) -> None:
        """Take speeds from `speeds`, and text lengths from `lengths`, which suit any hardware."""
        self._sizes = sizes
        self._tokens_a_text = {one.data: one.tokens_a_text for one in lengths}
        alike = defaultdict(list)
        for one in speeds:
            alike[one.kind, one.layer_weights, one.data].append(one)
        self._speeds = [_mean(some) for some in alike.values()]
        self._nearest = cache(self._find_nearest)

    def seconds(self, step: Step, cost: Cost) -> Seconds:
        weights = self._sizes.model(step.model_name).layer_weights or _LAYER_WEIGHTS
        speed, is_similar = self._nearest(step.kind, weights, cost.data)
        a_token = speed.seconds_a_token * weights / (speed.layer_weights or _LAYER_WEIGHTS)
        a_token *= cost.effort
        least, most = cost.texts
        length = speed.tokens_a_text
        shortest, longest = min(length, *_TOKENS_A_TEXT), max(length, *_TOKENS_A_TEXT)
        if cost.data in self._tokens_a_text:
            shortest = longest = length = self._tokens_a_text[cost.data]
        elif cost.tokens_a_text:
            shortest = longest = length = cost.tokens_a_text
        texts = (least + most) / 2
        if (speed.kind, speed.data) == (step.kind, cost.data):
            # A measured step on the same data shows when early stopping ends the training.
            texts = min(max(least, speed.texts), most)
        fixed = speed.seconds_to_start_and_end
        uncertainty = _NOISE if is_similar else _NOISE * _OTHER_MODEL
        return Seconds(
            low=(least * shortest * a_token + fixed) / uncertainty,
            likely=texts * length * a_token + fixed,
            high=(most * longest * a_token + fixed) * uncertainty,
        )

    def _find_nearest(self, kind: str, weights: float, data: str) -> tuple[Throughput, bool]:
        """Return the closest measurement, and whether its kind of step and model size match."""

        def likeness(speed: Throughput) -> tuple[bool, bool, bool, float]:
            same_size = abs(speed.layer_weights / weights - 1) < 0.1
            return speed.kind == kind, same_size, speed.data == data, speed.measured

        best = max(self._speeds, key=likeness)
        return best, all(likeness(best)[:2])


def forecast(backlog: Backlog, sizes: Sizes, device: str) -> Forecast | None:
    """Forecast the open jobs' time on the hardware of this machine's latest sweep, if any."""
    if not (speeds := _latest_speeds(backlog, device)):
        return None
    latest, estimates = speeds[-1], _estimates(backlog, sizes, speeds)
    lows, highs = [one.low / 3600 for one in estimates], [one.high / 3600 for one in estimates]
    slots, sharing = max(1, latest.place.slots), latest.place.trials_per_gpu
    hours = round(_side_by_side(lows, slots), 4), round(_side_by_side(highs, slots), 4)
    gpu_hours = (round(sum(lows) / sharing, 4), round(sum(highs) / sharing, 4)) if sharing else None
    return Forecast(hours, gpu_hours, f"{latest.hardware}, {slots} at a time")


def expectation(backlog: Backlog, sizes: Sizes, device: str, may_have_gpus: bool) -> str:
    """Return the sentence in which a run announces how long it expects to take."""
    measured = _latest_speeds(backlog, device)
    has_gpu = device == "gpu" or (device == "auto" and may_have_gpus)
    speeds = measured or [guessed(has_gpu, _LAYER_WEIGHTS)]
    estimates, latest = _estimates(backlog, sizes, speeds), speeds[-1]
    slots = max(1, latest.place.slots)
    fixed = _SECONDS_TO_START + _SECONDS_A_JOB * len(backlog.queue.open)
    low, likely, high = (
        duration(fixed + _side_by_side([one[column] for one in estimates], slots))
        for column in range(len(Seconds._fields))
    )
    basis = f"at rates measured on {latest.hardware}, {slots} at a time"
    if not measured:
        basis = f"by a first guess for {latest.hardware}"
    return (
        f"It expects to take about {likely}{'' if low == high else f' ({low} to {high})'}, {basis}."
    )


def _latest_speeds(backlog: Backlog, device: str) -> list[Throughput]:
    """Return the speeds of the hardware last used here as this kind of device, newest last."""
    known = sorted(remembered(backlog.folder), key=lambda one: one.measured)
    on_device = [t for t in known if device in ("auto", "gpu" if t.place.trials_per_gpu else "cpu")]
    return [one for one in on_device if one.hardware == on_device[-1].hardware]


def _estimates(backlog: Backlog, sizes: Sizes, speeds: list[Throughput]) -> list[Seconds]:
    estimator = Estimator(speeds, remembered(backlog.folder), sizes)
    return [estimator.seconds(step, cost) for step, cost in trainings(backlog, sizes)]


def seconds_left(
    backlog: Backlog,
    sizes: Sizes,
    paces: Mapping[str, Evaluation],
    slots: int,
) -> float | None:
    """Estimate the time left. `paces` maps each running step's key to its latest report."""
    jobs = backlog.queue.open
    projected = {key: _projected(jobs[key].step, pace) for key, pace in paces.items()}
    spent = [*backlog.finished.spent.values(), *projected.values()]
    speeds = measure(spent, sizes, Concurrency(slots, 0))
    steps = [
        (step, cost) for step, cost in trainings(backlog, sizes) if step.key not in backlog.given_up
    ]
    if not speeds or not slots or (jobs and not steps):
        return None
    estimator = Estimator(speeds, speeds, sizes)
    left = []
    for step, cost in steps:
        if step.key in projected:
            left.append(max(0, projected[step.key].seconds - paces[step.key]["seconds"]))
        else:
            left.append(estimator.seconds(step, cost).likely)
    return _side_by_side(left, slots)


def is_large_for_cpus(backlog: Backlog, sizes: Sizes) -> bool:
    return (
        sum(cost.texts[0] * cost.effort for _, cost in trainings(backlog, sizes)) > _LARGE_ON_CPUS
    )


def trainings(backlog: Backlog, sizes: Sizes) -> Iterator[tuple[Step, Cost]]:
    """Yield each open step that runs an encoder, with its cost. All other work is short."""
    for job in backlog.queue.open.values():
        step, group = job.step, backlog.group_of(job.step)
        cost = step.cost(sizes)
        least, most = cost.texts
        if group and group.search.grace:  # It may be pruned, or never start.
            share = min(1, group.search.grace / cost.fewest_evaluations)
            cost = replace(cost, texts=(least * share if backlog.is_first_seed(step) else 0, most))
        if most and job.action != "predict":
            yield step, cost


def _projected(step: Step, pace: Evaluation) -> Spent:
    """Project a running step's totals, assuming that no better dev score extends it."""
    scale = pace["horizon"] / pace["update"]
    seconds = pace["seconds"] * scale
    return Spent(step, seconds, seconds, int(pace["horizon"]), int(pace["tokens"] * scale))


def _side_by_side(times: list[float], slots: int) -> float:
    return max([sum(times) / slots, *times])


def _mean(speeds: list[Throughput]) -> Throughput:
    return replace(
        max(speeds, key=lambda one: one.measured),
        seconds_a_token=fmean(one.seconds_a_token for one in speeds),
        seconds_to_start_and_end=fmean(one.seconds_to_start_and_end for one in speeds),
        texts=fmean(one.texts for one in speeds),
    )
