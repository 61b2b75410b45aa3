"""Labels mean what their author meant, and a doubtful one is asked about."""

import json
import tomllib
from pathlib import Path

import datasets
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers import command
from xhate_ray import Experiment, XhateError
from xhate_ray.data.catalogue import Catalogue
from xhate_ray.data.tables import read_table
from xhate_ray.data.tables.reading import Reading


def save(labels, name="a.csv", header="text;label"):
    rows = (f"post number {number};{label}" for number, label in enumerate(labels))
    Path(name).write_text("\n".join([header, *rows]), encoding="utf-8")
    return name


def classes(labels, names="text;label", **options):
    return list(read_table(save(labels, header=names), Reading(**options)).data.labels)


def checked(capsys, *words):
    code, said, error = command(capsys, "data", "check", *words, "--json")
    assert code == 0, error
    return json.loads(said)


@pytest.mark.parametrize(
    "mark", ["-1", "-1.0", "-99", "NA", "n/a", "<NA>", "?", "", "Unlabelled", "not labeled", "-"]
)
@pytest.mark.parametrize("options", [(), ("--positive", "1"), ("--negative", "0")])
def test_an_unlabelled_row_gets_no_class_until_it_is_ignored(mark, options, capsys):
    save([1, 0, mark, 1, mark])
    code, _, error = command(capsys, "data", "check", "a.csv", *options)
    assert (code, "row 4" in error, "--ignore=" in error) == (2, True, True)
    found = checked(capsys, "a.csv", *options, f"--ignore={mark}")
    assert (found["rows"], found["positives"], found["ignored"]) == (3, 2, 2)


def test_the_refusal_lists_every_mark_and_a_mark_may_be_named_as_a_class():
    labels = ["abuse", "fine", "NA", "?"]
    with pytest.raises(XhateError, match=r"--ignore=NA --ignore='\?'"):
        classes(labels, positive=("abuse",))
    assert classes(labels, positive=("abuse",), negative=("fine", "na"), ignore=("?",)) == [1, 0, 0]


def test_minus_one_is_a_class_beside_one_alone_and_a_score_on_a_scale():
    assert classes([1, -1]) == classes([1, -1], positive=("1",)) == [1, 0]
    assert classes([1, -1], positive=("-1",)) == [0, 1]
    assert classes([2, -1, -2.5, 0], label_threshold=-1) == [1, 1, 0, 1]
    with pytest.raises(XhateError, match="--ignore=-1"):
        classes([0.2, -1, 0.9], label_threshold=0.5)


@pytest.mark.parametrize("share", ["0.75", "0,75", ".75", "7.5e-1", "75%", "3/4"])
def test_a_fraction_needs_a_threshold(share):
    for options in ({}, {"positive": ("1",)}):
        with pytest.raises(XhateError, match=r"row 3.*--label-threshold"):
            classes([1, share, 0], **options)
    assert classes([1, share, 0], label_threshold=0.75) == [1, 1, 0]
    assert classes([1, share, 0], label_threshold=0.76) == [1, 0, 0]


@given(st.lists(st.floats(0, 1), min_size=1, max_size=150), st.floats(0, 1))
def test_a_score_is_abusive_from_the_threshold_on(scores, threshold):
    assert classes(scores, label_threshold=threshold) == [int(s >= threshold) for s in scores]


def test_many_different_scores_are_refused_for_the_true_cause():
    with pytest.raises(XhateError, match="--label-threshold"):
        classes([1, *(n / 500 for n in range(500))], positive=("1",))


def test_a_text_is_abusive_if_any_of_its_label_columns_says_so():
    rows, header = ["0;3", "1;0", "0;0", "-1;1", "-1;0"], "text;rude;threat"
    options = {"label_threshold": 1, "ignore": ("-1",)}
    for columns in ("rude,threat", ("Rude", "threat"), "2, 3"):
        assert classes(rows, header, label_column=columns, **options) == [1, 1, 0, 1]
    assert classes([1, 0], "text;rude, or worse", label_column="rude, or worse") == [1, 0]
    with pytest.raises(XhateError, match=r'column "thraet". Did you mean "threat"'):
        classes(rows, header, label_column="rude,thraet", **options)


