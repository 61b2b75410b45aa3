"""A results folder is repeated from its own data."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest

import xhate_ray
from tests.helpers import FORMAT_1, command, sample_set, save_table
from tests.posts import four_sets
from tests.sweeps import run_made_up, run_once
from xhate_ray import XhateError
from xhate_ray.pretrained import pickles
from xhate_ray.schedule.repetition import Repetition
from xhate_ray.store.folder import ResultsFolder


def repeat_here(run, original, **settings):
    repetition = Repetition(original, {"out": "new"} | settings)
    repetition.copy_inputs()
    return [job for one, record in repetition.runs for job in run(one, repeated=record)[1]]


@pytest.mark.ray
def test_one_command_gives_a_copied_folders_scores_without_the_files(quick, one_cpu, capsys):
    Path("files").mkdir()
    experiment = quick.replace(data=four_sets(Path("files")), out="out", allow_unused_files=True)
    run_once(experiment, train="chat", test="chat")
    run_once(experiment, train="chat+blog", test="blog", max_test_texts=20)
    assert command(capsys, "report", "out", "--abuse-rate", 0.05)[0] == 0
    shutil.move("out", "copy")
    shutil.rmtree("files")
    assert command(capsys, "run", "copy", "--out", "new", "--local")[0] == 0
    assert Path("new/report/scores.csv").read_bytes() == Path("copy/report/scores.csv").read_bytes()
    assert len(ResultsFolder("new").runs()) == 2


def test_all_is_trained_again_but_no_original_is_read(tiny, capsys):
    Path("files").mkdir()
    data = four_sets(Path("files"))
    corpus = Path("files/de.txt")
    corpus.write_text("\n".join(sample_set("reviews.de.test").texts), encoding="utf-8")
    Path("files/cues.txt").write_text("die\nder\nist\n")
    mlm = {"corpus": f"de={corpus}", "cues": "de=files/cues.txt", "mlm_languages": "de"}
    sets = {"data": data, "train": "blog", "test": "chat", "allow_unused_files": True}
    experiment = tiny.replace(out="out", **sets, **mlm)
    jobs = run_made_up(experiment, mlm=["none", "filt"])[1]
    corrected = sample_set("reviews.dev")
    save_table(data[0]["test"], corrected.texts, corrected.labels)
    for _ in range(2):
        jobs += run_made_up(experiment, mlm=["none", "filt"], seeds=[1, 2])[1]
    assert len(ResultsFolder("out").runs()) == 2
    corpus.unlink()
    Path("files/cues.txt").write_text("other\n")
    Path(data[2]["train"]).write_text("spoilt")

    again = repeat_here(run_made_up, "out")
    trained = {job.step for job in jobs if job.step.kind != "corpus"}
    assert {job.step for job in again} == trained
    assert xhate_ray.scores("new") == xhate_ray.scores("out")
    assert not repeat_here(run_made_up, "out")
    said = command(capsys, "run", "out", "--out", "other", "--plan")[1]
    assert ("Run 2 of 2" in said, Path("other").exists()) == (True, False)


def test_predictions_of_other_systems_come_along(tiny, capsys):
    out = run_made_up(tiny, test="forum", languages="en", out="out")[0].folder.path
    data = sample_set("forum.en.test")
    file = save_table("p.csv", data.texts, data.labels, header=("text", "probability"))
    assert command(capsys, "score", out, file, "--name", "theirs")[0] == 0
    repeat_here(run_made_up, out)
    assert xhate_ray.scores("new") == xhate_ray.scores(out)


def test_a_model_folder_may_have_moved(tiny):
    model = shutil.copytree(tiny.models[0], Path("here/model").absolute())
    run_made_up(tiny, models=model, out="out")
    shutil.move("here", "there")
    with pytest.raises(XhateError, match="pass --models PATH/model"):
        Repetition("out", {"out": "new"})
    repeat_here(run_made_up, "out", models="there/model")
    assert xhate_ray.scores("new") == xhate_ray.scores("out")


def test_a_folders_consent_to_pickles_is_not_its_readers(tiny):
    folder = run_made_up(tiny, out="out", allow_pickle=True)[0].folder
    assert not Repetition("out", {"out": "new"}).runs[0][0].allow_pickle
    pins = folder.pins()
    pins.models = {
        n: replace(m, revision=m.revision + pickles.MARK) for n, m in pins.models.items()
    }
    folder.save_pins(pins)
    with pytest.raises(XhateError, match="--allow-pickle"):
        Repetition("out", {"out": "new"})


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ([], "add --out NEW"),
        (["--out", "out"], "add --out NEW"),
        (["--out", "new", "--seeds", 2], "--seeds: a folder's runs are repeated as they were"),
        (["--out", "other"], "holds a sweep on other data"),
    ],
)
def test_what_cannot_be_a_repetition_is_refused(options, cause, tiny, capsys):
    run_made_up(tiny, out="out")
    run_made_up(tiny, train="reviews", out="other")
    code, _, error = command(capsys, "run", "out", "--local", *options)
    assert (code, cause in error) == (2, True)


def test_an_earlier_releases_folder_repeats_its_last_run_and_says_so():
    shutil.copytree(FORMAT_1, "old")
    Path("tiny").mkdir()
    repetition = Repetition("old/out", {"out": "new", "models": "./tiny"})
    ((experiment, _),) = repetition.runs
    assert "filt" in experiment.mlm
    assert "kept only its last experiment" in repetition.notices[0]


def test_a_repeat_shows_no_texts_once_they_have_been_withdrawn(tiny, capsys):
    run_made_up(tiny, out="out")
    assert command(capsys, "report", "out", "--no-texts")[0] == 0
    for new, settings in {"new": {}, "shown": {"report_texts": True}}.items():
        repeat_here(run_made_up, "out", out=new, **settings)
        assert command(capsys, "report", new)[0] == 0
        assert Path(new, "report/errors.html").exists() == bool(settings)


def test_a_name_that_is_a_preset_and_a_results_folder_is_not_guessed_at(tiny, capsys):
    run_made_up(tiny, out="demo")
    code, _, refusal = command(capsys, "run", "demo", "--out", "new", "--plan")
    assert (code, "Write preset:demo for the preset, or ./demo to repeat" in refusal) == (2, True)
    assert "Run 1 of 1: tiny" in command(capsys, "run", "./demo", "--out", "new", "--plan")[1]
    for words in (["preset:demo"], ["demo", "--out", "demo"]):
        assert command(capsys, "run", *words, "--plan")[1].startswith("demo: ")
