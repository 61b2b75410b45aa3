"""A step of any kind, as a field of something that is stored as JSON."""

from functools import cache
from typing import Annotated, Any

from pydantic import PlainSerializer, PlainValidator

import xhate_ray.recipes.known
import xhate_ray.steps.baseline  # noqa: F401  A kind is known once it has been imported.
from xhate_ray.files.json_files import codec
from xhate_ray.steps import Step
from xhate_ray.steps.candidate import Candidate


@cache
def kinds() -> dict[str, type[Step]]:
    """Return every kind of step by its name."""
    return Step.kinds()


def _dumped(step: Step) -> dict[str, Any]:
    kind: Any = type(step)
    return {"kind": step.kind, **codec(kind).dump_python(step, mode="json", by_alias=True)}


def _loaded(value: Any) -> Any:
    kind: Any = kinds().get(str(value.get("kind"))) if isinstance(value, dict) else None
    if kind is None:
        raise ValueError("this xhate-ray has no such kind of step")
    return codec(kind).validate_python(value)


StoredStep = Annotated[Step, PlainValidator(_loaded), PlainSerializer(_dumped)]
StoredCandidate = Annotated[Candidate, PlainValidator(_loaded), PlainSerializer(_dumped)]
