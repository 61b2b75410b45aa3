"""How the scores of spans become one."""

import numpy as np
import pytest

from xhate_ray.reading.passages import QUOTED, SENTENCE, WINDOW
from xhate_ray.reading.pooling import text_logit, text_probability
from xhate_ray.reading.reader import PROTOCOL, Reader

READER = Reader("windows and sentences", length_discount=0.5)


def test_a_sentence_counts_alone_and_less_among_many():
    amid_calm = np.array([-2.0, -3.0, 3.0, -3.0, -3.0])
    assert text_logit(READER, [WINDOW] + [SENTENCE] * 4, amid_calm) == pytest.approx(3 - np.log(2))
    assert text_logit(READER, [WINDOW], np.array([-2.0])) == -2
    assert text_logit(READER, [WINDOW] * 9 + [SENTENCE] * 30, np.repeat([0.5, 1.0], [9, 30])) < 0


def test_an_ensemble_is_averaged_on_the_text_or_else_within_each_window():
    roles, found = [WINDOW] * 2, np.array([[1.0, 0.1], [0.0, 0.7]])
    assert text_probability(Reader("windows"), roles, found) == pytest.approx(0.85)
    assert text_probability(PROTOCOL.for_export(), roles, found) == pytest.approx(0.55)


def test_a_quote_takes_nothing_from_the_posters_own_words():
    roles, found = [WINDOW] + [QUOTED] * 9, np.array([[0.8]] + [[0.1]] * 9)
    assert text_probability(READER, roles, found) == pytest.approx(0.8)
    assert text_probability(READER, roles[1:], found[1:], with_quotes=False) == 0
