import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from xhate_ray.scoring import offsets
from xhate_ray.scoring.policy import Policy


def logits(rng, abusive):
    return rng.normal(np.where(rng.random(4000) < abusive, 2.5, -2.5), 1.3)


@given(st.integers(0, 99), st.floats(-3, 3), st.floats(0, 0.5))
def test_most_of_a_shift_is_found_however_common_abuse_is(seed, shift, abusive):
    rng = np.random.default_rng(seed)
    reference = offsets.low_tail(expit(logits(rng, 0.28)))
    found = offsets.offset(expit(logits(rng, abusive) + shift), reference)
    assert found == pytest.approx(0.75 * shift, abs=0.35)


def test_too_few_texts_have_no_offset_and_certain_ones_stay_numbers():
    rule = Policy(0.5)
    assert rule.with_offset("de", np.full(29, 0.9), -4) == rule
    assert rule.with_offset("de", np.full(30, 0.5), -4).offsets == {"de": 3}
    assert np.isfinite(offsets.shifted(np.float32([0, 1]), 2)).all()
