from hypothesis import given
from hypothesis import strategies as st

from xhate_ray.data import samples
from xhate_ray.data.benchmark import LabelledTexts
from xhate_ray.data.repeats import bare


def texts(abusive, harmless):
    labels = (1,) * abusive + (0,) * harmless
    return LabelledTexts(tuple(f"text {row}" for row in range(len(labels))), labels)


sets = st.builds(texts, st.integers(1, 150), st.integers(1, 150))


@given(sets, st.integers(1, 40), st.integers(1, 5))
def test_a_draw_is_nested_and_depends_on_no_label_or_order(data, size, seed):
    small, large = (samples.drawn(data, n, seed).texts for n in (size, 2 * size))
    assert large[:size] == small
    other = LabelledTexts(data.texts[::-1], (0,) * len(data.texts))
    assert samples.drawn(other, size, seed).texts == small


@given(sets, st.integers(2, 200))
def test_a_training_sample_is_full_and_gives_a_rare_class_half_of_it(data, most):
    found = samples.balanced(data, most)
    assert len(found.labels) == min(most, len(data.labels))
    for label in (0, 1):
        assert found.labels.count(label) >= min(data.labels.count(label), most // 2)


def test_a_dev_sample_keeps_its_share_of_abuse_and_enough_of_it():
    assert sorted(samples.proportional(texts(300, 700), 100, 10).labels) == [0] * 70 + [1] * 30
    assert sum(samples.proportional(texts(20, 980), 100, 10).labels) == 10


@given(sets, st.integers(1, 5))
def test_folds_hold_each_row_once_and_never_part_a_repeat(data, seed):
    twice = LabelledTexts(data.texts + tuple(map(str.upper, data.texts)), data.labels * 2)
    folds = samples.folds_of(twice, 5, seed, bare)
    assert sorted(row for fold in folds for row in fold) == list(range(len(twice.texts)))
    assert all({(row + len(data.texts)) % len(twice.texts) for row in f} == {*f} for f in folds)
