"""Turn the entries of an experiment's `train` into training sets."""

from collections.abc import Callable, Sequence

from xhate_ray.data.benchmark import TrainSet
from xhate_ray.data.benchmarks.public import PUBLIC
from xhate_ray.data.benchmarks.public.declarations import public_sets
from xhate_ray.data.catalogue import Catalogue, benchmark_of
from xhate_ray.errors import XhateError, check_names
from xhate_ray.spec.experiment import Experiment

EACH, LEAVE_ONE_OUT = "each", "leave-one-out"


def train_sets(
    experiment: Experiment,
    catalogue: Catalogue,
    test_languages: Sequence[str],
    notify: Callable[[str], None],
) -> list[TrainSet]:
    # A user's own set may be called like a keyword.
    keywords = {EACH, LEAVE_ONE_OUT}.intersection(experiment.train) - catalogue.train_sets.keys()
    found = []
    for name in experiment.train:
        if name not in keywords:
            found.append(_named(name, experiment, catalogue))
        elif name == EACH:
            found += _each(experiment, catalogue)
    if LEAVE_ONE_OUT in keywords:
        single = [one for one in dict.fromkeys(found) if len(one.languages) == 1]
        sources = [one for one in single if not one.is_balanced]
        if len(sources) < 2:
            sources = _each(experiment, catalogue)
        found += _leaving_one_out(sources, catalogue, test_languages)
    kept = {}
    for train in found:
        untested = set(test_languages).isdisjoint(train.languages)
        if train.for_its_language and untested and len(experiment.train) > 1:
            notify(f"{train.name} is left out: its language is not tested.")
        else:
            kept[train.name] = train
    if any(part in catalogue.public.sources for one in found for part in one.train_parts):
        for name in public_sets():
            if name not in catalogue.public.names:
                notify(f'Your [[data]] table "{name}" replaces the public set of that name.')
    return list(kept.values())


def _named(name: str, experiment: Experiment, catalogue: Catalogue) -> TrainSet:
    parts = [part.strip() for part in name.split("+")]
    for part in parts:
        if part in public_sets() and part in catalogue.own.names - catalogue.train_sets.keys():
            raise XhateError(
                f'train: your [[data]] table "{part}" replaces the public set of that name, and '
                "has no train file. To use both, give yours another domain."
            )
    keywords = [EACH, LEAVE_ONE_OUT] if len(parts) == 1 else []
    check_names("training set", parts, [*catalogue.train_sets, *keywords])
    parts = [benchmark_of(part).ablated(part, dict(experiment)) for part in parts]
    of_one_class = {name for name, one in public_sets().items() if one.only_class is not None}
    if set(parts) <= of_one_class - catalogue.own.names:
        raise XhateError(
            f"train: the texts of {parts[0]} are all of one class. Join it to a set that has "
            f"both, as in public+{name}."
        )
    return catalogue.join([catalogue.train_sets[part] for part in dict.fromkeys(parts)])


def _each(experiment: Experiment, catalogue: Catalogue) -> list[TrainSet]:
    """Return the user's own sets. The public ones come if there are none, or if they are named."""
    own = [*catalogue.own.train_sets]
    if own and (PUBLIC not in experiment.train or PUBLIC in catalogue.own.names):
        return own
    return [*own, *catalogue.public.train_sets]


def _leaving_one_out(
    sources: list[TrainSet], catalogue: Catalogue, test_languages: Sequence[str]
) -> list[TrainSet]:
    """For each language, join the sources in all the others."""
    trained = list(dict.fromkeys(one.language for one in sources))
    if len(trained) < 2:
        raise XhateError(
            f"train: {LEAVE_ONE_OUT} leaves out all the sets of a language, but every training "
            f"set is in {trained[0]}. Add one in another language, or name joins such as a+b."
        )
    return [
        catalogue.join([one for one in sources if one.language != language])
        for language in dict.fromkeys([*trained, *test_languages])
    ]
