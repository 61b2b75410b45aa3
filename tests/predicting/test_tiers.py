"""Actions, the community's own words, and the commands that set them."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import xhate_ray
from tests.helpers import FORMAT_1, command, sample_set, save_table
from xhate_ray.export.choice import choose
from xhate_ray.export.saving import save
from xhate_ray.predicting.exports import read_export
from xhate_ray.scoring.metrics import Scored
from xhate_ray.scoring.policy import Policy

TEXTS = sample_set("forum.train").texts + sample_set("reviews.train").texts


def answers(model, texts, policy=None):
    if policy:
        (model / "policy.toml").write_text(policy)
    return xhate_ray.load(model).predict(texts, "en")


def test_nothing_is_hidden_until_that_tier_is_set_and_never_for_a_quote(model):
    (plain,) = answers(model, ["Some words."], "threshold = 0\ndeny = ['words']")
    assert (plain.action, plain.abusive) == ("review", True)
    own, quoted = answers(
        model, ["Some words.", "> Some words."], "threshold = 0.001\nhide = 0.001"
    )
    assert (own.action, quoted.action, quoted.quoted) == ("hide", "review", True)


def test_review_can_be_set_apart_from_abusive_and_by_language(model):
    policy = "threshold = 1\nreview = 0\n[languages.de]\nreview = 1"
    assert [(x.abusive, x.action) for x in answers(model, ["Hello."], policy)] == [
        (False, "review")
    ]
    assert xhate_ray.load(model).predict(["Hallo."], "de")[0].action == "allow"


def test_a_denied_entry_flags_a_post_and_is_named(model):
    texts = ["We all know 1488.", "> 1488\n\nThat is vile.", "Order 21488 has left."]
    found = answers(model, texts, "threshold = 1\nhide = 1\ndeny = ['1488']")
    assert [(x.abusive, x.action, x.list_entry, x.quoted) for x in found] == [
        (True, "hide", "1488", False),
        (True, "review", "1488", True),
        (False, "allow", None, False),
    ]
    assert not answers(model, texts, "threshold = 1\nquotes = 'ignore'\ndeny = ['1488']")[1].abusive


def test_an_allowed_word_does_not_count_and_the_rest_does(model):
    (without,) = answers(model, ["My had six puppies. Good."], "threshold = 1")
    text = "My bitch had six puppies. Good."
    found, alone = answers(model, [text, "Bitch!"], "threshold = 1\nallow = ['Bitch']")
    assert found.probability == pytest.approx(without.probability, abs=1e-6)
    assert (found.list_entry, alone.probability) == ("Bitch", 0)
    assert text[found.sentence_start : found.sentence_end] in ("My bitch had six puppies.", "Good.")
    (flagged,) = answers(model, [text], "threshold = 0\nallow = ['Bitch']")
    assert (flagged.abusive, flagged.list_entry) == (True, None)


def test_an_earlier_export_takes_tiers_and_lists(capsys):
    model = shutil.copytree(FORMAT_1 / "export", Path("old"))
    (model / "policy.toml").write_text("threshold = 1\nhide = 1\ndeny = ['good day']")
    said = command(capsys, "predict", model, save_table("a.csv", ["A GOOD day"], [0]))[1]
    assert said.splitlines()[1].endswith("hide,good day,0")


@pytest.mark.parametrize("options", [[], ["--language", "en"]])
def test_calibrating_a_tier_meets_its_share_with_lists_and_quotes(model, capsys, options):
    texts = [*TEXTS[:150], *(f"> {text}" for text in TEXTS[150:190])]
    texts[3] += " 1488"
    path = save_table("posts.csv", texts, texts)
    (model / "policy.toml").write_text("threshold = 0.5\ndeny = ['1488']\n")
    for tier, rate in ("review", 0.3), ("hide", 0.1):
        said = command(
            capsys, "calibrate", model, path, "--tier", tier, "--flag-rate", rate, *options
        )[1]
    actions = [answer.action for answer in answers(model, texts)]
    assert (actions.count("hide"), actions.count("review"), actions[3]) == (19, 38, "hide")
    assert "It hides 10.0% of these 190 texts, and hid 0.0% before." in said
    assert read_export(model).policy.threshold == 0.5
    code, _, error = command(
        capsys, "calibrate", model, path, "--tier=review", "--flag-rate=0.06", *options
    )
    assert (code, "would lie below review" in error) == (2, True)


def test_tiers_and_lists_are_carried_to_other_weights(model, quick_results):
    policy = (
        "threshold = 0.4\nhide = 0.6\nallow = ['a']\ndeny = ['b']\n[languages.de]\nreview = 0.45"
    )
    (model / "policy.toml").write_text(policy)
    old = read_export(model)
    # With another reader, it counts as another model, and its thresholds are moved.
    reader = replace(old.manifest.reader, context_tokens=1)
    other = replace(old, manifest=replace(old.manifest, reader=reader))
    save(
        quick_results,
        replace(choose(quick_results, {}, None), thresholds_from=other),
        Path("new").absolute(),
    )
    new = read_export(Path("new")).policy
    assert new.values == pytest.approx(old.policy.values, abs=1e-4)
    assert (new.allow, new.deny) == (("a",), ("b",))


@pytest.mark.parametrize(
    ("content", "line", "cause"),
    [
        ("# Ours.\nhide = 95", 3, "hide is a probability"),
        ("review = 0.9\nhide = 0.6", 3, "hide is below review"),
        ("hied = 0.9", 2, 'Did you mean "hide"'),
        ("deny = 'one'", 2, "deny must be a list"),
        ("deny = [\n 'one',\n 1488,\n]", 4, "each entry of deny must be text"),
        ("deny = [\n 'one',\n ' ',\n]", 4, "needs 1 to 20 words"),
        ("deny = [\n 'https://example.org/a',\n]", 3, "links and handles"),
        ("allow = ['One']\ndeny = ['two',\n'one']", 4, "in both allow and deny"),
        ("\n[languages.de]\nhide = 0.9\ndeny = ['a']", 5, "deny belongs above the first table"),
        ("\n[languages.DE]\nreview = 0.9\nhide = 0.1", 5, "languages.de.hide is below"),
        ("\n[languages.en]\n\n[languages.german]\nhide = 1", 5, "is no code"),
        ("\n[language.de]\nhide = 1", 3, 'Did you mean "languages"'),
        ("languages.de.hide = 2", 2, "is a probability"),
        ("languages = { de = { hide = 2 } }", 2, "is a probability"),
        ("\n[[languages]]\nhide = 1", 3, "must be a table"),
        ("\n[kinds.threat]\nthreshold = 1", 3, "knows no kinds"),
    ],
)
def test_a_mistake_is_named_with_its_line(model, content, line, cause):
    (model / "policy.toml").write_text(f"threshold = 0.5\n{content}\n")
    with pytest.raises(xhate_ray.XhateError) as refusal:
        read_export(model)
    assert f"policy.toml, line {line}: " in str(refusal.value)
    assert cause in str(refusal.value)


KEYS = [("review",), ("hide",), ("languages", "de", "hide"), ("kinds", "threat", "hide")]
SHARES = st.floats(0, 1)


@given(
    st.dictionaries(st.sampled_from(KEYS), SHARES), st.lists(st.tuples(SHARES, SHARES), min_size=1)
)
def test_whatever_is_hidden_reaches_review_and_needs_a_tier(values, rows):
    policy = Policy(0.5, kind_thresholds={"threat": 0.3}).with_values(values)
    judgement = policy.judge(Scored.of_table(rows, ["threat"]), "de", np.arange(len(rows)) == 0)
    review, hide = (policy.reaches(tier, judgement, "de") for tier in ("review", "hide"))
    assert (review >= hide).all()
    assert not hide.any() or any(key[-1] == "hide" for key in values)
    assert ("review",) in values or (review >= judgement.overall.flags).all()
    assert policy.with_values(policy.values) == policy
