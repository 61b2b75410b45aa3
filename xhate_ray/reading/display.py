"""What a person would see of a post: its words and its quotes, without markup or ornament.

Stored models depend on these rules. Other rules need a field of their own in `Reader`.
"""

import re
from collections.abc import Iterator

from xhate_ray.reading.letters import make_letters_plain
from xhate_ray.reading.markup import CLOSE, OPEN, strip_markup
from xhate_ray.reading.post import Edit, Post
from xhate_ray.reading.texts import Place

LINK, HANDLE = "http", "@user"

# A link ends at the first character that none may hold, since Chinese puts no space after one.
_ADDRESS = r"(?:https?://|www\.|(?<![\w.-])[\w-]{1,60}\.(?:com|org|net|io|co|be|ly|gg|me|tv)/)"
_LINK = re.compile(rf"{_ADDRESS}(?:[.,!?:;)]*+[#-&*+/0-9=@-Z_a-z~(-])*+", re.IGNORECASE | re.ASCII)
_LINKED_WORDS = re.compile(rf"!?\[(?=[^\[\]]{{0,300}}\]\({LINK}\))|\]\({LINK}\)")
_ONE_HANDLE = (
    r"(?<![\w@])@(?!ss)[\w]{2,30}+(?:@[\w.-]{1,60}+)?|<@!?\d++>|(?<![\w/])/?u/[\w-]{3,20}+"
)
_HANDLES = re.compile(rf"(?:{_ONE_HANDLE})(?:[ ,]{{1,3}}(?:{_ONE_HANDLE}))*+", re.ASCII)
_OUR_MARKS = re.compile(f"[{OPEN}{CLOSE}]")
_LINE_END = re.compile(r"\r\n?")
_PARAGRAPH = re.compile(
    rf"[^\n{OPEN}{CLOSE}]++(?:\n[ \t]*+[^\s{OPEN}{CLOSE}][^\n{OPEN}{CLOSE}]*+)*+"
)
UNSPACED = "\u0e00-\u0e7f\u3000-\u9fff"  # Thai, Chinese and Japanese may be wrapped anywhere.
_FIRST_WORD = re.compile(rf"[{UNSPACED}]|[^\s{UNSPACED}]*")


def displayed(text: str) -> Post:
    post = Post(text)
    post.replace(_OUR_MARKS, "")
    post.replace(_LINE_END, "\n")
    strip_markup(post)
    make_letters_plain(post)
    post.clean()
    post.replace(_LINK, LINK)
    post.replace(_LINKED_WORDS, "")
    post.replace(_HANDLES, HANDLE)
    post.edit(edit for found in _PARAGRAPH.finditer(post.text) for edit in _unwrapped(found))
    post.quotes = _quotes(post.text)
    post.replace(_OUR_MARKS, "\n")
    return post


def without_placeholders(sentence: str) -> str:
    return sentence.replace(LINK, "").replace(HANDLE, "").strip()


def _unwrapped(paragraph: re.Match[str]) -> Iterator[Edit]:
    """Join the lines if a program has wrapped them: each ends where its next word would not fit."""
    lines = paragraph[0].split("\n")
    words = [_FIRST_WORD.findall(line.strip())[0] for line in lines]
    width, lengths = max(map(len, lines)), [len(line.rstrip()) for line in lines]
    is_full = all(
        length + 1 + len(word) > width for length, word in zip(lengths, words[1:], strict=False)
    )
    is_word_by_word = words == [line.strip() for line in lines]
    if is_word_by_word or (
        is_full and len(lines) > 2
    ):  # The longer of two lines always seems full.
        end = paragraph.start()
        for line, word in zip(lines, words[1:], strict=False):
            end += len(line) + 1
            yield end - 1, end, "" if re.match(f"[{UNSPACED}]", word) else " "


def _quotes(text: str) -> list[Place]:
    """Return the outermost quotes. One that is never closed could hide the poster's own words."""
    quotes, starts = list[Place](), list[int]()
    for mark in _OUR_MARKS.finditer(text):
        if mark[0] == OPEN:
            starts.append(mark.start())
        elif starts:
            start = starts.pop()
            while quotes and quotes[-1][0] > start:
                quotes.pop()
            quotes.append((start, mark.end()))
    return quotes
