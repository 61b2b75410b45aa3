"""A driver and two workers, each behind a mount of its own that caches as NFS does."""

import time
from contextlib import ExitStack
from dataclasses import replace

import pytest

from tests.mounts import caching_mount
from tests.sweeps import order_for, settled
from xhate_ray.cluster import checks
from xhate_ray.files import shared_disk
from xhate_ray.store import lock
from xhate_ray.store.folder import RECORD, ResultsFolder
from xhate_ray.worker import execute


@pytest.fixture
def hosts(tmp_path, monkeypatch):
    monkeypatch.setattr(shared_disk, "_LONGEST_CACHING_SECONDS", 0)  # Nothing may need to wait.
    (server := tmp_path / "server").mkdir()
    with ExitStack() as stack:
        yield [stack.enter_context(caching_mount(server, tmp_path / name)) for name in "abc"]


def look_too_early(hosts, preparation):
    """As any program on a host may, such as `ls`."""
    for host in hosts:
        folder = ResultsFolder(host / "out")
        for step in preparation.plan.steps:
            for name in (RECORD, "weights.safetensors", "predictions/reviews.en.test.npy"):
                (folder.of(step) / name).exists()


def run_on_workers(hosts, experiment, **settings):
    preparation = settled(experiment, out=hosts[0] / "out", **settings)
    jobs = []
    while preparation.backlog.queue.peek():
        look_too_early(hosts, preparation)
        jobs.append(preparation.backlog.queue.take())
        worker = hosts[1 + len(jobs) % 2]
        execute(replace(order_for(preparation, jobs[-1]), out=worker / "out"), lambda point: None)
        preparation.backlog.finish(jobs[-1])
    return preparation, [job.action for job in jobs]


def test_the_mounts_do_remember_that_a_name_was_absent(hosts):
    assert not (hosts[0] / "a/b").exists()
    (hosts[1] / "a/b").mkdir(parents=True)
    assert not (hosts[0] / "a/b").exists()
    assert shared_disk.exists(hosts[0] / "a/b")
    assert not shared_disk.exists(hosts[0] / "a/c")
    assert [path.name for path in (hosts[1] / "a").iterdir()] == ["b"]


def test_steps_parents_weights_and_later_predictions_are_seen_across_hosts(hosts, tiny):
    small = tiny.replace(mlm=["filt"], test=["forum"], max_evaluations=1, mlm_epochs=1)
    preparation, actions = run_on_workers(hosts, small)
    assert actions == ["train"] * 4
    (weights,) = (hosts[0].parent / "server").glob("out/finetunes/*/weights.safetensors")

    assert run_on_workers(hosts, small, test=["forum", "reviews"])[1] == ["predict"]
    preparation.folder.path.joinpath(*weights.parts[-3:]).unlink()
    assert run_on_workers(hosts, small, test=["forum", "reviews"])[1] == ["retrain"]
    assert weights.exists()
    assert run_on_workers(hosts[::-1], small, test=["forum", "reviews"])[1] == []


def test_a_step_that_comes_back_to_a_host_finds_anothers_checkpoint(hosts, tiny):
    step = settled(tiny, out=hosts[0] / "out").backlog.queue.take().step
    here, there = (ResultsFolder(host / "out").staging(step) for host in hosts[1:])
    here.checkpoint.parent.mkdir(parents=True)
    assert not here.checkpoint.exists()
    there.checkpoint.write_text("later")
    with here.publishing():
        assert here.checkpoint.read_text() == "later"


def test_a_node_sees_the_token_in_a_folder_that_it_had_looked_for(hosts):
    assert not (hosts[1] / "out").exists()
    (hosts[0] / "out").mkdir()
    with checks.expecting(hosts[0] / "out", [], []) as expected:
        token = hosts[1] / "out" / expected.token.name
        assert checks.problems_here(replace(expected, token=token)) == []


def test_the_lock_holds_across_hosts_that_do_not_share_locks(hosts, monkeypatch):
    assert lock.holder(hosts[1] / "lock") is None
    with lock.hold(hosts[0] / "lock", pytest.fail):
        monkeypatch.setattr("socket.gethostname", lambda: "another")
        assert lock.holder(hosts[1] / "lock").startswith("process ")
        with pytest.raises(ZeroDivisionError), lock.hold(hosts[1] / "lock", lambda: 1 / 0):
            pass
    assert lock.holder(hosts[1] / "lock") is None
    (hosts[0] / "lock").write_text(f"process 1 on a-dead-host\n{time.time() - 61:.0f}")
    with lock.hold(hosts[1] / "lock", pytest.fail):
        pass
