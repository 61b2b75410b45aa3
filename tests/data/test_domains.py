"""A training set knows its domains, whatever it is called."""

import json
from pathlib import Path

import pytest

from tests.sweeps import settled
from xhate_ray import Experiment
from xhate_ray.data.benchmarks import sample
from xhate_ray.report.scores.results import Results
from xhate_ray.schedule.preparation import Preparation


@pytest.fixture
def news(tiny):
    data = sample.benchmark().sources["forum.train"].read(print)
    rows = zip(data.texts, data.labels, strict=True)
    Path("a.jsonl").write_text("\n".join(json.dumps({"text": t, "label": n}) for t, n in rows))
    files = {"train": "a.jsonl", "test": "a.jsonl"}
    places = [("news-sport", "en"), ("news", "en"), ("news", "de")]
    tables = [{"domain": domain, "language": language, **files} for domain, language in places]
    names = {"train": ["news-sport", "news-en"], "test": ["news", "news-sport"]}
    return settled(tiny, data=tables, languages="en", allow_unused_files=True, **names).folder


def in_domain(folder):
    return {(c.system.train.name, c.test.domain) for c in Results(folder).zero_shot if c.in_domain}


def test_a_domain_is_not_taken_for_the_start_of_its_name(news):
    assert in_domain(news) == {("news-sport", "news-sport"), ("news-en", "news")}


def test_a_plan_of_the_first_release_gets_its_domains(news):
    before, file = in_domain(news), news.path / "plan.json"
    sweep = json.loads(file.read_text())
    for group in sweep["plan"]["groups"]:
        del group["train"]["domains"]
    file.write_text(json.dumps(sweep))
    assert in_domain(news) == before


def test_joined_sets_are_treated_alike_in_either_order():
    names = ["hasoc-en+gao", "gao+hasoc-en", "hasoc-en+hasoc-de"]
    groups = Preparation(Experiment(models="xlm-roberta-base", train=names)).plan.groups
    steps = [group.candidates[0] for group in groups]
    assert [step.metric for step in steps] == ["f1_abusive", "f1_abusive", "f1_macro"]
    assert steps[0].eval_every == steps[1].eval_every
    for group in groups[:2]:
        assert sorted(group.train.domains) == ["gao", "hasoc2019", "hasoc2020"]
