"""What format 1 calls things stays, whatever the code calls them."""

import json

import xhate_ray
from tests.sweeps import run_made_up, settled


def test_renamed_fields_are_stored_under_their_first_names(tiny):
    preparation = settled(tiny, recipe="robust", decay=True, baseline=True)
    (group,) = json.loads((preparation.folder.path / "plan.json").read_text())["plan"]["groups"]
    assert {"threshold": "dev", "flag_rates": [], "ensemble": True}.items() <= group[
        "decision"
    ].items()
    assert len(group["finetunes"]) == 2
    assert group["finetunes"][0]["regimen"]["decay"] is True
    assert preparation.folder.sweep().plan == preparation.plan


def test_a_baseline_without_a_record_counts_as_done_and_predicts_more(tiny):
    experiment = tiny.replace(baseline=True, lr=3e-3, max_evaluations=1, test="forum", out="out")
    folder = run_made_up(experiment)[0].folder
    (record,) = folder.path.glob("systems/tfidf-logreg_forum_414ad4ad973b/step.json")
    record.unlink()
    assert run_made_up(experiment)[1] == []
    run_made_up(experiment, test="reviews")
    rows = [row for row in xhate_ray.scores("out") if row["model"] == "tfidf-logreg"]
    assert {row["test"] for row in rows} == {"forum", "reviews"}
