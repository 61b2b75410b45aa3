"""A text of a user's file counts once, by its majority."""

from dataclasses import replace
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from tests.helpers import save_table
from xhate_ray.data.benchmark import LabelledTexts
from xhate_ray.data.own import OwnData, benchmark
from xhate_ray.data.repeats import bare, each_text_once
from xhate_ray.data.tables.answers import read_answers
from xhate_ray.data.tables.reading import Reading
from xhate_ray.store.migrations import is_copy_of

TEXTS = ("you fool", "nice day", "You  fool", "so so", "you fool", "so so", "bad day")
LABELS = (0, 0, 1, 1, 1, 0, 1)


def read(*tables):
    sources = benchmark([OwnData(domain="posts", **one) for one in tables], ()).sources
    return [source.read(lambda _: None) for source in sources.values()]


@given(st.lists(st.tuples(st.sampled_from("abcAB"), st.integers(0, 1)), min_size=1))
def test_each_text_gets_the_label_of_most_of_its_rows(rows):
    found = each_text_once(LabelledTexts(*zip(*rows, strict=True)))
    leads = dict.fromkeys("abc", 0)
    for text, label in rows:
        leads[text.lower()] += 1 if label else -1
    expected = [(text, int(lead > 0)) for text, lead in leads.items() if lead]
    assert sorted(zip(map(str.lower, found.texts), found.labels, strict=True)) == expected


def test_every_use_of_a_file_counts_a_text_once_and_says_so():
    save_table(Path("a.csv"), TEXTS, LABELS)
    for data in read(
        dict.fromkeys(("train", "dev", "test", "adapt"), "a.csv") | {"language": "en"}
    ):
        assert (data.texts, data.labels) == (("you fool", "nice day", "bad day"), (1, 0, 1))
        assert "4 of repeated texts" in data.notes[0]


def test_a_translation_keeps_the_rows_that_its_original_keeps():
    save_table(Path("en.csv"), TEXTS, LABELS)
    save_table(Path("de.csv"), ["Narr", "Tag", "Tor", "so", "Depp", "la", "Tag"], LABELS)
    german = {"language": "de", "test": "de.csv", "translation_of": "en"}
    _, found = read({"language": "en", "test": "en.csv"}, german)
    assert (found.texts, found.labels) == (("Narr", "Tag", "Tag"), (1, 0, 1))


def test_answers_for_each_row_of_the_file_still_fit():
    data = each_text_once(LabelledTexts(TEXTS, LABELS))
    for answers in ("0.1 0.2 0.1 0.4 0.1 0.4 0.7", "0.1 0.2 0.7"):
        Path("p.csv").write_text("\n".join(["probability", *answers.split()]))
        assert read_answers("p.csv", Reading(labelled=False), "", data) == [0.1, 0.2, 0.7]


def test_an_earlier_folders_copy_with_its_repeats_is_still_that_file():
    copy = LabelledTexts(TEXTS, LABELS)
    assert is_copy_of(copy, each_text_once(copy))
    assert not is_copy_of(copy, each_text_once(replace(copy, labels=(1, *LABELS[1:]))))
    assert not is_copy_of(each_text_once(copy), each_text_once(copy))


@given(
    st.text("abcßя好", min_size=1, max_size=5),
    st.sampled_from(["{}", "@ann_7 {}", "RT @ann: {}", "“{}”", "&quot;{}", "{} https://t.co/a1"]),
    st.sampled_from(["", "!!", "。", " 😂", " &#128514;", "\u200b", " ❤\ufe0f"]),
)
def test_punctuation_handles_and_links_make_no_other_text(word, frame, ending):
    assert bare(frame.format(f"{word.upper()}, you{ending}")) == bare(f"{word} you")


def test_texts_that_say_something_else_are_no_near_duplicates():
    texts = [
        "कम",
        "काम",
        "🖕",
        "👍",
        "@ann",
        "@bo",
        "h@te you",
        "h you",
        "1488",
        "",
        "&#" + "9" * 5000,
    ]
    assert len(set(map(bare, texts))) == len(texts)
