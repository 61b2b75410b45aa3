"""Undo two ways of hiding a word from a filter: s p a c e d letters, and l33tspeak.

Stored models depend on these rules. Other rules need a field of their own in `Reader`.
"""

import re

from xhate_ray.reading.languages import may_be_in

_LETTER = r"[^\W\d_]"
_SPACED = re.compile(rf"(?<![\w'’]){_LETTER}([ .*_-]){_LETTER}(?:\1{_LETTER})+(?![\w'’])")
_WORDS_OF_ONE_LETTER = "aAI"

_LATIN, _SIGN = "[A-Za-zÀ-ÖØ-öø-ɏ]", "[013457@$]"
_LETTERS_FOR_SIGNS = str.maketrans("013457@$!", "oieastasi")
_WORD = re.compile(r"[\w@$]+(?:![\w@$]+)*")
# Unlike "mp3" or "10km", a disguised word has a sign between letters, or beside three of them.
_DISGUISED = re.compile(
    rf"{_LATIN}(?:{_SIGN}+|!){_LATIN}|{_SIGN}{_LATIN}{{3}}|{_LATIN}{{3}}{_SIGN}|{_LATIN}\$"
)
# These are handles, hashtags, links, codes and e-mail addresses.
_LEFT_AS_WRITTEN = re.compile(r"^\W*[@#&]|[/2689]|@[\w-]+\.\w")
# These are a number with its unit, a name with its number, and a hash: 45s, Win10, H1N1, a55f00d.
_CODE = re.compile(
    r"^\W*(?:\d{2,}[a-zA-Z]{1,2}|[A-Z][a-zA-Z]*+\d{2,}+[A-Z]?|(?:[A-Z]{1,3}\d)+|[a-f\d]{6,})\W*$"
)


def respelled(sentence: str, is_careful: bool = False) -> str:
    """If it `is_careful`, it spares codes, and expects words of one letter in English alone."""
    joined = _SPACED.sub(lambda spaced: spaced[0][::2], sentence)
    if joined != sentence and (not is_careful or may_be_in("en", joined)):
        joined = _SPACED.sub(_joined, sentence)
    return _without_leetspeak(joined, spares_codes=is_careful)


def _joined(spaced: re.Match[str]) -> str:
    word = spaced[0][::2]
    # "a m o r o n" is two words, and "a s s" is one. The model is given both readings.
    if word[0] in _WORDS_OF_ONE_LETTER and len(word) > 3:
        return f"{word} {word[1:]}"
    return word


def _without_leetspeak(sentence: str, spares_codes: bool) -> str:
    parts = re.split(r"(\s+)", sentence)
    plain = [index for index, part in enumerate(parts) if not _LEFT_AS_WRITTEN.search(part)]
    if spares_codes:
        plain = [index for index in plain if not _CODE.match(parts[index])]
    if not any(_DISGUISED.search(parts[index]) for index in plain):
        return sentence
    # Beside one disguised word, short ones such as "4n" are disguised too.
    for index in plain:
        parts[index] = _WORD.sub(_in_letters, parts[index])
    return "".join(parts)


def _in_letters(word: re.Match[str]) -> str:
    if not re.search(_LATIN, word[0]):
        return word[0]
    return word[0].replace("11", "ll").translate(_LETTERS_FOR_SIGNS)
