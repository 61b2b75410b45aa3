"""Exports of labelling tools give their right counts, and each hint leads to the right reading."""

import csv
import io
import json
import re
import shlex
from pathlib import Path

import pandas
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.helpers import FORMAT_1, command
from xhate_ray import load
from xhate_ray.data.repeats import each_text_once
from xhate_ray.data.tables import read_table
from xhate_ray.data.tables.reading import Reading

INSULTS = ["You utter clown.", "Go away, you fool.", "What a dunce; really."]
CALM = ["The bus is late.", "Thanks, it works.", "See you soon.", "A fine photo."]
RIGHT = dict.fromkeys(INSULTS, "insult") | dict.fromkeys(CALM, "fine")


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def table(records, separator=","):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(records[0]), delimiter=separator, lineterminator="\n")
    writer.writeheader()
    writer.writerows(records)
    return text.getvalue()


def check(capsys, name, *options):
    status, said, refusal = command(capsys, "data", "check", name, "--json", *options)
    return json.loads(said) if status == 0 else refusal


def counts(capsys, name, content, *options):
    Path(name).write_text(content, newline="")
    found = check(capsys, name, *options)
    assert isinstance(found, dict), found
    return found["texts"], found["positive_texts"]


def task(text, *annotations, question="kind", **data):
    def annotation(labels):
        result = {"from_name": question, "type": "choices", "value": {"choices": labels}}
        return {"result": [result] if labels else [], "was_cancelled": labels is None}

    return {"id": 1, "data": {"text": text} | data, "annotations": [*map(annotation, annotations)]}


def asked(text, label, answer):
    return {"text": text, "label": label, "answer": answer}


LISTS = [{"text": x, "label": ["spam", "insult"]} for x in INSULTS[:2]]
LISTS += [{"text": x, "label": [RIGHT[x]]} for x in [INSULTS[2], *CALM]]
PLAIN = [{"text": text, "label": label} for text, label in RIGHT.items()]
PRODIGY = [
    asked(INSULTS[0], "INSULT", "accept"),
    asked(INSULTS[0], "SPAM", "accept"),
    asked(INSULTS[1], "SPAM", "reject"),
    asked(INSULTS[1], "INSULT", "accept"),
    asked(INSULTS[2], "FINE", "reject"),
    *(asked(text, "INSULT", "reject") for text in CALM[:3]),
    asked(CALM[0], "SPAM", "reject"),
    asked(CALM[3], "FINE", "accept"),
    asked("Buy now.", "SPAM", "reject"),
    asked("Who knows?", "INSULT", "ignore"),
]
VOTES = [
    {"text": text, "annotator": name, "label": label}
    for text, right in RIGHT.items()
    for name, label in zip(
        "abc", [{"fine": "insult"}.get(right, "fine"), right, right], strict=True
    )
]
VOTES += [{"text": "Well.", "annotator": "a", "label": label} for label in ("fine", "insult")]
TABLES = {
    "doccano": [row | {"label": "#".join(row["label"])} for row in LISTS],
    "lists from pandas": LISTS,
    "lists from numpy": [row | {"label": str(row["label"]).replace(",", "")} for row in LISTS],
    "label studio": [row | {"label": json.dumps({"choices": row["label"]})} for row in LISTS],
    "prodigy": PRODIGY,
    "a row for each annotator": VOTES,
}
FILES = {
    "doccano.jsonl": lines(LISTS),
    "prodigy.jsonl": lines(PRODIGY),
    "choices.jsonl": lines(
        [{"text": row["text"], "accept": row["label"], "answer": "accept"} for row in LISTS]
        + [{"text": "Hm.", "accept": ["insult"], "answer": x} for x in ("reject", "ignore")]
    ),
    "studio.json": json.dumps(
        [task(row["text"], ["fine"], row["label"], None, row["label"], label="x") for row in LISTS]
        + [task("Skipped.", None), task("New."), task("Tied.", ["fine"], ["insult"])],
        indent=1,
    ),
    "fasttext.txt": "".join(
        f"{' '.join(f'__label__{x}' for x in row['label'])} {row['text']}\n" for row in LISTS
    ),
    "holder.json": json.dumps({"count": 7, "tags": ["a"], "data": PLAIN, "next": {}}, indent=1),
    **{
        f"{orient}.json": pandas.DataFrame(PLAIN).to_json(orient=orient)
        for orient in ("columns", "index", "split", "table")
    },
    "lists.json": json.dumps({"text": [*RIGHT], "label": [*RIGHT.values()]}),
    **{
        f"{name}{number}.csv": table(rows, separator)
        for name, rows in TABLES.items()
        for number, separator in enumerate(",;\t|")
    },
}


