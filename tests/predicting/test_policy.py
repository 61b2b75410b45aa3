"""An export's `policy.toml`: edited by hand, and set by `xhate calibrate`."""

import csv
import json
import re
import shutil
import tempfile
import tomllib
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

import xhate_ray
from tests.helpers import FORMAT_1, FORMAT_2, FORMAT_3, command, sample_set, save_table
from tests.sweeps import run_once
from xhate_ray.export.choice import choose, with_labels
from xhate_ray.export.saving import save
from xhate_ray.predicting.exports import read_export
from xhate_ray.report.scores.results import Results

pytestmark = pytest.mark.filterwarnings(
    "ignore::xhate_ray.predicting.answers.UnknownLanguageWarning"
)
BY_LANGUAGE = {
    x: sample_set(f"forum.{x}.test").texts + sample_set(f"reviews.{x}.test").texts
    for x in ("en", "de", "tr")
}


@pytest.fixture(scope="module")
def exports(quick, tmp_path_factory):
    """One of today's format, with a head for German, and one of each earlier format."""
    root, labelled = tmp_path_factory.mktemp("policy"), sample_set("reviews.de.test")
    adapt = save_table(root / "de.csv", labelled.texts, labelled.labels)
    data = [{"domain": "forum", "language": "de", "adapt": adapt}]
    results = Results(run_once(quick, data=data, test="forum", out=root / "out")[0].folder)
    save(results, with_labels(results, choose(results, {}, None), None), root / "model")
    return [root / "model", *(one / "export" for one in (FORMAT_1, FORMAT_2, FORMAT_3))]


@pytest.fixture
def model(exports):
    return shutil.copytree(exports[0], Path("model"))


def posts_file(*languages):
    """The last rows have no language, and no text."""
    rows = [(text, language) for language in languages for text in BY_LANGUAGE[language]]
    texts, codes = zip(*rows, (rows[0][0] + " !", ""), ("", "de"), strict=True)
    return save_table("posts.csv", texts, [i % 2 for i in range(len(texts))], lang=codes)


def flagged_share(capsys, *words):
    rows = [*map(json.loads, command(capsys, "predict", *words, "--json")[1].splitlines())]
    return f"{np.mean([row['abusive'] for row in rows if row['windows']]):.1%}"


def files_in(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


CALLS = st.tuples(
    st.sampled_from(["", "en", "de", "tr", "zzx"]),
    st.sampled_from(["", "--flag-rate=0.2", "--flag-rate=0.6", "--target=fpr=0.3"]),
    st.sampled_from(["", "", "--language-column=lang", "--dry-run"]),
)


@pytest.mark.slow
@settings(max_examples=12, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(0, 3), st.lists(CALLS, min_size=2, max_size=4))
@example(0, [("tr", "--flag-rate=0.2", ""), ("", "--flag-rate=0.6", ""), ("zzx", "", "")])
@example(3, [("de", "--flag-rate=0.2", ""), ("de", "", ""), ("", "--flag-rate=0.2", "")])
def test_each_calibration_changes_only_what_it_prints_and_flags_the_printed_share(
    exports, capsys, which, calls
):
    model = shutil.copytree(exports[which], Path(tempfile.mkdtemp(), "model"))
    for language, aim, option in calls:
        has_one = language and "column" not in option
        file = posts_file(*([language.replace("zzx", "tr")] if has_one else BY_LANGUAGE))
        options = [f"--language={language}"] if language else []
        options += [option] if "column" in option else []
        old_files, old = files_in(model), read_export(model).policy.values
        share_before = flagged_share(capsys, model, file, *options)
        words = dict.fromkeys(filter(None, [*options, aim, option]))
        code, said, _ = command(capsys, "calibrate", model, file, *words)
        if code or option == "--dry-run":
            assert (code in (0, 2), files_in(model)) == (True, old_files)
            continue

        new = read_export(model).policy.values
        changed = {
            ".".join(key): f"{old.get(key, 'none')} -> {new.get(key)}"
            for key in old | new
            if old.get(key) != new.get(key)
        }
        assert dict(re.findall(r"^(\S+): (.* -> .*)$", said, re.MULTILINE)) == changed
        may_change = {"policy.toml", "README.md"}
        may_change |= {"languages.safetensors"} if "languages.safetensors" in said else set()
        may_change |= {"xhate.json"} if "now has format" in said else set()
        assert {x for x, _ in files_in(model).items() - old_files.items()} <= may_change
        assert f"It flags {flagged_share(capsys, model, file, *options)} of" in said
        assert f"and flagged {share_before} before" in said
        if "Without --language" in said:
            assert f"and flags {flagged_share(capsys, model, file)}." in said
        card = (model / "README.md").read_text(encoding="utf-8")
        assert f"from a probability of {new['threshold',]:.4g}" in card


def test_a_new_offset_keeps_a_languages_threshold_and_its_flags(model, capsys):
    file = posts_file("en")
    command(capsys, "calibrate", model, file, "--language=en", "--flag-rate=0.2")
    before = xhate_ray.load(model).predict(BY_LANGUAGE["en"], "en")
    said = command(capsys, "calibrate", model, posts_file("tr"), "--language=en")[1]
    after = xhate_ray.load(model).predict(BY_LANGUAGE["en"], "en")
    assert "languages.en.threshold" in said
    assert [x.abusive for x in before] == [x.abusive for x in after]
    assert before[0].probability != after[0].probability


def test_a_dry_run_says_what_the_real_one_does(model, capsys):
    words = "calibrate", model, posts_file("en", "de"), "--flag-rate=0.2"
    assert command(capsys, *words, "--dry-run")[1].startswith(command(capsys, *words)[1])


def test_an_edited_policy_is_used_and_keeps_its_comments(model, capsys):
    policy = model / "policy.toml"
    written = "# Ours.\r\nthreshold = 1 # strict\r\n\r\n[languages.TR] # Why.\r\nthreshold = 0\r\n"
    policy.write_text(written, encoding="utf-8-sig")
    answers = xhate_ray.load(model).predict([BY_LANGUAGE["en"][0], BY_LANGUAGE["tr"][0]])
    assert [(x.abusive, x.language) for x in answers] == [(False, "en"), (True, "tr")]
    for options in ([], ["--language=tr"], ["--language=fr"]):
        file = posts_file("en")
        assert command(capsys, "calibrate", model, file, "--flag-rate=0.5", *options)[0] == 0
    assert re.findall("#.*", policy.read_text()) == ["# Ours.", "# strict", "# Why."]
    assert [*tomllib.loads(policy.read_text())["languages"]] == ["TR", "fr"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "it has no threshold"),
        ("threshold = 60", "threshold is a probability, from 0 to 1"),
        ("threshold = 0,6", "line 1"),
        ("threshold = nan", "threshold must be a number"),
        ('threshold = "high"', "threshold must be a number"),
        ("treshold = 0.6", 'Did you mean "threshold"'),
        ("threshold = 0.6\n[language.de]\nthreshold = 0.5", 'Did you mean "languages"'),
        ("threshold = 0.6\n[languages.de]\nofset = 1", '[languages.de]: unknown key "ofset"'),
        ("threshold = 0.6\n[languages]\nde = 0.5", "languages.de must be a table"),
        ("threshold = 0.6\n[languages.german]\noffset = 1", '"german" is no code'),
        ("threshold = 0.6\n[languages.de]\n[languages.DE]", "two tables"),
    ],
)
def test_a_mistake_in_the_policy_is_named(content, cause, model, capsys):
    (model / "policy.toml").write_text(content)
    code, _, error = command(capsys, "predict", model, posts_file("en"))
    assert (code, "policy.toml" in error, cause in error) == (2, True, True), error


