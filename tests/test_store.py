import shutil

import pytest

from xhate_ray import XhateError
from xhate_ray.store import lock
from xhate_ray.store.folder import ResultsFolder
from xhate_ray.store.workbench import Workbench, recover


@pytest.fixture
def target(tmp_path):
    return tmp_path / "steps" / "step"


@pytest.fixture
def bench(tmp_path, target):
    return Workbench(tmp_path / "work", target)


def publish(bench, content, replace=False):
    with bench.publishing(replace) as staging:
        (staging / "result").write_text(content)


def test_a_step_appears_whole_or_not_at_all(bench, target):
    with pytest.raises(TypeError):
        publish(bench, None)
    assert not target.exists()
    publish(bench, "first")
    assert [path.name for path in target.iterdir()] == ["result"]


def test_a_finished_step_is_replaced_only_on_request(bench, target):
    publish(bench, "first")
    publish(bench, "second")
    assert (target / "result").read_text() == "first"
    publish(bench, "third", replace=True)
    assert [path.read_text() for path in target.parent.glob("*/result")] == ["third"]


def test_a_kill_in_the_middle_of_replacing_loses_nothing(bench, target):
    publish(bench, "first")
    target.rename(target.with_name("step.replaced"))
    recover(target.parent)
    assert (target / "result").read_text() == "first"
    shutil.copytree(target, target.with_name("step.replaced"))
    recover(target.parent)
    assert list(target.parent.iterdir()) == [target]


def test_a_worker_given_up_for_lost_cannot_publish_half_a_step(bench, target):
    def wake_after_the_successor_began():
        with bench.publishing() as staging:
            (staging / "first half").touch()
            successor = bench.publishing()
            successor.__enter__()
            staging.mkdir()
            (staging / "second half").touch()

    with pytest.raises(FileNotFoundError):
        wake_after_the_successor_began()
    assert not target.exists()


def test_the_lock_has_one_holder_and_names_it(tmp_path):
    path = tmp_path / "lock"
    with lock.hold(path, pytest.fail):
        assert lock.holder(path).startswith("process ")
        with pytest.raises(ZeroDivisionError), lock.hold(path, lambda: 1 / 0):
            pass
    assert lock.holder(path) is None


def test_a_folder_that_is_not_ours_or_is_newer_is_left_alone(tmp_path):
    (tmp_path / "data").mkdir()
    with pytest.raises(XhateError, match="is no results folder"):
        ResultsFolder(tmp_path)
    (tmp_path / "format.json").write_text('{"format": 99, "id": "x"}')
    with pytest.raises(XhateError, match="has format 99"):
        ResultsFolder(tmp_path)
    (tmp_path / "format.json").write_text("{")
    with pytest.raises(XhateError, match=r"format\.json is damaged"):
        ResultsFolder(tmp_path)
