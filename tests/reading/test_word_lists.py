"""Entries match as whole words, and as text."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from xhate_ray.reading.display import displayed
from xhate_ray.reading.word_lists import WordLists, words_of


def checked(text, allow=(), deny=()):
    lists = ({words_of(displayed(x).text): x for x in entries} for entries in (allow, deny))
    post, listed = WordLists(*lists)(displayed(text))
    return " ".join(post.text.split()), listed


@pytest.mark.parametrize(
    ("entry", "text", "matches"),
    [
        ("1488", "We stand for 1488!", True),
        ("1488", "Order 214889", False),
        ("1488", "<b>１４</b>8\u200b8", True),
        ("ass", "A classic pass", False),
        ("white power", "WHITE\n power", True),
        ("a.*b", "a or b", False),
        ("a.*b", "so a.*b", True),
        ("straße", "STRASSE", True),
        ("salık", "SALIK", True),
        ("支那", "你们这些支那人", True),
        ("कम", "कमीना", False),
        ("🐒", "you🐒", True),
        ("bitch", "#bitch_please", True),
    ],
)
def test_an_entry_matches_whole_words_as_a_person_sees_them(entry, text, matches):
    assert checked(text, deny=[entry])[1].denied == (entry if matches else "")


def test_an_allowed_word_is_left_out_and_the_rest_stays():
    assert checked("My Bitch had six puppies", ["bitch"]) == (
        "My had six puppies",
        ("bitch", "", ""),
    )


def test_an_allowed_phrase_excuses_only_what_lies_within_it():
    lists = ["room 1488", "bitch"], ["1488", "stupid bitch"]
    assert not checked("Meet in room 1488", *lists)[1].denied
    assert checked("Room 1488, or 1488", *lists)[1].denied == "1488"
    assert checked("You stupid bitch", *lists)[1].denied == "stupid bitch"


def test_a_denied_word_in_a_quote_is_told_from_the_posters_own():
    assert checked("> 1488\n\nThat is vile.", deny=["1488"])[1] == ("", "", "1488")
    assert checked("> Hello\n\n1488", deny=["1488"])[1] == ("", "1488", "")


@given(st.text(), st.lists(st.text(min_size=1, max_size=3), max_size=5))
def test_masking_keeps_every_offset_and_changes_characters_only_to_spaces(text, entries):
    post = displayed(text)
    masked, _ = WordLists({words_of(x): x for x in entries if words_of(x)}, {})(post)
    assert all(new in (old, " ") for old, new in zip(post.text, masked.text, strict=True))
