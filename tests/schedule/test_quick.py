"""The quick recipe: encodings, heads and offsets."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from sklearn.linear_model import LogisticRegression

import xhate_ray
from tests.helpers import command, sample_set, save_table
from tests.sweeps import run_here, run_once, settled
from tests.tiny import save_untried_model, tried
from xhate_ray import Experiment, XhateError, pretrained
from xhate_ray.data.splits import train_and_dev
from xhate_ray.recipes.quick.encoding import Vectors
from xhate_ray.report.scores.results import Results
from xhate_ray.report.writing import write_report
from xhate_ray.training import logistic


def kinds_of(jobs):
    return [job.step.kind for job in jobs]


@pytest.mark.parametrize("kind", ["xlm-roberta", "distilbert"])
def test_a_vector_is_the_mean_of_its_layer_after_the_models_prompt(kind, quick, capsys):
    model = save_untried_model(kind, Path("model").absolute(), num_hidden_layers=3)
    prompts = {"prompts": {"query": "the idea ", "document": "a "}}
    (model / "config_sentence_transformers.json").write_text(json.dumps(prompts))
    preparation, _ = run_once(quick, models=tried(model), test="forum", languages="en")
    (step,), folder = preparation.plan.candidates, preparation.folder
    texts = folder.texts("forum.dev").texts
    inputs = transformers.AutoTokenizer.from_pretrained(model)(
        [f"the idea {text}" for text in texts], padding=True, return_tensors="pt"
    )
    with torch.no_grad():
        stock = transformers.AutoModel.from_pretrained(model)
        states = stock(inputs["input_ids"], inputs["attention_mask"], output_hidden_states=True)
    sums = (states.hidden_states[2] * inputs["attention_mask"][..., None]).sum(dim=1)
    expected = torch.nn.functional.normalize(sums)
    assert step.layer == 2
    np.testing.assert_allclose(
        Vectors(folder, step.training_encodings).of(texts), expected, atol=1e-5
    )

    assert command(capsys, "export", folder.path, "export", "--force")[0] == 0
    answers = xhate_ray.load("export").predict(texts, "en")
    found = [answer.probability for answer in answers]
    np.testing.assert_allclose(found, folder.probabilities(step, "dev"), atol=1e-5)


def test_a_head_is_scikit_learns_balanced_regression_on_standardised_vectors():
    rng = np.random.default_rng(0)
    labels = (rng.random(2000) < 0.2).astype(int)
    vectors = rng.normal(labels[:, None] * rng.random(8), 3 * rng.random(8), (2000, 8))
    standard = (vectors - vectors.mean(axis=0)) / vectors.std(axis=0)
    theirs = LogisticRegression(C=1 / 16, class_weight="balanced", tol=1e-8).fit(standard, labels)
    ours = logistic.fit(vectors, labels, penalty=2).logits(vectors)
    np.testing.assert_allclose(ours, theirs.decision_function(standard), rtol=0.01, atol=0.01)


def test_each_set_is_encoded_once_for_every_head_and_later_run(quick):
    _, jobs = run_once(quick, train=["forum", "reviews", "both"], test="forum", languages="en")
    assert kinds_of(jobs) == ["encoding"] * 5 + ["probe"] * 3
    preparation, jobs = run_once(quick, train="both", test="forum", languages=["en", "tr"])
    assert [(job.step.kind, job.action) for job in jobs] == [
        ("encoding", "train"),
        ("probe", "predict"),
    ]
    assert not run_once(quick, train="both", test="forum", languages="tr", threshold="dev")[1]
    record = preparation.folder.record(preparation.plan.candidates[0])
    assert record.dev_score == max(record.dev_curve)


def test_only_a_sample_of_a_large_file_is_encoded(quick):
    texts = [f"{text} {n}" for n in range(5) for text in sample_set("forum.train").texts]
    file = save_table("big.csv", texts, sample_set("forum.train").labels * 5)
    data = [{"domain": "big", "language": "en", "train": file}]
    preparation, jobs = run_once(quick, data=data, train="big", languages="en", max_texts=100)
    train, dev = train_and_dev(preparation.plan.candidates[0], preparation.folder.texts)
    assert (len(train.texts), set(train.texts) & set(dev.texts)) == (100, set())
    assert (
        preparation.folder.record(jobs[0].step).encoded.texts == 100 + len(dev.texts) < len(texts)
    )


def test_flipping_every_test_label_changes_no_choice_or_probability(quick, capsys):
    test, adapt = sample_set("reviews.de.test"), sample_set("forum.de.test")
    table = {
        "domain": "chat",
        "language": "de",
        "adapt": save_table("a.csv", adapt.texts, adapt.labels),
    }

    def outcome(labels, out):
        data = [table | {"test": save_table("test.csv", test.texts, labels)}]
        settings = {"test": "chat", "shots": [0, 10, "all"], "threshold": "fpr=0.2", "out": out}
        preparation, jobs = run_here(quick, data=data, **settings)
        results = Results(preparation.folder)
        cells = results.cells
        answers = [(run, [*p], cut) for cell in cells for run, (p, cut) in cell.runs.items()]
        shutil.rmtree("model", ignore_errors=True)
        assert command(capsys, "export", out, "--force")[0] == 0
        files = {f.name: f.read_bytes() for f in Path("model").iterdir() if f.suffix != ".md"}
        return (results.winners, answers, files), cells[0].scores["auroc"].value, jobs

    before, score, _ = outcome(test.labels, "out")
    flipped = [1 - label for label in test.labels]
    after, new_score, _ = outcome(flipped, "other")
    assert (after, new_score) == (before, pytest.approx(100 - score))
    assert outcome(flipped, "out")[::2] == (before, []), "corrected labels need no work"


def test_offsets_are_a_system_of_their_own_that_shifts_every_language(quick):
    run_once(quick, offsets=True, out="out")
    folder = run_once(quick, out="out")[0].folder
    cells = {(c.system.recipe, c.test.name): c for c in Results(folder).cells}
    for test in ("forum.en.test", "forum.tr.test"):
        plain, shifted = (cells[recipe, test] for recipe in ("quick", "quick+offsets"))
        (before, _), (after, _) = (*plain.runs.values(), *shifted.runs.values())
        moved = np.log(before / (1 - before)) - np.log(after / (1 - after))
        np.testing.assert_allclose(moved, shifted.offset, atol=1e-4)
        assert plain.offset is None
    tables = {table.name: table for table in write_report(folder).tables}
    for name, is_marked in {"quick": False, "quick-offsets": True}.items():
        rows = tables[f"cross-tiny-xlm-roberta-{name}"].rows
        assert {"§" in rows["forum", x]["forum"].main for x in ("en", "tr")} == {is_marked}


def test_the_recipe_brings_its_own_encoder_and_says_what_it_cannot_use(quick, tiny):
    assert Experiment.load("quick").models == (pretrained.QUICK_MODEL,)
    Path("mine.toml").write_text('train = ["gao"]\nlr = [1e-5, 3e-5]\nseeds = [1, 2]')
    assert Experiment.load("mine.toml").replace(recipe="quick").models == (pretrained.QUICK_MODEL,)
    plan = xhate_ray.plan("mine.toml", recipe="quick")
    assert plan.finetunes == 1
    assert plan.notices == [
        "The recipe quick has no use for lr.",
        "Without MLM, the recipe quick has no use for seeds.",
    ]
    with pytest.raises(XhateError, match="2 layers, so --layer 3 is too many"):
        xhate_ray.plan(quick, layer=3)


@pytest.mark.parametrize("recipe", ["quick", "tiny"])
def test_a_run_says_how_long_it_expects_to_take_before_any_work(recipe, request, capsys):
    settled(request.getfixturevalue(recipe))
    assert "It expects to take about " in capsys.readouterr().out
