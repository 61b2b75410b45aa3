"""Joined training sets: which ones an experiment means, and what they hold."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import f1_score

import xhate_ray
from tests.helpers import command, sample_set, save_table
from tests.posts import four_sets, own_set
from tests.sweeps import run_here, run_made_up, settled
from xhate_ray import Experiment, XhateError
from xhate_ray.data import samples
from xhate_ray.data.benchmark import LabelledTexts
from xhate_ray.data.catalogue import Catalogue
from xhate_ray.data.joining import balanced_join
from xhate_ray.data.repeats import bare
from xhate_ray.data.splits import train_and_dev
from xhate_ray.report.writing import write_report
from xhate_ray.schedule.preparation import Preparation

SETS = [
    {"domain": domain, "language": language, "train": "a.csv", "test": "b.csv"}
    for domain, language in {"a": "de", "b": "de", "c": "en", "d": "tr"}.items()
]


def trains(*train, **settings):
    plan = Preparation(Experiment(recipe="quick", train=train, **settings)).plan
    return {group.train.name: group.train for group in plan.groups}


def posts(source, harmless, abusive):
    labels = (0,) * harmless + (1,) * abusive
    return LabelledTexts(tuple(f"{source} {row}" for row in range(len(labels))), labels)


sizes = st.tuples(st.integers(1, 90), st.integers(1, 90))


@given(st.lists(sizes, min_size=2, max_size=4), st.integers(6, 120))
def test_each_source_is_capped_and_half_abusive_and_loses_no_text_below_the_cap(counts, most):
    sources = {str(i): (posts(i, *n), posts(f"dev{i}", 2, 2)) for i, n in enumerate(counts)}
    train, dev = balanced_join(sources, lambda _: most, most // 3, bare)
    for name, (own, _) in sources.items():
        taken = train.where(lambda text, name=name: text.split()[0] == name)
        assert 2 * sum(taken.labels) == len(taken.labels) <= most
        for label in (0, 1):
            distinct = {t for t, x in zip(taken.texts, taken.labels, strict=True) if x == label}
            assert len(distinct) == min(own.labels.count(label), most // 2)
    assert [text.split()[0] for text in dev.texts] == [f"dev{name}" for name in dev.sources]


def test_one_sources_dev_text_is_kept_out_of_anothers_training():
    sources = {"a": (posts("a", 3, 3), posts("B", 1, 1)), "b": (posts("b", 4, 4), posts("c", 1, 1))}
    assert {"b 0", "b 1"}.isdisjoint(balanced_join(sources, lambda _: 100, 33, bare)[0].texts)


@pytest.mark.parametrize("recipe", ["quick", "brief"])
def test_a_join_is_balanced_for_every_recipe_and_dev_is_the_mean_over_sources(recipe, request):
    data = [own_set("rude", "de", 45, 16), own_set("calm", "en", 16, 30)]
    experiment = request.getfixturevalue(recipe).replace(mlm_languages=[], corpus=[])
    preparation, _ = run_here(experiment, data=data, train="rude+calm", test="rude")
    (step,), folder = preparation.plan.candidates, preparation.folder
    train, dev = train_and_dev(step, folder.texts)
    seen = Counter(zip((text.split()[-1] for text in train.texts), train.labels, strict=True))
    assert (seen["rude", 0], seen["calm", 0]) == (seen["rude", 1], seen["calm", 1])
    flags, labels = folder.probabilities(step, "dev") >= 0.5, np.array(dev.labels)
    each = [np.equal(dev.sources, source) for source in ("rude", "calm")]
    mean = np.mean([f1_score(labels[rows], flags[rows]) for rows in each])
    assert folder.record(step).dev_score == pytest.approx(100 * mean)


def test_only_the_papers_own_joins_are_left_as_they_are():
    joins = ("all", "wul+gao", "hasoc-all", "hasoc-en+gao", "gao+cold", "public", "gao+phrasebook")
    balanced = [
        name for name, one in trains(*joins, test=["gao", "hasoc2020"]).items() if one.is_balanced
    ]
    assert balanced == ["gao+cold", "public", "gao+phrasebook"]


def test_a_folder_whose_sets_were_concatenated_goes_on_so(tiny, monkeypatch):
    data = [own_set("rude", "de"), own_set("calm", "en")]
    experiment = tiny.replace(data=data, train="rude+calm", test="rude", mlm_languages=[])
    join = Catalogue.join
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(Catalogue, "join", lambda *x: replace(join(*x), is_balanced=False))
        run_made_up(experiment)
    preparation, jobs = run_made_up(experiment)
    assert not jobs
    assert "goes on joining its sets as they are" in preparation.plan.notices[-1]


def test_each_and_leave_one_out_take_the_users_sets_and_leave_out_whole_languages():
    assert [*trains("each", data=SETS)] == ["a", "b", "c", "d"]
    assert [*trains("leave-one-out", data=SETS)] == ["c+d", "a+b+d", "a+b+c"]
    untrained = {"domain": "e", "language": "fr", "test": "b.csv"}
    assert "a+b+c+d" in trains("leave-one-out", data=[*SETS, untrained])
    assert [*trains("a", "c", "leave-one-out", data=SETS, allow_unused_files=True)] == [
        "a",
        "c",
        "a+c",
    ]
    with pytest.raises(XhateError, match="every training set is in de"):
        trains("leave-one-out", data=SETS[:2])


def test_without_own_training_sets_they_take_the_public_ones():
    found = trains("each", "leave-one-out", test=["public", "hatecheck"])
    assert len(found) == 12 + 9 + 1
    assert set(found["public"].domains) - set(found["public-without-de"].domains) == {
        "germeval18",
        "gahd",
    }
    assert trains("public-without-de") == {"public-without-de": found["public-without-de"]}
    assert len(trains("each", "public", data=SETS)) == 4 + 12 + 1


@pytest.mark.parametrize("name", ["hatecheck", "davidson", "public", "phrasebook", "each"])
def test_a_users_set_keeps_its_name_against_the_catalogue(name):
    experiment = Experiment(recipe="quick", data=[SETS[0] | {"domain": name}])
    assert Preparation(experiment).plan.data_names == [f"{name}.train", f"{name}.de.test"]


def test_a_replaced_public_set_is_named():
    own = {"domain": "cold", "language": "de", "test": "b.csv"}
    plan = Preparation(Experiment(recipe="quick", data=[own], train="public")).plan
    assert "cold.train" not in plan.data_names
    assert '"cold" replaces the public set' in plan.notices[0]
    with pytest.raises(XhateError, match="give yours another domain"):
        trains("cold", data=[own])


def test_every_text_is_encoded_once_however_many_sets_join_it(quick):
    settings = {"data": four_sets(), "train": ["each", "leave-one-out"], "test": "chat"}
    encoded = [step.data.name for step in settled(quick, **settings).plan.other_steps]
    assert len(encoded) == len(set(encoded)) == 4 + 4


@given(st.integers(1, 60), st.integers(1, 60))
def test_a_test_sample_depends_on_neither_texts_nor_labels(size, most):
    one, other = (samples.by_position(x, most) for x in (posts("a", size, 0), posts("b", 0, size)))
    assert len(one.texts) == min(size, most)
    assert [text[1:] for text in one.texts] == [text[1:] for text in other.texts]


def test_test_sets_are_sampled_alike_in_each_translation_and_can_be_made_whole(tiny):
    folder = run_made_up(tiny, max_test_texts=12)[0].folder
    assert folder.texts("forum.de.test").labels == folder.texts("forum.en.test").labels
    assert len(folder.texts("forum.de.test").labels) == 12
    assert sum("a seeded sample" in note for note in write_report(folder).notes) == 1
    jobs = run_made_up(tiny)[1]
    assert [job.action for job in jobs] == ["predict"]
    assert len(folder.probabilities(jobs[0].step, "forum.de.test")) == 40


def test_calibrating_one_language_of_a_join_leaves_its_others_alone(quick, capsys):
    data = four_sets()
    run_here(quick, data=data, train="all", test="chat", out="out")
    assert command(capsys, "export", "out", "model", "--force")[0] == 0
    texts = sample_set("reviews.de.test").texts

    def answers():
        model = xhate_ray.load("model")
        return {x: [one.probability for one in model.predict(texts, x)] for x in ("de", "en", "tr")}

    before, file = answers(), save_table("week.csv", texts, [0] * len(texts))
    assert command(capsys, "calibrate", "model", file, "--language", "de")[0] == 0
    assert [x for x, found in answers().items() if found != before[x]] == ["de"]
