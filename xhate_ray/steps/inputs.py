"""What a step reads, how large that is, and what the step will cost."""

from dataclasses import dataclass
from typing import Any, Protocol


@dataclass(frozen=True)
class Input:
    """A model, data set or cue list at one exact version."""

    name: str
    version: str
    """The version is a hub revision or a content digest. It is empty before the first run."""


FORWARD_SHARE = 1 / 3  # The forward pass is a third of an update's arithmetic.


@dataclass(frozen=True)
class Cost:
    """The work and the disk that a step needs. The defaults stand for too little to count."""

    texts: tuple[float, float] = (0, 0)
    """The encoder reads at least the first number of texts, and likely at most the second."""
    fewest_evaluations: int = 1
    batch_size: int = 1
    data: str = ""
    """Steps that name the same data have texts of similar length."""
    tokens_a_text: float | None = None
    """The mean number of tokens in a text is guessed from characters until it is measured."""
    effort: float = 1
    """A token takes this share of the time that it takes in an update of the whole encoder."""
    weight_bytes: float = 0
    """The weights that the step trains take this many bytes."""
    kept_bytes: float = 0
    """This many bytes stay on disk, besides weights that are kept only if the step wins."""


class ModelSize(Protocol):
    @property
    def layers(self) -> int | None: ...

    @property
    def bytes(self) -> int: ...

    @property
    def finetuned_bytes(self) -> int: ...


class InputSizes(Protocol):
    """The sizes of a step's inputs. A count is a pair: the least, and the likely most."""

    def model(self, name: str) -> ModelSize: ...

    def texts(self, sets: tuple[Input, ...], /) -> tuple[int, int]: ...

    def tokens_a_text(self, sets: tuple[Input, ...], max_tokens: int, /) -> float | None: ...

    def sentences(self, corpus: Any, /) -> tuple[float, float]: ...
