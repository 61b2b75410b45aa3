"""From a user's files to tables: `xhate init`, `[[data]]`, the baseline and `xhate score`."""

import csv
from pathlib import Path

import pytest

import xhate_ray
from tests.helpers import command, sample_set, save_table, score_rows
from tests.sweeps import run_made_up, run_once, settled
from xhate_ray import Experiment, XhateError
from xhate_ray.data.benchmarks import sample
from xhate_ray.data.splits import train_and_dev
from xhate_ray.report.writing import write_report


def save(path, name):
    data = sample.benchmark().sources[name].read(print)
    Path(path).parent.mkdir(exist_ok=True)
    with open(path, "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("text", "label"), *zip(data.texts, data.labels, strict=True)])
    return path


def test_init_writes_an_experiment_that_runs_from_anywhere(tiny, capsys, monkeypatch):
    files = save("in/Posts train.csv", "forum.train"), save("in/chat_de.csv", "reviews.de.test")
    assert command(capsys, "init", *files, "--out", "work/e.toml")[0] == 0
    assert "exists" in command(capsys, "init", *files, "--out", "work/e.toml")[2]
    monkeypatch.chdir("in")
    experiment = Experiment.load("../work/e.toml").replace(models=tiny.models, out="out")
    preparation, _ = run_once(experiment)
    cells = {(r["model"], r["train"], r["test"], r["language"]) for r in xhate_ray.scores("out")}
    assert cells == {(m, "posts", "chat", "de") for m in ("tiny-xlm-roberta", "tfidf-logreg")}
    train, dev = train_and_dev(preparation.plan.candidates[0], preparation.folder.texts)
    assert (len(train.texts), len(dev.texts), sum(dev.labels)) == (72, 24, 12)


@pytest.mark.parametrize(
    ("content", "words", "cause"),
    [
        ("post,kind\nsome words,hate\n", ["a.csv"], "--text-column"),
        ("text,label\na,0\nb,0\n", ["a.csv"], "every text has the label 0"),
        ("text,label\na,0\nb,1\n", ["a.csv"], "too few"),
        ("text,label\na,0\nb,1\n", ["en.csv", "--adapt", "a.csv"], "Pass --language"),
        ("text,label\na,0\nb,1\n", ["en.csv", "--adapt", "a.csv", "--language=de"], "at least 5"),
        ("text,label\na,0\nb,1\n", ["en.csv", "a.csv", "--language=Deutsch (CH)"], "no name"),
    ],
)
def test_init_writes_nothing_that_a_run_would_refuse(content, words, cause, capsys):
    Path("a.csv").write_text(content)
    save("en.csv", "forum.train")
    code, _, error = command(capsys, "init", *words)
    assert (code, cause in error, Path("experiment.toml").exists()) == (2, True, False)


def test_init_puts_an_adapt_file_beside_the_test_file_of_its_language(capsys):
    words = save("posts.csv", "forum.train"), save("chat.csv", "reviews.de.test")
    adapt = "--adapt", save("labelled.csv", "forum.de.test"), "--language", "de"
    assert command(capsys, "init", *words, *adapt)[0] == 0
    experiment = Experiment.load("experiment.toml")
    posts, chat = experiment.data
    assert (experiment.recipe, posts.language, chat.language) == ("quick", "en", "de")
    assert (Path(chat.test).name, Path(chat.adapt).name) == ("chat.csv", "labelled.csv")


def test_a_built_in_domain_takes_a_new_language_from_one_table(quick):
    original = sample_set("forum.tr.test")
    file = save_table("az.csv", original.texts, original.labels, header=("translation", "label"))
    table = {"domain": "forum", "language": "az", "test": file}
    with pytest.raises(XhateError, match='add translation_of = "en"'):
        xhate_ray.plan(quick, data=[table])
    table["translation_of"] = "en"
    report = write_report(run_made_up(quick, data=[table], test="forum")[0].folder)
    by_language = {r["language"]: r["score"] for r in report.scores if r["metric"] == "auroc"}
    assert (by_language["az"], len(by_language)) == (by_language["tr"], 4)
    assert "in Azerbaijani" in " ".join(report.findings)
    save_table("az.csv", original.texts[1:], original.labels[1:])
    with pytest.raises(XhateError, match="must match row for row"):
        xhate_ray.plan(quick, data=[table])
    save_table("az.csv", original.texts, original.labels, translation=original.texts)
    with pytest.raises(XhateError, match="which one is in the new language"):
        xhate_ray.plan(quick, data=[table])


def test_own_sets_mix_with_built_in_ones_in_any_language(tiny, capsys):
    data = [
        {"domain": "mine", "language": "de", "train": save("de.csv", "forum.de.test")},
        {"domain": "mine", "language": "en", "test": save("en.csv", "forum.en.test")},
        {"domain": "mine", "language": "tr", "test": save("tr.csv", "forum.tr.test")}
        | {"translation_of": "en"},
    ]
    settings = {"train": ["mine", "mine+reviews"], "test": ["mine", "forum"], "eval_every": 2}
    preparation, _ = run_made_up(tiny, data=data, lr=3e-3, **settings)
    assert "40 of the texts of forum.de.test also stand in mine.train" in capsys.readouterr().out
    report = write_report(preparation.folder)
    assert len(report.scores) == 2 * 5 * 7
    assert (
        "language,tiny-xlm-roberta,none,,mine,mine,tr"
        in (report.folder / "comparisons.csv").read_text()
    )


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ('language = "en"\ntrain = "a.csv"', "number 1: it has no domain"),
        ('domain = "a"\nlanguage = "en"\ntrian = "a.csv"', 'Did you mean "train"'),
        ('domain = "a"\nlanguage = "en"\nseeds = [1]', "seeds belongs above"),
        ('domain = "gao"\nlanguage = "en"\ntrain = "a.csv"', "a built-in set has that name"),
        ('domain = "a"\nlanguage = "en"\ntrain = "b.csv"', "b.csv is missing"),
        ('domain = "a"\nlanguage = "en"\ntrain = "a.csv"', "row 3.*\n.*the key text_column"),
    ],
)
def test_a_faulty_data_table_is_named(table, message, tiny):
    Path("a.csv").write_text("text,label\na,1\nb,2\n")
    Path("e.toml").write_text(f'test = "forum"\n[[data]]\n{table}')
    with pytest.raises(XhateError, match=message):
        settled(Experiment.load("e.toml"), models=tiny.models)


