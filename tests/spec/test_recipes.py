"""Recipes from the settings to the tables, the export and `predict`."""

import csv
import io
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import f1_score

import xhate_ray
from tests.helpers import a_finetune, command, mlflow_runs, score_rows
from tests.sweeps import run_made_up, run_once, settled, with_mlflow
from xhate_ray import Experiment, XhateError
from xhate_ray.data.benchmark import LabelledTexts
from xhate_ray.data.splits import train_and_dev
from xhate_ray.files.json_files import write_json
from xhate_ray.predicting.exports import read_export
from xhate_ray.recipes.paper.options import TrainingOptions
from xhate_ray.report.prose.caveats import general_notes
from xhate_ray.report.scores.cells import Run
from xhate_ray.report.scores.results import Results
from xhate_ray.report.statistics.recipe_gains import recipe_gains
from xhate_ray.report.tables.recipe_gains import gain_tables
from xhate_ray.scoring import thresholds
from xhate_ray.scoring.decision_settings import DecisionSettings
from xhate_ray.store.folder import ResultsFolder, write_probabilities

RULES = {"ensemble": True, "threshold": "dev", "flag_rate": ["source", "tr=0.2"]}
NAME = "paper+ensemble+threshold=dev+flag_rate=source,tr=0.2"


@pytest.fixture(scope="module")
def finished(tiny, tmp_path_factory):
    experiment = tiny.replace(seeds=[1, 2], out=tmp_path_factory.mktemp("recipes") / "out")
    run_once(experiment)
    _, jobs = run_once(experiment, **RULES)
    assert not jobs, "thresholds and ensembles cost no training"
    return experiment.out


@pytest.fixture
def folder(finished, tmp_path):
    return ResultsFolder(shutil.copytree(finished, tmp_path / "out"))


def cells_of(folder, recipe=NAME):
    return {c.test.name: c for c in Results(folder).zero_shot if c.system.recipe == recipe}


def mean_of(folder, steps, name):
    return np.mean([folder.probabilities(step, name) for step in steps], axis=0)


def test_a_recipe_is_named_after_what_it_changes():
    def name(**settings):
        return Experiment(**settings).make_recipe().full_name

    assert name() == name(threshold="0.50", decay=False, flag_rate="None") == "paper"
    assert name(**RULES) == name(**RULES | {"flag_rate": ["TR = .2", "Source"]}) == NAME
    assert name(flag_rate={"de": 0.1}, freeze_layers=2) == "paper+freeze_layers=2+flag_rate=de=0.1"


def test_robust_freezes_the_lower_half_of_any_model_and_yields_to_a_setting(tiny):
    (group,) = settled(tiny, recipe="Robust", seeds=[1, 2]).plan.groups
    assert (group.recipe, group.decision) == (
        "robust",
        DecisionSettings("dev", ensemble=True, rules=2),
    )
    frozen = settled(tiny, freeze_layers=1, seeds=[1, 2]).plan.groups[0].candidates
    assert group.candidates == tuple(
        replace(step, reader=group.recipe_class.reader) for step in frozen
    )
    assert (group.candidates[0].variant, frozen[0].variant) == ("frozen1-whole", "frozen1")
    (group,) = settled(tiny, recipe="robust", freeze_layers=0).plan.groups
    assert (group.recipe, group.candidates[0].options) == (
        "robust+no_freeze_layers",
        TrainingOptions(),
    )
    assert Experiment.load("robust").replace(recipe="paper").make_recipe().full_name == "paper"
    assert xhate_ray.plan("robust").finetunes == 12


def test_the_keys_of_steps_with_and_without_ingredients_stay():
    options = TrainingOptions(True, 30, True, True, 6)
    assert a_finetune().folder_name == "m_t_lr1e-05_do0.1_bs32_s1_071614437912"
    assert (
        a_finetune(options=options).folder_name
        == "m_t_balanced-warmup30-decay-frozen6_lr1e-05_do0.1_bs32_s1_318bc0f2abf3"
    )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"threshold": 50}, "write dev, a probability"),
        ({"threshold": True}, "write dev, a probability"),
        ({"freeze_layers": 0.5}, "write a number of layers, or half"),
        ({"flag_rate": "10%"}, "write source, a share between 0 and 1"),
        ({"flag_rate": ["de=0.1", "de=source"]}, "one language two rates"),
        ({"flag_rate": "deu=0.1"}, 'unknown flag_rate language "deu". Did you mean "de"'),
        ({"accumulation_steps": 2, "gpu_path": "graphs"}, "goes with --gpu-path standard"),
    ],
)
def test_a_bad_ingredient_is_refused_with_its_cause(settings, message):
    with pytest.raises(XhateError, match=message):
        xhate_ray.plan("paper", **settings)


