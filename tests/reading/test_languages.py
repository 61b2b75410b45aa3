"""Telling a text's language. The sentences are model-written."""

import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from xhate_ray.errors import XhateError
from xhate_ray.reading import languages
from xhate_ray.reading.languages import LIBRARY, Detector, code_of

KNOWN = ["en", "de", "fr", "ru", "hr", "pt-br", "he", "zh", "hi-latn"]


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("DAS IST DOCH WIRKLICH NICHT ZU GLAUBEN", "de"),
        ("Je déteste vraiment les lundis.", "fr"),
        ("Мин татарча сөйләшәм, бу бик матур тел.", ""),
        ("https://www.example.com/watch?v=the-best-of-the-week", ""),
        ("RT @the_weather_today: das ist nicht gut https://example.com/the-news-of-the-day", "de"),
        ("Ovo je bila duga nedelja, pa ćemo uveče da popijemo kafu.", "hr"),
        ("Eu não gosto muito de segunda-feira.", "pt-br"),
        ("אני לא אוהב את יום שני", "he"),
        ("這個問題還沒有解決，請大家繼續討論。", "zh"),
        ("मुझे सोमवार पसंद नहीं है", ""),
    ],
)
def test_the_library_names_a_language_as_the_model_does(text, language):
    assert Detector(LIBRARY, KNOWN, {})(text, np.zeros(0)) == (language, bool(language))


@given(st.text(st.characters(categories=["C", "L", "M", "Z"])))
def test_any_text_is_given_a_code_or_none(text):
    assert re.fullmatch(r"([a-z]+(-[a-z]+)?)?", code_of(text))


def test_another_version_of_the_library_is_refused(monkeypatch):
    monkeypatch.setattr(languages, "LIBRARY", "pycld2 0.1")
    with pytest.raises(XhateError, match=r"pip install pycld2==0\.1"):
        languages._library.__wrapped__()
