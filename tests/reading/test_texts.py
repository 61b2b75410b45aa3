"""Cleaning texts, and cutting them into sentences."""

import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from xhate_ray.reading.texts import as_written, cleaned, sentences_in


def sentences_of(text):
    found = [text[start:end] for start, end in sentences_in(text)]
    return found if len(found) > 1 else []


INVISIBLE = st.sampled_from("\u200b\u200c\u200d\u2060\ufeff\xad\u202e\ufe0f\U000e0041\x00")


@given(st.text(), st.sampled_from(["NFC", "NFD", "NFKC", "NFKD"]))
def test_every_unicode_form_of_a_text_is_cleaned_alike(text, form):
    text = cleaned(text)
    assert cleaned(unicodedata.normalize(form, text)) == text


@given(st.lists(INVISIBLE, min_size=10, max_size=10))
def test_invisible_characters_are_dropped_even_within_a_syllable(hidden):
    letters = unicodedata.normalize("NFD", "생일 é")
    assert cleaned("".join(a + b for a, b in zip(letters, hidden, strict=False))) == "생일 é"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("One sentence, at 3.5 km on example.org.", []),
        ('He said "go." Why?! Fool', ['He said "go."', "Why?!", "Fool"]),
        ("first line\r\n\n:) 12.\nthird", ["first line", "third"]),
        ("你好。笨蛋!再见", ["你好。", "笨蛋!", "再见"]),
        ("नमस्ते। كيف حالك؟ ok", ["नमस्ते।", "كيف حالك؟", "ok"]),
    ],
)
def test_sentences_end_at_their_marks_and_at_line_breaks(text, expected):
    assert sentences_of(text) == expected


@given(st.text("ab .!?\n。"))
def test_no_letter_is_lost_between_sentences(text):
    if sentences := sentences_of(text):
        assert [*filter(str.isalpha, "".join(sentences))] == [*filter(str.isalpha, text)]


@given(
    st.lists(
        st.sampled_from(["Cafe\u0301.", "a\u200bb!", "ﬁne…", "\u1107\u1161\u11b8？", "😀x"]),
        min_size=1,
    )
)
def test_a_sentence_of_the_cleaned_text_is_found_in_the_text_as_it_was_written(parts):
    text = "\ufeff" + "\n".join(parts)
    places = as_written(text, sentences_in(cleaned(text)))
    assert [text[start:end] for start, end in places] == parts


@given(
    st.lists(
        st.sampled_from("\u0301\u0316\u0f73\u0f7a\uff9e\u304b\u1100\u1161\u0438\u0306"), min_size=1
    )
)
def test_a_long_row_of_marks_is_normalised_as_unicode_says(characters):
    text = "e" + "".join(characters) * (300 // len(characters) + 1)
    assert cleaned(text) == unicodedata.normalize("NFKC", text)
