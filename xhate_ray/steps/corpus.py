"""Sample the `rand` and `filt` sentences of one language, in one pass over a source."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from xhate_ray.steps import Cost, Input, Step, slug

if TYPE_CHECKING:
    from xhate_ray.schedule.sizes import Sizes
    from xhate_ray.store.records import Record

_BYTES_PER_SENTENCE = 250


@dataclass(frozen=True)
class Corpus(Step):
    kind = "corpus"
    stored_in = "corpora"
    priority = 0  # The longest chains first, so that a sweep does not end on one of them.
    needs_gpu = False
    runner = "xhate_ray.work.corpus"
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

    def cost(self, sizes: "Sizes") -> Cost:
        return Cost(kept_bytes=2 * self.sentences * _BYTES_PER_SENTENCE)

    def outcome(self, record: "Record") -> str:
        assert record.corpus
        return f"{record.corpus.kept:,} sentences from {record.corpus.lines_read:,} lines"

    def warnings(self, record: "Record") -> list[str]:
        assert record.corpus
        return record.corpus.warnings(self)
