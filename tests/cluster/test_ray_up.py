"""The shipped cluster.yaml through the real `ray up`. The tests run in order, on one lab."""

import json
import os
import pty
import shlex
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

from tests.cluster.hosts import ADDRESSES, SHARED, Lab
from tests.helpers import PROJECT, published_steps
from tests.processes import wait_for

pytestmark = pytest.mark.cluster

ON_LAPTOP = f"cd checkout; export PATH={Path(sys.executable).parent}:$PATH PYTHONPATH=$PWD;"
TINY = (
    "--models lab/tiny --train forum --test forum --languages tr --corpus tr=sample "
    "--max-tokens 32 --mlm-max-tokens 32 --mlm-epochs 5 --precision fp32 --cpus-per-trial 2"
)
ONE_TRIAL = f"{TINY} --no-baseline --mlm none --lr 1e-3 --dropout 0 --batch-size 16"


def wheelhouse(environment):
    """Kept between runs. Filling it is the only use of the network, and no test host does it."""
    folder = Path(environment["HOME"], ".cache/xhate-ray/wheelhouse")
    pins = (PROJECT / "constraints.txt").read_text().splitlines()[1:]
    if not (folder / "pins").exists() or (folder / "pins").read_text().splitlines() != pins:
        pip = [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "-w", folder]
        torch = next(pin for pin in pins if pin.startswith("torch=="))
        cpu_index = ["--index-url", "https://download.pytorch.org/whl/cpu"]
        if subprocess.run([*pip, f"{torch}+cpu"], env=environment).returncode:
            subprocess.run([*pip, f"{torch}+cpu", *cpu_index], env=environment, check=True)
        others = [pin for pin in pins if pin != torch]
        subprocess.run([*pip, "setuptools", *others], env=environment, check=True)
        (folder / "pins").write_text("\n".join(pins))
    return folder


@pytest.fixture(scope="module")
def lab(tiny_models, tmp_path_factory, users_environment):
    assert os.geteuid() == 0, "the test hosts are namespaces, which need root"
    for program in ("ip", "sshd", "rsync", "nsenter", "bindfs"):
        assert shutil.which(program), f"install {program}"
    hidden = ("/tmp/", "/home/", "/mnt/")
    assert not sys.executable.startswith(hidden), f"each host has its own {hidden}: clone elsewhere"
    root = tmp_path_factory.mktemp("lab")
    model = root / "models/hub/models--lab--tiny"
    shutil.copytree(tiny_models["xlm-roberta"], model / "snapshots" / ("a" * 40))
    (model / "refs").mkdir()
    (model / "refs/main").write_text("a" * 40)
    lab = Lab(root, wheelhouse(users_environment))
    try:
        lab.boot()
        checkout = root / "laptop/home/lab/checkout"
        shutil.copytree(PROJECT, checkout, ignore=shutil.ignore_patterns(".*", "results"))
        filled = (PROJECT / "cluster.yaml").read_text()
        for blank, value in {
            "HEAD_ADDRESS": ADDRESSES["head"],
            "WORKER_ADDRESS": f"{ADDRESSES['one']}, {ADDRESSES['two']}",
            "SSH_USER": "root",
            "/SHARED_FOLDER": SHARED,
        }.items():
            assert blank in filled, "this test needs cluster.yaml as it is shipped"
            filled = filled.replace(blank, value)
        (checkout / "cluster.yaml").write_text(filled)
        yield lab
    finally:
        lab.shut_down()
        for venv in root.glob("*/home/lab/.xhate-ray/venv*"):
            shutil.rmtree(venv, ignore_errors=True)


def start(lab, command, host="laptop"):
    prefix = ON_LAPTOP if host == "laptop" else ". ~/.xhate-ray/env; cd xhate-ray;"
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return lab.start(host, f"{prefix} {command}", text=True, **pipes)


def finish(process, code=0):
    said = process.communicate(timeout=900)[0]
    print(said)
    assert code is None or process.returncode == code
    return said


def run(lab, command, host="laptop", code=0):
    return finish(start(lab, command, host), code)


def wait_for_three_fit_nodes(lab):
    def all_well():
        time.sleep(15)
        said = run(lab, "xhate doctor", code=None)
        return said.count("ok    node") == 3 and "FAIL" not in said and said

    return wait_for(all_well, 900)


def running(out):
    with suppress(FileNotFoundError):
        return json.loads((out / "work/status.json").read_text())["running"]
    return []


def test_ray_up_starts_every_node_and_mlflow(lab):
    run(lab, "ray up --yes --disable-usage-stats cluster.yaml")
    assert "ok    MLflow answers at http://127.0.0.1:5000" in wait_for_three_fit_nodes(lab)


def test_ray_needs_its_token_and_the_web_pages_are_on_loopback(lab):
    listening = [line.split()[3] for line in run(lab, "ss -Hltn", "head").splitlines()]
    pages = [address for address in listening if address.endswith((":5000", ":8265"))]
    assert sorted(pages) == ["127.0.0.1:5000", "127.0.0.1:8265"]
    without_token = f"RAY_AUTH_MODE=disabled ray status --address {ADDRESSES['head']}:6379"
    assert "authenticat" in run(lab, without_token, code=1).lower()
    for host in ("head", "one"):
        assert (lab.root / host / "home/lab/.ray/auth_token").stat().st_mode & 0o077 == 0


