"""What an experiment says is what will run."""

from dataclasses import fields, replace

from hypothesis import given
from hypothesis import strategies as st

from xhate_ray import Experiment
from xhate_ray.recipes.paper.options import TrainingOptions
from xhate_ray.schedule.preparation import Preparation

OWN = [{"domain": "mine", "language": "en", "train": "a.csv", "test": "b.csv"}]
SETTINGS = st.fixed_dictionaries(
    {"models": st.just("xlm-roberta-base")},
    optional={
        "recipe": st.sampled_from(["paper", "robust", "quick"]),
        "ensemble": st.booleans(),
        "threshold": st.sampled_from([0.5, 0.3, "dev"]),
        "freeze_layers": st.sampled_from([0, 2, "half"]),
        "freeze_embeddings": st.booleans(),
        "epochs": st.sampled_from([None, 3]),
        "data": st.just(OWN),
        "report_texts": st.booleans(),
    },
)


def test_implied_values_show_in_the_fields():
    robust = Experiment(recipe="robust")
    assert (robust.ensemble, robust.threshold, robust.freeze_layers) == (True, "dev", "half")
    assert robust.freeze_embeddings
    assert Experiment(data=OWN).train == Experiment(data=OWN).test == ("mine",)
    assert (Experiment(epochs=3).patience, Experiment().patience) == (None, 10)


def test_implied_values_follow_a_change():
    assert Experiment(recipe="robust").replace(recipe="paper").model_dump() == (
        Experiment().model_dump()
    )
    assert Experiment(recipe="robust").replace(freeze_embeddings=False).freeze_layers == 0
    assert Experiment(**Experiment(epochs=3).model_dump()).replace(epochs=None).patience == 10


@given(SETTINGS, st.sampled_from(["python", "json"]))
def test_a_copy_made_from_a_dump_plans_the_same(settings, mode):
    experiment = Experiment(**settings)
    copy = Experiment(**experiment.model_dump(mode=mode))
    assert copy.model_dump() == experiment.model_dump()
    assert Preparation(copy).plan == Preparation(experiment).plan


def test_every_training_option_is_in_the_label_and_the_notes():
    plain = TrainingOptions()
    changed = [replace(plain, **{field.name: 1}) for field in fields(plain)]
    assert len({options.label for options in (plain, *changed)}) == len(changed) + 1
    assert all(len(options.phrases) == 1 for options in changed)


def test_a_range_of_rates_is_set_aside_under_the_quick_recipe():
    plan = Preparation(Experiment(recipe="quick", lr_range=[1e-5, 1e-4])).plan
    assert plan.notices == ("The recipe quick has no use for lr_range.",)
    assert plan.groups == Preparation(Experiment(recipe="quick")).plan.groups
