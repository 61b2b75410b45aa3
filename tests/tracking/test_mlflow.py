"""The mirror against a real MLflow: the folder's SQLite file, and a server on loopback."""

import re
import shutil
import urllib.request

import psutil
import pytest

from tests.browser import opened
from tests.helpers import command, mlflow_runs, save_table, score_rows, step_runs
from tests.processes import free_port, is_alive, started, wait_for
from tests.sweeps import run_made_up, run_once, with_mlflow
from xhate_ray import tracking
from xhate_ray.tracking.mirror import Mirror
from xhate_ray.tracking.run_store import NOTE

pytestmark = pytest.mark.slow


def snapshot(out):
    runs = mlflow_runs(out)[1]
    return sorted((r.info.run_name, r.info.status, r.data.params, r.data.metrics) for r in runs)


def test_the_mirror_can_be_rebuilt_after_the_folder_has_moved(tiny, capsys, tmp_path):
    run_made_up(tiny, out="odd %20 ?name")
    command(capsys, "report", "odd %20 ?name")
    assert command(capsys, "mirror", "odd %20 ?name")[0] == 0
    before = snapshot("odd %20 ?name")
    shutil.move("odd %20 ?name", "moved")
    assert command(capsys, "mirror", "moved", "--rebuild")[0] == 0
    assert snapshot("moved") == before
    assert len(before) == 4
    assert list(tmp_path.glob("moved/mlflow-artifacts/*/artifacts/scores.csv"))
    assert [path.name for path in tmp_path.iterdir()] == ["moved"]


@pytest.mark.parametrize("recipe", ["filter", "quick", "paper"])
def test_a_run_has_its_loss_as_it_went_and_its_settings_as_they_held(
    recipe, filtering, quick, tiny, capsys
):
    experiment = {
        "filter": filtering.replace(batch_size=4, epochs=None, threshold=0.6),
        "quick": quick.replace(threshold=0.6),
        "paper": tiny.replace(eval_every=30, max_evaluations=1, threshold=0.6),
    }[recipe]
    run_once(experiment, out=with_mlflow("out"))
    command(capsys, "report", "out")
    command(capsys, "mirror", "out")
    client, runs = mlflow_runs("out")
    group, summary = (
        next(run for run in runs if run.data.tags["kind"] == kind) for kind in ("group", "summary")
    )
    winner = next(run for run in runs if "winner" in run.data.tags)
    steps = [point.step for point in client.get_metric_history(winner.info.run_id, "train/loss")]
    assert len(steps) == len(set(steps)) > 2
    for run in (group, winner):
        unset = {name for name, value in run.data.params.items() if value == "0"}
        assert not unset & {"epochs", "source_texts", "max_texts", "folds", "fold", "eval_every"}
        assert ("epochs" in run.data.params) == (recipe == "filter")
    assert (group.data.params["threshold"], winner.data.params["threshold"]) == ("0.6", "0.5")
    assert summary.data.tags[NOTE].split("\n\n")[1].strip().startswith("The set-up that was best")


def test_the_winner_tag_moves_to_a_better_point_alone(tiny, capsys):
    for lr, best in ((1e-7, 1e-7), (3e-3, 3e-3), (1e-7, 3e-3)):
        run_made_up(tiny, lr=lr, out=with_mlflow("out"))
        command(capsys, "mirror", "out")
        winners = [run for run in mlflow_runs("out")[1] if "winner" in run.data.tags]
        assert [run.data.params["lr"] for run in winners] == [str(best)]
        (group,) = [run for run in mlflow_runs("out")[1] if run.data.tags["kind"] == "group"]
        assert group.data.params["lr"] == str(best)
        assert winners[0].data.tags["mlflow.parentRunId"] == group.info.run_id


def test_a_groups_run_has_the_reports_scores_and_names_begin_with_what_differs(tiny, capsys):
    run_made_up(tiny, train=["forum", "reviews"], seeds=[1, 2], out=with_mlflow("out"))
    command(capsys, "report", "out")
    command(capsys, "mirror", "out")
    runs = {run.info.run_name: run for run in mlflow_runs("out")[1]}
    group, trials = runs["forum tiny-xlm-roberta"], step_runs(runs.values())
    assert "lr0.003 s2 do0.1 bs16 forum tiny-xlm-roberta" in runs
    cell = {"train": "forum", "test": "reviews", "language": "de", "metric": "f1_macro"}
    (row,) = [row for row in score_rows("out") if cell.items() <= row.items()]
    found = group.data.metrics["test/de/reviews/f1_macro"], group.data.metrics["dev_score"]
    assert found == pytest.approx((float(row["score"]), float(row["dev_score"])), abs=1e-4)
    assert (group.data.params["lr"], group.data.tags["chosen_by"]) == (row["lr"], "dev/f1_abusive")
    seconds = sum(run.data.metrics["seconds"] for run in trials if " forum " in run.info.run_name)
    assert (group.info.end_time - group.info.start_time) / 1000 == pytest.approx(seconds, abs=0.05)
    table = r"Scores are the F1 of the abusive class.\n    model +trained on +forum"
    assert re.search(table, runs["summary"].data.tags[NOTE])


