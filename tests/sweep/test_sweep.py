"""The command as a user runs it: real Ray Tune, real MLflow, and a tiny real model."""

import ipaddress
import os
import pty
import signal
import socketserver
import subprocess
import sys
import threading
import time
from contextlib import suppress
from types import SimpleNamespace

import psutil
import pytest

from tests.helpers import as_toml, command, mlflow_runs, published_steps, score_rows, step_runs
from tests.processes import is_alive, started, trial_processes, wait_for
from tests.sweeps import with_mlflow

pytestmark = pytest.mark.ray

XHATE = "-m", "xhate_ray"


class Recorder(socketserver.StreamRequestHandler):
    def handle(self):
        self.server.requests.append(self.rfile.readline())


@pytest.fixture(scope="module")
def sweep(tiny, tmp_path_factory):
    """Two drivers at once, with a plain home. Any web request would end at our own proxy."""
    place = tmp_path_factory.mktemp("a sweep")
    file = as_toml(tiny, place / "tiny.toml", mlm=["none", "rand", "filt"], baseline=True)
    (place / "home").mkdir()
    addresses, workers, children = set(), set(), set()
    with socketserver.TCPServer(("127.0.0.1", 0), Recorder) as proxy:
        proxy.requests = []
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        plain = {k: v for k, v in os.environ.items() if not k.startswith(("RAY_", "MLFLOW_"))}
        url = f"http://127.0.0.1:{proxy.server_address[1]}"
        for name, value in {"http_proxy": url, "https_proxy": url, "no_proxy": "127.0.0.1"}.items():
            plain[name] = plain[name.upper()] = value
        words = (*XHATE, "run", file.name, "--out", "out")
        how = {"cwd": place, "env": plain | {"HOME": str(place / "home")}}
        with (
            started(*words, log=place / "one.log", **how) as one,
            started(*words, log=place / "two.log", **how) as two,
        ):

            def watch():
                for driver in (one, two):
                    with suppress(psutil.Error):
                        workers.update(trial_processes(driver))
                        children.update(driver.children(recursive=True))
                pids = {process.pid for process in (one, two, *children)}
                addresses.update(c.laddr.ip for c in psutil.net_connections("tcp") if c.pid in pids)
                time.sleep(1)
                return one.poll() is not None and two.poll() is not None

            wait_for(watch, 600)
        proxy.shutdown()
    said = (place / "one.log").read_text() + (place / "two.log").read_text()
    assert (one.returncode, two.returncode) == (0, 0), said
    return SimpleNamespace(
        place=place,
        out=place / "out",
        file=file,
        said=said,
        requests=proxy.requests,
        addresses=addresses,
        workers=workers,
        children=children,
    )


def test_two_drivers_train_each_step_once(sweep):
    finished = [line.split()[1] for line in sweep.said.splitlines() if line.startswith("[")]
    assert len(finished) == len(set(finished)) == len(published_steps(sweep.out)) == 10
    assert "This command follows it" in sweep.said
    assert len(score_rows(sweep.out)) == (3 + 1) * 6 * 7


def test_the_output_is_plain_and_says_where_it_runs(sweep):
    first, second = sweep.said.splitlines()[:2]
    assert first.startswith("tiny: 6 fine-tunes, 2 MLM runs, 1 corpus, 1 baseline;")
    assert second == f"It runs on this machine, and its results go to {sweep.out}."
    assert not any(
        noise in sweep.said for noise in ("\x1b", "INFO", "WARNING", "Traceback", "pid=")
    )
    assert f"xhate ui '{sweep.out}'" in sweep.said


def test_the_local_ray_stays_on_loopback_asks_nobody_and_ends(sweep):
    assert sweep.requests == []
    addresses = [ipaddress.ip_address(ip.removeprefix("::ffff:")) for ip in sweep.addresses]
    assert addresses
    assert all(address.is_loopback for address in addresses)
    wait_for(lambda: not any(map(is_alive, sweep.children)), 30)


def test_workers_are_reused_and_nothing_is_left_lying_about(sweep):
    assert 1 <= len(sweep.workers) < 9
    assert {p.name for p in sweep.place.iterdir()} == {
        "home",
        "one.log",
        "two.log",
        "out",
        "tiny.toml",
    }
    assert [path.name for path in (sweep.out / "work").iterdir()] == ["lock"]
    assert len(list(sweep.out.rglob("weights.safetensors"))) == 3


