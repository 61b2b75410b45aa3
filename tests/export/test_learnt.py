"""No text that a model has learnt is scored for it, unless it is counted as met."""

import re
import shutil
import tempfile
from contextlib import chdir
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import HealthCheck, assume, example, given, settings
from hypothesis import strategies as st

import xhate_ray
from tests.helpers import FORMAT_3, command, sample_set, save_table, score_rows
from tests.sweeps import run_made_up, run_once, settled
from xhate_ray import XhateError
from xhate_ray.data import samples
from xhate_ray.data.learnt import LearntSet, ScoredSet, read_learnt
from xhate_ray.data.splits import train_and_dev
from xhate_ray.export.choice import choose, with_labels
from xhate_ray.export.saving import save
from xhate_ray.report.scores.matrix import matrices
from xhate_ray.report.scores.results import Results
from xhate_ray.report.writing import write_report

WAYS = ["post {}", "Post {}!", "@ann post {}", "post, {} https://t.co/x"]
SIZES = {"train": 40, "dev": 12, "test": 14, "adapt": 20}
LANGUAGES = ["en", "de", "mixed"]


def numbers_in(texts):
    """Texts are near duplicates if they have the same number."""
    return [int(re.search(r"\d+", text)[0]) for text in texts]


def experiment_of(base, tables, choices):
    data = []
    for place, (language, starts) in enumerate(tables):
        data.append({"domain": "abc"[place], "language": language})
        for way, (use, start) in enumerate(starts.items(), start=place):
            numbers = [*range(start, start + SIZES[use]), start, start + 1, start + 2]
            texts = [
                WAYS[(way + (row >= SIZES[use])) % 4].format(n) for row, n in enumerate(numbers)
            ]
            data[-1][use] = save_table(f"{place}{use}.csv", texts, [n % 2 for n in numbers])
    return base.replace(data=data, draws=1, out="out", **choices)


starts = st.integers(0, 12).map(lambda step: 9 * step)
files = st.dictionaries(st.sampled_from(["train", "test", "adapt"]), starts, min_size=1)
files |= st.fixed_dictionaries(dict.fromkeys(SIZES, starts))
tables = st.lists(st.tuples(st.sampled_from(LANGUAGES), files), min_size=1, max_size=3)
choices = st.fixed_dictionaries(
    {"train": st.sampled_from(["forum", "a", "all", "forum+a", ("each", "all")])},
    optional={
        "test": st.sampled_from(["forum", "a", "b"]),
        "languages": st.sampled_from(["en", "de"]),
        "shots": st.sampled_from([0, 10, "all"]),
    },
)
in_folders = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


@given(tables, choices, st.booleans())
@settings(in_folders, max_examples=150)
def test_every_named_file_reaches_a_step_or_the_plan_is_refused(
    quick, tiny, tables, choices, tunes
):
    with chdir(tempfile.mkdtemp()):
        experiment = experiment_of(tiny.replace(lr=3e-3) if tunes else quick, tables, choices)
        try:
            preparation = settled(experiment)
        except XhateError:
            return
    steps = preparation.backlog.steps
    learnt = {
        x.name for s in steps for x in getattr(s, "train_data", ()) + getattr(s, "dev_data", ())
    }
    learnt |= {step.adapt for step in steps if step.stored_in == "few-shot"}
    tested = {name for job in preparation.backlog.queue.open.values() for name in job.tests}
    for name, source in preparation.inputs.catalogue.own.sources.items():
        is_learnt = name.part != "test"
        is_learnt |= source.location.endswith("adapt.csv") and experiment.shots != (0,)
        assert name in (learnt if is_learnt else tested)


def refusal_of(experiment):
    try:
        xhate_ray.plan(experiment)
    except XhateError as error:
        return str(error)
    return ""


def met_on_card(folder):
    """Return each test set's count of texts that were met in training."""
    card = Path(folder, "README.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| (\w+\.\w+\.test)([^|]*)\| \d+ \| (\d+ \|)?", card, re.MULTILINE)
    return {name: (int(met[:-2] or 0), "cross-validated" in how) for name, how, met in rows}


