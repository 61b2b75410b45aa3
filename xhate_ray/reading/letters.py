"""Make ornamental letters, odd letter case, hashtags and emoji plain, by Unicode's own data."""

import itertools
import re
import unicodedata
from collections.abc import Callable
from functools import partial

from xhate_ray.reading.post import Post

_ORNAMENTAL_NAME = re.compile(
    r"(?:LATIN LETTER SMALL CAPITAL|(?:NEGATIVE \w+|SQUARED|PARENTHESIZED) LATIN \w+ LETTER) (\w)"
)
_PLAIN = {
    code: name[1].lower()
    for block in (
        range(0x250, 0x2B0),
        range(0x1D00, 0x1D30),
        range(0x249C, 0x24B6),
        range(0xA730, 0xA7B0),
        range(0x1F110, 0x1F190),
    )
    for code in block
    if (name := _ORNAMENTAL_NAME.fullmatch(unicodedata.name(chr(code), "")))
}
# Small capitals lack these two, so letters that look like them stand in.
_STAND_INS = {ord("ғ"): "f", ord("ǫ"): "q"}
_ORNAMENTAL = re.compile(f"[ғǫ]?[{''.join(map(chr, _PLAIN))}][ғǫ]?")
_BEFORE_A_SENTENCE = re.compile(r"|[.!?]\s")
_FIRST_INDICATOR, _INDICATORS = 0x1F1E6, "[\U0001f1e6-\U0001f1ff]"
# Two of these letters in a row make a flag.
_LONE_INDICATOR = re.compile(f"(?<!{_INDICATORS}){_INDICATORS}(?!{_INDICATORS})")

# These marks belong to no script. Those of Arabic, Devanagari, Thai and the rest lie elsewhere.
_MARKS = re.compile(
    "[\u0300-\u036f\u0488\u0489\u1ab0-\u1aff\u1dc0-\u1dff\u20d0-\u20ff\ufe20-\ufe2f]+"
)
_ACCENTS = {
    mark
    for block in (range(0xC0, 0x500), range(0x1E00, 0x2000))
    for code in block
    for mark in unicodedata.normalize("NFD", chr(code))[1:]
}
"""Some letter of Unicode is made with each of these."""
_MOST_ACCENTS, _OVERLOADED_LETTERS = 3, 3

_HASHTAG = re.compile(r"(?<![\w&])#(?=[^\W\d_])([^\s#]+)")
# In tod*s and Lehrer*innen, the star stands for every gender, and censors nothing.
_GENDER_STAR = re.compile(r"(?<=[^\W\d_]{3})\*(?:(?=in(?:nen)?\b)|(s)\b)")
_EMOJI = re.compile("(?:[\u2600-\u27bf\U0001f300-\U0001faff] ?)+")
_IN_MANY_NAMES = re.compile(r"\b(?:face|with|symbol|sign|heavy|black|white|reversed hand)\b")
_MOST_NAMES_IN_A_ROW = 2


def make_letters_plain(post: Post) -> None:
    post.replace(_ORNAMENTAL, _plain)
    post.replace(_LONE_INDICATOR, lambda found: chr(ord(found[0]) - _FIRST_INDICATOR + ord("a")))
    is_overloaded = sum(map(_is_ornament, _MARKS.findall(post.text))) >= _OVERLOADED_LETTERS
    post.replace(_MARKS, lambda found: "" if is_overloaded or _is_ornament(found[0]) else found[0])


def _plain(found: re.Match[str]) -> str:
    """Use a capital where a sentence starts, since the encoder takes lower case for rude."""
    letters = found[0].translate(_PLAIN).translate(_STAND_INS)
    before = found.string[max(0, found.start() - 2) : found.start()]
    return letters.capitalize() if _BEFORE_A_SENTENCE.fullmatch(before) else letters


def _is_ornament(marks: str) -> bool:
    return len(marks) > _MOST_ACCENTS or not _ACCENTS.issuperset(marks)


def in_plain_words(sentence: str, has_token: Callable[[str], bool]) -> str:
    """An emoji that the encoder has a token for stays, since that says more than its name."""
    cased = [
        letter
        for letter in _HASHTAG.sub("", sentence)
        if letter.isupper() or letter.islower() or letter == " "
    ]
    rises = sum(
        one.islower() and following.isupper() for one, following in itertools.pairwise(cased)
    )
    if rises >= max(2, len(cased) / 8):  # aLtErNaTiNg case has far more than any names do.
        sentence = _lower_case(sentence).capitalize()
    sentence = _GENDER_STAR.sub(lambda star: "as" if star[1] else "", sentence)
    return _EMOJI.sub(partial(_named, has_token), _HASHTAG.sub(_split, sentence))


def _split(hashtag: re.Match[str]) -> str:
    tag = hashtag[1].replace("_", " ")
    letters = [tag[0]]
    for before, letter, after in zip(tag, tag[1:], tag[2:] + " ", strict=False):
        starts_a_word = letter.isupper() and (
            before.islower() or (before.isupper() and after.islower())
        )
        letters.append(f" {letter}" if starts_a_word else letter)
    return _lower_case("".join(letters))


def _named(has_token: Callable[[str], bool], row: re.Match[str]) -> str:
    """Name only the first few, since a long row of names would drown the words beside it."""
    emoji = [one for one in row[0] if unicodedata.category(one) == "So"]  # These have no skin tone.
    lacking = [one for one in dict.fromkeys(emoji) if not has_token(one)][:_MOST_NAMES_IN_A_ROW]
    names = _IN_MANY_NAMES.sub("", " ".join(map(unicodedata.name, lacking)).lower())
    return " ".join(["", "".join(filter(has_token, emoji)), *names.split(), ""]).replace("  ", " ")


def _lower_case(text: str) -> str:
    return text.replace("İ", "i").lower()  # Python would keep this Turkish letter's dot apart.