def test_mlflow_has_a_finished_run_for_each_step_under_its_group(sweep):
    client, runs = mlflow_runs(sweep.out)
    assert {run.info.status for run in runs} == {"FINISHED"}
    assert sorted(run.data.tags["folder"] for run in step_runs(runs)) == sorted(
        published_steps(sweep.out)
    )
    groups = {run.info.run_id for run in runs if run.data.tags["kind"] == "group"}
    winners = [run for run in runs if "winner" in run.data.tags]
    assert sorted(run.data.tags["mlflow.parentRunId"] for run in winners) == sorted(groups)

    winner = next(run for run in winners if run.data.params["mlm"] == "filt")
    cell = {"mlm": "filt", "test": "reviews", "language": "de", "metric": "auroc"}
    (row,) = [row for row in score_rows(sweep.out) if cell.items() <= row.items()]
    assert winner.data.metrics["test/de/reviews/auroc"] == pytest.approx(float(row["score"]))
    assert winner.data.params["lr"] == row["lr"]
    logged_at = {"train/loss": [6, 10, 12, 18, 20, 24], "dev/f1_abusive": [6, 12, 18, 24]}
    for curve, updates in logged_at.items():
        history = client.get_metric_history(winner.info.run_id, curve)
        assert [point.step for point in history] == updates
    assert all("held_out/loss" in r.data.metrics for r in runs if r.data.tags["kind"] == "mlm")
    (summary,) = [run for run in runs if run.data.tags["kind"] == "summary"]
    artifacts = {artifact.path for artifact in client.list_artifacts(summary.info.run_id)}
    assert (
        artifacts
        == {file.name for file in (sweep.out / "report").glob("[!.]*")} - {"errors.html"}
        > {"report.html"}
    )


def test_a_second_run_trains_nothing_and_needs_no_ray(sweep):
    def state():
        scores = (sweep.out / "report/scores.csv").read_bytes()
        return scores, published_steps(sweep.out), len(mlflow_runs(sweep.out)[1])

    before = state()
    script = f"""import sys, xhate_ray
sys.modules.update(ray=None, torch=None)
xhate_ray.run({str(sweep.file)!r}, out={str(sweep.out)!r})"""
    subprocess.run([sys.executable, "-c", script], check=True)
    assert state() == before


def test_a_ray_that_cannot_start_is_an_error_without_a_traceback(tiny, tmp_path):
    (deep := tmp_path / ("too long for a socket " * 5)).mkdir()
    file = as_toml(tiny, tmp_path / "tiny.toml", out=with_mlflow("out"))
    words = [sys.executable, *XHATE, "run", file]
    run = subprocess.run(words, env=os.environ | {"RAY_TMPDIR": str(deep)}, capture_output=True)
    assert run.returncode == 2
    assert f"Ray did not start in {deep}".encode() in run.stderr
    assert b"Traceback" not in run.stderr


def test_a_sweep_shows_live_progress_survives_logout_and_stops_cleanly(tiny, tmp_path, capsys):
    endless = {"max_evaluations": 10**6, "patience": 10**6, "lr": 3e-3}
    file = as_toml(tiny, tmp_path / "endless.toml", out=with_mlflow("out"), **endless)
    ours, theirs = pty.openpty()
    terminal = {"stdout": theirs, "stderr": theirs, "env": os.environ | {"TERM": "xterm"}}

    def updates():
        return int(
            command(capsys, "status", "out")[1].split("update ")[1].split()[0].replace(",", "")
        )

    with started(*XHATE, "run", file, log=os.devnull, **terminal) as driver:
        os.close(theirs)
        screen = b""
        while b"tokens/s" not in screen:
            assert len(screen) < 100_000
            screen += os.read(ours, 4096)
        assert b"0 of 1 steps done, 1 running, 0 failed, about" in screen
        assert b"\x1b[" in screen
        os.close(ours)
        os.killpg(driver.pid, signal.SIGHUP)
        at_logout = wait_for(lambda: "update" in command(capsys, "status", "out")[1]) and updates()
        wait_for(lambda: updates() > at_logout + 100)
        assert f"process {driver.pid}" in command(capsys, "status", "out")[1]
        os.killpg(driver.pid, signal.SIGINT)
        assert driver.wait(120) == 130
    assert {run.info.status for run in mlflow_runs("out")[1]} == {"KILLED"}
    assert command(capsys, "status", "out")[0] == 1
