"""The HTML report, in a real browser where there is one."""

import csv
import re
import shutil
from html.parser import HTMLParser
from pathlib import Path

import pytest

from tests.browser import opened
from tests.helpers import command
from tests.sweeps import run_made_up
from xhate_ray.report.writing import write_report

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
        with open(place / f"{language}.csv", "w", newline="") as file:  # One of the two is wrong.
            csv.writer(file).writerows(
                [("text", "label"), *((language + MARKUP, n) for n in (0, 1))]
            )
        data.append({"domain": "mine", "language": language, "test": file.name})
        data[-1]["translation_of"] = original
    model = shutil.copytree(tiny.models[0], place / "<i>model")
    settings = {"models": model, "test": "mine", "mlm_languages": [], "out": place / "out"}
    return write_report(run_made_up(tiny, data=data, **settings)[0].folder).folder / "report.html"


def test_the_page_is_one_file_and_names_stay_text(report):
    page = Page(report.read_text(encoding="utf-8"))
    assert not {"i", "img", "link", "iframe"} & {tag for tag, _ in page.tags}
    assert all(a.get("href", "#").startswith("#") and "src" not in a for _, a in page.tags)
    assert ("details", {"id": "browser", "class": "warning"}) in page.tags, "it is not folded"
    text = "".join(page.texts)
    assert text.index("<i>model has a mean F1") < text.index("Across domains and languages")
    assert "Training curves" in text
    assert re.search(r"mine\.de\.test2 texts, [0-9a-f]{64}", text)


def test_the_texts_can_be_left_out(report, capsys):
    shutil.copytree(report.parents[1], "out")
    assert command(capsys, "report", "out", "--no-texts")[0] == 0
    assert not holds_a_text("out/report")
    assert "onerror" in report.read_text(encoding="utf-8")


def holds_a_text(folder):
    return any(b"onerror" in path.read_bytes() for path in Path(folder).rglob("*.*"))


def test_a_folder_remembers_no_texts_and_earlier_pages_lose_theirs(report, capsys):
    shutil.copytree(report.parents[1], "out")
    page = report.read_bytes()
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
        page.click("#browser summary")
        page.wait_for_selector("article")
        shown = page.inner_text("#texts")
        assert ("en" + MARKUP in shown, "de" + MARKUP in shown, "% wrong" in shown) == (True,) * 3
        assert (page.title(), page.locator("img").count()) == ("tiny: xhate-ray report", 0)
