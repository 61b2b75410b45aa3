"""Train a classifier from a pretrained model, or from its adapted `parent`."""

from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

from xhate_ray.reading.reader import PROTOCOL
from xhate_ray.recipes.paper.options import TrainingOptions
from xhate_ray.recipes.parts import Learner, Learning, Member, Trainable, Written
from xhate_ray.steps import slug
from xhate_ray.steps.candidate import LINEAR
from xhate_ray.steps.few_shot import FOLDS
from xhate_ray.steps.inputs import Cost, InputSizes
from xhate_ray.steps.search import OnGrid
from xhate_ray.work.facts import Facts

if TYPE_CHECKING:
    from xhate_ray.work.context import Work


_EPOCHS, _FEWEST_UPDATES, _LARGEST_BATCH = 4, 10, 16  # These are for a continuation.
_PATIENCES_AT_MOST = 3  # A trial seldom finds a better dev score later than two patiences in.


@dataclass(frozen=True, kw_only=True)
class Finetune(OnGrid, Trainable):
    kind = "finetune"
    stored_in = "finetunes"
    priority = 3
    needs_gpu = True
    noun, plural = "fine-tune", "fine-tunes"

    eval_every: int = field(metadata={"zero": "epoch"})
    """The step evaluates after this many updates, or once an epoch if this is 0."""
    patience: int
    max_evaluations: int
    options: TrainingOptions = field(default=TrainingOptions(), metadata={"alias": "regimen"})

    def run(self, work: "Work") -> Facts:
        from xhate_ray.recipes.paper import training

        return training.run(self, work)

    def predict(self, work: "Work") -> None:
        from xhate_ray.recipes.paper import training

        training.predict(self, work)

    def export(self, member: Member) -> Written:
        from xhate_ray.recipes.paper import export

        return export.export(self, member)

    @property
    def variant(self) -> str:
        return "-".join(filter(None, [self.options.label, self.reader.label]))

    @property
    def ingredients(self) -> list[str]:
        return [*self.options.phrases, *(self.reader.phrases if self.reader != PROTOCOL else ())]

    @property
    def group_label(self) -> str:
        head = "" if self.head == LINEAR else self.head
        return "_".join(filter(None, [self.start_label, head, slug(self.train), self.variant]))

    @property
    def protocol_settings(self) -> dict[str, int]:
        settings = {"max_tokens": self.max_tokens, "folds": self.folds}
        if not self.eval_every and self.patience == self.max_evaluations:
            return settings | {"epochs": self.patience}
        stopping = {"patience": self.patience, "max_evaluations": self.max_evaluations}
        return settings | stopping | {"eval_every": self.eval_every}

    @property
    def fair_comparison_key(self) -> Self:
        plain = replace(self, parent=None, options=TrainingOptions(), reader=PROTOCOL)
        return replace(plain, lr=0, dropout=0, batch_size=0)

    def cost(self, sizes: InputSizes) -> Cost:
        if self.eval_every:
            least = most = self.eval_every * self.batch_size  # Texts between two evaluations.
        else:
            least, most = sizes.texts(self.train_data)
            if limit := self.source_texts * len(self.train_data):
                least, most = min(least, limit), min(most, limit)
        fewest = min(self.patience + 1, self.max_evaluations)
        evaluations = min(_PATIENCES_AT_MOST * self.patience, self.max_evaluations)
        return Cost(
            texts=(least * fewest, most * evaluations),
            fewest_evaluations=fewest,
            batch_size=self.batch_size,
            data=self.train,
            tokens_a_text=sizes.tokens_a_text(self.train_data, self.max_tokens),
            weight_bytes=sizes.model(self.model.name).finetuned_bytes,
        )

    def parameters(self) -> dict[str, Any]:
        values = super().parameters()
        del values["options"]
        return values | asdict(self.options)


@dataclass(frozen=True, kw_only=True)
class Continuation(Learning):
    """Further training of a fine-tune, at its own learning rate and on a fixed schedule."""

    kind = "continuation"
    needs_gpu = True
    is_correction = False

    parent: Finetune

    def learner(self, work: "Work") -> AbstractContextManager[Learner]:
        from xhate_ray.recipes.paper import training

        return training.learner(self, work)

    @property
    def model_name(self) -> str:
        return self.parent.model.name

    @property
    def batch_size(self) -> int:
        return min(self.parent.batch_size, _LARGEST_BATCH)

    def updates(self, texts: int) -> int:
        return max(_FEWEST_UPDATES, _EPOCHS * -(-texts // self.batch_size))

    def cost(self, sizes: InputSizes) -> Cost:
        trainings = (FOLDS if self.cross_validated else 1) * (1 + FOLDS if self.target else 1)
        texts = trainings * self.updates(self.shots) * self.batch_size
        weight_bytes = sizes.model(self.model_name).finetuned_bytes
        return Cost(
            texts=(texts, texts),
            batch_size=self.batch_size,
            data=self.data.name,
            tokens_a_text=sizes.tokens_a_text((self.data,), self.parent.max_tokens),
            weight_bytes=weight_bytes,
            kept_bytes=weight_bytes if self.keeps_weights else 0,
        )
