"""What a recipe's exporter is given, and what it gives back.

`Recipe.exporter` names a module with `export(member)`. That writes one model's weights into
`member.target`, at least as `head.safetensors`. The tokenizer and the manifest are added for it.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Required, TypedDict

from xhate_ray.export.choice import Choice
from xhate_ray.steps.candidate import Candidate


@dataclass(frozen=True)
class Member:
    """One model of an export: the only one, or one of an ensemble."""

    choice: Choice
    step: Candidate
    start: Path
    """This folder holds the checkpoint that the step began from."""
    weights: Path
    """These are the step's weights, or those of the few-shot run that takes its place."""
    target: Path


class Written(TypedDict, total=False):
    kind: Required[str]
    """The kind names the module that runs the model. See `predicting.networks`."""
    takes_offsets: bool
    """Whether the model tells languages apart, so that each can be given an offset."""
    usage: str
    """This part of the card shows use from other libraries. `{folder}` is a member's folder."""
