"""The report of a sweep with several models, languages, recipes, shots and groups."""

import csv
import json
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import transformers
from playwright.sync_api import expect

import xhate_ray
from tests.browser import opened
from tests.helpers import command, sample_set, save_table, score_rows
from tests.sweeps import run_made_up
from tests.tiny import save_untried_model
from xhate_ray.report.figures.heat_map import colours, luminance
from xhate_ray.report.prose.summary import at_rate, summarise
from xhate_ray.report.scores.best import best_cells
from xhate_ray.report.scores.cells import Run
from xhate_ray.report.scores.results import Results
from xhate_ray.report.tables import latex
from xhate_ray.report.tables.table import Entry, ReportTable
from xhate_ray.report.writing import write_report
from xhate_ray.store.folder import ResultsFolder, write_probabilities

CHAT = "chat.de.test"
LONG_NAME = "paraphrase-multilingual-a-model-with-a-long-name-v2"


@pytest.fixture(scope="module")
def finished(tiny, quick, tiny_models, tmp_path_factory):
    place = tmp_path_factory.mktemp("reading")
    test, adapt = sample_set("reviews.de.test"), sample_set("forum.de.test")
    topics = [("Sport", " sport", "food", "")[row % 4] for row in range(40)]
    adapt_texts = [f"{text} nun" for text in adapt.texts]
    files = {
        "test": save_table(place / "chat.csv", test.texts, test.labels, Topic=topics),
        "adapt": save_table(place / "adapt.csv", adapt_texts, adapt.labels),
    }
    data = [{"domain": "chat", "language": "de", "group_by": "topic", **files}]
    models = [shutil.copytree(tiny_models["bert"], place / LONG_NAME), tiny_models["xlm-roberta"]]
    both = {"data": data, "test": ["forum", "chat"], "models": models, "out": place / "out"}
    both |= {"train": ["forum", "reviews"], "baseline": True}
    unadapted = {"shots": 0, "allow_unused_files": True}
    run_made_up(tiny, lr=3e-3, seeds=[1, 2, 3], max_evaluations=1, **unadapted, **both)
    folder = run_made_up(quick, shots=[0, 10, 20], draws=3, abuse_rate=0.05, **both)[0].folder
    write_report(folder)
    return folder.path


@pytest.fixture
def folder(finished, tmp_path):
    return ResultsFolder(shutil.copytree(finished, tmp_path / "out"))


