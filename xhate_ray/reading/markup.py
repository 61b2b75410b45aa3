"""Take HTML, Markdown and BBCode out of a post, and mark where its quotes begin and end.

Many sites show markup as it was typed. So whatever may hold a person's words stays: an unknown
tag, a comment, and an attribute with words in it.
"""

import re
from collections.abc import Iterator
from html.parser import HTMLParser

from markdown_it import MarkdownIt
from markdown_it.token import Token

from xhate_ray.reading.post import Edit, Post

OPEN, CLOSE = "\ufdd0", "\ufdd1"
"""These mark a quote. Unicode keeps them for a program's own use."""

_INLINE_TAGS = """a abbr b bdi big cite code del em font i img ins kbd mark q s small span strike
    strong sub sup time tt u wbr"""
_BLOCK_TAGS = """article aside body dd details div dl dt figcaption figure h1 h2 h3 h4 h5 h6 hr html
    li ol p pre section summary table tbody td th thead tr ul"""
_TAGS = dict.fromkeys(_INLINE_TAGS.split(), "") | dict.fromkeys(_BLOCK_TAGS.split(), "\n\n")
_TAGS |= {"br": "\n", "blockquote": OPEN}
_NOT_SHOWN = re.compile(
    r"class|rel|style|sizes|srcset|datetime|(data|aria)-.*|hidden|open|download"
)
_BBCODE = re.compile(
    r"\[(/?)(quote|b|i|u|s|url|img|color|size|font|center|code|spoiler|list|\*)"
    r"(?:[= ]([^\[\]]{0,300}))?\]",
    re.IGNORECASE,
)
_WORDS = re.compile(r"(?:[^\W\d_]++[ ,.!]++){2}[^\W\d_]")
_MAY_HAVE_MARKUP = re.compile("[<&*_~]")
_SPOILERS_AND_CODE = re.compile(r"\|\||>!|!<|`+")
# An emoticon such as >:( is no quote.
_QUOTED_LINES = re.compile(r"(?:^[ \t]*+>(?![:;._<=]).*+\n?)++", re.MULTILINE)
_QUOTE_SIGNS = re.compile(r"^[ \t>]++", re.MULTILINE)

# With these rules alone, the tokens' sources add up to the text, which gives each its place.
_MARKDOWN = (
    MarkdownIt("zero", {"html": True})
    .enable(["emphasis", "strikethrough", "html_inline", "entity"])
    .disable(["normalize", "text_join"])
)


def strip_markup(post: Post) -> None:
    post.replace(_BBCODE, _of_bbcode)
    if _MAY_HAVE_MARKUP.search(post.text):
        post.edit(_inline_edits(post.text))
    post.replace(_SPOILERS_AND_CODE, "")
    post.edit(_quote_edits(post.text))


def _of_bbcode(tag: re.Match[str]) -> str:
    is_closing, name, value = tag.groups("")
    words = f" {value} " if _WORDS.search(value) else ""
    if name.lower() == "quote":
        return words + (CLOSE if is_closing else OPEN)
    return "\n\n" if name == "*" else words


def _inline_edits(text: str) -> Iterator[Edit]:
    start, opened = 0, list[tuple[int, int]]()
    edits: list[Edit] = []
    for token in _MARKDOWN.parseInline(text)[0].children or ():
        is_verbatim = token.type in ("text", "html_inline")
        end = start + len(token.content if is_verbatim else token.markup)
        if token.nesting == 1:
            opened.append((start, end))
        elif token.nesting == -1:
            first, inside = opened.pop()
            if not _are_censoring_stars(text, first, inside, start):
                edits += [(first, inside, ""), (start, end, "")]
        elif token.type != "text":
            edits.append((start, end, _of_html(token)))
        start = end
    yield from sorted(edits)


def _are_censoring_stars(text: str, first: int, inside: int, last: int) -> bool:
    """Return whether the signs stand within two different words, as in "f*ck y*u"."""
    return text[first - 1 : first].isalpha() and text.find(" ", inside, last) >= 0


class _Tag(HTMLParser):
    name, attributes = "", list[tuple[str, str | None]]()

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.name, self.attributes = tag, attrs

    def handle_endtag(self, tag: str) -> None:
        self.name = tag


def _of_html(token: Token) -> str:
    source = token.content
    if token.type != "html_inline":  # It is an entity, such as &amp;.
        return "" if source in (OPEN, CLOSE) else source
    if source.startswith(("<!", "<?")):
        return source
    tag = _Tag()
    tag.feed(source)
    shown = {name: value for name, value in tag.attributes if not _NOT_SHOWN.fullmatch(name)}
    if tag.name not in _TAGS or None in shown.values():
        return source
    if tag.name == "blockquote" and source.startswith("</"):
        return CLOSE
    words = (value for name, value in shown.items() if value and (name == "alt" or " " in value))
    return (
        "".join(f" {value} " for value in dict.fromkeys(words)).replace(OPEN, "") + _TAGS[tag.name]
    )


def _quote_edits(text: str) -> Iterator[Edit]:
    for block in _QUOTED_LINES.finditer(text):
        for signs in _QUOTE_SIGNS.finditer(text, *block.span()):
            yield *signs.span(), OPEN if signs.start() == block.start() else ""
        yield block.end(), block.end(), CLOSE
