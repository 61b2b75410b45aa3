"""A copy of the package gains a step, a benchmark, a head and a recipe by one file each."""

import json
import shutil
from pathlib import Path

import pytest

from tests.helpers import (
    PROJECT,
    as_toml,
    mlflow_runs,
    python_with,
    sample_set,
    save_table,
    score_rows,
    step_runs,
)
from tests.sweeps import with_mlflow

TOYS = {"word_count.py": "recipes", "weather.py": "data/benchmarks", "last.py": "models/heads"}


@pytest.fixture
def package(tmp_path):
    return shutil.copytree(PROJECT / "xhate_ray", tmp_path / "code/xhate_ray")


def xhate(package, *words):
    return python_with(package, "-m", "xhate_ray", *words)


@pytest.mark.ray
@pytest.mark.usefixtures("one_cpu")
def test_toys_go_through_the_plan_the_store_tune_and_mlflow(package, tiny):
    for name, place in TOYS.items():
        shutil.copy(PROJECT / "tests/toys" / name, package / place)
    settings = {"train": "weather", "test": "weather", "head": ["linear", "last"], "lr": 3e-3}
    file = as_toml(tiny, Path("e.toml"), out=with_mlflow("out"), **settings)
    assert "1 to count" in xhate(package, "run", file, "--plan")

    said = xhate(package, "run", file)
    assert "2 fine-tunes, 1 word count;" in said
    assert "words_weather.train: done" in said
    assert "The weather is made up." in said
    (count,) = Path("out/word_counts").glob("words_weather.train_*/words.txt")
    assert count.read_text() == "80"
    main_scores = [row for row in score_rows("out") if row["metric"] == "f1_macro"]
    assert {row["head"]: row["published"] for row in main_scores} == {"linear": "12.3", "last": ""}

    runs = {run.data.tags["kind"]: run for run in step_runs(mlflow_runs("out")[1])}
    assert runs["word_count"].info.status == "FINISHED"
    assert runs["word_count"].data.params == {"data": "weather.train"}
    assert runs["finetune"].data.params["metric"] == "f1_macro"
    assert "test/en/weather/f1_macro" in runs["finetune"].data.metrics
    assert xhate(package, "status", "out").startswith("3 of 3 steps done")


# In one process and without Ray, which the test above covers.
WITH_A_RECIPE = """
import contextlib, shutil, xhate_ray
from tests.helpers import python_with
from tests.sweeps import run_here
from xhate_ray.cli import xhate

def command(*words):
    with contextlib.suppress(SystemExit):
        xhate(words)

command("run", "e.toml", "--smoothing", "0.5", "--plan")
run_here(xhate_ray.Experiment.load("e.toml"), smoothing=0.5)
command("report", "out")
command("export", "out", "model")
shutil.move("out", "gone")
with open("answers.jsonl", "w") as file, contextlib.redirect_stdout(file):
    command("predict", "model", "test.csv", "--json")
"""


@pytest.mark.slow
def test_a_recipe_in_one_file_goes_from_the_plan_to_an_exported_model(package, tiny_models):
    shutil.copy(PROJECT / "tests/toys/bayes.py", package / "recipes")
    adapt, test = sample_set("forum.de.test"), sample_set("reviews.de.test")
    save_table("adapt.csv", adapt.texts, adapt.labels)
    save_table("test.csv", test.texts, test.labels)
    Path("e.toml").write_text(f"""
        recipe = "bayes"
        models = ["{tiny_models["bert"]}"]
        train = ["forum"]
        lr = [3e-3]
        baseline = false
        out = "out"
        data = [{{domain = "chat", language = "de", adapt = "adapt.csv", test = "test.csv"}}]
    """)
    said = python_with(package, "-c", WITH_A_RECIPE)
    assert "1 count, 1 few-shot run;" in said
    assert "The recipe bayes has no use for lr." in said
    assert "After 40 labels" in said

    rows = {row["shots"]: row for row in score_rows("gone") if row["metric"] == "recall"}
    assert {row["recipe"] for row in rows.values()} == {"bayes+smoothing=0.5"}
    assert rows["0"]["score"] != rows["40"]["score"]
    answers = map(json.loads, Path("answers.jsonl").read_text().splitlines())
    found = [answer["abusive"] for answer in answers if answer["label"] == "1"]
    assert 100 * sum(found) / len(found) == pytest.approx(float(rows["40"]["score"]))


@pytest.mark.slow
def test_a_training_option_is_one_field_and_names_its_system(package):
    file = package / "recipes/paper/options.py"
    field = '    smoothing: float = option(0.0, "Smooth the labels.")\n'
    file.write_text(file.read_text().replace("    decay: bool", f"{field}    decay: bool"))
    words = "run", "paper", "--models", "xlm-roberta-base", "--train", "gao", "--mlm", "none"
    said = xhate(package, *words, "--smoothing", "0.1", "--plan")
    assert "xlm-roberta-base_gao_smoothing0.1" in said
    assert "Recipe: paper+smoothing=0.1." in said
    assert json.loads(xhate(package, *words, "--plan", "--json"))["finetunes"] == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("def run(", "def train("),
        ("def predict(", "def test("),
        ("def export(", "def save_as("),
        ("def learner(", "def learn("),
        ("def candidates(", "def steps("),
        ("def probabilities(self, passages", "def scores(self, passages"),
        ("few_shot = ", "fewshot = "),
        ("stored_in = ", "folder = "),
    ],
)
def test_a_wrong_name_for_a_part_of_a_recipe_fails_its_import(right, wrong):
    source = (PROJECT / "tests/toys/bayes.py").read_text().replace(right, wrong)
    name = right.removeprefix("def ").partition("(")[0].removesuffix(" = ")
    program = (
        f"import xhate_ray.recipes.known\ntry: exec({source!r})\nexcept TypeError as e: print(e)"
    )
    assert f"lacks `{name}`" in python_with(PROJECT / "xhate_ray", "-c", program)