def test_a_head_differs_from_its_group_by_name_and_each_metric_has_one_meaning(
    quick, capsys, tmp_path
):
    data = []
    for domain in ("chat", "mail"):
        texts, labels = [f"{domain} {n}" for n in range(20)], [0, 1] * 10
        test = save_table(tmp_path / f"{domain}.csv", texts, labels)
        adapt = save_table(tmp_path / f"{domain}-adapt.csv", [f"{x} nun" for x in texts], labels)
        data.append({"domain": domain, "language": "de", "test": test, "adapt": adapt})
    settings = {"data": data, "test": ["chat", "mail", "forum"], "shots": [0, 10], "draws": 1}
    run_made_up(quick, threshold=0.9, out=with_mlflow("out"), **settings)
    assert command(capsys, "mirror", "out")[0] == 0
    client, runs = mlflow_runs("out")
    assert len({run.info.run_name for run in runs}) == len(runs)
    assert str(tmp_path.parent) not in str([(run.data.params, run.data.tags) for run in runs])
    by_kind = {run.data.tags["kind"]: run for run in runs}
    group, head = by_kind["group"].data.metrics, by_kind["probe"].data.metrics
    assert group.keys() & head.keys() == {"dev_score"}
    assert head[f"tried/penalty_{head['kept/penalty']:g}/dev_score"] == group["dev_score"]
    assert not client.get_metric_history(by_kind["probe"].info.run_id, "dev/f1_abusive")
    assert {name for name in group if "/auroc/shots10" in name} == {
        "test/de/chat/auroc/shots10",
        "test/de/mail/auroc/shots10",
        "test/de/forum/auroc/shots10_of_chat.de.adapt",
        "test/de/forum/auroc/shots10_of_mail.de.adapt",
    }


def test_a_renamed_copy_keeps_its_runs_and_artifacts_without_rebuilding(tiny, capsys):
    run_made_up(tiny, lr=3e-3, out=with_mlflow("out"))
    command(capsys, "report", "out")
    command(capsys, "mirror", "out")
    before = {run.info.run_id for run in mlflow_runs("out")[1]}
    shutil.copytree("out", "copy")
    shutil.rmtree("out")
    client, runs = mlflow_runs("copy")
    assert {run.info.run_id for run in runs} == before
    (summary,) = [run for run in runs if run.info.run_name == "summary"]
    listed = tracking.artifacts_of(client, summary.info.run_id).list_artifacts()
    assert "report.html" in {file.path for file in listed}


def test_a_dead_server_warns_once_and_is_filled_in_when_it_comes(
    tiny, tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr("xhate_ray.tracking.mirror._PAUSE_AFTER_ERROR_SECONDS", 0.5)
    monkeypatch.setenv("no_proxy", "127.0.0.1,127.1")
    run_made_up(tiny, lr=3e-3, out="served")
    folder, port, warnings = run_made_up(tiny, out="out")[0].folder, free_port(), []
    command(capsys, "report", "out")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://me:secret@127.0.0.1:{port}")
    code, _, error = command(capsys, "mirror", "out")
    assert (code, f"http://127.0.0.1:{port} does not answer" in error) == (2, True)

    with started("-m", "xhate_ray", "ui", "served", "--port", port, log=tmp_path / "log") as ui:
        with Mirror(folder, warnings.append) as mirror:
            wait_for(lambda: warnings)
            wait_for(lambda: mirror.problem is None)
        assert len(warnings) == 1
        assert [run.info.status for run in step_runs(mlflow_runs("out")[1])] == ["FINISHED"] * 2
        before = snapshot("out")
        assert command(capsys, "mirror", "out", "--rebuild")[0] == 0
        assert snapshot("out") == before

        assert b"MLflow" in urllib.request.urlopen(f"http://127.0.0.1:{port}/").read()
        assert f"http://127.0.0.1:{port} " in (tmp_path / "log").read_text()
        listening = [c for c in psutil.net_connections() if c.laddr and c.laddr.port == port]
        assert {c.laddr.ip for c in listening} == {"127.0.0.1"}
        assert "is not free" in command(capsys, "ui", "served", "--port", port)[2]

        # Loopback too, under a name that the server does not allow.
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.1:{port}")
        assert "--allowed-hosts" in tracking.server_problem()

        server = ui.children(recursive=True)
        ui.terminate()
        assert ui.wait(30) == 0
        wait_for(lambda: not any(map(is_alive, server)), 30)


def test_the_bare_address_opens_the_runs_also_after_rebuilding(tiny, capsys, tmp_path):
    run_made_up(tiny, lr=3e-3, out=with_mlflow("out"))
    for words in (["report"], ["mirror"], ["mirror", "--rebuild"]):
        assert command(capsys, *words, "out")[0] == 0
    port, log = free_port(), tmp_path / "log"
    with started("-m", "xhate_ray", "ui", "out", "--port", port, log=log):
        wait_for(lambda: "MLflow is at" in log.read_text())
        with opened(f"http://127.0.0.1:{port}", 1280) as page:
            page.set_default_timeout(120_000)
            page.click("a:has-text('summary')")
            page.click("text=Artifacts")
            page.wait_for_selector("text=scores.csv")
            assert "#/experiments/2/runs/" in page.url


def test_runs_beyond_the_first_page_are_found_again(tiny, capsys):
    folder = run_made_up(tiny, lr=3e-3, out=with_mlflow("out"))[0].folder
    command(capsys, "mirror", "out")
    client, (run, *_) = mlflow_runs("out")
    for _ in range(210):  # Newer, so they come first.
        client.create_run(run.info.experiment_id, tags={"kind": "group"})
    command(capsys, "mirror", folder.path)
    assert len(step_runs(mlflow_runs("out")[1])) == 1