def test_the_baseline_learns_and_is_fitted_once(tiny):
    (job,) = run_made_up(tiny, at_most=1, out="out", baseline=True)[1]
    assert job.step.label == "tfidf-logreg_forum"
    assert xhate_ray.plan(tiny, out="out", baseline=True).other_jobs == 0
    cell = {"model": "tfidf-logreg", "test": "forum", "language": "en", "metric": "auroc"}
    assert [
        row["score"] > 75 for row in xhate_ray.scores("out") if cell.items() <= row.items()
    ] == [True]


def test_score_puts_a_system_into_the_tables_by_order_or_by_text(tiny, capsys):
    data = settled(tiny, out="out").folder.texts("forum.de.test")
    rows = [(text, 0.2 + 0.6 * label) for text, label in zip(data.texts, data.labels, strict=True)]

    def score(lines, *options):
        with open("p.csv", "w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows(lines)
        options = options or ("--test", "forum", "--language", "de")
        return "".join(command(capsys, "score", "out", "p.csv", "--name", "=rival", *options)[1:])

    assert "f1_abusive 100.0" in score([(label,) for label in data.labels])
    assert "f1_abusive 100.0" in score([("Text", "Probability"), *reversed(rows)])
    assert {
        (row["model"], row["score"]) for row in score_rows("out") if row["metric"] != "fpr"
    } == {("'=rival", "100.0")}
    assert "39 rows, and the test set 40" in score([("probability",), *[(0.5,)] * 39])
    assert "lacks text 1 of the test set" in score([("text", "probability"), *rows[1:]])
    assert 'row 2: "73" is no probability' in score([("probability",), (73,)])
    assert "Give --column" in score([("text", "p"), *rows])
    assert "which test set?" in score(rows, "--test", "forum")


def test_init_replaces_only_a_file_that_it_wrote(capsys):
    posts = Path(save("posts.csv", "forum.train"))
    before = posts.read_bytes()
    assert "did not write it" in command(capsys, "init", posts, "--out", posts, "--force")[2]
    assert posts.read_bytes() == before
    assert command(capsys, "init", posts)[0] == 0
    assert command(capsys, "init", posts, "--language", "de", "--force")[0] == 0
    assert Experiment.load("experiment.toml").data[0].language == "de"
