"""Kinds of abuse in users' files and in the public sets, and how samples keep them."""

import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers import command, save_table
from xhate_ray import XhateError
from xhate_ray.data import samples
from xhate_ray.data.benchmark import LabelledTexts
from xhate_ray.data.catalogue import Catalogue
from xhate_ray.data.joining import balanced_join, half_abusive
from xhate_ray.data.kinds import UNKNOWN, are_classes, loss_weights
from xhate_ray.data.repeats import each_text_once
from xhate_ray.data.tables import read_table
from xhate_ray.data.tables.reading import Reading
from xhate_ray.steps import digest

TEXTS = ["the first post", "the second post", "the third post", "the fourth post"]


def kinds_of(path, **options):
    return read_table(str(path), Reading(**options)).data.kinds


def test_an_empty_cell_is_unknown_and_never_no():
    more = {"Threat": ["1", "", "n/a", "0"], "obscene": ["No", "TRUE", "1.0", "-1"]}
    path = save_table("a.csv", TEXTS, [1, 1, 1, 0], **more)
    assert kinds_of(path, kind_columns=("threat", "profanity=obscene")) == {
        "threat": (1, UNKNOWN, UNKNOWN, 0),
        "profanity": (0, 1, 1, UNKNOWN),
    }


def test_the_values_of_one_column_are_exclusive_classes():
    path = save_table("a.csv", TEXTS, ["HATE", "NONE", "offn", "OFFN"])
    data = read_table(path, Reading(negative=("NONE",), kind_labels=("hate", "insult=OFFN"))).data
    assert data.kinds == {"hate": (1, 0, 0, 0), "insult": (0, 0, 1, 1)}
    assert are_classes(data.kinds, data.labels)


def test_lists_of_labels_give_several_kinds_and_a_missing_field_is_unknown():
    labels = [["insult", "threat"], ["threat"], ["ok"], ["insult"]]
    records = [{"text": text, "label": x} for text, x in zip(TEXTS, labels, strict=True)]
    records[0]["rude"], records[2]["rude"] = True, False
    Path("a.jsonl").write_text("\n".join(map(json.dumps, records)))
    options = {"kind_labels": ("insult", "threat"), "kind_columns": ("rude",)}
    kinds = kinds_of("a.jsonl", negative=("ok",), **options)
    assert kinds == {
        "insult": (1, 0, 0, 1),
        "threat": (1, 1, 0, 0),
        "rude": (1, UNKNOWN, 0, UNKNOWN),
    }
    assert not are_classes(kinds, (1, 1, 0, 1))


def test_votes_and_repeats_go_by_majority_and_a_tie_is_unknown():
    votes = {"b": ["threat", "insult", "ok", "ok"], "c": ["insult", "", "ok", "threat"]}
    path = save_table("a.csv", TEXTS, ["threat", "threat", "ok", "ok"], **votes)
    options = {"label_column": ("label", "b", "c"), "majority": True, "negative": ("ok",)}
    assert kinds_of(path, kind_labels=("threat",), **options) == {"threat": (1, UNKNOWN, 0, 0)}
    data = LabelledTexts(tuple("aAabb"), (1,) * 5, kinds={"k": (0, 1, 1, 0, 1)})
    assert each_text_once(data).kinds == {"k": (1, UNKNOWN)}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"kind_columns": ("threat",)}, 'row 3: "maybe" does not say whether'),
        ({"kind_columns": ("thraet",)}, "--kind-columns: .*threat"),
        ({"kind_labels": ("0",)}, '"0" is no label of abusive texts'),
        ({"kind_labels": ("??=1",)}, "needs a name"),
        ({"kind_labels": ("threat=1",), "kind_columns": ("threat",)}, "is in both"),
    ],
)
def test_a_mistake_is_refused_with_its_cause(options, cause):
    path = save_table("a.csv", TEXTS, [1, 1, 1, 0], threat=["1", "maybe", "0", "0"])
    with pytest.raises(XhateError, match=cause):
        kinds_of(path, **options)


def test_the_check_counts_each_kind(capsys):
    path = save_table("a.csv", TEXTS, [1, 1, 1, 0], threat=["1", "", "0", "0"])
    _, output, _ = command(capsys, "data", "check", path, "--kind-columns", "threat")
    assert "threat: 1 yes, 2 no, 1 unknown" in output


def test_a_set_without_kinds_keeps_its_digest_and_lacks_them_in_a_join():
    plain, marked = LabelledTexts(("a",), (1,)), LabelledTexts(("a",), (1,), kinds={"k": (1,)})
    assert plain.digest == digest([["a"], [1]]) != marked.digest
    assert LabelledTexts.joined([plain, marked]).kinds == {"k": (UNKNOWN, 1)}


@given(st.lists(st.tuples(st.sampled_from([UNKNOWN, 0, 1]), st.booleans())))
def test_each_side_has_half_of_the_loss_and_an_unknown_label_has_none(rows):
    values, abusive = map(np.array, zip(*rows, (0, False), (1, True), strict=True))
    weights = loss_weights(values, abusive)
    assert [weights[values == x].sum() for x in (UNKNOWN, 0, 1)] == pytest.approx([0, 0.5, 0.5])


@pytest.mark.parametrize("sample", [samples.balanced, half_abusive])
def test_a_sample_takes_a_rare_kind_first(sample):
    rare = (1,) * 8 + (0,) * 992
    data = LabelledTexts(tuple(map(str, range(1000))), (1,) * 500 + (0,) * 500, kinds={"k": rare})
    taken = sample(data, 40)
    assert (sum(taken.kinds["k"]), sum(taken.labels), len(taken.texts)) == (8, 20, 40)


def test_a_source_of_one_class_gives_half_and_no_dev_texts():
    def texts(name, labels):
        return LabelledTexts(tuple(f"{name}{n}" for n in range(len(labels))), labels)

    sources = {
        "both": (texts("a", (0, 1) * 9), texts("b", (0, 1))),
        "calm": (texts("c", (0,) * 20), texts("d", (0, 0))),
    }
    train, dev = balanced_join(sources, lambda _: 10, 10, str)
    assert (train.sources.count("calm"), set(dev.sources)) == (5, {"both"})


def test_a_set_of_one_class_cannot_be_trained_on_alone(quick, capsys):
    code, _, error = command(capsys, "run", "quick", "--plan", "--train", "ntrex")
    assert (code, "all of one class" in error) == (2, True)


def test_extended_joins_each_domain_once_and_public_stays_as_it_was():
    sets = Catalogue(None).train_sets
    domains = [part.domain for part in sets["extended"].train_parts]
    assert len(domains) == len(set(domains)) > len(sets["public"].train_parts) == 12
    assert {*sets["public"].domains, "phrasebook", "ntrex"} <= set(domains)


@pytest.mark.slow
def test_an_edition_with_kinds_has_the_texts_of_its_set(real_data):
    sources = Catalogue(real_data).sources
    plain, marked = (sources[x].read(pytest.fail) for x in ("toldbr.train", "toldbr.kinds.train"))
    assert (plain.texts, plain.labels, plain.kinds) == (marked.texts, marked.labels, {})
    counts = {name: values.count(1) for name, values in marked.kinds.items()}
    assert counts == {"insult": 1468, "profanity": 1881, "identity_attack": 280}
