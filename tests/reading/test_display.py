"""The reader sees what a person would see of a post. The posts are model-written."""

import unicodedata
from dataclasses import replace
from random import Random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from xhate_ray.data.changes import CHANGES
from xhate_ray.reading.cutter import Cutter, Tokenised
from xhate_ray.reading.passages import CONTEXT, QUOTED, SENTENCE, WINDOW
from xhate_ray.recipes.filter.recipe import Filter
from xhate_ray.recipes.quick.recipe import Quick


class Letters:
    """A token for each character but the later emoji, so that a test can read the passages."""

    keeps_the_end = False

    def __call__(self, texts):
        return [
            Tokenised(
                np.array([0, *(ord(c) if c < "\U0001f601" else 1 for c in x)]), [1] + [0] * len(x)
            )
            for x in texts
        ]


CUTTER = Cutter(replace(Filter.reader, context_tokens=50), Letters(), 200)


def spans_of(text, role=None):
    (found,) = CUTTER.passages([text])
    spans = (one.ids[start:end] for one in found.all for start, end in one.spans)
    read = (" ".join("".join(map(chr, ids)).replace("\0", " ").split()) for ids in spans)
    return [text for text, own in zip(read, found.roles, strict=True) if role in (None, own)]


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ("fool https://example.org/a_(b)?c=1&d=2#e", "fool http"),
        ("see www.example.org/x, fool", "see http, fool"),
        ("看https://t.co/abc你好", "看http你好"),
        ("@ann @bo@social.example, <@1234> fool", "@user fool"),
        ("mail ann@example.org or r/all", "mail ann@example.org or r/all"),
        (
            '<p><a href="/x" rel="no follow">@<span>ann</span></a> f<b>oo</b>l &amp; co</p>',
            "@user fool & co",
        ),
        ('so <img src="a.png" alt="clown">', "so clown"),
        ("**fo**ol ~~an~~d `cl`own ||to||o", "fool and clown too"),
        ("[b]fo[/b]ol [url=https://example.org]here[/url]", "fool here"),
        ("[a fool](https://example.org/x)", "a fool"),
        ("f*ck y*u, 2 * 3 < 7", "f*ck y*u, 2 * 3 < 7"),
        ("Liebe Leser*innen, hola a tod*s", "Liebe Leserinnen, hola a todas"),
        ("ғᴏᴏʟ 🅵🅾🅾🅻 🅕🅞🅞🅛 ⒡⒪⒪⒧ 𝕗𝕠𝕠𝕝 f̶o̶o̶l̶ f̲o̲o̲l̲", "Fool" + " fool" * 6),
        ("#YouAreAFool #big_fool #1 C#", "you are a fool big fool #1 C#"),
        ("yOu aRe a fOoL", "You are a fool"),
        (
            "McDonald has an iPhone from eBay in his car",
            "McDonald has an iPhone from eBay in his car",
        ),
        ("you 🤡🤡🤡", "you clown"),
        ("fine 😀🤡👍🏽", "fine 😀👍 clown"),
        (
            "Tiếng Việt, ọ̀rọ̀, за́мок, नमस्ते, مَرْحَبًا, น้ำ",
            unicodedata.normalize("NFKC", "Tiếng Việt, ọ̀rọ̀, за́мок, नमस्ते, مَرْحَبًا, น้ำ"),
        ),
    ],
)
def test_a_post_is_read_as_a_person_sees_it(written, read):
    assert spans_of(written, WINDOW) == [read]


@pytest.mark.parametrize(
    "hidden",
    [
        "<you big fool>",
        "<b you big fool>",
        "<!-- you big fool -->",
        '<a x="you big fool">',
        "<script>you big fool</script>",
        "[b=you big fool]",
    ],
)
def test_markup_hides_no_words_on_a_site_that_shows_it(hidden):
    assert "you big fool" in spans_of(f"hello {hidden}", WINDOW)[0]


@pytest.mark.parametrize(
    "post",
    [
        "> you\n> > fool\n\ncalm down",
        "calm down\r\n>you\r\n>fool",
        "&gt; you fool\ncalm down",
        '[QUOTE="ann, post: 1"]you [quote]fool[/quote][/QUOTE]calm down',
        "calm <blockquote><p>you fool</p></blockquote> down",
    ],
)
def test_a_quote_is_read_apart_from_the_posters_own_words(post):
    assert (spans_of(post, WINDOW), spans_of(post, QUOTED)) == (["calm down"], ["you fool"])


