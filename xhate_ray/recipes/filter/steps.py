"""Briefly fine-tune the lower layers of a sentence encoder, under a logistic head."""

from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

from xhate_ray.recipes.parts import Learner, Learning, Member, Trainable, Written
from xhate_ray.steps.candidate import LOGISTIC
from xhate_ray.steps.inputs import FORWARD_SHARE, Cost, InputSizes
from xhate_ray.steps.search import OnGrid
from xhate_ray.steps.set_names import SetName
from xhate_ray.work.facts import Facts

if TYPE_CHECKING:
    from xhate_ray.work.context import Work


@dataclass(frozen=True, kw_only=True)
class BriefFinetune(OnGrid, Trainable):
    """The defaults are what stored steps did, and never change. `recipe.py` has today's values."""

    kind = "filter"
    stored_in = "filters"
    priority = 3
    needs_gpu = True
    noun, plural = "filter", "filters"
    constants = (
        "reader",
        "head_lr",
        "warmup_share",
        "fewest_updates",
        "most_epochs",
        "most_dev_texts",
        "changed_share",
        "kind_weight",
    )

    layer: int
    frozen_layers: int
    prompt: str = field()  # It has no default, so that an empty one is in the key too.
    epochs: int = field(metadata={"zero": None})
    """If this is 0, the size of the training set decides."""
    source_weights: tuple[tuple[str, float], ...]
    """These sources give so many times `source_texts`."""
    head: str = LOGISTIC
    interpolation: float = 1
    """The encoder keeps this share of what the fine-tuning has changed."""
    head_lr: float = 1e-3
    warmup_share: float = 0.08
    fewest_updates: int = 100
    most_epochs: int = 5
    """Unless `epochs` is set, a small set is read up to so often, to make `fewest_updates`."""
    most_dev_texts: int = 150
    """Each source gives so many."""
    changed_share: float = 0
    """This share of the texts gets a change that is to say nothing of a label, such as a link."""
    kind_weight: float = 0.2
    """The loss of each kind of abuse counts so much, beside that of abuse itself."""

    def run(self, work: "Work") -> Facts:
        from xhate_ray.recipes.filter import training

        return training.run(self, work)

    def predict(self, work: "Work") -> None:
        from xhate_ray.recipes.filter import training

        training.predict(self, work)

    def export(self, member: Member) -> Written:
        from xhate_ray.recipes.filter import export

        return export.export(self, member)

    def texts_of_source(self, domain: str) -> int:
        return max(2, round(self.source_texts * dict(self.source_weights).get(domain, 1)))

    @property
    def dev_texts_of_a_source(self) -> int:
        return min(super().dev_texts_of_a_source, self.most_dev_texts)

    def epochs_of(self, texts: int) -> int:
        updates = max(1, -(-texts // self.batch_size))
        return self.epochs or min(self.most_epochs, -(-self.fewest_updates // updates))

    @property
    def variant(self) -> str:
        return f"layer{self.layer}-frozen{self.frozen_layers}"

    @property
    def ingredients(self) -> list[str]:
        trained = f"layers {self.frozen_layers + 1} to {self.layer} are briefly fine-tuned"
        phrases = [
            f"{trained}, and a logistic head reads the mean of a passage's tokens",
            *self.reader.phrases,
        ]
        if self.interpolation < 1:
            phrases.append(f"its layers keep {self.interpolation:.0%} of that fine-tuning's change")
        if self.source_texts:
            phrases.append(f"it learns from at most {self.source_texts:,} texts of a source")
        if self.source_weights:
            each = (f"{self.texts_of_source(name):,} for {name}" for name, _ in self.source_weights)
            phrases.append(f"that limit is {', '.join(each)}")
        return phrases

    @property
    def fair_comparison_key(self) -> Self:
        return replace(self, parent=None, lr=0, dropout=0, batch_size=0)

    def cost(self, sizes: InputSizes) -> Cost:
        least = most = 0
        for part in self.train_data:
            counts = sizes.texts((part,))
            if self.source_texts:
                limit = self.texts_of_source(SetName(part.name).domain)
                counts = min(counts[0], limit), min(counts[1], limit)
            least, most = least + counts[0], most + counts[1]
        model = sizes.model(self.model.name)
        kept = trained = 1.0
        if model.layers and self.layer:
            kept = self.layer / model.layers
            trained = (self.layer - self.frozen_layers) / model.layers
        return Cost(
            texts=(least * self.epochs_of(least), most * self.epochs_of(most)),
            batch_size=self.batch_size,
            data=self.train,
            tokens_a_text=sizes.tokens_a_text(self.train_data, self.max_tokens),
            effort=FORWARD_SHARE * kept + (1 - FORWARD_SHARE) * trained,
            weight_bytes=trained * model.finetuned_bytes,
        )

    def parameters(self) -> dict[str, Any]:
        values = super().parameters()
        weights = (f"{name}={weight:g}" for name, weight in self.source_weights)
        return values | {"source_weights": ", ".join(weights) or "equal"}


@dataclass(frozen=True, kw_only=True)
class BriefRefit(Learning):
    """A few-shot step that fits a second head to correct a filter's head."""

    kind = "filter-refit"
    needs_gpu = True
    verb, activity = "fit", "fitting"
    is_correction = True

    parent: BriefFinetune

    def learner(self, work: "Work") -> AbstractContextManager[Learner]:
        from xhate_ray.recipes.filter import training

        return training.learner(self, work)

    @property
    def model_name(self) -> str:
        return self.parent.model.name
