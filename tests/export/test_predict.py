"""`xhate predict` reads all of each text, and its output joins back to its input."""

import csv
import io
import json
import os
import subprocess
import sys
from pathlib import Path

import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers import FORMAT_1, command
from xhate_ray.cli import answer_table
from xhate_ray.data.benchmark import LabelledTexts
from xhate_ray.data.tables.answers import read_answers
from xhate_ray.data.tables.reading import Reading
from xhate_ray.data.tables.streams import texts_in
from xhate_ray.models.loading import load_tokenizer
from xhate_ray.models.tokenizing import StockTokenizer
from xhate_ray.predicting.exports import read_export
from xhate_ray.predicting.with_torch import load_member
from xhate_ray.reading.cutter import Cutter
from xhate_ray.reading.reader import Reader
from xhate_ray.training.batches import tokenise
from xhate_ray.training.inference import predict

MODEL = FORMAT_1 / "export"
MAX_TOKENS = read_export(MODEL).manifest.max_tokens
WORDS = sorted(word for word in load_tokenizer(MODEL).get_vocab() if word.isalpha())


def said(capsys, name, content, *options):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    code, output, error = command(capsys, "predict", MODEL, name, "--precision", "fp32", *options)
    assert code == 0, error
    return output


def table(output):
    return list(csv.DictReader(io.StringIO(output, newline="")))


def cut_off(texts):
    """The probabilities of the texts' first tokens."""
    return predict(load_member(MODEL, "linear"), tokenise(MODEL, tuple(texts), MAX_TOKENS))