@given(tables, st.sampled_from(["all", "each"]), st.sampled_from([(0, "all"), (0, 10)]))
@example([("en", {"train": 0, "test": 36}), ("mixed", {"adapt": 45})], "all", (0, "all"))
@example([("de", {"train": 0, "adapt": 36}), ("de", {"train": 27, "test": 54})], "all", (0, "all"))
@settings(in_folders, max_examples=15)
def test_a_learnt_text_is_counted_wherever_it_is_scored(quick, tables, train, shots):
    def folds_of(data, *more):
        folds = whole_folds(data, *more)
        numbers = [set(numbers_in(data.rows(rows).texts)) for rows in folds]
        assert sum(map(len, numbers)) == len(set().union(*numbers))
        return folds

    tables = [(tables[0][0], {"train": 0} | tables[0][1]), *tables[1:]]
    tables[-1][1].setdefault("adapt" if len(tables) % 2 else "test", 90)
    choices = {"train": train, "shots": shots}
    base = xhate_ray.Experiment(**quick.model_dump(exclude_unset=True, exclude={"test"}))
    with chdir(tempfile.mkdtemp()), pytest.MonkeyPatch.context() as patch:
        whole_folds = samples.folds_of
        patch.setattr(samples, "folds_of", folds_of)
        experiment = experiment_of(base, tables, choices)
        assume("tested on what it has learnt" not in refusal_of(experiment))
        folder = run_once(experiment)[0].folder
        results = Results(folder)

        def fewest_met(step, adapt_sets, test):
            learnt = [*train_and_dev(step, folder.texts), *map(folder.texts, adapt_sets)]
            known = {number for one in learnt for number in numbers_in(one.texts)}
            return sum(number in known for number in numbers_in(folder.texts(test).texts))

        for step in results.plan.candidates:
            trained, dev = (set(numbers_in(x.texts)) for x in train_and_dev(step, folder.texts))
            assert not trained & dev or any(
                ".dev also stand" in x for x in write_report(folder).notes
            )
        for cell in results.cells:
            adapt_sets = [cell.adapt] if cell.shots and not cell.is_cross_validated else []
            assert results.overlap(cell) >= fewest_met(cell.steps[0], adapt_sets, cell.test.name)

        group = results.plan.groups[0]
        choice = choose(results, {"train": group.train.name}, None)
        try:
            choice = with_labels(results, choice, None)
        except XhateError:  # Two adapt files have one language.
            choice = with_labels(results, choice, group.few_shot[0].adapt.domain)
        save(results, choice, Path("model").absolute())
        met = met_on_card("model")
        assert met
        for test in choice.tests:
            count, is_cross_validated = met.get(test.name, (0, None))
            steps = choice.adapted.get(test.language) or choice.adapted.get("mixed", [])
            adapt_sets = [] if is_cross_validated else [step.adapt for step in steps]
            if is_cross_validated is not None:
                assert count >= fewest_met(choice.steps[0], adapt_sets, test.name)


def test_near_duplicates_are_met_and_empty_texts_are_not():
    learnt = LearntSet.of_texts("a.train", lambda: ["Nice  day", "caf\u00e9", "", "other"])
    scored = ScoredSet("a.en.test", ["nice day ", "CAFE\u0301", " ", "@ann Nice day!", "Nice days"])
    assert scored.rows_in(learnt).tolist() == [True, True, False, True, False]


def mixed_adapt_file(german_texts):
    """It holds so many texts of a test set, with another last mark."""
    known, new = sample_set("forum.de.test"), sample_set("reviews.tr.test")
    texts = [f"{text}!" for text in known.texts[:german_texts]] + [*new.texts]
    adapt = save_table("adapt.csv", texts, known.labels[:german_texts] + new.labels)
    data = [{"domain": "posts", "language": "mixed", "adapt": adapt}]
    return {"data": data, "test": "forum", "draws": 1, "out": "out"}


def test_a_mixed_adapt_file_that_holds_a_test_set_is_refused(quick):
    with pytest.raises(XhateError, match=r"in mixed holds 40 of the 40 texts of forum\.de\.test"):
        xhate_ray.plan(quick, **mixed_adapt_file(40))


def test_what_an_export_has_learnt_travels_to_its_card_to_score_and_to_calibrate(quick, capsys):
    run_once(quick, **mixed_adapt_file(12))
    assert command(capsys, "export", "out", "--force")[0] == 0
    card = Path("model/README.md").read_text(encoding="utf-8")
    assert [met_on_card("model")[f"forum.{x}.test"][0] for x in ("en", "de")] == [0, 12]
    assert "forum.de.test: It has met 12 of these texts" in card
    assert "12 of the texts of forum.de.test also stand in posts.mixed.adapt" in card

    run_once(quick, out="other", train="reviews")
    assert "12 of the texts of forum.de.test" in "".join(
        command(capsys, "score", "other", "--model", "model")[1:]
    )
    shutil.move("model", "moved")
    assert command(capsys, "report", "other")[0] == 0
    rows = [row for row in score_rows("other") if row["model"] == "model"]
    assert {row["train"] for row in rows} == {"forum"}
    met = {(row["test"], row["language"]): row["overlap"] for row in rows if row["overlap"] != "0"}
    assert met == {("forum", "de"): "12", ("reviews", "tr"): "40"}

    assert command(capsys, "export", "out", "--force", "--adapt", "none")[0] == 0
    refusal = command(capsys, "score", "other", "--model", "model", "--language", "en")[2]
    assert "from a model that learnt other texts" in refusal
    assert command(capsys, "score", "other", "--model", "model")[0] == 0
    assert {row["overlap"] for row in score_rows("other")} == {"0"}

    refusal = command(capsys, "calibrate", "moved", "adapt.csv", "--target", "fpr=0.2")[2]
    assert "has learnt all these texts" in refusal
    german = sample_set("forum.de.test")
    save_table("de.csv", german.texts, german.labels)
    _, said, note = command(capsys, "calibrate", "moved", "de.csv", "--target", "fpr=0.2")
    assert ("of these 40 texts" in said, "has learnt 12 of these texts" in note) == (True, True)

    Path("moved/learnt.safetensors").unlink()
    assert read_learnt(Path("moved")).seen(ScoredSet("", german.texts)) is None


