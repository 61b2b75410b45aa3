"""The filter's windows hold whole sentences, and cover a text once."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.tiny import KINDS
from xhate_ray.models.tokenizing import SavedTokenizer, StockTokenizer
from xhate_ray.reading.cutter import Cutter
from xhate_ray.reading.reader import PROTOCOL, Reader
from xhate_ray.training.batches import tokenise

BY_SENTENCE = Reader("sentences", cleans=True)
WORDS = st.sampled_from(["you", "are", "the", "idea", "good"])
SENTENCES = st.lists(WORDS, min_size=1, max_size=20).map(lambda words: " ".join(words) + ".")


@pytest.fixture(scope="module")
def tokenizer(tiny_models):
    return SavedTokenizer(tiny_models["xlm-roberta"])


@given(st.lists(SENTENCES, min_size=2, max_size=8), st.sampled_from(["", "the "]))
def test_each_sentence_has_the_tokens_that_it_would_have_alone(tokenizer, sentences, prompt):
    text, cutter = " ".join(sentences), Cutter(BY_SENTENCE, tokenizer, 16, prompt)
    (found,) = cutter.passages([text])
    assert all(len(window.ids) <= 16 for window in found.all)
    spans = [window.ids[slice(*span)].tolist() for window in found.all for span in window.spans]
    parts = {}
    for span, place in found.places.items():
        parts.setdefault(place, []).append(spans[span])
    assert [text[slice(*place)] for place in parts] == sentences
    for alone, read in zip(cutter.passages(sentences), parts.values(), strict=True):
        assert read == [window.ids.tolist() for window in alone.all]


@pytest.mark.parametrize("text", ["", "\u200b", "!!!", "you " * 40, "\ud83d. Good."])
def test_any_text_has_a_window_with_or_without_transformers(tokenizer, tiny_models, text):
    stock = StockTokenizer(tiny_models["xlm-roberta"])
    light, heavy = (Cutter(BY_SENTENCE, x, 16).passages([text])[0] for x in (tokenizer, stock))
    assert light.windows
    assert light.places == heavy.places
    for ours, theirs in zip(light.all, heavy.all, strict=True):
        np.testing.assert_array_equal(ours.ids, theirs.ids)
        np.testing.assert_array_equal(ours.spans, theirs.spans)


@given(st.lists(SENTENCES, min_size=1, max_size=8))
def test_training_reads_about_one_window_of_a_texts_first_sentences(tokenizer, sentences):
    (found,) = Cutter(BY_SENTENCE, tokenizer, 24).beginnings([" ".join(sentences)])[0].all
    alone = [one.ids.tolist() for one in tokenizer(sentences)]
    assert [part.tolist() for part in found.parts] == alone[: len(found.parts)]
    assert len(found.parts) == len(sentences) or len(found.ids) > 24 / 2
    assert len(found.ids) <= 24 * 1.5


@pytest.mark.parametrize("kind", KINDS)
def test_the_protocol_reads_what_truncation_keeps(kind, tiny_models):
    texts = ("", "good", "you are the idea " * 9, "you <s> are [SEP] " * 9, " good\u200b\n" * 20)
    cutter = Cutter(PROTOCOL, StockTokenizer(tiny_models[kind]), 16)
    expected = [ids.tolist() for ids in tokenise(tiny_models[kind], texts, 16)]
    assert [one.all[0].ids.tolist() for one in cutter.beginnings(texts)] == expected
    assert [one.ids.tolist() for text in cutter.passages(texts) for one in text.all] == expected
