"""A plan: the distinct steps of a sweep, in the groups that compete."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from xhate_ray.data.benchmark import AdaptSet, TestSet, TrainSet
from xhate_ray.planning.stored_step import StoredCandidate, StoredStep
from xhate_ray.pretrained import Pretrained
from xhate_ray.recipes.known import RECIPES
from xhate_ray.recipes.paper.recipe import PAPER
from xhate_ray.recipes.recipe import Recipe
from xhate_ray.scoring.decision_settings import DecisionSettings
from xhate_ray.steps import Step, digest
from xhate_ray.steps.candidate import LINEAR, Candidate
from xhate_ray.steps.corpus import Corpus
from xhate_ray.steps.inputs import Input
from xhate_ray.steps.mlm import Mlm
from xhate_ray.steps.search import GridPoint, Search
from xhate_ray.steps.set_names import SetName


@dataclass(frozen=True)
class CorpusInputs:
    location: str
    version: str
    cues: Input
    excluded: tuple[str, ...]
    """The corpus leaves out the first run's test sets. Adding one later must not change it."""
    excluded_versions: tuple[str, ...] = ()
    """These are their digests in that run, so that correcting one does not change the corpus."""


@dataclass(frozen=True)
class Origin:
    """Where an input was read from."""

    locations: tuple[str, ...]
    relative: tuple[str, ...]
    """These paths are relative to the results folder, since the two may move together."""
    reading: str = ""
    sample: int | None = None
    """Of a larger set, only so many texts were kept."""

    def is_same(self, other: "Origin") -> bool:
        same_place = self.locations == other.locations or self.relative == other.relative
        return same_place and (self.reading, self.sample) == (other.reading, other.sample)


@dataclass
class Pins:
    """The exact inputs of a results folder. The first run that uses one records it."""

    data: dict[str, str] = field(default_factory=dict)
    models: dict[str, Pretrained] = field(default_factory=dict)
    corpora: dict[str, CorpusInputs] = field(default_factory=dict)
    origins: dict[str, Origin] = field(default_factory=dict)
    texts: dict[str, str] = field(default_factory=dict)
    """This maps each test and adapt set to the digest of its texts, without their labels."""
    rows: dict[str, int] = field(default_factory=dict)
    """This maps each test and adapt set to its number of rows."""


@dataclass(frozen=True)
class FewShotGrid:
    """The samples of one adapt set that a group's winner learns from."""

    adapt: AdaptSet
    version: str
    size: int
    shots: tuple[int, ...]
    draws: int

    @property
    def data(self) -> Input:
        return Input(self.adapt.name, self.version)


