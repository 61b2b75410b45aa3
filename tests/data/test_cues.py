import pytest
import transformers
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers import command
from tests.tiny import tiny_tokenizer
from xhate_ray import XhateError
from xhate_ray.data.benchmark import LabelledTexts
from xhate_ray.data.benchmarks.xhate import LANGUAGES
from xhate_ray.data.cue_lists import cues_for, read_terms
from xhate_ray.data.cue_matching import CueMatcher, fold
from xhate_ray.data.cue_ranking import rank_words


@pytest.mark.parametrize(
    ("language", "cue", "text", "matches"),
    [
        ("tr", "ırkçı", "Sen IRKÇI mısın?", True),
        ("tr", "çirkin", "ÇİRKİN!", True),
        ("tr", "İnek", "bir inek", True),
        ("tr", "ırkçı", "İRKÇİ", False),
        ("tr", "sık", "SİK", False),
        ("tr", "Naziler", "Naziler'in", True),
        ("en", "idiot", "IDIOT", True),
        ("ru", "ад", "Это АД.", True),
        ("ru", "ад", "мой адрес, наш сад", False),
        ("ru", "Дик", "дик", True),
        ("sq", "i kotë", "Je I  KOTË", True),
        ("sq", "i kotë", "i\u00a0kote\u0308", True),
        ("sq", "i kotë", "djali kotë", False),
        ("en", "hell", "hello, shell, hell2", False),
        ("en", "hell", "hello and (hell)", True),
        ("de", "hässlich", "HÄßLICH", True),
        ("hi", "कम", "कमी", False),
    ],
)
def test_cues_match_whole_words_and_phrases_in_any_case(language, cue, text, matches):
    assert bool(CueMatcher([cue], language).cues_in(text)) == matches


def test_prefixes_match_inflected_forms_but_not_endings():
    matcher = CueMatcher(["aptal"], "tr", prefixes=True)
    assert (matcher.cues_in("APTALSIN"), matcher.cues_in("baptal")) == ({"aptal"}, set())


words = st.text("abяç", min_size=1, max_size=3)


@given(st.lists(words, min_size=1), st.lists(words), st.sampled_from([" ", ", ", "😀", "-"]))
def test_matching_equals_looking_each_word_up(cues, text, gap):
    assert CueMatcher(cues, "en").cues_in(gap.join(text).upper()) == set(cues) & set(text)


def test_the_papers_terms_ship_in_six_languages():
    assert len(cues_for("en", ["paper"]).terms) == 16
    assert all(len(cues_for(language, ["paper"]).terms) >= 15 for language in LANGUAGES)


def test_a_users_list_replaces_or_joins_the_papers(tmp_path):
    (tmp_path / "mine.txt").write_bytes("\ufeff# pruned\r\n\r\n salak  # weight 2\r\n".encode())
    assert cues_for("tr", ["tr=mine.txt"]).terms == ("salak",)
    assert {"salak", "köle"} < set(cues_for("tr", ["paper", "tr=mine.txt"]).terms)
    assert "salak" not in cues_for("de", ["paper", "tr=mine.txt"]).terms
    with pytest.raises(XhateError, match=r"which language is mine\.txt in"):
        cues_for("tr", ["mine.txt"])
    with pytest.raises(XhateError, match="no term for the language de"):
        cues_for("de", ["tr=mine.txt"])


@pytest.mark.parametrize("separator", "\t,;")
def test_a_hurtlex_table_gives_its_conservative_lemmas(separator, tmp_path):
    rows = [
        "My list",
        "ID|Lemma|Level",
        "1|a b|conservative",
        "||",
        "2|c|inclusive",
        "3|d|Conservative",
    ]
    (tmp_path / "hurtlex_TR.tsv").write_text("\n".join(rows).replace("|", separator))
    assert cues_for("tr", [str(tmp_path)]).terms == ("a b", "d")


def test_the_real_hurtlex_tables_read(real_data):
    for language in LANGUAGES:
        assert len(cues_for(language, [str(real_data / "hurtlex")]).terms) > 300


@pytest.mark.parametrize("content", ["a\tb\n", "a;b\n", "a, b, c\n", "id\tlemma\n1\n"])
def test_a_list_with_several_values_on_a_line_is_refused(content, tmp_path):
    (tmp_path / "tr.txt").write_text(content)
    with pytest.raises(XhateError, match=r"tr\.txt, line \d"):
        read_terms(tmp_path / "tr.txt")


def test_ranking_puts_frequent_abusive_words_first():
    texts = ("you stupid zxqv", "a stupid zxqv day", "you lovely", "a lovely day")
    ranked = dict(rank_words(LabelledTexts(texts, (1, 1, 0, 0)), "en"))
    assert next(iter(ranked)) == "stupid"
    assert not {"zxqv", "lovely"} & set(ranked)


def test_the_written_list_reads_back_and_is_never_overwritten(capsys, tmp_path):
    assert command(capsys, "cues", "--train", "forum", "reviews", "--top", 5)[0] == 0
    assert 5 <= len(cues_for("en", ["cues"]).terms) <= 10
    code, _, error = command(capsys, "cues", "--train", "forum")
    assert (code, "may hold your pruning" in error) == (2, True)
    (tmp_path / "cues/en.txt").write_text("pruned")
    assert command(capsys, "cues", "--train", "forum", "--force")[0] == 0
    assert (tmp_path / "cues/en.kept1.txt").read_text() == "pruned"
    assert "pruned" not in cues_for("en", ["cues"]).terms
    assert "is no file" in command(capsys, "cues", "--out", "cues", "--force")[2]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"a\n" * 100_001, "limit for a cue list"),
        (b"a" * 1001, "line 1: more than 1,000"),
        (b'lemma\n"' + b"a\nb\n", "never closed"),
        ("a\nb".encode("utf-16-le"), "not UTF-8"),
    ],
    ids=["large", "long line", "open quote", "utf-16"],
)
def test_what_is_no_cue_list_is_refused_with_its_cause(content, cause, tmp_path, monkeypatch):
    monkeypatch.setattr("xhate_ray.data.cue_lists.MAX_CHARACTERS", 200_000)
    (tmp_path / "tr.txt").write_bytes(content)
    with pytest.raises(XhateError, match=cause):
        read_terms(tmp_path / "tr.txt")


def test_translation_runs_the_named_model_and_checks_its_languages(capsys, tmp_path):
    tasks = {"translation_en_to_de": {"prefix": "to german: "}}
    sizes = {"d_model": 8, "d_kv": 4, "d_ff": 8, "num_layers": 1, "num_heads": 2}
    tokenizer = tiny_tokenizer()
    config = transformers.T5Config(vocab_size=len(tokenizer), decoder_start_token_id=0, **sizes)
    config.task_specific_params = tasks
    transformers.set_seed(0)
    transformers.T5ForConditionalGeneration(config).save_pretrained("t5")
    tokenizer.save_pretrained("t5")
    assert command(capsys, "cues", "translate", "paper", "--to", "de", "--model", "t5")[0] == 0
    originals = [
        line.rpartition("# ")[2] for line in (tmp_path / "cues/de.txt").read_text().splitlines()
    ]
    assert tuple(originals[2:]) == cues_for("en", ["paper"]).terms
    code, _, error = command(capsys, "cues", "translate", "paper", "--to", "tr", "--model", "t5")
    assert (code, "translates into de, not tr" in error) == (2, True)


@given(st.text(" \t\n\x1f\x85\xa0\u2003\u2028\u3000ab"))
def test_any_spacing_folds_to_single_spaces(text):
    assert fold(text, "en") == " ".join(text.split())
