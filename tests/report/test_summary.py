"""The sentences that the answer and the model card share."""

from dataclasses import replace

import numpy as np
import pytest

from xhate_ray.data.benchmark import TestSet
from xhate_ray.planning.plans import Group
from xhate_ray.report.prose.summary import at_rate, too_many_flags
from xhate_ray.report.scores.cells import ResultCell, Run
from xhate_ray.scoring.decision_settings import DecisionSettings
from xhate_ray.scoring.policy import Decisions

PAPER = Group(None, (), ())


def cell_of(abusive, flagged, system=PAPER):
    """Of 100 texts, the first are abusive, and the first are flagged."""
    rows = np.arange(100)
    runs = {Run(1): Decisions(np.float32(rows < flagged), 0.5)}
    return ResultCell(system, TestSet("chat", "ar"), rows < abusive, runs)


@pytest.mark.parametrize(
    ("abusive", "flagged", "warns"),
    [
        (20, 40, True),
        (20, 39, False),
        (7, 17, True),
        (7, 16, False),
        (0, 10, True),
        (60, 99, False),
    ],
)
def test_too_many_flags_are_twice_the_abuse_and_ten_points_more(abusive, flagged, warns):
    assert bool(too_many_flags(cell_of(abusive, flagged))) == warns


def test_offsets_are_suggested_only_where_they_can_be_turned_on():
    quick = replace(PAPER, recipe="quick")
    assert too_many_flags(cell_of(20, 81, quick)) == (
        "It flags 81% of these texts, but 20% are labelled abusive. What helps is a few dozen "
        "randomly sampled labels as an adapt file, `xhate calibrate` on your own traffic, or a run "
        "with --offsets."
    )
    for system in (PAPER, replace(quick, decision=DecisionSettings(offsets=True))):
        assert too_many_flags(cell_of(20, 81, system)).endswith("on your own traffic.")


def test_a_rare_abuse_is_counted_among_more_posts_and_no_flag_has_no_share():
    said = at_rate(cell_of(50, 55), 0.001)
    assert "10,000 posts it flags about 1,009: 10 of the 10 abusive ones, and 999 of the" in said
    assert "So 1.0% (" in said
    assert at_rate(cell_of(50, 0), 0.03).endswith("0 of the 970 harmless.")
