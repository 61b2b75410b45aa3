"""Groups, pooled over the languages of one domain."""

from dataclasses import replace

import numpy as np
import pytest

from tests.browser import opened
from tests.helpers import sample_set, save_table
from tests.sweeps import run_made_up
from xhate_ray.data.benchmarks.public.declarations import public_sets
from xhate_ray.report.scores.groups import pooled_rates
from xhate_ray.report.scores.results import Results
from xhate_ray.report.writing import write_report
from xhate_ray.store.folder import write_probabilities

SPELLINGS = {"de": "Jews", "fr": "jews", "pl": "JEWS", "tr": "jewish people"}


@pytest.fixture(scope="module")
def folder(quick, tmp_path_factory):
    """In each language, the model flags just the ten harmless texts that name that one group."""
    place, test, data = tmp_path_factory.mktemp("groups"), sample_set("reviews.de.test"), []
    harmless = np.flatnonzero(np.array(test.labels) == 0)
    is_named = np.isin(np.arange(40), harmless[:10])
    for language, spelling in SPELLINGS.items():
        groups = [spelling if one else ("women", "")[row % 2] for row, one in enumerate(is_named)]
        file = save_table(place / f"{language}.csv", test.texts, test.labels, target=groups)
        data.append({"domain": "chat", "language": language, "test": file, "group_by": "target"})
    sets = {"data": data, "train": "forum", "test": "chat", "languages": [*SPELLINGS]}
    folder = run_made_up(quick, **sets, out=place / "out")[0].folder
    for step in Results(folder).plan.candidates:
        for language in SPELLINGS:
            write_probabilities(folder.of(step), f"chat.{language}.test", is_named.astype(float))
    return folder


def test_a_benchmarks_spellings_of_a_group_are_one_and_its_codes_are_words(folder):
    results, words = Results(folder), public_sets()["hatecheck"].plain_words
    results.benchmarks["chat"] = replace(results.benchmarks["chat"], plain_words={"chat": words})
    rates = pooled_rates(results, [cell for cell in results.cells if cell.steps])
    flagged = {rate.group: (rate.texts, rate.score.value) for rate in rates if rate.metric == "fpr"}
    assert flagged.keys() == {"Jewish people", "women", "no protected group"}
    assert flagged["Jewish people"] == (40, 100)


@pytest.mark.slow
@pytest.mark.parametrize("width", [390, 1280])
def test_the_page_names_the_group_that_is_harmed_most_and_opens_one_table(folder, width):
    with opened(write_report(folder).folder / "report.html", width) as page:
        assert 'wrongly flags 100% of the 30 harmless "Jews" texts' in page.inner_text(".harmed")
        tables = page.locator("details[id^=groups-]")
        assert tables.evaluate_all("all => all.map((one) => one.open)") == [True] + [False] * 4
        assert tables.first.locator("tbody th").first.inner_text().endswith("Jews")
        assert "(empty)" not in page.content()