def test_ray_may_open_many_files_though_a_login_may_not(lab):
    limits = run(lab, "grep 'open files' /proc/$(pgrep -x raylet)/limits", "one").split()
    assert int(limits[3]) >= min(65536, int(limits[4]))


def test_ray_up_again_brings_changed_code_to_every_node(lab):
    run(lab, "echo '# Changed.' >>xhate_ray/errors.py")
    assert "runs other code than yours" in run(lab, "xhate run demo --plan")
    run(lab, "ray up --yes --disable-usage-stats cluster.yaml")
    assert "other code" not in wait_for_three_fit_nodes(lab)
    for host in ("head", "one", "two"):
        assert (
            "# Changed." in (lab.root / host / "home/lab/xhate-ray/xhate_ray/errors.py").read_text()
        )
    assert run(lab, "ss -Hltn", "head").count(":5000") == 1


def test_a_folder_that_is_not_shared_is_refused_by_node(lab):
    said = run(lab, f"python experiments/full_grid.py {ONE_TRIAL} --out /tmp/mine", "head", code=2)
    assert f"node one ({ADDRESSES['one']}): it does not see the driver's /tmp/mine" in said


def test_ray_job_submit_runs_a_sweep(lab):
    sweep = f"python experiments/full_grid.py {ONE_TRIAL} --max-evaluations 2 --name job"
    said = run(
        lab, f"ray job submit --address http://127.0.0.1:8265 --working-dir . -- {sweep}", "head"
    )
    assert "1 of 1 steps done" in said
    assert len(published_steps(lab.root / "shared/results/job")) == 1


def test_a_sweep_outlives_the_login_that_started_it(lab):
    out = lab.root / "shared/results/login"
    sweep = f"python xhate-ray/experiments/full_grid.py {ONE_TRIAL} --name login --seeds 1 2 3 4"
    login = f"ssh -tt -o StrictHostKeyChecking=no head {shlex.quote(f'bash -ic {sweep!r}')}"
    session = start(lab, f"echo $$ >/tmp/login; exec {login}")
    wait_for(lambda: running(out))
    run(lab, "kill -9 $(cat /tmp/login)")
    finish(session, code=None)
    assert len(published_steps(out)) < 4
    wait_for(lambda: "4 of 4 steps done" in (out / "sweep.log").read_text(), 600)


def test_the_grid_runs_on_all_hosts_from_the_laptop_and_survives_a_lost_worker(lab):
    out = lab.root / "shared/results/full_grid"
    options = "--max-evaluations 15 --patience 15 --checkpoint-minutes 0.005 --dropout 0.1"
    sweep = start(lab, f"python experiments/full_grid.py {TINY} {options}")

    def hosts():
        return {json.loads(file.read_text())["host"] for file in out.glob("[cmf]*/*/step.json")}

    def two_has_just_begun():
        return any(
            r["host"] == "two" and 0 < r["latest"].get("update", 0) < 40 for r in running(out)
        )

    wait_for(lambda: hosts() == {"head", "one", "two"} and two_has_just_begun(), 600)
    lab.pull_plug("two")
    said = finish(sweep)
    assert "on two: its worker died. It will resume." in said
    assert "22 of 22 steps done" in said
    assert len(published_steps(out)) == 22
    assert not (lab.root / "laptop/home/lab/checkout/results").exists()


QUERY = """
import json, mlflow
client = mlflow.MlflowClient("http://127.0.0.1:5000")
(found,) = client.search_experiments(filter_string="name LIKE 'full_grid-%'")
runs = client.search_runs([found.experiment_id])
print(json.dumps([(r.data.tags["folder"], r.info.status) for r in runs if "folder" in r.data.tags]))
"""


def test_mlflow_shows_one_finished_run_a_step_through_ray_attach(lab):
    ours, theirs = pty.openpty()
    terminal = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    attach = lab.start("laptop", f"{ON_LAPTOP} ray attach cluster.yaml -p 5000", **terminal)
    wait_for(lambda: ":5000" in run(lab, "sleep 1; ss -Hltn"))
    said = run(lab, f"MLFLOW_DISABLE_TELEMETRY=true python -c {shlex.quote(QUERY)}")
    steps = published_steps(lab.root / "shared/results/full_grid")
    assert sorted(json.loads(said.splitlines()[-1])) == [[s, "FINISHED"] for s in sorted(steps)]
    os.write(ours, b"exit\n")
    attach.wait(60)


def test_ray_down_stops_ray_and_later_commands_run_here(lab):
    def runs_ray(host):
        return "raylet" in run(lab, "sleep 1; ps -e -o stat=,comm= | grep -v ^Z", host)

    run(lab, "ray down --yes cluster.yaml")
    assert not runs_ray("head")
    wait_for(lambda: not runs_ray("one"))  # Ray stops the head alone, and workers then give up.
    assert "Submitting" not in run(lab, "xhate run demo --plan")
    run(lab, "bash deploy/node.sh stop-mlflow", "head")
    wait_for(lambda: ":5000" not in run(lab, "sleep 1; ss -Hltn", "head"), 30)