def test_an_earlier_export_is_scored_as_one_whose_training_is_unknown(tiny, capsys):
    run_made_up(tiny, out="out", languages="en")
    assert command(capsys, "score", "out", "--model", FORMAT_3 / "export")[0] == 0
    rows = [row for row in score_rows("out") if row["model"] == "export"]
    assert {(row["train"], row["overlap"]) for row in rows} == {("unknown", "")}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["a.csv", "--name", "a", "--positive", "toxic"], "--positive goes with --model"),
        (["a.csv", "--name", "a", "--device", "cpu"], "--device goes with --model"),
        (["--model", FORMAT_3 / "export", "--column", "p"], "--column goes with a file"),
        (["--model", FORMAT_3 / "export", "--separator", ";"], "--separator goes with a file"),
        (["--model", FORMAT_3 / "export", "--positive", "toxic"], "needs none"),
    ],
)
def test_score_refuses_an_option_that_it_would_ignore(words, message, capsys):
    assert message in command(capsys, "score", shutil.copytree(FORMAT_3 / "out", "out"), *words)[2]


def test_an_earlier_folders_cross_validation_counts_near_duplicates_as_met(quick, monkeypatch):
    known = sample_set("reviews.de.test")
    texts = [*known.texts, *(f"{text}!" for text in known.texts[:3])]
    adapt = save_table("a.csv", texts, known.labels + known.labels[:3])
    chat = quick.replace(data=[{"domain": "chat", "language": "de", "adapt": adapt}], test="chat")
    for split, met in {3: 0, 2: 6}.items():
        monkeypatch.setattr("xhate_ray.planning.planner.NEWEST_SPLIT", split)
        rows = xhate_ray.scores(run_once(chat, draws=1, out=f"out{split}")[0].folder.path)
        assert {row["shots"]: row["overlap"] for row in rows} == {0: 0, 43: met}


def test_a_language_of_the_phrasebook_is_not_called_new_nor_hatecheck_independent(tiny, real_data):
    posts = sample_set("reviews.dev")
    file = save_table("a.csv", posts.texts, posts.labels)
    data = [{"domain": "chat", "language": language, "test": file} for language in ("tr", "yo")]
    sets = {"train": "phrasebook", "test": "hatecheck", "languages": ["pl", "tr", "yo"]}
    folder = run_made_up(tiny, data=data, data_dir=real_data, lr=3e-3, **sets)[0].folder
    report = write_report(folder)
    score = {r["language"]: f"{r['score']:.1f}" for r in report.scores if r["metric"] == "f1_macro"}
    assert f"{score['tr']} in another domain (" in report.findings[0]
    assert f"{score['yo']} in another domain and language" in report.findings[0]
    assert f"{score['pl']} on hatecheck, which is no independent test" in report.findings[0]
    assert sum(line.startswith("hatecheck is no independent") for line in report.summary.terms) == 1


def test_the_card_names_share_alike_sources_and_a_test_that_is_not_independent(
    quick, real_data, capsys
):
    sets = {"train": "beep+phrasebook", "test": "hatecheck", "languages": "pl", "out": "out"}
    run_once(quick, data_dir=real_data, max_texts=100, max_test_texts=20, **sets)
    assert command(capsys, "export", "out", "--force")[0] == 0
    card = Path("model/README.md").read_text(encoding="utf-8")
    assert "Some sources are share-alike: beep." in card
    assert "hatecheck is no independent test of a model that has learnt from phrasebook" in card
    assert {"ko", "pl", "hi"} < set(read_learnt(Path("model")).languages)


def test_after_texts_in_mixed_languages_no_language_is_called_new(tiny):
    posts = sample_set("reviews.train")
    data = [
        {
            "domain": "chat",
            "language": "mixed",
            "train": save_table("a.csv", posts.texts, posts.labels),
        }
    ]
    folder = run_made_up(tiny, data=data, train=["chat", "forum"], test="forum", lr=3e-3)[0].folder
    assert "in another domain and perhaps another language" in write_report(folder).findings[0]
    (matrix,) = matrices(Results(folder))
    german = next(test for test in matrix.targets if test.language == "de")
    assert matrix.best_foreign(german).system.train.name == "forum"
    assert matrix.best_foreign(replace(german, language="en", original=None)) is None