@pytest.mark.parametrize("name", FILES)
def test_an_export_gives_its_right_counts_however_it_is_saved(name, capsys):
    content = FILES[name]
    capitals = re.sub(
        r"insult|fine|answer|accept|reject|label|text", lambda x: x[0].upper(), content
    )
    for saved in (content, content.replace("\n", "\r\n"), content.replace("\n", "\r"), capitals):
        assert counts(capsys, name, saved, "--positive", "insult") == (7, 3)
    closed = "--positive", "Insult", "--negative", "fine,spam"
    assert counts(capsys, name, "\ufeff" + content, *closed) == (7, 3)


def test_a_label_matches_in_any_unicode_form(capsys):
    content = "text,label\na,bös\nb,bo\u0308s#spam\nc,ｂöｓ\nd,gut\n"
    assert counts(capsys, "a.csv", content, "--positive", "BÖS") == (4, 3)


def test_rows_stay_as_read_and_ties_are_counted(capsys):
    for name, expected in (
        ("a row for each annotator0.csv", (23, 11, 1)),
        ("studio.json", (7, 3, 1)),
    ):
        Path(name).write_text(FILES[name])
        found = check(capsys, name, "--positive", "insult")
        assert (found["rows"], found["positives"], found["ties"]) == expected


def test_options_that_read_such_files_before_still_do(capsys):
    by_answer = "--label-column", "answer", "--positive", "accept", "--ignore", "ignore"
    assert counts(capsys, "a.jsonl", lines(PRODIGY[3:8]), *by_answer) == (5, 1)
    assert counts(capsys, "a.csv", FILES["doccano0.csv"], "--positive", "spam#insult") == (7, 2)
    for content in (FILES["fasttext.txt"], "__label__insult\ta b\n__label__fine\tc d\n"):
        assert counts(capsys, "a.txt", content, "--positive", "__label__insult") in [(7, 3), (2, 1)]


SPARSE = "text,a,b,c\nyou fool,1,1,\nhm well,1,0,0\nnice day,,0,0\nso so,0,,1\nfine day,0,,\n"


def test_an_empty_cell_is_no_vote_and_a_majority_can_be_asked_for(capsys):
    columns = "--label-column", "a,b,c"
    for content in (SPARSE, SPARSE.replace("nice day", '"nice,\nday"')):
        assert counts(capsys, "a.csv", content, *columns) == (5, 3)
        assert counts(capsys, "a.csv", content, *columns, "--ignore=") == (5, 3)
        assert counts(capsys, "a.csv", content, *columns, "--majority") == (4, 1)
    blank_is_harmless = "--positive", "1", "--negative", "0", "--negative="
    assert counts(capsys, "a.csv", SPARSE, *columns, "--majority", *blank_is_harmless) == (5, 1)
    votes = lines([{"text": "a", "label": [0, 1, 1]}, {"text": "b", "label": [1, 0, 0]}])
    assert counts(capsys, "a.jsonl", votes, "--majority") == (2, 1)


EMPTY = [{"text": "Is it open?", "label": []}]


@pytest.mark.parametrize(
    ("name", "content", "options", "left_out", "as_harmless"),
    [
        ("a.jsonl", lines(LISTS + EMPTY), "--positive insult", (7, 3), (8, 3)),
        ("a.jsonl", lines(LISTS + EMPTY), "--negative fine", (7, 3), (8, 3)),
        ("a.csv", table(LISTS + EMPTY), "--positive insult --negative fine,spam", (7, 3), (8, 3)),
        ("a.csv", FILES["doccano0.csv"] + "Is it open?,\n", "--positive insult", (7, 3), (8, 3)),
        ("a.txt", FILES["fasttext.txt"] + "Is it open?\n", "--positive insult", (7, 3), (8, 3)),
        ("a.json", json.dumps([task("a", ["x"]), task("b", [])]), "--positive x", (1, 1), (2, 1)),
        ("a.csv", SPARSE + "who knows,,,\n", "--label-column a,b,c", (5, 3), (6, 3)),
        ("a.csv", "text,label\na,0.9\nb,0.1\nc,NA\n", "--label-threshold 0.5", (2, 1), (3, 1)),
    ],
    ids=range(8),
)
def test_both_hints_for_an_unlabelled_text_lead_where_they_say(
    name, content, options, left_out, as_harmless, capsys
):
    Path(name).write_text(content)
    refusal = check(capsys, name, *options.split())
    hints = re.search("Pass (.*) to leave such rows out.* is harmless, pass (.*)", refusal).groups()
    found = [counts(capsys, name, content, *options.split(), *shlex.split(x)) for x in hints]
    assert found == [left_out, as_harmless]


