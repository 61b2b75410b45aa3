"""The report and the export apply one decision rule."""

import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st

import xhate_ray
from tests.helpers import sample_set, save_table
from tests.sweeps import run_once
from xhate_ray.export.choice import choose, with_labels
from xhate_ray.export.saving import save
from xhate_ray.report.scores.results import Results

pytestmark = pytest.mark.filterwarnings("ignore:this model has no offset")
SHARES = st.integers(1, 19).map(lambda n: n / 20)
THRESHOLDS = st.one_of(
    SHARES, st.just("dev"), SHARES.map("precision={}".format), SHARES.map("fpr={}".format)
)
RATES = st.just("source") | SHARES
FLAG_RATES = st.dictionaries(st.sampled_from(["", "en", "de"]), RATES, max_size=2)
RECIPES = st.sampled_from(["paper", "robust", "quick", "quick without offsets", "filter"])


@pytest.fixture(scope="module")
def experiments(brief, quick, filtering, tmp_path_factory):
    """The Turkish chat has too few texts for an offset, and German has an adapt file."""
    root = tmp_path_factory.mktemp("files")
    few, labelled = sample_set("reviews.tr.test").rows(range(10, 30)), sample_set("reviews.de.test")
    tested = save_table(root / "tr.csv", few.texts, few.labels)
    adapt = save_table(root / "de.csv", labelled.texts, labelled.labels)
    data = [
        {"domain": "chat", "language": "tr", "test": tested},
        {"domain": "forum", "language": "de", "adapt": adapt},
    ]
    shared = {"data": data, "test": ["forum", "chat"], "max_tokens": 64}
    return {
        "paper": brief.replace(**shared),
        "robust": brief.replace(recipe="robust", seeds=[1, 2], **shared),
        "quick": quick.replace(offsets=True, **shared),
        "quick without offsets": quick.replace(offsets=False, **shared),
        "filter": filtering.replace(**shared),
    }


@pytest.mark.slow
@settings(max_examples=5, phases=[Phase.explicit, Phase.generate])  # Shrinking takes minutes.
@given(RECIPES, THRESHOLDS, FLAG_RATES, st.sampled_from(["forum", "chat"]), st.booleans())
@example("quick", "dev", {"": "source"}, "forum", True)
@example("filter", "dev", {"de": 0.3}, "forum", True)
@example("paper", "fpr=0.35", {}, "forum", True)
@example("quick", 0.5, {}, "chat", False)
@example("robust", "fpr=0.2", {"": "source", "en": 0.3}, "forum", False)
@example("paper", "precision=0.6", {"de": 0.2}, "forum", True)
def test_the_export_flags_what_the_report_flags(
    experiments, recipe, threshold, flag_rate, domain, with_adapt
):
    domain = "forum" if with_adapt else domain  # That is the domain of the labels.
    with tempfile.TemporaryDirectory() as root:
        asked = {
            "threshold": threshold,
            "flag_rate": flag_rate,
            "shots": "all" if with_adapt else 0,
            "allow_unused_files": not with_adapt,
        }
        results = Results(run_once(experiments[recipe], out=f"{root}/out", **asked)[0].folder)
        choice = with_labels(results, choose(results, {}, None, domain), None)
        save(results, choice, Path(root, "model"))
        model = xhate_ray.load(f"{root}/model")

        tests = [test for test in choice.tests if test.domain == domain]
        if choice.is_continued:  # That model is for the language of its labels alone.
            tests = [test for test in choice.tests if test.language in choice.adapted]
        assert tests
        for test in tests:
            (reported,) = results.by_labels(choice.group, test)[-1].runs.values()
            answers = model.predict(results.texts(test.name).texts, test.language)
            found = [answer.probability for answer in answers]
            np.testing.assert_allclose(found, reported.probabilities, atol=1e-5)
            is_clear = abs(reported.probabilities - reported.threshold) > 1e-5
            flags = np.array([answer.abusive for answer in answers])
            assert (flags == reported.flags)[is_clear].all()
            assert is_clear.mean() > 0.8
