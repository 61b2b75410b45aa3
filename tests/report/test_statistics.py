import numpy as np
import pytest
import scipy.stats
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from sklearn.metrics import f1_score

from benchmarks.verdicts import Setting, marked_columns, simulate
from tests.sweeps import run_made_up
from xhate_ray.report.scores.intervals import Score
from xhate_ray.report.scores.results import Results
from xhate_ray.report.statistics.comparisons import compare
from xhate_ray.report.statistics.significance import Difference, cut_p, difference, holm
from xhate_ray.report.writing import write_report
from xhate_ray.store.folder import write_probabilities


def test_equal_systems_are_seldom_told_apart_and_intervals_hold_the_truth():
    """`python -m benchmarks.verdicts` holds many more settings to the same bounds."""
    found = simulate(Setting(300, seeds=3, spread=0.15), rounds=200)
    assert found["verdicts"] <= 7
    assert min(found["scores_held"], found["gains_held"]) >= 92


def test_a_gain_of_8_points_is_mostly_found_with_five_seeds():
    assert simulate(Setting(300, 5, 0.1, gain=8), rounds=100)["verdicts"] > 60


@given(
    st.lists(st.floats(-30, 30), min_size=1, max_size=6),
    st.floats(0, 15),
    st.floats(0.3, 50),
    st.sampled_from([0, 0.5**4, 0.5**5]),
)
@settings(max_examples=200)
def test_a_difference_is_clear_just_where_its_interval_leaves_out_zero(
    by_seed, error, shape, least
):
    """Resamples of few texts are skewed, which a percentile interval follows and p does not."""
    value, skewed = np.mean(by_seed), scipy.stats.gamma(shape)
    noise = (skewed.ppf((np.arange(200) + 0.5) / 200) - skewed.mean()) / skewed.std()
    found = Difference(value, value + error * noise, (np.array(by_seed),), least_p=least)
    assume(abs(value) > 1e-6)
    assert (found.p < 0.05) == (found.low > 0 or found.high < 0)


def test_a_p_just_below_the_level_is_not_rounded_up_to_it():
    assert [f"{cut_p(p, 3):.3f}" for p in (0.0496, 0.05, 0.0123)] == ["0.049", "0.050", "0.012"]


def test_without_noise_from_texts_the_test_is_welchs():
    ours, theirs = np.array([61.0, 64, 69]), np.array([50.0, 51, 55, 58])
    sides = (Score(runs.mean(), np.full(9, runs.mean()), (runs,)) for runs in (ours, theirs))
    expected = scipy.stats.ttest_ind(ours, theirs, equal_var=False)
    found = difference(*sides)
    assert (found.p, found.low) == pytest.approx(
        (expected.pvalue, expected.confidence_interval()[0])
    )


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
    folder = run_made_up(tiny, lr=3e-3, seeds=[1, 2, 3], max_evaluations=1, **settings)[0].folder
    labels = np.array(folder.texts("forum.en.test").labels, dtype=np.float32)
    for group in folder.sweep().groups:
        for step, test in ((step, test) for step in group.candidates for test in group.tests):
            missed = step.seed + 2 * (group.train.name == "reviews")
            missed += {"en": 0, "de": 1, "tr": {"none": 20, "rand": 15, "filt": 0}[group.mlm]}[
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
    assert plain["de"].difference.value == pytest.approx(
        np.mean(f1(2, 3, 4)) - np.mean(f1(1, 2, 3))
    )
    assert (plain["de"].is_clear, plain["tr"].is_clear) == (False, True)
    assert plain["de"].difference.resampled.max() <= 0, "unpaired resamples would also give gains"
    assert [one.verdict for one in comparisons.filtering] == ["higher"] * 2

    report = write_report(folder)
    tables = {table.name: table for table in report.tables}
    home, domain, both = (np.mean(f1(first, first + 1, first + 2)) for first in (1, 3, 4))
    parts = f"{both - home:+.1f} = {domain - home:+.1f} {both - domain:+.1f}"
    assert str(tables["loss-parts"].rows["tiny-xlm-roberta", "reviews", "de"]["forum"]) == parts
    assert tables["cross-tiny-xlm-roberta"].rows["forum", "tr"]["forum"].main == "0.0†‡"
    cell = {"mlm": "none", "train": "forum", "metric": "f1_abusive"}
    rows = {row["language"]: row for row in report.scores if cell.items() <= row.items()}
    assert rows["en"]["seed_sd"] == pytest.approx(scipy.stats.tstd(f1(1, 2, 3)), abs=1e-4)
    assert [rows[name]["beats_always_abusive"] for name in ("en", "tr")] == [True, False]
    assert "Clear losses: 0 of 2. Clear gains: 2." in " ".join(report.findings)


def test_a_model_trained_in_the_target_language_is_in_no_loss_of_translation(tiny, tmp_path):
    file = tmp_path / "chat.csv"
    file.write_text("text,label\n" + "".join(f"Satz {n},{n % 2}\n" for n in range(40)))
    data = [{"domain": "chat", "language": "de", "train": file}]
    axes = {"train": ["forum", "chat"], "test": "forum", "languages": ["en", "de"]}
    no_mlm = {"mlm_languages": [], "corpus": []}
    folder = run_made_up(tiny, data=data, lr=3e-3, max_evaluations=1, **axes, **no_mlm)[0].folder
    labels = np.array(folder.texts("forum.en.test").labels, dtype=np.float32)
    half = labels * (np.arange(40) >= 10)
    for group in folder.sweep().groups:
        for test in group.tests:
            scores = labels if test.language == group.train.language else half
            write_probabilities(folder.of(group.candidates[0]), test.name, scores)

    report = write_report(folder)
    assert f"by {100 * f1_score(labels, half) - 100:+.1f} in German" in " ".join(report.findings)
    assert (
        f"{100 * f1_score(labels, half):.1f} in another domain and language" in report.findings[0]
    )
    split = next(table for table in report.tables if table.name == "loss-parts")
    assert list(split.rows) == [("tiny-xlm-roberta", "forum", "de")]


def test_few_columns_of_a_matrix_of_equal_sources_have_any_mark():
    assert marked_columns(texts=150, sources=6, rounds=300) <= 7
