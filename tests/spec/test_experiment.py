import os
import subprocess
import sys

import pytest

import xhate_ray
from tests.helpers import command
from tests.sweeps import settled
from xhate_ray import Experiment, XhateError, pretrained
from xhate_ray.cli import exit_with
from xhate_ray.files import replacing
from xhate_ray.schedule.model_check import remember_pass


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        ("run paper --modles x", '"--models"'),
        ("run paper --batch_size=8", '"--batch-size"'),
        ("run paper --models xlm-roberta-bsae", '"xlm-roberta-base"'),
        ("run paper --languages dee", '"de"'),
        ("run paper --train goa", '"gao"'),
        ("run paper --test track", '"trac"'),
        ("run paper --mlm filter", '"filt"'),
        ("run dmeo", '"demo"'),
        ("reprot out", '"report"'),
        ("run paper --lr fast", "lr: 'fast' is not valid"),
        ("run paper --lr nan", "lr: 'nan' is not valid"),
        ("run paper --dropout 1.5", "less than 1"),
        ("run paper --seeds", "seeds: at least one value"),
        ("run paper --data-dir nowhere", "nowhere is no folder"),
        ("run paper --models ./nowhere", "nowhere does not exist"),
        ("run paper --corpus tr.txt", "which language"),
        ("run paper --models bert-base-multilingual-cased --mlm filt", "--adapt-mbert"),
        ("run paper --json", "goes with --plan"),
        ("run absent.toml", "absent.toml: No such file"),
        ("status .", "holds no sweep"),
        ("run paper --cluster absent.yaml", "absent.yaml: No such file"),
    ],
)
def test_a_mistake_gets_advice_and_no_traceback(words, advice, capsys):
    code, _, error = command(capsys, *words.split())
    assert code == 2
    assert advice in error


@pytest.mark.parametrize(
    ("content", "advice"),
    [
        ("seed = [1]", 'Did you mean "seeds"'),
        ("lr = [1e-5", "Unclosed array"),
        ("seeds = [true]", "a number is needed"),
        ("format = 2", "reads format 1"),
        ("# Nothing yet.", "it sets nothing"),
        ('format = "1"\nname = "a/b"', "'a/b' is no name"),
        ("self = 2", "unknown setting"),
    ],
)
def test_a_mistake_in_a_file_names_the_file(content, advice, tmp_path):
    (tmp_path / "mine.toml").write_text(content)
    with pytest.raises(XhateError, match=rf"mine\.toml: .*{advice}"):
        Experiment.load("mine.toml")


def test_a_files_paths_are_relative_to_it(tmp_path):
    (tmp_path / "sub/model").mkdir(parents=True)
    content = (
        '\ufeffmodels = "model"\r\nout = "../o"\r\ncues = ["paper", "tr=c.txt"]\r\nlr = 1e-5\r\n'
    )
    (tmp_path / "sub/mine.toml").write_text(content, encoding="utf-8")
    found = Experiment.load("sub/mine.toml")
    assert (found.name, found.lr, found.out) == ("mine", (1e-5,), tmp_path / "o")
    assert (*found.models, *found.cues) == (
        f"{tmp_path}/sub/model",
        "paper",
        f"tr={tmp_path}/sub/c.txt",
    )


@pytest.mark.parametrize("seeds", ["--seeds 1 2 3", "--seeds 1,2,3", "--seeds 1 --seeds 2,3 3"])
def test_several_values_may_be_given_in_any_usual_way(seeds, capsys):
    assert "192 fine-tunes" in command(capsys, "run", "paper", "--plan", *seeds.split())[1]


def test_every_setting_has_help(capsys):
    assert all(field.description for field in Experiment.model_fields.values())
    assert "--keep-weights" in command(capsys, "run", "--help")[1]


def test_the_public_names_all_exist():
    assert all(getattr(xhate_ray, name) for name in xhate_ray.__all__)


def test_a_cached_model_is_found_offline_under_its_short_name(tiny, tmp_path, monkeypatch):
    repository = tmp_path / "hub/models--FacebookAI--xlm-roberta-base"
    (repository / "snapshots").mkdir(parents=True)
    (repository / "snapshots" / ("a" * 40)).symlink_to(tiny.models[0])
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text("a" * 40)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    remember_pass(pretrained.inspect("xlm-roberta-base", pretrained.find("xlm-roberta-base")), True)
    first = settled(tiny, models="xlm-roberta-base").plan
    assert first.candidates[0].model.version == "a" * 40
    (repository / "snapshots" / ("b" * 40)).symlink_to(tiny.models[0])
    (repository / "refs/main").write_text("b" * 40)
    assert settled(tiny, models="xlm-roberta-base").plan == first, "the first revision holds"


def test_a_model_that_cannot_be_had_is_named_with_the_nearest_one():
    with pytest.raises(XhateError, match='Did you mean "FacebookAI/roberta-base"'):
        pretrained.fetch("FacebookAI/robetra-base")


def test_pickled_weights_are_refused(tmp_path):
    for name in ("config.json", "pytorch_model.bin"):
        (tmp_path / name).touch()
    with pytest.raises(XhateError, match="pickled weights are never loaded"):
        pretrained.fetch(str(tmp_path))


def test_more_tokens_than_the_model_reads_are_refused(tiny):
    with pytest.raises(XhateError, match="reads at most 298 tokens"):
        settled(tiny, max_tokens=299)


@pytest.mark.parametrize(
    ("content", "advice"),
    [
        ("lr = " + "[" * 5000 + "]" * 5000, "nested too deeply"),
        ("lr = " + "{a = " * 5000 + "1" + "}" * 5000, "nested too deeply"),
        ("a." * 100_000 + "a = 1", "nested too deeply"),
        ("lr = " + "[" * 200 + "]" * 200, "is not valid"),
        ("seeds = " + "9" * 5000, "digits"),
        ('out = "a\\u0000"', "null character"),
        ("# " + "a" * 10**6, "larger than 1 MB"),
    ],
    ids=range(7),
)
def test_a_hostile_file_gets_a_short_answer(content, advice, tmp_path, capsys):
    (tmp_path / "mine.toml").write_text(content)
    code, _, error = command(capsys, "run", "mine.toml", "--plan")
    assert (code, advice in error, "mine.toml" in error, len(error) < 400) == (2, True, True, True)


def test_a_file_without_end_is_not_read_to_it(capsys, tmp_path):
    (tmp_path / "mine.toml").symlink_to("/dev/zero")
    assert "larger than 1 MB" in command(capsys, "run", "mine.toml")[2]


@pytest.mark.parametrize(
    ("content", "code", "said"),
    [('name = "çalışma"\nout = "out"', 0, "çalışma: "), ('out = "çalışma"', 2, "PYTHONUTF8=1")],
)
@pytest.mark.slow
def test_an_ascii_locale_gets_no_traceback(content, code, said, tmp_path):
    (tmp_path / "mine.toml").write_text(content, encoding="utf-8")
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    words = [sys.executable, "-m", "xhate_ray", "run", "mine.toml", "--plan"]
    ended = subprocess.run(words, env=os.environ | locale, capture_output=True, encoding="utf-8")
    assert (ended.returncode, said in ended.stdout + ended.stderr) == (code, True)


def test_a_full_disk_is_named_with_its_path(tmp_path, capsys):
    def write():
        with replacing(tmp_path / "scores.csv"), open("/dev/full", "w") as full:
            full.write("x")

    with pytest.raises(SystemExit):
        exit_with(write)
    assert f"{tmp_path}/scores.csv: No space left on device. Make room" in capsys.readouterr().err
