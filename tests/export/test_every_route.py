"""The command, Python, both HTTP routes and the registry give one answer, in ONNX too."""

import json
import shutil
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import xhate_ray
from tests.helpers import FORMAT_1, command, sample_set, save_table
from tests.serving.client import ANALYZE, call, comment, serving
from tests.sweeps import run_once, with_mlflow
from tests.tiny import save_tiny_model
from xhate_ray import XhateError, tracking
from xhate_ray.export import agreement
from xhate_ray.report.scores.results import Results
from xhate_ray.serving.perspective import rescaled
from xhate_ray.store.folder import ResultsFolder

EN, DE, TR = (sample_set(f"forum.{language}.test") for language in ("en", "de", "tr"))
TEXTS = [*EN.texts[::8], *DE.texts[::8], *TR.texts[::8], " ".join(DE.texts[:9])]

pytestmark = pytest.mark.filterwarnings(
    "ignore::xhate_ray.predicting.answers.UnknownLanguageWarning"
)


def by_command(capsys, model, texts, *options):
    Path("texts.txt").write_text("\n".join(texts), encoding="utf-8")
    code, said, error = command(capsys, "predict", model, "texts.txt", "--json", *options)
    assert code == 0, error
    return [*map(json.loads, said.splitlines())], error


def probabilities(model, texts=TEXTS, language=None):
    return np.array([one.probability for one in xhate_ray.load(model).predict(texts, language)])


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["fine-tune", "ensemble", "quick", "int8", "format 1"])
def test_every_route_gives_the_same_probabilities_and_flags(
    kind, tiny, quick, filtering, capsys, monkeypatch
):
    monkeypatch.setattr(agreement, "MOST_POINTS_LOST", 100)
    if kind == "format 1":
        shutil.copytree(FORMAT_1 / "export", "model")
        shutil.copytree(FORMAT_1 / "out", "out")
        assert (
            "filter/1"
            in command(capsys, "register", "model", "filter", "--out", with_mlflow("out"))[1]
        )
    else:
        labelled = sample_set("reviews.de.test")
        adapt = save_table("de.csv", labelled.texts, labelled.labels)
        table = {"domain": "forum", "language": "de", "adapt": adapt}
        ensemble = {"seeds": [1, 2], "ensemble": True, "flag_rate": "de=0.2"}
        experiment = {
            "fine-tune": tiny,
            "ensemble": tiny.replace(**ensemble),
            "quick": quick.replace(data=[table], test="forum"),
            "int8": filtering.replace(data=[table], test="forum"),
        }[kind]
        run_once(experiment, threshold="dev", out=with_mlflow("out"))
        options = ["--force", "--register", "filter"]
        if kind == "int8":  # It also carries a calibrated threshold to the registry.
            command(capsys, "export", "out", "earlier", "--force")
            assert command(capsys, "calibrate", "earlier", adapt, "--flag-rate", "0.5")[0] == 0
            options += ["--int8", "--thresholds-from", "earlier"]
        assert "models:/filter/1" in command(capsys, "export", "out", *options)[1]
    assert not [*Path("out").rglob("*.pkl")]
    shutil.move("out", "moved")
    from mlflow import pyfunc

    folder = ResultsFolder(Path("moved"))
    tracking.client(folder)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", tracking.sqlite_uri(tracking.database(folder)))
    monkeypatch.setattr(sys, "path", [*sys.path])  # MLflow adds the model's copy of the package.
    registered, predictor = pyfunc.load_model("models:/filter/1"), xhate_ray.load("model")
    assert registered.metadata.signature

    with serving(predictor) as port:
        for language in (None, "de"):
            expected = [vars(answer) for answer in predictor.predict(TEXTS, language)]
            routes = [
                by_command(capsys, "model", TEXTS, *(["--language=de"] if language else []))[0],
                call(port, "/predict", {"texts": TEXTS, "language": language})[1]["answers"],
                registered.predict(TEXTS, {"language": language or ""}).to_dict("records"),
            ]
            wanted = pytest.approx([one["probability"] for one in expected], abs=2e-6)
            for found in routes:
                assert [one["probability"] for one in found] == wanted
                assert [one["abusive"] for one in found] == [one["abusive"] for one in expected]
            stated = [language or "en"]  # As Coral does for a language that it does not know.
            replies = (call(port, ANALYZE, comment(text, languages=stated))[1] for text in TEXTS)
            scores = [
                one["attributeScores"]["TOXICITY"]["summaryScore"]["value"] for one in replies
            ]
            assert [score > 0.8 for score in scores] == [one["abusive"] for one in expected]
            rule, read = predictor.export.policy, predictor.read(TEXTS, [language] * len(TEXTS))
            for score, one, text in zip(scores, expected, read, strict=True):
                stretched = rescaled(one["probability"], rule.threshold_for(text.language), 0.8)
                assert score == pytest.approx(stretched, abs=1e-4)
    assert expected[-1]["windows"] > 1


@pytest.mark.slow
def test_loading_and_predicting_leave_the_callers_process_as_it_was(quick, capsys):
    run_once(quick, out="out")
    assert command(capsys, "export", "out", "--force", "--onnx")[0] == 0
    script = f"""
import gc, logging, os, random, signal, sys, warnings
import numpy, onnxruntime, torch, transformers.modeling_utils, xhate_ray

def state():
    log = transformers.logging
    return (
        dict(os.environ), torch.get_num_threads(), torch.is_grad_enabled(),
        torch.get_rng_state().tolist(), numpy.random.get_state()[1].tolist(), random.getstate(),
        log.get_verbosity(), log.is_progress_bar_enabled(), gc.get_freeze_count(),
        [*logging.root.handlers], logging.root.level, signal.getsignal(signal.SIGTERM),
    )

before = state()
for model in ("model", {str(FORMAT_1 / "export")!r}):
    assert xhate_ray.load(model).predict(["good day"], "en")[0].windows == 1
assert [new for old, new in zip(before, state()) if new != old] == []
assert not {{"ray", "mlflow", "xhate_ray.store", "xhate_ray.report"}} & sys.modules.keys()
"""
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (ended.returncode, ended.stdout, ended.stderr) == (0, "", "")


