"""The HTML report, in a real browser where there is one."""

import csv
import itertools
import re
import shutil
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest

from tests.browser import opened
from tests.helpers import command
from tests.report.earlier_page import as_earlier_page
from tests.sweeps import run_made_up
from xhate_ray.data.benchmarks import xhate
from xhate_ray.report.page.meanings import domain_meanings
from xhate_ray.report.page.provenance import without_paths
from xhate_ray.report.scores import sources
from xhate_ray.report.scores.results import Results
from xhate_ray.report.writing import report_without_texts, write_report
from xhate_ray.store.folder import ResultsFolder, write_probabilities

MARKUP = "</script><img src=x onerror=\"document.title='run'\"><!-- &amp; <b>bold</b>"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.texts.append(text)


@pytest.fixture(scope="module")
def report(tiny, tmp_path_factory):
    place, data = tmp_path_factory.mktemp("page"), []
    for language, original in (("en", None), ("de", "en")):
        with open(place / f"{language}.csv", "w", newline="") as file:
            csv.writer(file).writerows(
                [("text", "label"), *((language + MARKUP + "." * n, n) for n in (0, 1))]
            )
        data.append({"domain": "mine", "language": language, "test": file.name})
        data[-1]["translation_of"] = original
    model = shutil.copytree(tiny.models[0], place / "<i>model")
    settings = {"models": model, "test": "mine", "mlm_languages": [], "out": place / "out"}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("sys.argv", ["xhate", "run", f"{place}/my runs/a.toml", f"--out={place}/out"])
        folder = run_made_up(tiny, data=data, **settings)[0].folder
    for step, language in itertools.product(folder.sweep().plan.candidates, ("en", "de")):
        write_probabilities(folder.of(step), f"mine.{language}.test", np.ones(2))  # One is wrong.
    return write_report(folder).folder / "report.html"


def test_the_page_is_one_file_and_names_stay_text(report):
    page = Page(report.read_text(encoding="utf-8"))
    assert not {"i", "img", "link", "iframe"} & {tag for tag, _ in page.tags}
    assert not any("src" in attributes for _, attributes in page.tags)
    places = {f"#{attributes['id']}" for _, attributes in page.tags if "id" in attributes}
    links = {attributes["href"] for _, attributes in page.tags if "href" in attributes}
    assert (links - places, "#in-German" in links) == ({"errors.html"}, True)
    errors = Page(report.with_name("errors.html").read_text(encoding="utf-8"))
    assert ("details", {"id": "browser", "class": "warning"}) in errors.tags, "it is not folded"
    for one in (page, errors):
        assert "default-src 'none'" in str([a for tag, a in one.tags if tag == "meta"])
    text = "".join(page.texts)
    assert text.index("<i>model has a mean F1") < text.index("Across domains and languages")
    assert "Training curves" in text
    assert re.search(r"mine\.de\.test2 texts, [0-9a-f]{64}", text)


def test_only_the_error_browser_holds_texts_and_no_file_a_path(report):
    files = {path.name: path.read_bytes() for path in report.parent.rglob("*.*")}
    assert [name for name, content in files.items() if b"onerror" in content] == ["errors.html"]
    assert not any(bytes(report.parents[3]) in content for content in files.values())
    assert "…/a.toml" in files["report.html"].decode()
    shared = report_without_texts(ResultsFolder(report.parents[1]))
    assert ("errors.html" in shared, shared["report.html"]) == (False, files["report.html"])


@pytest.mark.parametrize(
    ("typed", "shown"),
    [
        ("tr=/home/ann/my data/tr.txt", "tr=…/tr.txt"),
        ("/home/ann/a,/home/ann/b", "…/a,…/b"),
        ("~ann/data/a.csv", "…/a.csv"),
        ('{"out": "/home/ann/out", "models": ["a/b"]}', '{"out": "…/out", "models": ["a/b"]}'),
        ("hf://datasets/owner/name", "hf://datasets/owner/name"),
        ("results/demo", "results/demo"),
    ],
)
def test_an_absolute_path_is_cut_to_its_last_part(typed, shown):
    assert without_paths(typed) == shown == without_paths(shown)


