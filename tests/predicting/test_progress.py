"""What long commands show on standard error."""

import re

import pytest

from xhate_ray.process import progress


@pytest.fixture(autouse=True)
def _without_pauses(monkeypatch):
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 1e-9)
    monkeypatch.setattr(progress, "_SECONDS_BETWEEN_LINES", 0)


def read_twice():
    with progress.stage("Checking", texts=2000):
        progress.advance(500)
        progress.advance(5000)


def test_a_log_gets_whole_lines_that_stop_at_the_total(capsys):
    with progress.shown():
        read_twice()
    line = r"Checking: +{}% of 2,000 texts, \S+ so far, \S+ left\n"
    assert re.fullmatch(line.format(25) + line.format(100), capsys.readouterr().err)


def test_a_program_that_uses_the_library_sees_nothing(capsys):
    read_twice()
    progress.say("Writing")
    assert capsys.readouterr() == ("", "")
