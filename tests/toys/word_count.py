"""A toy step: count a training set's words. It belongs in `xhate_ray/steps/`."""

from dataclasses import dataclass

from xhate_ray.steps import Input, Step


@dataclass(frozen=True)
class WordCount(Step):
    kind = "word_count"
    stored_in = "word_counts"
    priority = 0
    needs_gpu = False
    runner = __name__
    noun, plural = "word count", "word counts"
    verb, activity = "count", "counting"

    data: Input

    @classmethod
    def beside(cls, groups, experiment):
        return dict.fromkeys(cls(data) for g in groups for data in g.candidates[0].train_data)

    @property
    def label(self):
        return f"words_{self.data.name}"


def run(step, work, target):
    words = sum(len(text.split()) for text in work.folder.texts(step.data.name).texts)
    (target / "words.txt").write_text(str(words))
    return {}
