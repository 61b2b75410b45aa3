"""Disguised spellings are undone, and ordinary writing is left alone."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from xhate_ray.reading.spelling import respelled


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ("what an i d i o t!", "what an idiot!"),
        ("f.o.o.l and c-l-o-w-n", "fool and clown"),
        ("y o u  f o o l", "you  fool"),
        ("ты д у р а к", "ты дурак"),
        ("you are a m o r o n", "you are amoron moron"),
        ("y0u 4r3 4n 1d10t", "you are an idiot"),
        ("st00p!d lo$er, go to he11", "stoopid loser, go to hell"),
        ("a 5tupid idea in 2024", "a stupid idea in 2024"),
    ],
)
def test_a_disguised_word_is_spelled_out(written, read):
    assert respelled(written) == read


@pytest.mark.parametrize(
    "text",
    [
        "I ran 10km at 5am with my mp3 player, on the A55.",
        "It's a B or a C, isn't it? Plan A is 1 2 3.",
        "@us3r wrote to an1ta@example.org about https://t.co/x4Fs1 and #w1n",
        "covid19 costs $5, or 4.50 € &#1234; in H2O",
        "Wow! Nice.",
    ],
)
def test_ordinary_writing_stays_as_it_is(text):
    assert respelled(text) == text


@given(st.lists(st.text("bcdefghklmnoprst", min_size=3, max_size=9), min_size=2, max_size=6))
def test_spacing_out_a_word_changes_nothing(words):
    assert respelled(" ".join([" ".join(words[0]), *words[1:]])) == " ".join(words)


@pytest.mark.parametrize(
    "code", ["Win10", "45s", "A55", "H1N1", "RTX3070", "75C", "a55f00d", "(45s)"]
)
def test_a_code_stays_as_it_is_even_beside_a_disguised_word(code):
    assert respelled(f"y0u stup1d {code}", is_careful=True) == f"you stupid {code}"


def test_a_spaced_word_has_a_second_reading_in_english_alone():
    assert respelled("you are a m o r o n", is_careful=True) == "you are amoron moron"
    turkish = "Bu a k ş a m hep birlikte sinemaya gidiyoruz"
    assert respelled(turkish, is_careful=True) == "Bu akşam hep birlikte sinemaya gidiyoruz"
