"""Briefly fine-tune the lower layers of a sentence encoder, under a logistic head."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

from xhate_ray.steps.costs import FORWARD_SHARE, Cost, InputSizes
from xhate_ray.steps.few_shot import FewShot
from xhate_ray.steps.on_grid import OnGrid
from xhate_ray.steps.probe import LOGISTIC
from xhate_ray.steps.set_names import SetName

_FEWEST_UPDATES, _MOST_EPOCHS = 100, 5  # A small set is read more than once, unless epochs is set.
_DEV_TEXTS_OF_A_SOURCE = 150


@dataclass(frozen=True, kw_only=True)
class Filter(OnGrid):
    kind = "filter"
    stored_in = "filters"
    priority = 3
    needs_gpu = True
    runner = "xhate_ray.work.filter"
    noun, plural = "filter", "filters"

    layer: int
    frozen_layers: int
    prompt: str = field()  # It has no default, so that an empty one is in the key too.
    epochs: int
    """If this is 0, the size of the training set decides."""
    source_weights: tuple[tuple[str, float], ...]
    """These sources give so many times `source_texts`."""
    head: str = LOGISTIC
    interpolation: float = 1
    """The encoder keeps this share of what the fine-tuning has changed."""

    def texts_of_source(self, domain: str) -> int:
        return max(2, round(self.source_texts * dict(self.source_weights).get(domain, 1)))

    @property
    def dev_texts_of_a_source(self) -> int:
        return min(super().dev_texts_of_a_source, _DEV_TEXTS_OF_A_SOURCE)

    def epochs_of(self, texts: int) -> int:
        updates = max(1, -(-texts // self.batch_size))
        return self.epochs or min(_MOST_EPOCHS, -(-_FEWEST_UPDATES // updates))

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
        del values["folds"], values["fold"]
        weights = (f"{name}={weight:g}" for name, weight in self.source_weights)
        return values | {"source_weights": ", ".join(weights)}


@dataclass(frozen=True, kw_only=True)
class FilterRefit(FewShot):
    """A few-shot step that fits a second head to correct a filter's head."""

    kind = "filter-refit"
    needs_gpu = True
    learner = "xhate_ray.work.filter"
    verb, activity = "fit", "fitting"
    is_head = True

    parent: Filter

    @property
    def model_name(self) -> str:
        return self.parent.model.name