def test_flipping_every_test_label_changes_no_threshold_ensemble_or_winner(folder, capsys):
    def choices(model):
        results = Results(folder)
        assert command(capsys, "export", "out", model, "--recipe", NAME)[0] == 0
        cells = [{run: ([*p], cut) for run, (p, cut) in c.runs.items()} for c in results.zero_shot]
        return results.winners, cells, Path(model, "xhate.json").read_text()

    before, scores = choices("before"), xhate_ray.scores("out")
    for path in folder.path.glob("data/*.test.json"):
        found = folder.texts(path.stem)
        write_json(path, LabelledTexts(found.texts, tuple(1 - label for label in found.labels)))
    assert choices("after") == before
    assert xhate_ray.scores("out") != scores


def test_the_ensemble_is_tuned_on_dev_and_each_language_flagged_at_its_rate(folder):
    cells = cells_of(folder)
    steps, dev = cells["forum.en.test"].steps, folder.texts("forum.dev")
    tuned = thresholds.best_scoring("f1_abusive", dev, mean_of(folder, steps, "dev"))
    for domain in ("forum", "reviews"):
        en, de, tr = (cells[f"{domain}.{language}.test"] for language in ("en", "de", "tr"))
        (run,) = en.runs
        flags = mean_of(folder, steps, en.test.name) >= tuned
        assert en.threshold == tuned
        expected = f1_score(folder.texts(en.test.name).labels, flags)
        assert en.scores["f1_abusive"].value == pytest.approx(100 * expected)
        assert (de.runs[run].flags.sum(), tr.runs[run].flags.mean()) == (flags.sum(), 0.2)


def test_folds_tune_their_threshold_on_the_texts_that_they_held_out(tiny):
    folder = run_made_up(tiny, lr=3e-3, folds=2, threshold="dev", max_evaluations=1)[0].folder
    cell = cells_of(folder, "paper+threshold=dev")["forum.de.test"]
    dev = LabelledTexts.joined([train_and_dev(step, folder.texts)[1] for step in cell.steps])
    held_out = np.concatenate([folder.probabilities(step, "dev") for step in cell.steps])
    assert cell.threshold == thresholds.best_scoring("f1_abusive", dev, held_out)


def test_a_language_without_a_source_set_copies_the_rate_on_dev(tiny):
    Path("chat.csv").write_text(
        "text,label\n" + "".join(f"du {'so ' * n},{n % 2}\n" for n in range(24))
    )
    data = [{"domain": "chat", "language": "de", "test": "chat.csv"}]
    folder = run_made_up(
        tiny, lr=3e-3, data=data, test="chat", mlm_languages=[], flag_rate="source"
    )[0].folder
    (cell,) = cells_of(folder, "paper+flag_rate=source").values()
    on_dev = (folder.probabilities(cell.steps[0], "dev") >= 0.5).mean()
    assert cell.runs[Run(1)].flags.mean() == pytest.approx(on_dev, abs=1 / 47)
    assert {row["threshold_from"] for row in xhate_ray.scores(folder.path)} == {"rate of dev"}


@pytest.mark.slow
def test_both_recipes_stand_in_the_tables_which_say_when_test_texts_were_used(folder, capsys):
    said = command(capsys, "report", "out", "--tables")[1]
    assert "Marked §: its offset or threshold was set on the unlabelled test texts." in said
    assert "What a recipe gains over paper" in said
    columns = "recipe", "language", "seeds", "ensemble", "threshold_from"
    rows = {tuple(map(row.get, columns)) for row in score_rows("out") if row["test"] == "forum"}
    assert rows == {
        ("paper", language, "2", "False", "fixed") for language in ("en", "de", "tr")
    } | {
        (NAME, "en", "2", "True", "dev"),
        (NAME, "de", "2", "True", "rate of forum.en.test"),
        (NAME, "tr", "2", "True", "rate 0.2"),
    }
    assert command(capsys, "mirror", with_mlflow("out"))[0] == 0
    kinds = [run.data.tags["kind"] for run in mlflow_runs(folder.path)[1]]
    assert sorted(kinds) == ["finetune"] * 4 + ["group", "summary"]


