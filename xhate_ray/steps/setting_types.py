"""The kinds of value that settings take, with the spellings that people use for them."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Final, Literal, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field

from xhate_ray.scoring.decision_settings import read_flag_rate
from xhate_ray.scoring.targets import Target

T = TypeVar("T")
HALF: Final = "half"
ALL: Final = "all"


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str | int | float | Path) else value


def _distinct(values: tuple[T, ...]) -> tuple[T, ...]:
    return tuple(dict.fromkeys(values))


def _lowered(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _text(value: Any) -> Any:
    return str(value).strip() if isinstance(value, str | Path) else value


def _nameable(path: T) -> T:
    text = str(path)
    if "\0" in text:
        raise ValueError("a path cannot hold a null character")
    try:
        os.fsencode(text)
    except UnicodeError:
        raise ValueError("this locale cannot spell it. Set PYTHONUTF8=1") from None
    return path


def _no_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("a number is needed")
    return value


def _rising(ends: tuple[float, ...]) -> tuple[float, ...]:
    if ends and (len(ends) != 2 or ends[0] >= ends[1]):
        raise ValueError("a range is two numbers, the lower one first")
    return ends


def _threshold(value: Any) -> Any:
    with suppress(ValueError, TypeError):
        if 0 < float(value) < 1:
            return float(value)
    if target := Target.read(str(value)):
        return str(target)
    if _lowered(value) != "dev":
        raise ValueError("write dev, a probability between 0 and 1, precision=0.9 or fpr=0.01")
    return "dev"


def _shots(value: Any) -> Any:
    if str(value).strip().isdecimal():
        return int(value)
    if _lowered(value) != ALL:
        raise ValueError("write a number of labels, or all")
    return ALL


def _layers(value: Any) -> Any:
    if str(value).strip().isdecimal():
        return int(value)
    if _lowered(value) != HALF:
        raise ValueError("write a number of layers, or half")
    return HALF


def _flag_rates(value: Any) -> Any:
    """Normalise and sort the flag rates, since they become part of a recipe's name."""
    entries = [f"{k}={v}" for k, v in value.items()] if isinstance(value, dict) else _listed(value)
    if not isinstance(entries, list | tuple):
        return value
    rates = {read_flag_rate(str(entry)) for entry in entries if _lowered(entry) != "none"}
    if len(dict(rates)) < len(rates):
        raise ValueError("it gives one language two rates")
    return [f"{language}={rate}".lstrip("=") for language, rate in sorted(rates)]


def _weights(value: Any) -> Any:
    """Normalise and sort entries such as `gahd=3`, since they become part of a recipe's name."""
    entries = [f"{k}={v}" for k, v in value.items()] if isinstance(value, dict) else _listed(value)
    if not isinstance(entries, list | tuple):
        return value
    weights = {}
    for entry in entries:
        name, _, weight = str(entry).lower().replace(" ", "").partition("=")
        if not (name and re.fullmatch(r"\d*\.?\d+", weight) and 0.01 <= float(weight) <= 100):
            raise ValueError("write SOURCE=WEIGHT, such as gahd=3, with a weight from 0.01 to 100")
        if name in weights:
            raise ValueError(f"it gives {name} two weights")
        weights[name] = f"{name}={float(weight):g}"
    return sorted(weights.values())


AnyCase, Number = BeforeValidator(_lowered), BeforeValidator(_no_boolean)
Many = Annotated[tuple[T, ...], BeforeValidator(_listed), AfterValidator(_distinct)]
Axis = Annotated[Many[T], Field(min_length=1)]
Range = Annotated[Many[T], AfterValidator(_rising)]
Name = Annotated[str, Field(min_length=1), AnyCase]
Location = Annotated[str, Field(min_length=1), BeforeValidator(_text), AfterValidator(_nameable)]
Folder = Annotated[Path, AfterValidator(_nameable)]
Count = Annotated[int, Field(ge=1, le=10**9), Number]
Seed = Annotated[int, Field(ge=0, lt=2**32), Number]
LearningRate = Annotated[float, Field(gt=0, lt=1), Number]
Share = Annotated[float, Field(ge=0, lt=1), Number]
Amount = Annotated[float, Field(gt=0, allow_inf_nan=False), Number]
Length = Annotated[int, Field(ge=8), Number]
Tally = Annotated[int, Field(ge=0, le=10**9), Number]
Threshold = Annotated[float | str, BeforeValidator(_threshold)]
Rate = Annotated[float, Field(gt=0, lt=1), Number]
Shots = Annotated[int | Literal["all"], BeforeValidator(_shots)]
FlagRates = Annotated[tuple[str, ...], BeforeValidator(_flag_rates)]
Weights = Annotated[tuple[str, ...], BeforeValidator(_weights)]
Layers = Annotated[int | Literal["half"], BeforeValidator(_layers)]
