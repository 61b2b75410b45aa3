import shutil

import pytest

from xhate_ray import XhateError
from xhate_ray.files.staging import Staging, recover
from xhate_ray.store import lock
from xhate_ray.store.folder import ResultsFolder


@pytest.fixture
def target(tmp_path):
    return tmp_path / "steps" / "step"


@pytest.fixture
def staging(tmp_path, target):
    return Staging(tmp_path / "work", target)


def publish(staging, content, replace=False):
    with staging.publishing(replace) as scratch:
        (scratch / "result").write_text(content)


def test_a_step_appears_whole_or_not_at_all(staging, target):
    with pytest.raises(TypeError):
        publish(staging, None)
    assert not target.exists()
    publish(staging, "first")
    assert [path.name for path in target.iterdir()] == ["result"]


def test_a_finished_step_is_replaced_only_on_request(staging, target):
    publish(staging, "first")
    publish(staging, "second")
    assert (target / "result").read_text() == "first"
    publish(staging, "third", replace=True)
    assert [path.read_text() for path in target.parent.glob("*/result")] == ["third"]


def test_a_kill_in_the_middle_of_replacing_loses_nothing(staging, target):
    publish(staging, "first")
    target.rename(target.with_name("step.replaced"))
    recover(target.parent)
    assert (target / "result").read_text() == "first"
    shutil.copytree(target, target.with_name("step.replaced"))
    recover(target.parent)
    assert list(target.parent.iterdir()) == [target]


def test_a_worker_given_up_for_lost_cannot_publish_half_a_step(staging, target):
    def wake_after_the_successor_began():
        with staging.publishing() as scratch:
            (scratch / "first half").touch()
            successor = staging.publishing()
            successor.__enter__()
            scratch.mkdir()
            (scratch / "second half").touch()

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