def test_rate_matching_mends_shrunken_scores_unless_abuse_is_rarer_there(folder, tiny):
    settled(tiny, seeds=[1, 2], flag_rate="source", out="out")
    for cell in cells_of(folder, "paper").values():
        labels = np.array(folder.texts(cell.test.name).labels)
        found = (0.1 + 0.7 * labels + np.arange(40) / 400) * (
            1 if cell.in_training_language else 0.5
        )
        for step in cell.steps:
            write_probabilities(folder.of(step), cell.test.name, found.astype(np.float32))
    gains = {
        gain.condition.removeprefix("target languages"): gain.comparison
        for gain in recipe_gains(Results(folder))
        if (gain.group.recipe, gain.test, gain.metric)
        == ("paper+flag_rate=source", "forum", "f1_macro")
    }
    assert (gains[""].theirs.value, gains[""].ours.value) == pytest.approx((100 / 3, 100))
    assert gains[""].difference.low < 200 / 3 < gains[""].difference.high
    for same in (", no flag rate", ", 10% abusive, no flag rate", "training language"):
        found = gains[same].difference
        assert (found.value, found.low, found.high) == (0, 0, 0)
    # Flagging half the texts takes all 10% that are abusive, and 9 in 20 of the others.
    false_alarms, rest = 0.9 * 9 / 20, 0.9 * 11 / 20
    expected = 50 * (0.2 / (0.2 + false_alarms) + 2 * rest / (2 * rest + false_alarms))
    assert gains[", 10% abusive"].ours.value == pytest.approx(expected)


def test_only_gains_that_used_test_texts_say_so(folder, tiny):
    settled(tiny, seeds=[1, 2], threshold=0.4, out="out")
    results = Results(folder)
    gains = list(recipe_gains(results))
    (table,) = gain_tables(results, gains)
    marked = [row for row, entries in table.rows.items() if "§" in entries["forum"].main]
    assert [place for _, place in marked] == ["target languages", "target languages, 10% abusive"]
    assert all(NAME in system for system, _ in marked)
    assert "unlabelled" in " ".join(table.notes)
    (table,) = gain_tables(results, [gain for gain in gains if gain.group.recipe != NAME])
    assert "unlabelled" not in " ".join(table.notes)


def test_a_gain_is_marked_where_the_recipes_were_tuned_otherwise(folder, tiny):
    run_made_up(tiny, lr=3e-3, max_evaluations=1, threshold=0.4, out="out")
    alike = {gain.group.recipe: gain.tuned_alike for gain in recipe_gains(Results(folder))}
    assert alike == {NAME: True, "paper+threshold=0.4": False}


def test_the_notes_say_when_an_ensemble_has_one_seed(tiny):
    folder = settled(tiny, seeds=1, ensemble=True, out="out").folder
    results = Results(folder)
    notes = " ".join(general_notes(results))
    assert "it asks for an ensemble, but has one seed." in notes


def predicted(capsys, *options):
    code, said, error = command(
        capsys, "predict", "model", "texts.txt", "--precision", "fp32", *options
    )
    assert code == 0, error
    rows = list(csv.DictReader(io.StringIO(said)))
    return *(np.array([float(row[c]) for row in rows]) for c in ("probability", "abusive")), error


def test_an_export_carries_the_ensemble_and_each_languages_threshold(folder, capsys):
    assert f"--recipe paper or --recipe {NAME}" in command(capsys, "export", "out")[2]
    assert "seeds 1, 2." in command(capsys, "export", "out", "--recipe", NAME, "--force")[1]
    names, steps = ["forum.tr.test", "reviews.tr.test"], cells_of(folder)["forum.tr.test"].steps
    Path("texts.txt").write_text("\n".join(folder.texts(*names).texts), encoding="utf-8")
    found, flags, error = predicted(capsys, "--language", "TR")
    stored = np.concatenate([mean_of(folder, steps, name) for name in names])
    np.testing.assert_allclose(found, stored, atol=2e-6)
    assert (flags.mean(), error) == (0.2, "")
    assert "this model has one for en, de, tr" in predicted(capsys)[2]
    assert "set on its unlabelled test texts" in Path("model/README.md").read_text(encoding="utf-8")

    calibrate = "calibrate", "model", "texts.txt", "--precision", "fp32", "--language", "az"
    before = read_export(Path("model")).policy.language_thresholds
    assert (
        "needs 1,000 texts or more, and there are 80"
        in command(capsys, *calibrate, "--flag-rate", 0.01)[2]
    )
    assert "flags 75.0% of these 80 texts" in command(capsys, *calibrate, "--flag-rate", 0.75)[1]
    assert predicted(capsys, "--language", "az")[1].mean() == 0.75
    after = read_export(Path("model")).policy.language_thresholds
    assert before.items() < after.items()
