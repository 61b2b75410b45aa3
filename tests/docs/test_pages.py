"""The manual says what the code does, and its links lead somewhere."""

import re
import runpy
import shlex
from pathlib import Path

import pytest

from xhate_ray import cli

ROOT = Path(__file__).parents[2]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]
MANUAL = [ROOT / "README.md", *(x for x in ROOT.glob("docs/*.md") if x.stem != "reference")]


def text_of(page):
    return page.read_text(encoding="utf-8")


def anchors_of(page):
    headings = re.findall(r"(?m)^#+ (.*)$", re.sub(r"(?s)```.*?```", "", text_of(page)))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_reference_has_the_codes_options_and_limits():
    script = runpy.run_path(str(ROOT / "docs/write_reference.py"))
    assert text_of(script["PAGE"]) == script["reference"](), "Run: python docs/write_reference.py"


def test_the_manual_leaves_limits_on_size_to_the_reference():
    sizes = r"\d{1,3}(?:,\d{3})+ (?:bytes|characters|rows|columns)"
    assert not [found for page in MANUAL for found in re.findall(sizes, text_of(page))]


def test_the_manual_stays_short():
    assert sum(len(text_of(page).split()) for page in MANUAL) <= 17_000


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_each_link_leads_to_a_file_and_a_heading(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text_of(page)):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors_of(target), f"{file}#{anchor}"


def test_each_command_that_a_page_shows_is_understood():
    parser = cli.parser_for([])
    blocks = (x for page in PAGES for x in re.findall(r"(?s)```sh\n(.*?)```", text_of(page)))
    lines = [x for block in blocks for x in block.replace("\\\n", "").splitlines()]
    commands = [re.sub(r" [>&].*", "", line) for line in lines if line.startswith("xhate ")]
    assert len(commands) > 50
    for line in commands:
        assert parser.parse_args(shlex.split(line, comments=True)[1:]).command
