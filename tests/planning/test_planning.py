import json
import subprocess
import sys
from dataclasses import dataclass, fields, replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

import xhate_ray
from tests.helpers import PROJECT, a_finetune, command
from xhate_ray import Experiment, XhateError
from xhate_ray.data.benchmarks.public.declarations import pinned_files, public_sets
from xhate_ray.recipes.paper.steps import Finetune
from xhate_ray.schedule.preparation import Preparation
from xhate_ray.steps.inputs import Input

DATA = (Input("gao.train", "d1"),), (Input("gao.dev", "d2"),)
STEP = a_finetune(model=Input("m", "r"), train="gao", train_data=DATA[0], dev_data=DATA[1])


@pytest.mark.parametrize(
    ("options", "finetunes", "mlm_runs"),
    [(["--mlm", "none"], 192, 0), ([], 768, 12), (["--adapt-mbert"], 1248, 22)],
)
@pytest.mark.slow
def test_the_full_grid_has_the_protocols_size(options, finetunes, mlm_runs, tmp_path):
    # With Ray, torch and MLflow out of reach, since a plan needs none of them.
    script = f"""import runpy, sys
sys.modules.update(ray=None, torch=None, mlflow=None)
runpy.run_path({str(PROJECT / "experiments/full_grid.py")!r}, run_name="__main__")"""
    words = [sys.executable, "-c", script, *options, "--plan", "--json", "--local"]
    plan = json.loads(subprocess.run(words, capture_output=True, check=True).stdout)
    assert (plan["finetunes"], plan["mlm_runs"]) == (finetunes, mlm_runs)
    assert any("XHate999-EN-Wul-train.txt" in line for line in plan["missing_inputs"])
    assert not list(tmp_path.iterdir())


def test_the_paper_preset_is_the_winning_point(capsys):
    plan = json.loads(command(capsys, "run", "paper", "--plan", "--json")[1])
    assert (plan["finetunes"], plan["mlm_runs"]) == (64, 12)
    assert "64 fine-tunes, 12 MLM runs" in command(capsys, "run", "paper", "--plan")[1]


def test_a_plan_counts_its_downloads_and_names_what_the_user_must_supply(capsys):
    words = ["run", "paper", "--models", "./absent", "--mlm", "none", "--plan"]
    code, said, error = command(capsys, *words)
    assert (code, "absent does not exist" in error) == (2, True)
    assert "Downloads: about 41 MB.\n" in said


def test_languages_select_tests_and_mlm_alike():
    plan = Preparation(Experiment.load("paper").replace(languages="TR", train="gao")).plan
    assert [run.label for run in plan.mlm_runs] == [
        f"xlm-roberta-base_{v}-tr" for v in ("rand", "filt")
    ]
    assert {test.language for group in plan.groups for test in group.tests} == {"tr"}
    assert "roberta-base is left out: it reads English alone." in plan.notices


def test_english_models_predict_english_and_others_all_18_sets():
    groups = Preparation(Experiment(train="gao")).plan.groups
    assert [len(group.predicted) for group in groups] == [3, 3, 18, 18]


def test_only_what_the_selected_trials_need_is_required(tmp_path, tiny, capsys):
    settings = {"data_dir": tmp_path, "train": "gao", "test": "gao", "languages": "en"}
    with pytest.raises(XhateError) as refusal:
        xhate_ray.plan(tiny, **settings)
    missing = str(refusal.value).splitlines()
    assert [line.split()[0].rpartition("EN-")[2] for line in missing] == [
        f"Gao-{part}.txt" for part in ("train", "dev", "test")
    ]
    code, said, error = command(capsys, "run", "paper", "--data-dir", tmp_path)
    assert (code, "Wul-train.txt is missing. Download it from https://" in error) == (2, True)
    assert said.startswith("paper: 64 fine-tunes, 12 MLM runs")
    assert not (tmp_path / "results").exists()


def test_keys_never_change():
    assert STEP.folder_name == "m_gao_lr1e-05_do0.1_bs32_s1_3aeeca021845"


def test_a_field_added_with_a_default_keeps_old_keys():
    @dataclass(frozen=True)
    class Later(Finetune):
        head: str = "linear"

    same = Later(**{field.name: getattr(STEP, field.name) for field in fields(STEP)})
    assert same.key == STEP.key != replace(same, head="lstm").key


def test_every_field_is_in_the_key():
    assert len({replace(STEP, **{field.name: 7}).key for field in fields(STEP)}) == len(
        fields(STEP)
    )


axis = st.lists(st.sampled_from([1e-5, 1.0000001e-5, 3e-5, 0.1]), min_size=1, max_size=4)


@given(axis, st.lists(st.integers(0, 3), min_size=1, max_size=4))
def test_steps_are_distinct_and_do_not_depend_on_order_or_place(rates, seeds):
    experiment = Experiment(models="xlm-roberta-base", train="gao", lr=rates, seeds=seeds)
    (group,) = Preparation(experiment).plan.groups
    assert [len(point) for point in group.points] == [len(set(seeds))] * len(set(rates))
    elsewhere = experiment.replace(
        models=["FacebookAI/xlm-roberta-base", "XLM-RoBERTa-base"],
        lr=rates[::-1],
        languages="de",
        out="other",
        device="cpu",
    )
    assert Preparation(elsewhere).plan.candidates == list(group.candidates)


def test_too_large_a_grid_is_refused():
    with pytest.raises(XhateError, match="160,000 fine-tunes; the limit is 100,000"):
        xhate_ray.plan(Experiment(seeds=range(10_000)))


def test_a_plan_leads_with_what_it_crosses_and_downloads(capsys):
    grid = ["--lr", 5e-6, 1e-5, 3e-5, "--dropout", 0, 0.1, "--batch-size", 16, 32]
    lines = command(capsys, "run", "paper", "--plan", *grid)[1].splitlines()
    assert lines[1] == "768 fine-tunes = 16 start checkpoints x 4 training sets x 12 grid points."
    assert any("rand on random sentences, and filt on sentences" in line for line in lines[:10])
    assert "Downloads: about 2.8 GB." in lines
    assert len(lines) < 35
    plan = json.loads(command(capsys, "run", "matrix", "--plan", "--json")[1])
    further = {name for name, one in public_sets().items() if one.is_further}
    files = sum(file.bytes for (name, _), file in pinned_files().items() if name not in further)
    assert plan["download_bytes"] == files + 1112 * 10**6