@pytest.mark.parametrize(
    ("name", "content", "options", "hint", "more", "expected"),
    [
        (
            "a.csv",
            SPARSE.replace(",,", ",NA,"),
            "--label-column a,b,c",
            "--ignore=NA .* add --majority",
            "--ignore=NA --majority",
            (4, 1),
        ),
        (
            "a.json",
            json.dumps({"train": PLAIN, "test": PLAIN[:4]}),
            "--positive insult",
            '"train", "test" all hold records. Name one with --sheet',
            "--sheet test",
            (4, 3),
        ),
        (
            "a.json",
            json.dumps(
                [
                    task("a", ["x"]),
                    task("b", ["y"]),
                    task("c", question="z"),
                    task("d", ["y"], question="mood"),
                ]
            ),
            "--positive x",
            'ask "kind", "mood". Give --label-column',
            "--label-column kind --ignore=[]",
            (2, 1),
        ),
        (
            "a.json",
            json.dumps({"posts": [{"body": x, "kind": y} for x, y in RIGHT.items()]}),
            "--positive insult",
            'has "body", "kind". Give --text-column',
            "--text-column body --label-column kind",
            (7, 3),
        ),
        ("a.jsonl", lines(PRODIGY), "", "Map it with --positive", "--positive INSULT", (7, 3)),
    ],
    ids=range(5),
)
def test_other_hints_lead_to_the_right_reading(
    name, content, options, hint, more, expected, capsys
):
    Path(name).write_text(content)
    assert re.search(hint, check(capsys, name, *options.split()))
    assert counts(capsys, name, content, *options.split(), *more.split()) == expected


def response(text, *answers):
    """Each answer is a value and its status."""
    values, statuses = ([answer[part] for answer in answers] or None for part in (0, 1))
    flat = {"text": text, "status": "pending", "kind.responses": values}
    return flat | {"kind.responses.status": statuses, "kind.suggestion": "insult"}


YES, NO = ("insult", "submitted"), ("fine", "submitted")
RESPONSES = [
    response("Not answered yet."),
    *(response(text, YES, NO, YES, ("fine", "discarded")) for text in INSULTS),
    *(response(text, NO, YES, NO) for text in CALM[:3]),
    response(CALM[3], NO, ("insult", "draft"), ("insult", "discarded")),
    response("Only discarded.", ("insult", "discarded")),
    response("Tied.", YES, NO),
]


def nested(flat, status=True):
    pairs = zip(flat["kind.responses"] or [], flat["kind.responses.status"] or [], strict=True)
    given = [{"value": value, "status": state} for value, state in pairs]
    if not status:
        given = [{"value": one["value"]} for one in given if one["status"] == "submitted"]
    fields = {"fields": {"text": flat["text"]}, "suggestions": {"kind": {"value": "insult"}}}
    return fields | {"responses": {"kind": given} if given else {}}


def test_only_submitted_responses_vote_and_a_suggestion_never_does(capsys):
    options = "--label-column", "kind.responses", "--positive", "insult"
    several = [x | {"kind.responses": [[y] for y in x["kind.responses"] or []]} for x in RESPONSES]
    files = {"a.jsonl": lines(RESPONSES), "a.csv": table(RESPONSES), "b.jsonl": lines(several)}
    for name, content in files.items():
        assert counts(capsys, name, content, *options) == (7, 3)
        assert counts(capsys, name, content, *options, "--majority") == (7, 3)
    assert "--label-column" in check(capsys, "b.jsonl", "--positive", "insult")
    pandas.DataFrame(RESPONSES).to_parquet("a.parquet")
    found = check(capsys, "a.parquet", *options)
    assert (found["positive_texts"], found["ties"], found["ignored"]) == (3, 1, 2)
    Path("a.jsonl").write_text(lines([response("a", ("insult", "approved"))]))
    assert 'row 1: the status "approved"' in check(capsys, "a.jsonl", *options)