@pytest.mark.parametrize(
    "post",
    [
        "[quote]you fool",
        "<blockquote>you fool",
        ">:( you fool",
        ">!you fool!<",
        "\ufdd0you fool\ufdd1",
        "a > you fool",
    ],
)
def test_what_only_looks_like_a_quote_is_the_posters_own(post):
    assert ("you fool" in spans_of(post, WINDOW)[0], spans_of(post, QUOTED)) == (True, [])


@pytest.mark.parametrize("gap", ["\n", "\n\n", "... ", "… ", "<br>", "</p><p>"])
def test_a_sentence_is_read_whole_across_a_break_and_each_part_alone(gap):
    post = f"All of those people over there by the river should be{gap}sent away"
    assert "All of those people over there by the river should be sent away" in spans_of(
        post, CONTEXT
    )
    assert "sent away" in spans_of(post, SENTENCE)


def test_short_neighbours_are_read_together_and_alone():
    post = "Know what a rat is? That is you. And this sentence is far too long to be joined to it."
    assert spans_of(post, CONTEXT) == ["Know what a rat is? That is you."]
    assert len(spans_of(post, SENTENCE)) == 3


def test_a_short_sentence_is_read_without_its_links_and_handles_too():
    assert spans_of("@ann you fool https://example.org") == ["@user you fool http", "you fool"]


def test_the_lines_of_a_chat_stay_apart():
    assert "you fool" in spans_of(
        "thanks a lot for all of your kind help\nyou fool\nsee you", SENTENCE
    )


UNDONE = [
    *("in wrapped lines", "with a line for each word", "struck out", "in small capitals"),
    *("in squared letters", "overloaded with marks", "as hashtags", "in alternating case"),
    *("with spoiler bars", "with spaced letters"),
]


@given(
    st.lists(
        st.sampled_from(["these", "fools", "should", "go", "home", "now"]), min_size=22, max_size=26
    ),
    st.randoms(),
)
def test_a_disguised_post_is_read_as_the_plain_one(words, rng):
    text = " ".join(words)
    for name in UNDONE:
        (read,) = spans_of(CHANGES[name](text, Random(rng.random())))
        assert read in (text, text.capitalize()), name


PIECES = st.sampled_from(
    [
        *"\n\r .!>*_`#@&<[]|\u0336\u0301\u200b\ufdd0\ud83d…ﬁ🅰😀你",
        "word",
        "Idea. ",
        "<p>",
        "</b>",
        "&gt;",
        "&#x10;",
        "[quote]",
        "[/quote]",
        "<blockquote>",
        "</blockquote>",
        "https://a.b",
        "](",
        "**",
        "~~",
    ]
)


@settings(max_examples=400)
@given(
    st.lists(PIECES | st.text(max_size=3)).map("".join),
    st.sampled_from([Filter.reader, Quick.reader]),
)
def test_any_text_is_read_and_its_sentences_lie_within_it(text, reader):
    cutter = Cutter(reader, Letters(), 12)
    for found in (*cutter.passages([text]), *cutter.beginnings([text])):
        assert len(found.roles) == sum(len(passage.spans) for passage in found.all) > 0
        for start, end in found.post.as_written([*found.places.values()]) if found.places else ():
            assert 0 <= start < end <= len(text)


@given(
    st.lists(
        st.sampled_from(
            ["<p>", "<br>", "[b]", "\u200b", "\n> ", "&nbsp;", "\r\n", "<a href='x y'>"]
        ),
        min_size=3,
        max_size=3,
    )
)
def test_a_sentence_is_placed_where_it_was_written(between):
    sentences = [
        "O<i>n</i>e &amp; ᴛᴡᴏ.",
        "Cafe\u0301 is g||oo||d!",
        "ﬁne https://example.org/a?b, @ann?",
    ]
    text = "".join(
        f"{gap.replace('x y', 'x')}{sentence} "
        for gap, sentence in zip(between, sentences, strict=True)
    )
    (found,) = CUTTER.passages([text])
    places = sorted(found.post.as_written([*found.places.values()]))
    assert [text[start:end] for start, end in places] == sentences
