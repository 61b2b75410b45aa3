"""How the scores of passages become one."""

import numpy as np
import pytest

from xhate_ray.reading.passages import Passage, Passages
from xhate_ray.reading.pooling import text_logit, text_probability
from xhate_ray.reading.reader import PROTOCOL, Reader

READER = Reader("windows and sentences", length_discount=0.5)


def test_a_sentence_counts_alone_and_less_among_many():
    calm, insult = np.array([-2.0]), np.array([-3.0, 3.0, -3.0, -3.0])
    assert text_logit(READER, calm, insult) == pytest.approx(3 - np.log(2))
    assert text_logit(READER, calm, np.array([])) == -2
    assert text_logit(READER, np.full(9, 0.5), np.full(30, 1.0)) < 0


def test_an_ensemble_is_averaged_on_the_text_or_else_within_each_window():
    passages = Passages([Passage(np.zeros(3))] * 2)
    found = [np.array([[1.0, 0.1]]), np.array([[0.0, 0.7]])]
    assert text_probability(Reader("windows"), passages, found) == pytest.approx(0.85)
    assert text_probability(PROTOCOL.for_export(), passages, found) == pytest.approx(0.55)
