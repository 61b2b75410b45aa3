"""A toy step: count a training set's words. It belongs in `xhate_ray/recipes/`."""

from dataclasses import dataclass

from xhate_ray.recipes.parts import Runnable
from xhate_ray.steps.inputs import Input


@dataclass(frozen=True)
class WordCount(Runnable):
    kind = "word_count"
    stored_in = "word_counts"
    priority = 0
    needs_gpu = False
    noun, plural = "word count", "word counts"
    verb, activity = "count", "counting"

    data: Input

    @classmethod
    def for_plan(cls, training_sets, settings):
        return dict.fromkeys(cls(data) for parts in training_sets.values() for data in parts)

    @property
    def label(self):
        return f"words_{self.data.name}"

    def run(self, work):
        words = sum(len(text.split()) for text in work.folder.texts(self.data.name).texts)
        (work.target / "words.txt").write_text(str(words))
        return {}