def test_a_typed_comma_separates_labels_unless_a_label_holds_it(capsys):
    save(["rude, racist", "fine", "rude", "fine"])
    assert checked(capsys, "a.csv", "--positive", "rude, racist")["positives"] == 1
    assert checked(capsys, "a.csv", "--positive=rude, racist", "--positive=rude")["positives"] == 2
    save(["racist", "fine", "rude", "fine"])
    assert checked(capsys, "a.csv", "--positive", "rude, racist")["positives"] == 2
    save([0, 1, 2])
    assert checked(capsys, "a.csv", "--positive", "1,0")["positives"] == 2


def test_init_passes_every_label_option_on(capsys):
    save(["0;0.7", "Rude, racist;0", "0;0.2", "NA;0", "?;0"], "test.csv", "text;a;b")
    options = "--label-column", "a,b", "--label-threshold", "0.5", "--ignore", "NA,?"
    assert command(capsys, "init", "test.csv", *options, "--positive", "Rude, racist")[0] == 0
    (table,) = tomllib.loads(Path("experiment.toml").read_text())["data"]
    assert (table["positive"], table["ignore"]) == (["Rude, racist"], ["NA", "?"])
    data = (
        Catalogue(None, Experiment.load("experiment.toml").data).sources["own.en.test"].read(print)
    )
    assert data.labels == (1, 1, 0)
    assert data.notes == ("Rows of test.csv that are left out: 2 with an ignored label.",)


@pytest.mark.parametrize("location", ["hf:posts:train", "posts/train.parquet"])
def test_the_class_names_of_a_hub_data_set_are_labels(location, tmp_path, monkeypatch):
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    names = datasets.ClassLabel(names=["Hateful", "normal", "spam"])
    features = datasets.Features(text=datasets.Value("string"), label=names)
    columns = {"text": ["a", "b", "c", "d"], "label": [0, 1, 1, -1]}
    Path("posts").mkdir()
    datasets.Dataset.from_dict(columns, features).to_parquet("posts/train.parquet")
    for positive in (("hateful", "spam"), ("0",)):
        found = read_table(location, Reading(positive=positive, ignore=("-1",)))
        assert found.data.labels == (1, 0, 0)
    with pytest.raises(XhateError, match="--ignore=-1"):
        read_table(location, Reading(positive=("hateful",)))
    with pytest.raises(XhateError, match=r'class 1 is named "normal".*--positive'):
        read_table(location, Reading(ignore=("-1",)))


def test_rows_without_a_text_are_counted_and_near_repeats_are_repeats(capsys):
    rows = ["Go away,1", "go  AWAY ,1", ",1", " ,what", "Café,0", "Cafe\u0301,1", "Hello,0"]
    Path("a.csv").write_text("\n".join(["text,label", *rows]), encoding="utf-8")
    found = checked(capsys, "a.csv")
    assert [found[key] for key in ("rows", "empty_texts", "repeats", "conflicts")] == [5, 2, 2, 1]


def translation(**texts):
    """The set of the last language. Every label is the same, so labels betray no shift."""
    tables, original = [], None
    for language, rows in texts.items():
        Path(f"{language}.csv").write_text("text,label\n" + "".join(f"{t},1\n" for t in rows))
        table = {"domain": "chat", "language": language, "test": f"{language}.csv"}
        tables.append(table | {"translation_of": original})
        original = language
    return Catalogue(None, Experiment(data=tables).data).sources[f"chat.{original}.test"]


def test_a_translation_leaves_out_the_rows_that_its_original_does():
    for german in (["eins", "zwei", "drei"], ["eins", "", "drei"], ["eins", "drei"]):
        assert translation(en=["one", "", "three"], de=german).read(print).texts == ("eins", "drei")
    chain = translation(en=["", "two"], de=["eins", "zwei"], tr=["bir", "iki"])
    assert chain.read(print).texts == ("iki",)


def test_a_translation_with_a_gap_of_its_own_is_refused():
    with pytest.raises(XhateError, match=r"de.csv, row 4: .*row for row"):
        translation(en=["one", "", "three"], de=["eins", "zwei", ""]).read(print)
    with pytest.raises(XhateError, match="3 rows and its original 2"):
        translation(en=["one", "two"], de=["eins", "", "drei"]).read(print)