def test_a_benchmark_describes_its_domains_but_not_a_users_of_the_same_name(report, monkeypatch):
    assert xhate.benchmark(None).descriptions.keys() == set(xhate.DOMAINS)
    described = replace(xhate.benchmark(None), descriptions={"forum": "posts", "mine": "theirs"})
    monkeypatch.setattr(sources, "benchmark_of", lambda name: described)
    assert domain_meanings(Results(ResultsFolder(report.parents[1]))) == {"forum": "posts"}


def test_an_earlier_page_that_is_kept_aside_loses_its_texts_and_paths(report):
    folder = ResultsFolder(shutil.copytree(report.parents[1], "out"))
    (folder.report / "report.html").write_bytes(as_earlier_page(report.parent))
    (kept,) = write_report(folder).kept
    page = kept.read_text(encoding="utf-8")
    assert ("onerror" in page, "/home/ann" in page, "…/out" in page) == (False, False, True)


def test_the_texts_can_be_left_out(report, capsys):
    shutil.copytree(report.parents[1], "out")
    errors = report.with_name("errors.html").read_bytes()
    for name in ("errors.html", "errors.kept1.html", ".0a1b2c3d.errors.html"):
        Path("out/report", name).write_bytes(errors[:-9])
    Path("out/report/errors.kept2.html").write_text("a page of my own")
    assert command(capsys, "report", "out", "--no-texts")[0] == 0
    assert not holds_a_text("out/report")
    assert [path.name for path in Path("out/report").glob("*errors*")] == ["errors.kept2.html"]
    assert "errors.html" not in Path("out/report/report.html").read_text(encoding="utf-8")


def holds_a_text(folder):
    return any(b"onerror" in path.read_bytes() for path in Path(folder).rglob("*.*"))


def test_a_folder_remembers_no_texts_and_earlier_pages_lose_theirs(report, capsys):
    shutil.copytree(report.parents[1], "out")
    page = as_earlier_page(report.parent)
    Path("out/report/.0a1b2c3d.report.html").write_bytes(page[: page.rindex(b"onerror") + 20])
    Path("out/report/report.html").write_bytes(page + b"<!-- my remark -->")
    command(capsys, "report", "out", "--no-texts")
    assert not holds_a_text("out/report")
    assert b"my remark" in Path("out/report/report.kept1.html").read_bytes()

    Path("answers.csv").write_text("probability\n0.1\n0.9\n")
    score = "score", "out", "answers.csv", "--name", "Caf\udcc3\udca9", "--language", "de"
    for words in (score, ("report", "out")):
        assert command(capsys, *words)[0] == 0
        assert not holds_a_text("out/report")
    assert "Café" in Path("out/report/scores.csv").read_text(encoding="utf-8"), "an ASCII locale"
    command(capsys, "report", "out", "--texts")
    assert holds_a_text("out/report")
    assert len(list(Path("out/report").glob("*kept*"))) == 1


@pytest.mark.usefixtures("figures")
def test_a_report_keeps_the_users_files_and_changes(report, capsys):
    shutil.copytree(report.parents[1], "out")
    command(capsys, "report", "out")
    mine = [Path("out/report", name) for name in ("figures/mine.png", "notes.md", "tables.tex")]
    for path in mine:
        path.write_text("mine")
    assert "is kept as" in command(capsys, "report", "out")[1]
    assert "is kept as" not in command(capsys, "report", "out")[1]
    kept = [*mine[:2], Path("out/report/tables.kept1.tex")]
    assert [path.read_text() for path in kept] == ["mine"] * 3
    assert "toprule" in mine[2].read_text()


@pytest.mark.slow
def test_a_browser_shows_a_text_with_markup_as_text_beside_its_translation(report):
    with opened(report, 1280) as page:
        page.click("text=errors.html")
        page.click("#browser summary")
        page.wait_for_selector("article")
        shown = page.inner_text("#texts")
        assert ("en" + MARKUP in shown, "de" + MARKUP in shown) == (True, True)
        assert re.search(r"score \d\.\d\d, (false alarm|missed)", shown)
        assert (page.title(), page.locator("img").count()) == ("tiny: xhate-ray errors", 0)