@pytest.mark.parametrize("which", [1, 2, 3])
def test_an_earlier_export_keeps_its_other_answers_and_fields_when_calibrated(
    which, exports, capsys
):
    model = shutil.copytree(exports[which], Path("model"))
    manifest = model / "xhate.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"owner": "moderation"}))
    texts = [*BY_LANGUAGE["de"][:9], *BY_LANGUAGE["tr"][:9], "Du A r s c h l o c h. Danke!"]
    before = xhate_ray.load(model).predict(texts)
    said = command(
        capsys, "calibrate", model, posts_file("en"), "--language=en", "--flag-rate=0.5"
    )[1]
    assert "of these 81 texts" in said
    content = json.loads(manifest.read_text())
    assert (content["format"], content["owner"], "threshold" in content) == (4, "moderation", False)
    after = xhate_ray.load(model).predict(texts)
    assert [x.probability for x in before] == [x.probability for x in after]


def test_a_column_states_each_texts_language(model, capsys):
    text = BY_LANGUAGE["en"][0]
    file = save_table("a.csv", [text] * 5, [0] * 5, Lang=["DE ", "de-AT", "", "und", "fi"])
    for options, stated in ([], "en"), (["--language=de"], "de"):
        said = command(capsys, "predict", model, file, "--language-column=lang", *options)[1]
        found = [row["language"] for row in csv.DictReader(said.splitlines())]
        assert found == ["de", "de", stated, stated, ""]
    file = save_table("a.csv", [text] * 2, [0] * 2, lang=["de", "German"])
    for column, cause in (
        ("lang", "row 3: the language"),
        ("lng", "Did you mean"),
        ("text", "texts"),
    ):
        assert cause in command(capsys, "predict", model, file, "--language-column", column)[2]


def test_a_language_that_the_library_cannot_name_is_told_by_its_profile(model, capsys):
    file = posts_file("tr")
    assert (
        "languages.safetensors"
        not in command(capsys, "calibrate", model, file, "--language=tr", "--dry-run")[1]
    )
    command(capsys, "calibrate", model, file, "--language=zzx")
    texts = [text for language in BY_LANGUAGE for text in BY_LANGUAGE[language][:10]]
    told = [answer.language for answer in xhate_ray.load(model).predict(texts)]
    assert [max(some, key=some.count) for some in (told[:10], told[10:20], told[20:])] == [
        "en",
        "de",
        "zzx",
    ]