def test_predict_takes_empty_cells_and_refuses_what_is_no_list_of_texts():
    predictor = xhate_ray.load(FORMAT_1 / "export")
    answers = predictor.predict(iter([None, float("nan"), " ", "good day"]))
    assert [answer.abusive is None for answer in answers] == [True, True, True, False]
    for wrong in ("good day", [7]):
        with pytest.raises(XhateError, match="predict takes"):
            predictor.predict(wrong)
    with pytest.raises(XhateError, match="no device"):
        xhate_ray.load(FORMAT_1 / "export", device="abacus")


def test_a_quick_model_tells_the_language_and_says_when_it_has_no_offset(quick, capsys):
    folder = run_once(quick, test="forum", languages=["en", "de"], offsets=True, out="out")[
        0
    ].folder
    assert command(capsys, "export", "out", "--force")[0] == 0
    (cell,) = [cell for cell in Results(folder).zero_shot if cell.test.language == "de"]
    rows, error = by_command(capsys, "model", DE.texts)
    assert ([row["language"] for row in rows].count("de") > 36, error) == (True, "")
    rows = by_command(capsys, "model", DE.texts, "--language=de")[0]
    ((stored, _),) = cell.runs.values()
    np.testing.assert_allclose([row["probability"] for row in rows], stored, atol=1e-5)

    for options in ([], ["--language=tr"]):
        assert "has no offset for" in by_command(capsys, "model", TR.texts, *options)[1]
    with pytest.warns(UserWarning, match="xhate calibrate"):
        xhate_ray.load("model").predict(TR.texts)
    Path("few.txt").write_text("\n".join(TR.texts[:9]), encoding="utf-8")
    assert "needs 30 texts" in command(capsys, "calibrate", "model", "few.txt", "--language=tr")[2]
    assert (
        "languages.tr.offset: none ->"
        in command(capsys, "calibrate", "model", "texts.txt", "--language=tr")[1]
    )
    folder = run_once(quick, test="forum", offsets=True, out="out")[0].folder
    (cell,) = [cell for cell in Results(folder).zero_shot if cell.test.language == "tr"]
    with warnings.catch_warnings(action="error"):
        found = probabilities("model", TR.texts, "tr")
    np.testing.assert_allclose(found, next(iter(cell.runs.values())).probabilities, atol=2e-4)


def test_calibrate_sets_a_threshold_for_a_target_on_labels(capsys):
    shutil.copytree(FORMAT_1 / "export", "model")
    words = "calibrate", "model", save_table("tr.csv", TR.texts, TR.labels), "--language=tr"
    assert "needs 100 harmless texts" in command(capsys, *words, "--target=fpr=0.01")[2]
    assert (
        "no threshold has"
        in command(capsys, *words, "--target=precision=.9", "--abuse-rate=.001")[2]
    )
    assert command(capsys, *words, "--target", "fpr=0.25")[0] == 0
    flags = np.array([one.abusive for one in xhate_ray.load("model").predict(TR.texts, "tr")])
    assert flags[np.equal(TR.labels, 0)].mean() == 0.25


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "settings"),
    [("bert", {"folds": 2}), ("roberta", {"head": "cnn"}), ("distilbert", {"head": "onlstm"})],
)
def test_onnx_gives_the_exact_probabilities_under_any_head(kind, settings, tiny, capsys):
    model = save_tiny_model(kind, Path("base").absolute())
    run_once(tiny, models=model, lr=3e-3, max_evaluations=1, out="out", **settings)
    assert command(capsys, "export", "out", "exact", "--force")[0] == 0
    assert "changes 0 of" in command(capsys, "export", "out", "fast", "--force", "--onnx")[1]
    for weights in Path("fast").rglob("model.safetensors"):
        weights.unlink()  # So it is the graph that answers.
    np.testing.assert_allclose(probabilities("fast"), probabilities("exact"), atol=1e-5)


@pytest.mark.slow
def test_int8_is_measured_in_the_card_and_refused_where_dev_loses(tiny, capsys, monkeypatch):
    run_once(tiny, lr=3e-3, max_evaluations=12, out="out")
    monkeypatch.setattr(agreement, "MOST_POINTS_LOST", -50)
    code, _, error = command(capsys, "export", "out", "--int8")
    assert (code, "loses more than a point" in error) == (2, True)
    assert [path.name for path in Path().iterdir()] == ["out"]
    monkeypatch.setattr(agreement, "MOST_POINTS_LOST", 50)
    assert command(capsys, "export", "out", "--int8")[0] == 0
    assert "On 24 dev texts, int8 changes" in Path("model/README.md").read_text(encoding="utf-8")
    alone = [probabilities("model", [text])[0] for text in TEXTS[:3]]
    np.testing.assert_allclose(probabilities("model")[:3], alone, atol=1e-6)

    head = load_file("model/head.safetensors")
    save_file(head | {"head.1.bias": head["head.1.bias"] * np.nan}, "model/head.safetensors")
    with pytest.raises(XhateError, match="no numbers"):
        xhate_ray.load("model")