@dataclass(frozen=True)
class Group:
    """The grid of one (start checkpoint, head, train set, recipe). One of its points wins."""

    train: TrainSet
    tests: tuple[TestSet, ...]
    candidates: tuple[StoredCandidate, ...] = field(metadata={"alias": "finetunes"})
    search: Search = field(default_factory=Search)
    recipe: str = PAPER
    """The recipe's name includes each changed setting. Groups that train alike share steps."""
    decision: DecisionSettings = field(default=DecisionSettings())
    earlier_points: tuple[str, ...] = field(default=(), compare=False)
    """These are earlier runs' grid points, oldest first. A later point must be better to win."""
    few_shot: tuple[FewShotGrid, ...] = ()

    @property
    def model(self) -> str:
        return self.candidates[0].model.name

    @property
    def head(self) -> str:
        return self.candidates[0].head

    @property
    def unusual_head(self) -> str:
        """The name of the group's head, or an empty string for the recipe's default head."""
        return "" if self.candidates[0].has_usual_head else self.head

    @property
    def unusual_recipe(self) -> str:
        """The name of the group's recipe, or an empty string for the paper's recipe."""
        return "" if self.recipe == PAPER else self.recipe

    @property
    def recipe_class(self) -> type[Recipe]:
        return RECIPES[self.recipe.partition("+")[0]]

    @property
    def parent(self) -> Mlm | None:
        """The first seed's MLM run. Those of other seeds differ from it in their seed at most."""
        return self.candidates[0].parent

    @property
    def mlm(self) -> str:
        return self.parent.variant if self.parent else "none"

    @property
    def mlm_language(self) -> str:
        return self.parent.parent.language if self.parent else ""

    @property
    def identity(self) -> tuple[str, ...]:
        """The values that identify the group in the report's tables."""
        return self._identity(self.unusual_recipe)

    @property
    def trained_as(self) -> tuple[str, ...]:
        """The group's identity, ignoring what its recipe does after training."""
        return self._identity(self.candidates[0].variant)

    def _identity(self, recipe: str) -> tuple[str, ...]:
        unusual = filter(None, ["" if self.head == LINEAR else self.head, recipe])
        return self.model, self.mlm, self.mlm_language, self.train.name, *unusual

    @property
    def label(self) -> str:
        return self.candidates[0].group_label

    @cached_property
    def predicted(self) -> tuple[SetName, ...]:
        """The group's test sets, and the originals that translated ones are compared with."""
        sets = [*self.tests, *filter(None, (test.original_set for test in self.tests))]
        return tuple(dict.fromkeys(test.name for test in sets))

    @cached_property
    def points(self) -> list[list[Candidate]]:
        """The steps of each grid point: one for each seed and fold."""
        return _by_point(self.candidates)

    @cached_property
    def points_by_age(self) -> list[list[Candidate]]:
        ages = {point: age for age, point in enumerate(self.earlier_points)}
        return sorted(self.points, key=lambda steps: ages.get(steps[0].point, len(ages)))

    @cached_property
    def shared_settings(self) -> Candidate:
        return self.candidates[0].shared_settings

    @property
    def study(self) -> str:
        """The name of the group's Optuna study. More seeds or trials continue the same study."""
        template = replace(self.shared_settings, fold=self.candidates[0].fold)
        return f"{self.label}_{digest([template, self.search.space])[:12]}"

    def with_suggestions(self, points: Sequence[GridPoint]) -> "Group":
        """Return the group with real steps for the points that Optuna has suggested."""
        steps = []
        for step in self.candidates:
            if 0 < step.suggestion <= len(points):
                step = replace(step, suggestion=0, **points[step.suggestion - 1]._asdict())
            steps.append(step)
        return replace(self, candidates=_in_order(steps))

    def with_steps(self, more: Iterable[Candidate]) -> "Group":
        """Return the group with more steps. A study's own points stay in front, in their order."""
        own, added = self.candidates, sorted(more, key=_place_in_grid)
        steps = [*own, *added] if self.search.space else sorted([*own, *added], key=_place_in_grid)
        return replace(self, candidates=_in_order(steps))


def _place_in_grid(step: Candidate) -> tuple[float, ...]:
    return tuple(step.hyperparameters.values())


def _by_point(steps: Iterable[Candidate]) -> list[list[Candidate]]:
    points: dict[str, list[Candidate]] = {}
    for step in steps:
        points.setdefault(step.point, []).append(step)
    return list(points.values())


def _in_order(steps: Iterable[Candidate]) -> tuple[Candidate, ...]:
    """Return the distinct steps, grouped by grid point and then sorted by seed and fold."""
    points = (sorted(set(point), key=lambda s: (s.seed, s.fold)) for point in _by_point(steps))
    return tuple(step for point in points for step in point)


@dataclass(frozen=True)
class Plan:
    groups: tuple[Group, ...]
    notices: tuple[str, ...] = ()
    """These messages say what the experiment names but the plan leaves out, and why."""
    other_steps: tuple[StoredStep, ...] = ()
    """These steps, such as the baselines, belong to no group."""

    @cached_property
    def candidates(self) -> list[Candidate]:
        return list({step.key: step for g in self.groups for step in g.candidates}.values())

    @cached_property
    def mlm_runs(self) -> list[Mlm]:
        return list(dict.fromkeys(step.parent for step in self.candidates if step.parent))

    @cached_property
    def corpora(self) -> list[Corpus]:
        return list(dict.fromkeys(run.parent for run in self.mlm_runs))

    @property
    def steps(self) -> list[Step]:
        """All steps of the plan, with parents before their children."""
        return [*self.corpora, *self.mlm_runs, *self.candidates, *self.other_steps]

    def tests_of(self, step: Step) -> tuple[str, ...]:
        """Return the test sets that one of `other_steps` predicts."""
        groups = (group for group in self.groups if group.train.name == step.predicts_for)
        return tuple(dict.fromkeys(test.name for group in groups for test in group.tests))

    def with_group(self, new: Group) -> "Plan":
        """Return the plan with `new` replacing the group that has the same identity."""
        groups = (new if group.identity == new.identity else group for group in self.groups)
        return replace(self, groups=tuple(groups))

    @property
    def data_names(self) -> list[SetName]:
        """Every labelled set that some step reads."""
        names = [SetName(test.name) for corpus in self.corpora for test in corpus.excluded]
        for group in self.groups:
            names += [*group.train.train_parts, *group.train.dev_parts, *group.predicted]
            names += [grid.adapt.name for grid in group.few_shot]
        return list(dict.fromkeys(names))