def rows_of(name):
    with open(Path("out/report", name), newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_the_terminal_answers_for_each_language_and_prints_no_table(folder, capsys):
    said = command(capsys, "report", "out")[1]
    assert re.findall(r"^[A-Z]\w+$", said, re.MULTILINE) == ["English", "German", "Turkish"]
    results = Results(folder)
    rivals = [
        c for c in results.zero_shot if c.test.name == "forum.tr.test" and c.in_domain and c.steps
    ]
    (best,) = [cell for cell in best_cells(results) if cell.test == rivals[0].test]
    assert results.dev_score(best.steps) == max(results.dev_score(c.steps) for c in rivals)
    turkish = " ".join(said.partition("\nTurkish\n")[2].split())
    assert f"{results.full_name(best.system)} F1 {best.scores['f1_abusive'].value:.1f} (" in turkish
    assert ("──" in said, "out/report/report.html" in said) == (False, True)
    assert "±0.0" not in (folder.report / "report.md").read_text(encoding="utf-8")


def test_training_sets_that_are_equally_near_each_get_their_answer(finished):
    results = Results(ResultsFolder(finished))
    best = [cell for cell in best_cells(results) if cell.test.name == CHAT]
    assert [cell.system.train.name for cell in best] == ["forum", "reviews"]
    headings = [item.heading for item in summarise(results).by_language["German"]]
    assert [one.split()[-1] for one in headings if one.startswith("chat")] == ["forum", "reviews"]
    for train in ("forum", "reviews"):
        assert (finished / f"report/tables/groups-chat-de-{train}-1.tex").exists()


def test_an_abuse_rate_is_said_in_posts_and_is_remembered(folder, capsys):
    labels = np.array(folder.texts("forum.en.test").labels)
    flags = np.zeros(40)
    flags[np.flatnonzero(labels)[:15]] = flags[np.flatnonzero(1 - labels)[:2]] = 1
    for step in Results(folder).plan.candidates:
        write_probabilities(folder.of(step), "forum.en.test", flags)
    said = " ".join(command(capsys, "report", "out", "--abuse-rate=0.04", "--tables")[1].split())
    assert (
        "of 1,000 posts it flags about 126: 30 of the 40 abusive ones, and 96 of the 960 harmless. "
        "So 24% (7 to 57) of its flags are right."
    ) in said
    command(capsys, "report", "out")
    cell = {"test": "forum", "language": "en", "metric": "precision_at_rate", "recipe": "quick"}
    assert {r["score"] for r in score_rows("out") if cell.items() <= r.items()} == {"23.8095"}
    assert "less than 1" in command(capsys, "report", "out", "--abuse-rate", "3")[2]
    command(capsys, "report", "out", "--abuse-rate", "none")
    assert "precision_at_rate" not in {row["metric"] for row in score_rows("out")}


def test_each_group_has_its_rates_in_the_file_the_answer_and_the_card(folder, capsys):
    results = Results(folder)
    cell = next(c for c in results.zero_shot if c.test.name == CHAT and c.system.recipe == "quick")
    among = np.arange(40) % 4 < 2
    wanted = {"model": cell.system.model, "train": cell.system.train.name, "recipe": "quick"}
    rows = [r for r in rows_of("groups.csv") if wanted.items() <= r.items() and r["shots"] == "0"]
    assert {row["group"] for row in rows} == {"Sport", "food", "(empty)"}
    (row,) = [row for row in rows if (row["group"], row["metric"]) == ("Sport", "fpr")]
    flags = cell.runs[Run(0)].flags[among & ~cell.labels]
    assert (int(row["n"]), float(row["score"])) == (len(flags), pytest.approx(100 * flags.mean()))
    assert float(row["low"]) < float(row["high"])
    assert "By topic" in command(capsys, "report", "out", "--tables")[1]
    assert command(capsys, "export", "out", "--train=forum", "--recipe=quick", "--force")[0] == 0
    assert "| Sport | " in Path("model/README.md").read_text(encoding="utf-8")


def test_the_predictions_give_each_score_again(folder):
    key, by_run = ("model", "train", "recipe", "test", "language", "shots", "seed", "draw"), {}
    for row in xhate_ray.predictions("out"):
        by_run.setdefault(tuple(str(row[name]) for name in key), []).append(row)
    recalls = [row for row in rows_of("seeds.csv") if row["metric"] == "recall"]
    assert len(recalls) == len(by_run)
    for row in recalls:
        own = by_run[tuple(row[name] for name in key)]
        texts = folder.texts(f"{row['test']}.{row['language']}.test").texts
        assert [(one["row"], one["text"]) for one in own] == list(enumerate(texts))
        found = 100 * np.mean([one["flagged"] for one in own if one["label"]])
        assert found == pytest.approx(float(row["score"]), abs=1e-3)


def test_compare_names_a_model_after_so_many_labels(folder, capsys):
    name = "tiny-xlm-roberta quick reviews"
    said = command(capsys, "compare", "out", f"{name} 20 labels", name, "--json")[1]
    found = json.loads(said)
    assert found["first"] == f"{found['second']}, after 20 labels"
    cell = {"train": "reviews", "recipe": "quick", "test": "chat", "metric": found["metric"]}
    rows = [r for r in score_rows("out") if cell.items() <= r.items() and "tiny-x" in r["model"]]
    by_shots = {row["shots"]: float(row["score"]) for row in rows}
    (chat,) = (one for one in found["comparisons"] if one["test"] == "chat")
    assert (chat["first"], chat["second"]) == (by_shots["20"], by_shots["0"])


def test_each_seed_and_draw_has_its_row_and_a_cell_is_their_mean(folder):
    key = "model", "train", "recipe", "test", "language", "shots", "metric"
    by_cell = {}
    for row in rows_of("seeds.csv"):
        by_cell.setdefault(tuple(map(row.get, key)), []).append(float(row["score"]))
    for row in score_rows("out"):
        found = by_cell[tuple(map(row.get, key))]
        assert len(found) == max(int(row["seeds"]), int(row["draws"]))
        assert float(row["score"]) == pytest.approx(np.mean(found), abs=1e-3)


def test_seeds_that_disagree_widen_the_interval_and_one_seed_gives_no_verdict(folder, tiny, capsys):
    results = Results(folder)
    group = next(g for g in results.plan.groups if g.recipe == "paper")
    labels = np.array(folder.texts("forum.en.test").labels)
    for step in group.candidates:
        write_probabilities(folder.of(step), "forum.en.test", labels * (step.seed > 1))
    score = Results(folder).cell(group, group.tests[0]).scores["f1_abusive"]
    assert (score.value, score.low, score.high) == (pytest.approx(200 / 3), 0, 100)

    run_made_up(tiny, lr=3e-3, head=["linear", "mean"], max_evaluations=1, out="one")
    said = command(capsys, "compare", "one", "mean", "roberta")[1]
    assert ("too few seeds" in said, "p=" in said, "--seeds 1 2 3" in said) == (True, False, True)


def test_a_ready_classifier_joins_the_tables_and_any_two_systems_compare(folder, capsys):
    labels = {"id2label": {0: "calm", 1: "rude", 2: "vile"}}
    save_untried_model("bert", "theirs", transformers.AutoModelForSequenceClassification, **labels)
    assert "calm, rude, vile" in command(capsys, "score", "out", "--model", "theirs")[2]
    assert command(capsys, "score", "out", "--model", "theirs", "--positive", "Rude,vile")[0] == 0
    classify = transformers.pipeline("text-classification", model="theirs", top_k=None)
    answers = classify(list(folder.texts(CHAT).texts))
    expected = [sum(one["score"] for one in text if one["label"] != "calm") for text in answers]
    (cell,) = [
        c for c in Results(folder).zero_shot if (c.system.model, c.test.name) == ("theirs", CHAT)
    ]
    np.testing.assert_allclose(cell.runs[Run(0)].probabilities, expected, atol=1e-5)
    assert "theirs" in {row["rival"] for row in rows_of("comparisons.csv")}

    code, said, _ = command(capsys, "compare", "out", "tiny quick forum", "theirs")
    ours = {"model": "tiny-xlm-roberta", "recipe": "quick", "train": "forum", "shots": "0"}
    chat = [r for r in score_rows("out") if (r["test"], r["metric"]) == ("chat", "f1_abusive")]
    (first,) = [float(row["score"]) for row in chat if ours.items() <= row.items()]
    lead = first - cell.scores["f1_abusive"].value
    assert re.search(rf"chat +de +{first:.1f} +\S+ +{re.escape(f'{lead:+.1f}')}", said)
    assert (code, "mean" in said, "too few seeds" in said) == (0, True, False)
    assert "fits several systems" in command(capsys, "compare", "out", "quick", "theirs")[2]
    base = Results(folder).folder.pins().models["tiny-xlm-roberta"].location
    said = command(capsys, "score", "out", "--model", base, "--name=x", "--positive=1")[2]
    assert "no trained classifier" in said


def test_a_recipe_can_be_named_beside_one_whose_name_begins_with_it(quick, capsys):
    for offsets in (True, False):
        run_made_up(quick, offsets=offsets, out="out")
    said = command(capsys, "compare", "out", "roberta quick", "offsets")[1]
    assert said.startswith("First: tiny-xlm-roberta (quick), trained on forum")


def test_the_notes_give_the_thresholds_that_were_used(tiny):
    folder = run_made_up(tiny, lr=3e-3, threshold=0.737, baseline=True)[0].folder
    notes = " ".join(write_report(folder).notes)
    assert "probability of 0.737 with the recipe paper+threshold=0.737, 0.5 otherwise." in notes
    assert "threshold 0.5" not in notes


def test_filt_is_not_compared_with_a_rand_that_was_adapted_otherwise(tiny):
    run_made_up(tiny, lr=3e-3, mlm="rand", mlm_epochs=1, max_evaluations=1)
    report = write_report(run_made_up(tiny, lr=3e-3, mlm="filt", max_evaluations=1)[0].folder)
    assert {"filt-against-rand", "cue-words"}.isdisjoint(table.name for table in report.tables)
    assert "filtered" not in " ".join(report.findings)


def test_every_colour_of_a_heat_map_has_a_contrast_of_4_5():
    for lead in [*np.arange(-50, 50, 0.25), np.nan]:
        background, ink = colours(lead)
        light = luminance(list(bytes.fromhex(background[1:]))) + 0.05
        assert (light / 0.05 if ink == "black" else 1.05 / light) >= 4.5


_TOO_WIDE = """() => [...document.querySelectorAll("body *")]
  .filter((one) => one.getBoundingClientRect().right > innerWidth + 0.5 && !one.closest("option"))
  .map((one) => one.closest("details")?.id ?? one.tagName)"""
_COLOURS = """() => [...new Set([...document.querySelectorAll("body *")]
  .filter((one) => [...one.childNodes].some((node) => node.nodeType === 3 && node.data.trim()))
  .map((one) => {
    let behind = one;
    while (getComputedStyle(behind).backgroundColor.endsWith(", 0)")
      && getComputedStyle(behind).backgroundColor.startsWith("rgba")) behind = behind.parentElement;
    const ink = getComputedStyle(one)[one.tagName === "text" ? "fill" : "color"];
    return `${ink} ${getComputedStyle(behind).backgroundColor}`;
  }))]"""


@pytest.mark.parametrize("width", [1280, 700, 390])
@pytest.mark.slow
def test_nothing_on_the_page_is_cut_off_or_faint(finished, width):
    with opened(finished / "report" / "report.html", width) as page:
        assert page.locator("table").count() > 15
        assert page.locator("#learning path.band").count() == 8
        for at_once in ("nav", "#key", "#rate", "#overview tbody td"):
            assert page.locator(at_once).first.bounding_box()["y"] < 700
        cards = page.eval_on_selector_all(
            "tr", "all => all.map((x) => getComputedStyle(x).display)"
        )
        assert ("flex" in cards) == (width < 800)
        assert_all_is_readable(page)
        page.click("text=errors.html")
        page.click("#browser summary")
        # Made-up probabilities may happen to be all right. The baseline cannot read Turkish.
        page.select_option("#system", "tfidf-logreg, trained on forum")
        page.wait_for_selector("article .wrong")
        assert_all_is_readable(page)


def assert_all_is_readable(page):
    page.evaluate("document.querySelectorAll('details').forEach((one) => one.open = true)")
    assert not set(page.evaluate(_TOO_WIDE))
    for pair in page.evaluate(_COLOURS):
        values = [*map(int, re.findall(r"\d+", pair))]
        dark, light = sorted(luminance(values[i : i + 3]) + 0.05 for i in (0, 3))
        assert light / dark >= 4.5, pair


@pytest.mark.slow
def test_the_reader_types_a_rate_and_browses_errors_by_system_and_language(finished):
    with opened(finished / "report" / "report.html", 390) as page:
        cell = best_cells(Results(ResultsFolder(finished)))[0]
        right = page.locator("[data-recall]").first
        assert f"So {right.inner_text()} (" in at_rate(cell, 0.05)
        page.fill("#rate", "33,3 %")
        assert f"So {right.inner_text()} (" in at_rate(cell, 0.333)
        assert page.locator("#overview .rate").first.inner_text() == "at 33% abuse"
        page.fill("#rate", "300")
        assert page.inner_text("#rate-used").startswith("Type a number above 0")

        page.click("text=errors.html")
        page.click("#browser summary")
        names = page.locator("#system option").all_text_contents()
        assert len({name[:40] for name in names}) == len(names)
        system = "tiny-xlm-roberta (quick), trained on reviews"
        page.select_option("#system", system)
        page.select_option("#language", label="Turkish")
        shown = page.locator("article span[lang]").evaluate_all("all => all.map((one) => one.lang)")
        assert set(shown) == {"en", "tr"}
        wrong = page.locator("article p:nth-of-type(2) .wrong").count()
        assert wrong == page.locator("article").count() > 0
        page.select_option("#system", f"{system}, with 20 labels in de")
        assert page.inner_text("#count") == "This system was not scored in Turkish, only in German."
        page.select_option("#system", system)
        of_first_set = page.inner_text("#texts")
        page.select_option("#set", label="chat (de)")
        assert page.inner_text("#chosen") == system

        of_second_set = page.inner_text("#texts")
        page.click("text=The report")
        for texts in (of_second_set, of_first_set):
            page.go_back()
            expect(page.locator("#texts")).to_have_text(texts, use_inner_text=True)
        assert of_first_set != of_second_set


def test_a_large_table_is_cut_into_parts_that_lose_no_entry():
    entries = [((f"r{r}",), f"column {c}", Entry(f"{r}/{c}")) for r in range(80) for c in range(30)]
    files = latex.files([ReportTable.of("big", "Big", ("row",), entries)])
    found = [x for name, text in files.items() if "/" in name for x in re.findall(r"\d+/\d+", text)]
    assert sorted(found) == sorted(entry.main for *_, entry in entries)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_each_latex_file_is_one_labelled_table_that_fits_two_columns(finished):
    files = sorted(finished.glob("report/tables/*.tex"))
    for text in map(Path.read_text, files):
        assert (text.count(r"\toprule"), text.count(r"\label{tab:")) == (1, 1)
    body = "".join(rf"\input{{{file}}}\clearpage" for file in files)
    top = r"\documentclass[twocolumn,11pt,a4paper]{article}\usepackage{booktabs,graphicx}"
    Path("paper.tex").write_text(rf"{top}\begin{{document}}{body}\end{{document}}")
    ended = subprocess.run(["pdflatex", "-interaction=batchmode", "paper.tex"], capture_output=True)
    log = Path("paper.log").read_text(errors="replace")
    assert (ended.returncode, re.findall("Overfull.*|Float too large.*|multiply", log)) == (0, [])
