"""The settings that several recipes read. A field is at once an argument, a key and an option."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar

import pydantic
from pydantic import Field

from xhate_ray import pretrained
from xhate_ray.data import cue_lists
from xhate_ray.steps import MainMetric, Precision
from xhate_ray.steps.mlm import Variant
from xhate_ray.steps.setting_types import (
    Amount,
    AnyCase,
    Axis,
    Count,
    FlagRates,
    LearningRate,
    Length,
    Location,
    Many,
    Name,
    Number,
    Seed,
    Threshold,
)


class Section(pydantic.BaseModel):
    """Some of an experiment's settings, which `--help` lists under one title."""

    model_config = pydantic.ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)

    title: ClassVar[str]

    def conflicts_with(self, new: Mapping[str, Any]) -> dict[str, Any]:
        """Return the settings that conflict with a `new` one, each with the value to give it.

        None unsets a setting. A subclass adds its own to those of `super()`.
        """
        return {}

    @property
    def uses_models_prompt(self) -> bool:
        return False


class RecipeSettings(Section):
    title = "every recipe"

    max_tokens: Length = 256
    """Longer texts are cut."""
    max_source_texts: Annotated[int, Field(ge=100, le=10**7), Number] = 10_000
    """Where own or public sets are joined, each gives at most so many texts, half of each class."""
    metric: Annotated[MainMetric, AnyCase] | None = None
    """The dev score that chooses: f1_abusive or f1_macro. By default the benchmark's."""
    precision: Annotated[Precision, AnyCase] = "auto"
    """auto is bf16 where that is faster, else fp32. Weights are always float32."""
    threshold: Threshold = 0.5
    """The probability from which a text is abusive; dev for the one that scores best there; or a
    target, as precision=0.9 or fpr=0.01."""
    flag_rate: FlagRates = ()
    """Give each other language the threshold that flags this share of its unlabelled test texts:
    source for the share flagged in the training language, 0.1, or LANG=0.1."""


class SeedSettings(Section):
    title = "seeds"

    seeds: Axis[Seed] = (1,)
    """The seeds themselves, not their number. Every grid point is trained with each. In the quick
    recipe, each has an MLM run of its own."""


class SentenceEncoderSettings(Section):
    title = "the recipes quick and filter"

    layer: Count | None = None
    """The encoder's layer whose mean is read. By default the one at two thirds of its depth."""
    prompt: str | None = None
    """Put this before each text. By default the model's own prompt, if it has one."""

    @property
    def uses_models_prompt(self) -> bool:
        return self.prompt is None

    def layer_of(self, model: pretrained.Pretrained | None) -> int:
        depth = model.layers if model else None
        return self.layer or math.ceil(2 * (depth or 0) / 3)

    def prompt_of(self, model: pretrained.Pretrained | None) -> str:
        if self.prompt is not None:
            return self.prompt
        return model.prompt if model else ""


class MlmSettings(Section):
    title = "intermediate MLM"

    mlm: Axis[Annotated[Variant, AnyCase]] = ("none",)
    """Intermediate masked language modelling: none, rand, filt."""
    skip_mlm: Many[Location] = ("bert-base-cased", pretrained.MBERT)
    """Models that are not adapted. By default those for which the paper reports no MLM."""
    adapt_mbert: bool = False
    """Adapt multilingual BERT too."""
    mlm_languages: Many[Name] = ()
    """Adapt to only these of the test languages."""
    mlm_sentences: Annotated[int, Field(ge=2, le=10**7), Number] = 200_000
    """The largest size of a corpus."""
    mlm_epochs: Count = 30
    """Passes over the corpus."""
    mlm_lr: LearningRate = 1e-5
    """Learning rate of MLM."""
    mlm_batch_size: Count = 32
    """Sentences in an MLM update."""
    mlm_max_tokens: Length = 128
    """Longer sentences are cut."""
    mlm_seed: Seed = 1
    """Seeds the corpus sample, and the MLM run that all of a fine-tune's seeds share."""
    cues: Axis[Location] = (cue_lists.PAPER,)
    """Cue lists to join: paper, LANG=FILE, or a folder of LANG.txt or HurtLex files."""
    cue_prefixes: bool = False
    """Let a cue match the start of a longer word, for inflected languages."""
    corpus: Many[Location] = ()
    """Unlabelled text: LANG=FILE, LANG=FOLDER or LANG=hf:OWNER/NAME:CONFIG."""
    corpus_column: str = "text"
    """The column that holds a corpus's text."""
    corpus_max_mb: Amount = 10_000
    """Stop reading a corpus after this many megabytes of text."""

    def conflicts_with(self, new: Mapping[str, Any]) -> dict[str, Any]:
        changes = super().conflicts_with(new)
        skipped = (model.lower().rpartition("/")[2] for model in self.skip_mlm)
        if "skip_mlm" in new and pretrained.MBERT in skipped:
            changes["adapt_mbert"] = None
        return changes
