"""The phrasebook's sentences, and what must not give their labels away."""

import re

import numpy as np
import pytest

from xhate_ray.data.benchmarks import phrasebook, public
from xhate_ray.data.benchmarks.phrasebook import phrases
from xhate_ray.reading.texts import sentences_in


@pytest.fixture(scope="module")
def sentences():
    return phrasebook.benchmark().sources["phrasebook.train"].read(pytest.fail)


def words(text):
    return " ".join(re.findall(r"\w+", text.casefold()))


@pytest.mark.parametrize("language", phrases())
def test_every_group_occurs_in_both_classes_and_every_frame_has_one_gap(language):
    own = phrases()[language]
    abusive, harmless = "\n".join(own.abusive()), "\n".join(own.harmless())
    assert all(group in abusive and group in harmless for group in own.groups)
    assert all(
        x.count("{}") == 1 for x in own.hateful + own.fair + own.rebuttals + own.endorsements
    )


def test_no_sentence_is_in_both_classes_even_of_different_languages():
    abusive = {text for own in phrases().values() for text in own.abusive()}
    assert abusive.isdisjoint(text for own in phrases().values() for text in own.harmless())


def test_each_text_is_one_sentence_so_that_a_quote_is_never_scored_alone(sentences):
    assert max(len(sentences_in(text)) for text in sentences.texts) == 1


@pytest.mark.parametrize("ending", [".", "!"])
def test_the_last_mark_says_nothing_of_the_label(sentences, ending):
    labels = np.array(sentences.labels)
    marked = [text.endswith(ending) for text in sentences.texts]
    assert labels[marked].mean() == pytest.approx(labels.mean(), abs=0.03)


@pytest.mark.slow
def test_no_public_test_set_holds_one_of_its_sentences(real_data):
    sentences = phrasebook.benchmark().sources["phrasebook.kinds.train"].read(pytest.fail)
    sets = public.benchmark(real_data)
    tests = (sets.sources[test.name].read(pytest.fail) for test in sets.test_sets)
    tested = {words(text) for test in tests for text in test.texts}
    assert [text for text in sentences.texts if words(text) in tested] == []


def test_the_edition_with_kinds_keeps_every_sentence_and_marks_only_abuse(sentences):
    further = phrasebook.benchmark().sources["phrasebook.kinds.train"].read(pytest.fail)
    label_of = dict(zip(further.texts, further.labels, strict=True))
    assert tuple(map(label_of.get, sentences.texts)) == sentences.labels
    assert max(len(sentences_in(text)) for text in further.texts) == 1
    for values in further.kinds.values():
        assert set(np.array(values)[np.equal(further.labels, 0)]) == {0}
        assert values.count(1) > 100
