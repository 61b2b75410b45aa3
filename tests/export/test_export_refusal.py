"""`xhate export` and a model that is no better than a constant answer."""

from pathlib import Path

import numpy as np
import pytest

from tests.helpers import a_finetune, command
from tests.sweeps import run_once
from xhate_ray.data.benchmark import LabelledTexts
from xhate_ray.export.dev_check import check_on_dev
from xhate_ray.planning.plans import Group
from xhate_ray.report.scores.predictions import Predictions
from xhate_ray.scoring.decision_settings import DecisionSettings

DEV_SET = LabelledTexts(tuple("abcde"), (1, 0, 0, 0, 0))


@pytest.mark.parametrize(
    ("metric", "threshold", "probabilities", "passes", "trivial"),
    [
        ("f1_abusive", 0.5, [0.9] * 5, False, "abusive"),
        ("f1_abusive", 0.5, [0.4, 0.1, 0.1, 0.1, 0.1], False, "abusive"),
        ("f1_abusive", 0.3, [0.4, 0.1, 0.1, 0.1, 0.1], True, "abusive"),
        ("f1_abusive", "dev", [0.4, 0.1, 0.1, 0.1, 0.1], True, "abusive"),
        ("f1_abusive", 0.5, [0.9, 0.9, 0.9, 0.9, 0.1], True, "abusive"),
        ("f1_macro", 0.5, [0.9, 0.9, 0.9, 0.9, 0.1], False, "harmless"),
        ("f1_macro", 0.5, [0.1] * 5, False, "harmless"),
    ],
)
def test_the_bar_is_the_better_constant_at_the_exports_threshold(
    metric, threshold, probabilities, passes, trivial
):
    step = a_finetune(metric=metric)
    group = Group(None, (), (step,), decision=DecisionSettings(threshold))
    check = check_on_dev(
        Predictions(
            group, [step], lambda *_: np.array(probabilities), lambda *_: {}, lambda _: DEV_SET
        )
    )
    assert (check.passed, check.trivial_answer) == (passes, trivial)


def test_a_useless_model_needs_force_and_its_card_says_so(tiny, capsys):
    run_once(tiny, lr=1e-7, max_evaluations=1, threshold=0.99, out="out")
    code, _, error = command(capsys, "export", "out")
    assert (code, Path("model").exists()) == (2, False)
    assert "on dev is 0.0 at threshold 0.99, and always answering abusive scores 66.7" in error
    assert "--force" in error
    assert command(capsys, "export", "out", "--force")[0] == 0
    assert "exported with --force" in Path("model/README.md").read_text(encoding="utf-8")
    assert command(capsys, "export", "out", "--force")[0] == 2, "it overwrites nothing"


def test_a_model_that_has_learnt_needs_no_force(tiny, capsys):
    run_once(tiny, lr=3e-3, max_evaluations=12, threshold="dev", out="out")
    assert command(capsys, "export", "out")[0] == 0
    assert "it beats the trivial answer" in Path("model/README.md").read_text(encoding="utf-8")
