"""The settings of an experiment that belong to no recipe, and the whole list of its sections."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, Literal

import pydantic
from pydantic import Field

from xhate_ray import pretrained
from xhate_ray.data.own import OwnData
from xhate_ray.recipes.grid import GridSettings
from xhate_ray.recipes.known import RECIPES
from xhate_ray.recipes.paper.recipe import PAPER
from xhate_ray.recipes.settings import (
    MlmSettings,
    RecipeSettings,
    Section,
    SeedSettings,
    SentenceEncoderSettings,
)
from xhate_ray.steps import GpuPath
from xhate_ray.steps.setting_types import (
    ALL,
    Amount,
    AnyCase,
    Axis,
    Count,
    Folder,
    Location,
    Many,
    Name,
    Number,
    Rate,
    Shots,
)

if TYPE_CHECKING:
    RecipeName = str
else:
    RecipeName = Literal[tuple(RECIPES)]


class SweepSettings(Section):
    title = "the sweep"

    name: Annotated[str, Field(pattern=r"^\w[\w .-]*$")] = "experiment"
    """Names the default results folder."""
    recipe: Annotated[RecipeName, AnyCase] = Field(
        PAPER, description=f"How a classifier is made: {', '.join(RECIPES)}."
    )
    models: Axis[Location] = pretrained.PAPER_MODELS
    """Encoders: a short name from the paper, OWNER/NAME on the hub, or a folder."""
    english_only: Many[Location] = ("bert-base-cased", "roberta-base")
    """Models that are tested, and adapted, in English alone."""
    train: Axis[Name] = ("wul", "trac", "gao", "all")
    """Training sets; A+B joins two; each and leave-one-out make a matrix. `xhate data sets` lists
    the public ones. With own data, by default its own."""
    test: Axis[Name] = ("wul", "trac", "gao")
    """Test domains, beside your own test and adapt files. With such files, by default no others."""
    languages: Many[Name] = ()
    """Test languages, and so MLM languages. By default, all that the test domains have."""
    max_test_texts: Annotated[int, Field(ge=10, le=10**9), Number] | None = None
    """Score a seeded sample of this size of each larger test set. By default all texts."""
    max_builtin_test_texts: Annotated[int, Field(ge=10, le=10**9), Number] | None = None
    """The same for the built-in test sets alone, unless max_test_texts is set."""
    data: tuple[OwnData, ...] = ()
    """Your own training, dev, test and adapt files."""
    allow_unused_files: bool = False
    """Let train, test, languages, shots and mlm leave out files that the experiment names."""
    shots: Axis[Shots] = (0, ALL)
    """How many labels of each adapt file a winner goes on to learn from: numbers, or all."""
    draws: Annotated[int, Field(ge=1, le=100), Number] = 5
    """Samples of each size, and repeats of a cross-validation."""
    abuse_rate: Rate | None = None
    """The share of abuse that you expect, such as 0.03. The report says what flags mean there."""
    baseline: bool = True
    """Fit TF-IDF and logistic regression on each training set, to stand beside the encoders."""
    hasoc_2020_only: bool = False
    """Leave 2019's texts out of HASOC's training sets."""
    hasoc_together: bool = False
    """Train on HASOC's three languages together."""


class RunSettings(Section):
    """None of these is part of a step's key."""

    title = "where it runs"

    data_dir: Folder | None = None
    """Read data from this folder instead of downloading it."""
    out: Folder | None = None
    """The results folder. By default results/NAME, on a cluster inside its shared folder."""
    allow_pickle: bool = False
    """Load a model that has only pickled weights, with torch's weights_only."""
    device: Annotated[Literal["auto", "gpu", "cpu"], AnyCase] = "auto"
    """auto gives each trial one GPU where there are GPUs."""
    cpus_per_trial: Count | None = None
    """By default 1 beside a GPU; else up to 4, or more where memory is short."""
    trials_per_gpu: Annotated[int, Field(ge=1, le=16), Number] = 1
    """Trials that share one card."""
    gpu_path: Annotated[GpuPath, AnyCase] = "standard"
    """standard; or, untested, graphs (CUDA graphs and flash attention) or compiled (both)."""
    accumulation_steps: Count = 1
    """Compute each batch in this many parts, where memory is short. The update stays the same."""
    keep_weights: Annotated[Literal["winners", "all", "none"], AnyCase] = "winners"
    """Whose fine-tuned weights stay on disk: winners, all or none. MLM runs always keep theirs."""
    report_texts: bool | None = None
    """Write errors.html, which holds test texts. By default as last set, at first on."""
    checkpoint_minutes: Amount = 10
    """How often a running trial saves the state that it would resume from."""

    def conflicts_with(self, new: Mapping[str, Any]) -> dict[str, Any]:
        changes = super().conflicts_with(new)
        if "accumulation_steps" in new and self.accumulation_steps > 1:
            changes["gpu_path"] = None
        if "gpu_path" in new and self.gpu_path != "standard":
            changes["accumulation_steps"] = None
        return changes


_OF_RECIPES = [recipe.Settings for recipe in RECIPES.values()]
_SHARED: list[type[Section]] = [
    RecipeSettings,
    SeedSettings,
    MlmSettings,
    GridSettings,
    SentenceEncoderSettings,
]
SECTIONS: list[type[Section]] = list(
    dict.fromkeys([SweepSettings, *_SHARED, *_OF_RECIPES, RunSettings])
)

if TYPE_CHECKING:

    class AllSettings(SweepSettings, RecipeSettings, SeedSettings, MlmSettings, RunSettings):
        """A recipe's own settings are typed in its file alone."""

else:
    # A section that another extends comes in with that one.
    _EXTENDED = {base for section in SECTIONS for base in section.__mro__[1:]}
    _BASES = [section for section in reversed(SECTIONS) if section not in _EXTENDED]
    AllSettings = pydantic.create_model("AllSettings", __base__=tuple(_BASES))
