import numpy as np
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import f1_score

from tests.helpers import run_here
from xhate_ray.report.comparisons import compare
from xhate_ray.report.results import Results, scored
from xhate_ray.report.significance import holm, p_value
from xhate_ray.report.writing import write_report
from xhate_ray.store.folder import write_probabilities


def rejections(texts, advantage, rounds=400):
    """Two systems that find the same texts hard, each with noise of its own."""
    rng, rejected = np.random.default_rng(texts), 0
    for _ in range(rounds):
        labels = rng.random(texts) < 0.45
        shared = 0.5 + 0.3 * (labels - 0.5) + rng.normal(0, 0.2, texts)
        one, other = (
            scored(labels, {1: shared + lead * (labels - 0.5) + rng.normal(0, 0.15, texts)})
            for lead in (advantage, 0)
        )
        one, other = one["f1_abusive"], other["f1_abusive"]
        rejected += p_value(one.value - other.value, one.resampled - other.resampled) < 0.05
    return rejected / rounds


@pytest.mark.parametrize("texts", [99, 300])
def test_equal_systems_are_told_apart_about_5_percent_of_the_time(texts):
    assert 0.025 <= rejections(texts, advantage=0) <= 0.075


def test_a_better_system_is_told_apart():
    assert rejections(300, advantage=0.2, rounds=20) >= 0.8


@given(st.lists(st.floats(0, 1), max_size=12))
def test_holms_correction_rejects_what_its_procedure_rejects(p_values):
    rejected = 0
    for rank, p in enumerate(sorted(p_values)):
        if p * (len(p_values) - rank) >= 0.05:
            break
        rejected += 1
    assert sum(p < 0.05 for p in holm(p_values)) == rejected
    assert all(
        raw <= corrected <= 1 for raw, corrected in zip(p_values, holm(p_values), strict=True)
    )


@pytest.fixture
def scripted(tiny):
    """A folder in which each model gets the listed rows wrong, all of them abusive ones."""
    settings = {"train": ["forum", "reviews"], "test": "forum", "mlm": ["none", "rand", "filt"]}
    folder = run_here(tiny, lr=3e-3, seeds=[1, 2], max_evaluations=1, **settings)[0].folder
    labels = np.array(folder.texts("forum.en.test").labels, dtype=np.float32)
    for group in folder.sweep().groups:
        for step, test in ((step, test) for step in group.finetunes for test in group.tests):
            missed = step.seed + 2 * (group.train.name == "reviews")
            missed += {"en": 0, "de": 1, "tr": {"none": 20, "rand": 14, "filt": 0}[group.mlm]}[
                test.language
            ]
            write_probabilities(folder.of(step), test.name, labels * (np.arange(40) >= missed))
    return folder, labels


def test_differences_flags_and_the_parts_of_a_loss(scripted):
    folder, labels = scripted

    def f1(*missed):
        return [100 * f1_score(labels, labels * (np.arange(40) >= count)) for count in missed]

    comparisons = compare(Results(folder))
    plain = {
        one.cell.test.language: one
        for one in comparisons.languages
        if one.cell.system.identity[1:] == ("none", "", "forum")
    }
    assert plain["de"].difference == pytest.approx(np.mean(f1(2, 3)) - np.mean(f1(1, 2)))
    assert (plain["de"].is_clear, plain["tr"].is_clear) == (False, True)
    assert plain["de"].high <= 0, "unpaired resamples would also give gains"
    assert [one.difference > 0 and one.is_clear for one in comparisons.filtering] == [True, True]

    report = write_report(folder)
    tables = {table.name: table for table in report.tables}
    home, domain, both = (np.mean(f1(first, first + 1)) for first in (1, 3, 4))
    parts = f"{both - home:+.1f} = {domain - home:+.1f} {both - domain:+.1f}"
    assert str(tables["loss-parts"].rows["tiny-xlm-roberta", "reviews", "de"]["forum"]) == parts
    assert tables["cross-tiny-xlm-roberta"].rows["forum", "tr"]["forum"].main == "0.0†‡"
    cell = {"mlm": "none", "train": "forum", "metric": "f1_abusive"}
    rows = {row["language"]: row for row in report.scores if cell.items() <= row.items()}
    assert rows["en"]["seed_sd"] == pytest.approx(scipy.stats.tstd(f1(1, 2)), abs=1e-4)
    assert [rows[name]["beats_always_abusive"] for name in ("en", "tr")] == [True, False]
    assert "Clear losses: 0 of 2. Clear gains: 2." in " ".join(report.findings)


def test_a_model_trained_in_the_target_language_is_in_no_loss_of_translation(tiny, tmp_path):
    file = tmp_path / "chat.csv"
    file.write_text("text,label\n" + "".join(f"Satz {n},{n % 2}\n" for n in range(40)))
    data = [{"domain": "chat", "language": "de", "train": file}]
    axes = {"train": ["forum", "chat"], "test": "forum", "languages": ["en", "de"]}
    no_mlm = {"mlm_languages": [], "corpus": []}
    folder = run_here(tiny, data=data, lr=3e-3, max_evaluations=1, **axes, **no_mlm)[0].folder
    labels = np.array(folder.texts("forum.en.test").labels, dtype=np.float32)
    half = labels * (np.arange(40) >= 10)
    for group in folder.sweep().groups:
        for test in group.tests:
            scores = labels if test.language == group.train.language else half
            write_probabilities(folder.of(group.finetunes[0]), test.name, scores)

    report = write_report(folder)
    assert f"by {100 * f1_score(labels, half) - 100:+.1f} in de" in " ".join(report.findings)
    assert (
        f"{100 * f1_score(labels, half):.1f} in another domain and language" in report.findings[0]
    )
    split = next(table for table in report.tables if table.name == "loss-parts")
    assert list(split.rows) == [("tiny-xlm-roberta", "forum", "de")]
