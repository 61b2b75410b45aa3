"""The settings and constants of the recipe, and the candidates that it plans."""

import itertools
from collections.abc import Collection, Iterator
from typing import Annotated, ClassVar

from pydantic import Field

from xhate_ray.errors import XhateError, check_names
from xhate_ray.pretrained import QUICK_MODEL, Pretrained
from xhate_ray.reading.glossary import read_glossary
from xhate_ray.reading.reader import Reader
from xhate_ray.recipes.filter.steps import BriefFinetune, BriefRefit
from xhate_ray.recipes.grid import GridRecipe, GridSettings
from xhate_ray.recipes.recipe import Start, check_depth
from xhate_ray.recipes.settings import MlmSettings, RecipeSettings, SentenceEncoderSettings
from xhate_ray.steps.setting_types import HALF, Number, Weights

_USUAL_WEIGHTS = {
    **{"gahd": 3.0, "phrasebook": 2.0},  # They name groups in harmless texts too.
    **dict.fromkeys(("davidson", "mlma", "rushold"), 0.5),  # They are biased or noisy.
    "phrasebook.kinds": 4.0,  # It has most of the threats, and its sentences are short.
    **{"toxicspans": 1.5, "edos": 0.75, "crowdcounter": 1.5, "ntrex": 2.0},  # They have one class.
    "newsro": 0.5,  # Its texts are long.
}
_INTERPOLATION_OF_A_JOIN = 0.6


class FilterSettings(SentenceEncoderSettings, GridSettings, MlmSettings, RecipeSettings):
    title = "the filter recipe"

    source_weights: Weights = ()
    """Let a joined set give so many times max_source_texts, as in posts=4. Some built-in sets
    have weights of their own."""
    interpolation: Annotated[float, Field(gt=0, le=1), Number] | None = None
    """Keep this share of what fine-tuning changes in the encoder. Less serves other languages, and
    more the training sets' own. By default 0.6 for joined sets, and 1 for a single one."""


class Filter(GridRecipe):
    kind = "filter"
    Settings = FilterSettings
    # docs/filter.md says how these were chosen.
    defaults: ClassVar = {
        "models": (QUICK_MODEL,),
        "max_tokens": 96,
        "max_source_texts": 1400,
        "lr": (3e-5,),
        "dropout": (0.0,),
        "threshold": 0.55,
    }
    named_by = ("layer", "freeze_layers", "source_weights", "interpolation")
    # With the discount of `quick`, a few calm sentences would outweigh an insult.
    reader = Reader(
        "sentences",
        cleans=True,
        respells=True,
        as_displayed=True,
        context_tokens=24,
        length_discount=0.1,
        glossary=read_glossary(),
    )
    is_brief = True
    learns_kinds = True
    few_shot = BriefRefit

    settings: FilterSettings

    def candidates(self, start: Start) -> Iterator[BriefFinetune]:
        settings, weights = self.settings, self._weights(start)
        usual_interpolation = _INTERPOLATION_OF_A_JOIN if start.train.is_balanced else 1
        for (suggestion, point), seed in itertools.product(self.points, sorted(settings.seeds)):
            yield BriefFinetune(
                model=start.model,
                parent=start.parent,
                train=start.train.name,
                train_data=start.train_data,
                dev_data=start.dev_data,
                **point._asdict(),
                seed=seed,
                suggestion=suggestion,
                layer=settings.layer_of(start.pretrained),
                frozen_layers=self._frozen_layers(start.pretrained),
                prompt=settings.prompt_of(start.pretrained),
                epochs=settings.epochs or 0,
                source_weights=weights,
                interpolation=float(settings.interpolation or usual_interpolation),
                head_lr=1e-3,
                warmup_share=0.08,
                fewest_updates=100,
                most_epochs=5,
                most_dev_texts=150,
                changed_share=0.4,
                kind_weight=0.2,
                max_tokens=settings.max_tokens,
                precision=settings.precision,
                metric=settings.metric or start.train.metric,
            )

    def check_sources(self, sources: Collection[str]) -> None:
        names = (entry.partition("=")[0] for entry in self.settings.source_weights)
        check_names("joined set in source_weights", names, sources)

    def check_model(self, name: str, model: Pretrained) -> None:
        check_depth(name, model, "--layer", self.settings.layer)
        layer, frozen = self.settings.layer_of(model), self._frozen_layers(model)
        if frozen >= layer:
            raise XhateError(
                f"--freeze-layers {frozen} leaves none of the {layer} layers that are kept of "
                f"{name} to train. For a frozen encoder, pass --recipe quick."
            )

    def _frozen_layers(self, model: Pretrained | None) -> int:
        frozen = self.settings.freeze_layers
        return self.settings.layer_of(model) // 2 if frozen == HALF else frozen

    def _weights(self, start: Start) -> tuple[tuple[str, float], ...]:
        if not start.train.is_balanced:
            return ()
        entries = (entry.split("=") for entry in self.settings.source_weights)
        stated = {name: float(weight) for name, weight in entries}
        weights = {}
        for part in start.train.train_parts:
            usual = _USUAL_WEIGHTS.get(part.edition, _USUAL_WEIGHTS.get(part.domain, 1))
            weights[part.domain] = stated.get(part.domain, usual)
        return tuple((name, weight) for name, weight in weights.items() if weight != 1)
