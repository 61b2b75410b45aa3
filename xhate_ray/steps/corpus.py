"""Sample the `rand` and `filt` sentences of one language, in one pass over a source."""

from dataclasses import dataclass

from xhate_ray.steps import Step, slug
from xhate_ray.steps.inputs import Cost, Input, InputSizes

_BYTES_PER_SENTENCE = 250


@dataclass(frozen=True)
class Corpus(Step):
    kind = "corpus"
    stored_in = "corpora"
    priority = 0  # A corpus starts the longest chain of steps, so it goes first.
    needs_gpu = False
    noun, plural = "corpus", "corpora"
    verb, activity = "read", "reading"

    language: str
    source: Input
    column: str
    cues: Input
    match_prefixes: bool
    sentences: int
    max_read_mb: float
    excluded: tuple[Input, ...]
    seed: int

    @property
    def label(self) -> str:
        return f"corpus-{slug(self.language)}"

    def cost(self, sizes: InputSizes) -> Cost:
        return Cost(kept_bytes=2 * self.sentences * _BYTES_PER_SENTENCE)
