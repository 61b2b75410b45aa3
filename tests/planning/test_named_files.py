"""Every file that an experiment names is used, or its plan is refused."""

import re
import tomllib
from pathlib import Path

import pytest

import xhate_ray
from tests.helpers import command, sample_set, save_table
from tests.sweeps import run_made_up, run_once, settled
from xhate_ray import Experiment, XhateError
from xhate_ray.schedule.preparation import Preparation
from xhate_ray.schedule.repetition import Repetition
from xhate_ray.store.folder import ResultsFolder

SETS = {
    "posts.csv": "forum.train",
    "dev.csv": "forum.dev",
    "chat_de.csv": "reviews.de.test",
    "labelled.csv": "forum.de.test",
}
COMMENTED_OUT = re.compile(r"# (\[\[data]]|\w+ = .*)")


@pytest.fixture(autouse=True)
def _files():
    for file, name in SETS.items():
        save_table(file, sample_set(name).texts, sample_set(name).labels)


def with_each_block(template):
    """Yield the template with one run of commented-out settings switched on, and that block."""
    lines = template.splitlines()
    marks = "".join("x" if COMMENTED_OUT.fullmatch(line) else " " for line in lines)
    for found in re.finditer("x+", marks):
        start, end = found.span()
        block = [line.removeprefix("# ") for line in lines[start:end]]
        keys = tuple(f"{line.split()[0]} = " for line in block)
        is_at_the_top = not any(line == "[[data]]" for line in lines[:start] + block)
        before, after = lines[:start], lines[end:]
        if is_at_the_top:  # The block takes the place of those settings.
            top, mark, tables = "\n".join(after).partition("\n[[data]]")
            before = [line for line in before if not line.startswith(keys)]
            after = [line for line in top.split("\n") if not line.startswith(keys)] + [
                mark + tables
            ]
        yield "\n".join(before + block + after), "\n".join(block)


@pytest.mark.parametrize(
    "words",
    ["", "posts.csv", "posts.csv chat_de.csv", "posts.csv --adapt labelled.csv --language de"],
)
def test_each_commented_block_of_a_template_works_when_it_is_switched_on(words, capsys):
    assert command(capsys, "init", *words.split())[0] == 0
    template = Path("experiment.toml").read_text()
    blocks = [*with_each_block(template)]
    assert len(blocks) >= (5 if words else 1)
    for content, block in blocks:
        preparation = Preparation(Experiment.parse(content, Path("experiment.toml")))
        preparation.inputs.gather_data(preparation.plan, lambda _: None, download=False)
        assert not [x for x in preparation.plan.notices if "no use" in x], block
        assert tomllib.loads(content) != tomllib.loads(template)
        origins = preparation.inputs.pins.origins.values()
        read = {Path(place).name for origin in origins for place in origin.locations}
        assert read == set(re.findall(r'^\w+ = "(\w+\.csv)"', content, re.MULTILINE)), block


def test_the_filters_adapt_block_is_learnt_and_exported(filtering, capsys):
    command(capsys, "init")
    ((content, _),) = with_each_block(Path("experiment.toml").read_text())
    small = filtering.model_dump(include={"models", "max_tokens", "train", "test"})
    experiment = Experiment.parse(content, Path("e.toml")).replace(epochs=1, draws=1, **small)
    folder = run_once(experiment, languages="en")[0].folder
    assert ("posts", 40) in {(row["test"], row["shots"]) for row in xhate_ray.scores(folder.path)}
    said = command(capsys, "export", folder.path, "--force")[1]
    assert "It has also learnt all 40 labels in mixed languages." in said
    refusal = command(capsys, "export", folder.path, "other", "--adapt", "de")[2]
    assert 'unknown adapt file "de"' in refusal
    assert "posts.mixed" in refusal


def test_an_export_without_any_adapt_file_says_so(quick, capsys):
    folder = run_once(quick)[0].folder
    assert "Name one in a [[data]]" in command(capsys, "export", folder.path, "--adapt", "de")[2]


CHAT = {"domain": "chat", "language": "de", "test": "chat_de.csv"}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"data": [CHAT | {"train": "posts.csv"}]}, 'posts.csv .* a join such as "forum.chat"'),
        ({"data": [CHAT], "languages": "en"}, 'chat_de.csv .* languages leaves out "de"'),
        ({"data": [CHAT | {"adapt": "labelled.csv"}], "shots": 0}, "labelled.csv .* shots"),
        ({"data": [CHAT], "models": "roberta-base"}, "every model reads English alone"),
        ({"corpus": "de=de.txt"}, "corpus de.txt .* no model gets MLM. "),
        ({"mlm": "filt", "cues": ["paper", "de=de.txt"]}, "cue list de.txt .* MLM in de"),
    ],
    ids=range(6),
)
def test_a_file_that_no_step_would_read_is_refused_unless_that_is_allowed(settings, message, tiny):
    with pytest.raises(XhateError, match=f"(?s){message}.*--allow-unused-files"):
        Preparation(tiny.replace(**settings))
    notices = Preparation(tiny.replace(allow_unused_files=True, **settings)).plan.notices
    assert any("is not used" in notice for notice in notices)


def test_a_brief_recipe_sets_aside_the_corpus_with_the_mlm(tiny):
    assert not Preparation(
        tiny.replace(mlm="filt", corpus="tr=a.txt").replace(recipe="quick")
    ).plan.corpora


def test_an_earlier_releases_run_is_repeated_without_the_files_that_it_left_out(tiny):
    run_made_up(tiny, data=[CHAT], languages="en", allow_unused_files=True, out="old")
    (run,) = ResultsFolder("old").runs()
    del run.experiment["allow_unused_files"]
    ResultsFolder("old").save_runs([run])
    ((experiment, _),) = Repetition("old", {"out": "new"}).runs
    assert {test.language for test in Preparation(experiment).plan.groups[0].tests} == {"en"}


def test_a_presets_sample_size_spares_the_users_test_set_but_not_a_translation(tiny):
    for preset in ("filter", "matrix"):
        sizes = Experiment.load(preset).model_dump(
            include={"max_test_texts", "max_builtin_test_texts"}
        )
        assert sizes == {"max_test_texts": None, "max_builtin_test_texts": 500}
    translation = {
        "domain": "trac",
        "language": "fr",
        "test": "chat_de.csv",
        "translation_of": "en",
    }
    experiment = tiny.replace(data=[CHAT], max_builtin_test_texts=12)
    rows = settled(experiment, out="one").inputs.pins.rows
    assert (rows["forum.de.test"], rows["chat.de.test"]) == (12, 40)
    assert set(settled(experiment, out="two", max_test_texts=20).inputs.pins.rows.values()) == {20}
    inputs = Preparation(experiment.replace(data=[translation])).inputs
    inputs.gather_data(inputs.plan(), lambda _: None, download=False)
    assert inputs.pins.rows["trac.fr.test"] == 12