def test_the_hints_for_nested_fields_lead_to_a_majority(capsys):
    content = json.dumps([nested(one, status=False) for one in RESPONSES])
    Path("a.json").write_text(content)
    for options in [], ["--text-column", "fields", "--label-column", "responses"]:
        assert re.search(
            '"fields.text", .*"responses.kind.value"', check(capsys, "a.json", *options)
        )
    options = ["--text-column", "Fields.Text", "--label-column", "responses.kind.value"]
    options += ["--positive", "insult"]
    assert "pass --majority" in check(capsys, "a.json", *options)
    assert counts(capsys, "a.json", content, *options, "--majority") == (7, 3)
    assert counts(capsys, "a.json", json.dumps([*map(nested, RESPONSES)]), *options) == (7, 3)


def test_a_path_names_a_text_a_label_or_a_group(capsys):
    records = [
        {"post": {"body": text, "on.site": kind}, "cats": {"RUDE": float(kind == "insult")}}
        for text, kind in RIGHT.items()
    ]
    Path("a.jsonl").write_text(lines(records))
    pandas.DataFrame(records).to_parquet("a.parquet")
    for name in ("a.jsonl", "a.parquet"):
        refusal = check(capsys, name, "--text-column", "post.body", "--label-column", "cats")
        assert '"cats.RUDE"' in refusal
        found = read_table(name, Reading("post.body", "cats.rude"), ["post.on.site"]).data
        assert (found.texts, found.labels) == (tuple(RIGHT), (1, 1, 1, 0, 0, 0, 0))
        assert found.groups == {"post.on.site": tuple(RIGHT.values())}
    found = predicted(capsys, "a.jsonl", lines(records), "--text-column", "post.body")
    assert [(row["text"], row["cats"]) for row in found][:1] == [(INSULTS[0], {"RUDE": 1})]


def test_doccanos_fasttext_keeps_quoted_texts_and_drops_notes():
    texts = {**RIGHT, 'He said "go",\nand went.': "fine"}
    notes = ["", "__comment__rude, or __label__fine __comment__ask"] * 4
    content = io.StringIO()
    rows = zip(texts.items(), notes, strict=True)
    csv.writer(content).writerows([f"__label__{kind} {text} {note}"] for (text, kind), note in rows)
    Path("a.txt").write_text(content.getvalue(), newline="")
    found = read_table("a.txt", Reading(positive=("insult",))).data
    assert (found.texts, sum(found.labels)) == (tuple(texts), 3)


@given(st.lists(st.tuples(st.sampled_from(["INSULT", "THREAT"]), st.booleans()), min_size=1))
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
def test_each_of_prodigys_questions_goes_by_its_own_majority(answers):
    rows = [asked("a", label, "accept" if yes else "reject") for label, yes in answers]
    rows += [asked(label, label, "accept") for label in ("INSULT", "THREAT")]
    Path("a.jsonl").write_text(lines(rows))
    found = each_text_once(read_table("a.jsonl", Reading(positive=("insult", "threat"))).data)
    lead = max(sum(2 * yes - 1 for x, yes in answers if x == label) for label, _ in answers)
    expected = None if lead == 0 else lead > 0
    assert dict(zip(found.texts, found.labels, strict=True)).get("a") == expected


def predicted(capsys, name, content, *options):
    Path(name).write_text(content)
    said = command(capsys, "predict", FORMAT_1 / "export", name, "--json", *options)[1]
    return [json.loads(line) for line in said.splitlines()]


def test_predict_reads_the_texts_of_exports_and_none_of_their_labels(capsys):
    pieces = ["You ", {"type": "bold", "text": "fool"}]
    chat = json.dumps({"name": "Club", "messages": [{"type": "message", "text": pieces}]})
    assert [row["text"] for row in predicted(capsys, "a.json", chat)] == ["You fool"]
    assert [row["text"] for row in predicted(capsys, "a.json", json.dumps([task("a b")]))] == [
        "a b"
    ]
    found = predicted(capsys, "a.txt", FILES["fasttext.txt"], "--text-column", "text")
    assert [row["text"] for row in found] == [*RIGHT]
    assert "--text-column text" in command(capsys, "predict", FORMAT_1 / "export", "a.txt")[2]


def test_half_an_emoji_is_answered_as_in_python(capsys):
    text = "good \ud83d day"
    (answer,) = load(FORMAT_1 / "export").predict([text])
    for name, content in (("a.jsonl", lines([{"text": text}])), ("a.json", json.dumps([text]))):
        (row,) = predicted(capsys, name, content)
        assert (row["text"], row["probability"]) == (
            "good \ufffd day",
            round(answer.probability, 6),
        )
