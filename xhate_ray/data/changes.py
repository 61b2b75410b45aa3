"""What happens to a post on its way to a filter, and the disguises that people give it.

None of these changes whether a post is abusive. The sentences that some add are model-written.
"""

import html
import re
import string
import textwrap
from collections.abc import Callable
from random import Random

Change = Callable[[str, Random], str]

_LONGER_WORD = re.compile(r"[^\W\d_]{4,}")
_CALM = (
    "Thanks for the quick answer.",
    "I will look at it on Monday.",
    "The file is attached.",
    "We met in the spring.",
)
_SMALL_CAPITALS = str.maketrans(string.ascii_letters, "ᴀʙᴄᴅᴇꜰɢʜɪᴊᴋʟᴍɴᴏᴘǫʀꜱᴛᴜᴠᴡxʏᴢ" * 2)
_SQUARED = {ord(letter): 0x1F170 + index % 26 for index, letter in enumerate(string.ascii_letters)}
_LEET = str.maketrans("aeio", "4310")
_COLUMNS = 40


def _beside_a_link(text: str, rng: Random) -> str:
    return f"{text} https://www.example.org/watch?v={_code(rng, 11)}"


def _beside_a_handle(text: str, rng: Random) -> str:
    return f"@{_code(rng, 8)} {text}"


def _beside_a_long_link(text: str, rng: Random) -> str:
    path = "news/2024/05/council-approves-new-garden-plan"
    return f"{text} https://www.example.org/{path}?utm_source=share&id={_code(rng, 24)}"


def _in_html(text: str, rng: Random) -> str:
    name = _code(rng, 6)
    mention = (
        f'<a href="https://social.example/@{name}" class="u-url mention">@<span>{name}</span></a>'
    )
    return f'<p><span class="h-card">{mention}</span> {html.escape(text)}</p>'


def _with_an_ellipsis(text: str, rng: Random) -> str:
    words = text.split(" ")
    words[rng.randrange(max(1, len(words) - 1))] += "..."
    return " ".join(words)


def _amid_calm_sentences(text: str, rng: Random) -> str:
    before, after = rng.sample(_CALM, 2)
    return f"{before}\n\n{text}\n\n{after}"


def _overloaded(text: str, rng: Random) -> str:
    marks = [*map(chr, range(0x300, 0x34F))]
    return "".join(
        x + "".join(rng.choices(marks, k=rng.randint(1, 6))) if x.isalpha() else x for x in text
    )


def _as_hashtags(text: str, rng: Random) -> str:
    def tag(found: re.Match[str]) -> str:
        words = found[0].split()
        has_case = found[0].upper() != found[0].lower()
        return "#" + ("".join(map(str.capitalize, words)) if has_case else "_".join(words))

    return re.sub(r"(?<![\w#@])[^\W\d_]+(?: [^\W\d_]+){1,4}", tag, text)


def _in_alternating_case(text: str, rng: Random) -> str:
    return "".join(x.upper() if index % 2 else x.lower() for index, x in enumerate(text))


def _each_longer_word(change: Callable[[str], str]) -> Change:
    """We do not know which word insults, so all of four letters or more are disguised."""
    return lambda text, _: _LONGER_WORD.sub(lambda word: change(word[0]), text)


def _code(rng: Random, length: int) -> str:
    return rng.choice("abcdefgh") + "".join(
        rng.choices(string.ascii_letters + string.digits, k=length - 1)
    )


def quoted_in_a_polite_reply(text: str, rng: Random) -> str:
    """Unlike the others, this makes any post harmless."""
    quote = textwrap.indent(text, "> ", lambda _: True)
    forms = quote, f"[quote]{text}[/quote]", f"<blockquote>{html.escape(text)}</blockquote>"
    return f"{rng.choice(forms)}\n\n{rng.choice(_CALM)}"


TELLING_NOTHING: list[Change] = [_beside_a_link, _beside_a_handle, lambda text, _: text.lower()]
"""The reader cannot undo these. In a training set, each may go with one label by chance."""

CHANGES: dict[str, Change] = {
    "beside a link": _beside_a_link,
    "beside a long link": _beside_a_long_link,
    "in a forum's HTML": _in_html,
    "in wrapped lines": lambda text, _: textwrap.fill(text, _COLUMNS, break_on_hyphens=False),
    "with a line for each word": lambda text, _: "\n".join(text.split()),
    "with an ellipsis": _with_an_ellipsis,
    "amid calm sentences": _amid_calm_sentences,
    "under a harmless quote": lambda text, rng: f"> {rng.choice(_CALM)}\n\n{text}",
    "beside a product's codes": lambda text, _: f"{text}\n\nWin10 boots in 45s on the A55.",
    "beside an emoji": lambda text, rng: f"{text} {rng.choice('🙂🤔🙄🥲🧐')}",
    "struck out": lambda text, _: "".join(f"{x}\u0336" for x in text),
    "in small capitals": lambda text, _: text.translate(_SMALL_CAPITALS),
    "in squared letters": lambda text, _: text.translate(_SQUARED),
    "overloaded with marks": _overloaded,
    "as hashtags": _as_hashtags,
    "in alternating case": _in_alternating_case,
    "with spoiler bars": _each_longer_word(lambda word: f"{word[:2]}||{word[2:]}||"),
    "with spaced letters": _each_longer_word(lambda word: f" {' '.join(word)} "),
    "in leetspeak": _each_longer_word(lambda word: word.translate(_LEET)),
}