@given(st.integers(1, 120), st.integers(8, 40))
def test_every_passage_of_half_a_window_stands_whole_in_one(length, max_tokens):
    tokenizer, text = load_tokenizer(MODEL), " ".join(WORDS[:length])
    opening, *body, closing = tokenizer(text)["input_ids"]
    found = [
        window.ids.tolist()
        for window in Cutter(Reader("windows"), StockTokenizer(MODEL), max_tokens)
        .passages([text])[0]
        .all
    ]
    assert {(w[0], w[-1], len(w)) for w in found} == {
        (opening, closing, min(max_tokens, length + 2))
    }
    for start in range(length):
        passage = set(body[start : start + (max_tokens - 2) // 2])
        assert any(passage <= set(window) for window in found)


def test_a_long_text_gets_the_highest_of_its_windows_and_a_short_one_its_own(capsys):
    size = MAX_TOKENS - 2
    words = WORDS[: 3 * size + 1]
    starts = [*range(0, 2 * size + 1, size // 2), 2 * size + 1]
    parts = [" ".join(words[start : start + size]) for start in starts]
    rows = table(said(capsys, "a.txt", "\n".join([" ".join(words), *parts])))
    alone = cut_off(parts).tolist()
    assert alone[0] < max(alone)
    assert [float(row["probability"]) for row in rows] == pytest.approx(
        [max(alone), *alone], abs=2e-6
    )
    assert [int(row["windows"]) for row in rows] == [len(parts)] + [1] * len(parts)


def test_each_record_gives_one_row_even_without_a_text(capsys):
    lines = '{"text": "a good day"}\n{"text": null}\n\n{"text": " "}\n{}\n{"text": NaN}\n'
    rows = [*map(json.loads, said(capsys, "a.jsonl", lines, "--json").splitlines())]
    assert [(row["row"], row["windows"]) for row in rows] == [
        (1, 1),
        (2, 0),
        (4, 0),
        (5, 0),
        (6, 0),
    ]
    assert {(row["probability"], row["abusive"]) for row in rows[1:]} == {(None, None)}
    for content in ("id,text\n1,a\n\n,\n3,b\n", "text\na\n\nb\n\n", 'text\na\n""\nb\n'):
        rows = table(said(capsys, "a.csv", content))
        assert [(row["text"], row["probability"] == "") for row in rows] == [
            ("a", False),
            ("", True),
            ("b", False),
        ]


def test_other_columns_follow_with_their_values_as_written(capsys):
    ids = ["007", "1234567890123456789012", "1.10", "-17", "@ann", "NA", " a ", "a\rb", "a\r\nb"]
    content = "id,text,row,Probability,input_row,,id\n"
    content += "".join(f'"{one}",words,r,p,i,u,second\n' for one in ids)
    rows = table(said(capsys, "a.csv", content))
    assert [row["id"] for row in rows] == ids
    assert list(rows[0])[:5] == ["row", "probability", "abusive", "text", "windows"]
    assert list(rows[0].items())[6:] == [
        ("input_row_2", "r"),
        ("input_Probability", "p"),
        ("input_row", "i"),
        ("column_6", "u"),
        ("id_6", "second"),
    ]


def test_json_values_keep_their_types_and_digits_and_late_keys_are_kept(capsys):
    more = '"id": 12345678901234567890123, "score": 1.10, "meta": {"tags": ["a", 2, true, null]}'
    content = "[" + '{"text": ""},' * 1200 + f'{{"text": "words", {more}}}]'
    assert said(capsys, "a.json", content, "--json").endswith(f"{more}}}\n")
    last = table(said(capsys, "a.json", content))[-1]
    assert (last["score"], last["meta"]) == ("1.10", '{"tags": ["a", 2, true, null]}')


def test_parquet_ids_keep_every_digit(capsys):
    saved = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.table({"id": [2**62 + 1, None], "text": ["a", "b"]}), saved)
    rows = table(said(capsys, "a.parquet", saved.getvalue()))
    assert [row["id"] for row in rows] == [str(2**62 + 1), ""]


@pytest.mark.parametrize("formula", ["=1+1", " =A1", "@SUM(A1)", "-2+cmd|'/c x'!A0", "+LOG10(2)"])
def test_a_formula_in_any_cell_stays_text_in_csv(formula):
    assert answer_table.csv_line([1, 0.5, 1, "a", 1, formula]).endswith(f",'{formula}")
    assert answer_table.csv_line([formula]) == f"'{formula}"


def test_ids_and_numbers_stay_as_they_are_in_csv():
    values = [3, 1e-06, None, "-17", "@ann", -0.5, "@ann hello", "- so"]
    assert answer_table.csv_line(values) == "3,1e-06,,-17,@ann,-0.5,'@ann hello,'- so"


@given(st.lists(st.sampled_from(["row", "input_row", "input_row_1", "a", "a_2", "Text"])))
def test_every_column_gets_a_name_of_its_own(others):
    names = answer_table.column_names(answer_table.COLUMNS, others)
    assert len(set(names)) == 5 + len(others)
    assert set(others) - {"row", "Text"} <= set(names[5:])


def test_the_output_can_be_scored_although_some_rows_have_no_probability(capsys):
    output = said(capsys, "a.csv", "id,text\n1,good day\n2,\n3,-bad day\n")
    Path("answers.csv").write_text(output)
    found = read_answers(
        "answers.csv", Reading(labelled=False), "", LabelledTexts(("-bad day", "good day"), (1, 0))
    )
    assert found == pytest.approx(cut_off(["-bad day", "good day"]), abs=2e-6)


def test_long_texts_come_in_smaller_chunks():
    Path("a.txt").write_text(("a" * 400_000 + "\n") * 7)
    with texts_in("a.txt", Reading(labelled=False), as_lines=False) as texts:
        assert [len(chunk) for chunk in texts.chunks] == [3, 3, 1]


def in_an_ascii_locale(*words, **arguments):
    locale = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    words = [sys.executable, "-m", "xhate_ray", *words]
    return subprocess.run(words, env=os.environ | locale, capture_output=True, **arguments)


@pytest.mark.slow
def test_a_piped_table_is_read_and_written_as_utf_8_in_an_ascii_locale():
    content = "Größe,Beiträge\nçok,größer\n".encode()
    ended = in_an_ascii_locale("predict", MODEL, "--text-column", "Beiträge", input=content)
    (row,) = table(ended.stdout.decode())
    assert (row["text"], row["Größe"]) == ("größer", "çok")


@pytest.mark.parametrize("options", [(), ("--text-column", "1")])
@pytest.mark.slow
def test_a_piped_line_without_end_is_refused(options):
    forever = [sys.executable, "-c", "import os\nwhile True: os.write(1, b'a' * 65536)"]
    with subprocess.Popen(forever, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as source:
        ended = in_an_ascii_locale("predict", MODEL, *options, stdin=source.stdout)
        source.kill()
    assert (ended.returncode, b"the limit" in ended.stderr) == (2, True)
