"""What the rest of a plan will cost, from the rates of steps that this machine has driven."""

import socket
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from xhate_ray.backlog import Backlog
from xhate_ray.errors import XhateError
from xhate_ray.files import cache_folder
from xhate_ray.plans import Pins
from xhate_ray.pretrained import Pretrained
from xhate_ray.steps import Finetune, Mlm, slug
from xhate_ray.store.folder import ResultsFolder, read_json, write_json

# Where nothing has been measured or read yet: a base-sized encoder, and from tweets to comments.
_LAYER_WEIGHTS, _TOKENS_A_TEXT, _TEXTS_AN_EPOCH = 86e6, (25.0, 90.0), (2_000, 20_000)
_PATIENCES_AT_MOST = 3  # A trial seldom finds a better dev score later than two patiences in.
_NOISE, _OTHER_MODEL = 1.25, 2.0  # Factors either way.
_BYTES_A_SENTENCE = 100


@dataclass(frozen=True)
class Place:
    slots: int
    trials_per_gpu: int
    """0 on CPUs."""


@dataclass(frozen=True)
class Rate:
    measured: float
    hardware: str
    place: Place
    kind: str
    layer_weights: int
    data: str
    tokens_a_text: float
    seconds_a_token: float
    """Evaluations included."""
    seconds_to_start_and_end: float


@dataclass(frozen=True)
class Forecast:
    hours: tuple[float, float]
    gpu_hours: tuple[float, float] | None
    measured_on: str


def remember(backlog: Backlog, since: float, place: Place) -> None:
    """Note the rates of the steps that ran since then, for this folder and for any other."""
    folder, rates = backlog.folder, _rates(backlog.folder)
    models = folder.pins().models
    for step in folder.finished([*backlog.plan.mlm_runs, *backlog.plan.finetunes]):
        record = folder.record(step)
        training = record.training
        if isinstance(step, Mlm | Finetune) and training and record.started >= since:
            rates.append(
                Rate(
                    measured=record.started,
                    hardware=record.hardware,
                    place=place,
                    kind=step.kind,
                    layer_weights=models[step.model.name].layer_weights,
                    data=_data(step),
                    tokens_a_text=training.tokens / (training.updates * step.batch_size),
                    seconds_a_token=training.seconds / training.tokens,
                    seconds_to_start_and_end=record.seconds - training.seconds,
                )
            )
    rates.sort(key=lambda rate: rate.measured)
    latest = {(r.hardware, r.place, r.kind, r.layer_weights, r.data): r for r in rates}
    for file in _files(folder):
        with suppress(OSError):  # A forecast is not worth a failed sweep.
            write_json(file, [*latest.values()])


def forecast(
    backlog: Backlog, pins: Pins, models: Mapping[str, Pretrained], device: str
) -> Forecast | None:
    """For the hardware of the latest sweep. Reading corpora is left out."""
    known = _rates(backlog.folder)
    on_device = [r for r in known if device in ("auto", "gpu" if r.place.trials_per_gpu else "cpu")]
    if not on_device:
        return None
    latest = max(on_device, key=lambda rate: rate.measured)
    rates = [r for r in on_device if r.hardware == latest.hardware]
    tokens_a_text = {rate.data: (rate.tokens_a_text,) * 2 for rate in known}
    lows, highs = [0.0], [0.0]
    for step, least, most in texts_to_train(backlog, pins):
        model, data = models.get(step.model.name), _data(step)
        weights = (model and model.layer_weights) or _LAYER_WEIGHTS
        rate, is_like = _nearest(rates, step.kind, weights, data)
        seconds = rate.seconds_a_token * weights / (rate.layer_weights or _LAYER_WEIGHTS)
        doubt = _NOISE * (1 if is_like else _OTHER_MODEL)
        shortest, longest = tokens_a_text.get(data, _TOKENS_A_TEXT)
        lows.append((least * shortest * seconds + rate.seconds_to_start_and_end) / doubt / 3600)
        highs.append((most * longest * seconds + rate.seconds_to_start_and_end) * doubt / 3600)
    slots, sharing = max(1, latest.place.slots), latest.place.trials_per_gpu
    low, high = (round(max(sum(hours) / slots, *hours), 4) for hours in (lows, highs))
    gpu_hours = (round(sum(lows) / sharing, 4), round(sum(highs) / sharing, 4)) if sharing else None
    return Forecast((low, high), gpu_hours, f"{latest.hardware}, {slots} at a time")


def texts_to_train(backlog: Backlog, pins: Pins) -> Iterator[tuple[Mlm | Finetune, float, float]]:
    """Each open step, with the least and the likely most texts that its updates will hold."""
    folder = backlog.folder

    @cache
    def size(names: tuple[str, ...]) -> tuple[int, int]:
        if not all(folder.texts_file(name).exists() for name in names):
            return _TEXTS_AN_EPOCH
        return (len(folder.texts(*names).labels),) * 2

    for job in backlog.open.values():
        step, group = job.step, backlog.group_of(job.step)
        if isinstance(step, Mlm):
            least, most = _sentences(folder, pins, step)
            yield step, least * step.epochs, most * step.epochs
        elif isinstance(step, Finetune) and group and job.action != "predict":
            between = (step.eval_every * step.batch_size,) * 2
            least, most = between if step.eval_every else size(group.train.train_parts)
            fewest = min(step.patience + 1, step.max_evaluations)
            if group.search.grace:
                fewest = min(fewest, group.search.grace) * backlog.is_scout(step)
            evaluations = min(_PATIENCES_AT_MOST * step.patience, step.max_evaluations)
            yield step, least * fewest, most * evaluations


def _sentences(folder: ResultsFolder, pins: Pins, step: Mlm) -> tuple[float, float]:
    corpus = step.parent
    if folder.of(corpus).exists() and (facts := folder.record(corpus).corpus):
        return facts.kept, facts.kept
    most, source = corpus.sentences, Path(pins.corpora[corpus.language].location)
    if source.is_file():  # Few of a file's sentences hold a cue.
        most = min(most, source.stat().st_size // _BYTES_A_SENTENCE)
        return most / 100, most
    return most, most


def _nearest(rates: list[Rate], kind: str, weights: float, data: str) -> tuple[Rate, bool]:
    """And whether it is of the same kind of step and size of model."""

    def likeness(rate: Rate) -> tuple[bool, bool, bool, float]:
        same_size = abs(rate.layer_weights / weights - 1) < 0.1
        return rate.kind == kind, same_size, rate.data == data, rate.measured

    best = max(rates, key=likeness)
    return best, all(likeness(best)[:2])


def _data(step: Mlm | Finetune) -> str:
    return step.train if isinstance(step, Finetune) else step.parent.label


def _rates(folder: ResultsFolder) -> list[Rate]:
    rates: list[Rate] = []
    for file in _files(folder):
        with suppress(OSError, XhateError):
            rates += read_json(file, list[Rate])
    return rates


def _files(folder: ResultsFolder) -> list[Path]:
    """Named after the machine, since homes and results folders are often shared."""
    name = f"{slug(socket.gethostname())}.json"
    return [cache_folder() / "rates" / name, folder.path / "rates" / name]
