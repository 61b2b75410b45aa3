import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from xhate_ray.scoring import thresholds
from xhate_ray.scoring.metrics import flagged, scores

probabilities = st.sampled_from([0.0, 0.25, 0.5, 1.0]) | st.floats(0, 1, width=32)
answers = st.lists(st.tuples(st.booleans(), probabilities), min_size=1, max_size=25)


@given(answers, st.sampled_from(["f1_abusive", "f1_macro"]))
def test_no_threshold_scores_better_than_the_tuned_one(rows, metric):
    labels, found = np.array(rows, dtype=np.float32).T
    best = scores(labels, found, thresholds.best_scoring(metric, labels, found))[metric]
    assert best == pytest.approx(max(scores(labels, found, t)[metric] for t in [*found, 0.5, 1]))


@given(answers, st.floats(0, 1))
def test_no_threshold_comes_nearer_to_a_flag_rate(rows, rate):
    found = np.array(rows, dtype=np.float32)[:, 1]
    threshold = thresholds.flagging(rate, found)
    nearest = min(abs(flagged(found, t).mean() - rate) for t in [*found, 1])
    assert abs(flagged(found, threshold).mean() - rate) == pytest.approx(nearest, abs=2e-9)
    assert 0 <= threshold <= 1


@given(st.lists(st.tuples(st.integers(1, 4), probabilities), min_size=1), st.floats(0, 1))
def test_a_weight_counts_as_that_many_texts(rows, rate):
    counts, found = np.array(rows).T
    repeated = found.repeat(counts.astype(int))
    assert thresholds.flagging(rate, found, counts) == thresholds.flagging(rate, repeated)


def test_a_threshold_parts_neighbouring_floats_and_stays_at_a_half_when_it_can():
    found = np.array([0.3, np.nextafter(np.float32(0.3), np.float32(1))], dtype=np.float32)
    assert [*flagged(found, thresholds.flagging(0.5, found))] == [False, True]
    assert thresholds.best_scoring("f1_macro", [0, 1], [0.1, 0.6]) == 0.5
