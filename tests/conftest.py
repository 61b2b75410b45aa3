"""Every test runs with a scratch home, and with Ray, MLflow and the hub kept off the network."""

import gc
import json
import os
import shutil
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings

import xhate_ray  # noqa: F401  Before any test imports torch, as in the product.

# Short, since Ray's sockets lie below it.
SCRATCH = Path(tempfile.mkdtemp(prefix="xt", dir="/tmp"))
# Handed down, because pytest's workers start from the environment as it is changed below.
USERS_ENVIRONMENT = json.loads(os.environ.setdefault("BEFORE_TESTS", json.dumps(dict(os.environ))))

# Without this file a Ray head asks the clouds' metadata addresses where it runs.
(SCRATCH / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
for name in ("RAY_ADDRESS", "MLFLOW_TRACKING_URI", "XHATE_SHARED", "HF_HUB_CACHE", "FORCE_COLOR"):
    os.environ.pop(name, None)
os.environ.update(
    HOME=str(SCRATCH),
    TMPDIR=str(SCRATCH),
    RAY_TMPDIR=str(SCRATCH),
    XDG_CACHE_HOME=str(SCRATCH / "cache"),
    HF_HOME=str(SCRATCH / "huggingface"),
    HF_HUB_OFFLINE="1",
    CUDA_VISIBLE_DEVICES="",
    OMP_NUM_THREADS="1",  # The test processes share the cores. A trial sets its own number.
    MLFLOW_DISABLE_TELEMETRY="true",
    RAY_USAGE_STATS_ENABLED="0",
    RAY_USAGE_STATS_REPORT_URL="http://127.0.0.1:9",
    RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",
)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """The longest files go first, so that no process is left alone with one at the end."""
    with_ray = {item.path for item in items if item.get_closest_marker("ray")}
    slow = {item.path for item in items if item.get_closest_marker("slow")}
    items.sort(key=lambda item: (item.path not in with_ray, item.path not in slow))


def pytest_unconfigure():
    shutil.rmtree(SCRATCH, ignore_errors=True)


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def _quick_collections():
    """Every trial collects garbage, and would walk all that earlier tests have imported."""
    gc.collect()
    gc.freeze()


@pytest.fixture
def one_cpu(monkeypatch):
    """A Ray that a command starts has one CPU. Each further worker would import torch again."""
    monkeypatch.setenv("RAY_OVERRIDE_RESOURCES", '{"CPU": 1}')


@pytest.fixture(scope="session", autouse=True)
def _spare_figures():
    """Drawing takes most of a small report's time, so only tests that ask for `figures` do it."""
    from xhate_ray.report import writing

    with pytest.MonkeyPatch.context() as patch:
        draw = writing._heat_maps
        patch.setattr(writing, "_heat_maps", lambda *_: {})
        yield draw


@pytest.fixture
def figures(_spare_figures, monkeypatch):
    monkeypatch.setattr("xhate_ray.report.writing._heat_maps", _spare_figures)


@pytest.fixture(scope="session")
def users_environment():
    return USERS_ENVIRONMENT


@pytest.fixture(scope="session")
def tiny_models(tmp_path_factory):
    from tests.tiny import KINDS, save_tiny_model

    root = tmp_path_factory.mktemp("models")
    return {kind: save_tiny_model(kind, root / f"tiny-{kind}") for kind in KINDS}


@pytest.fixture(scope="session")
def tiny(tiny_models):
    """An experiment that trains in a moment."""
    from xhate_ray import Experiment

    return Experiment(
        name="tiny",
        models=[tiny_models["xlm-roberta"]],
        train=["forum"],
        test=["forum", "reviews"],
        lr=[1e-4, 3e-3],
        batch_size=[16],
        max_tokens=32,
        max_evaluations=4,
        corpus=["tr=sample"],
        mlm_languages=["tr"],
        mlm_max_tokens=32,
        mlm_epochs=2,
        precision="fp32",
        cpus_per_trial=1,
        baseline=False,
    )


@pytest.fixture(scope="session")
def brief(tiny):
    """One trial of six updates, for a test that needs trained weights but not good ones."""
    return tiny.replace(lr=3e-3, max_evaluations=1)


@pytest.fixture(scope="session")
def quick(tiny_models):
    """The same for the quick recipe."""
    from xhate_ray import Experiment

    sets = {"train": ["forum"], "test": ["forum", "reviews"], "baseline": False}
    model = {"models": [tiny_models["xlm-roberta"]], "max_tokens": 32, "precision": "fp32"}
    return Experiment(name="quick", recipe="quick", cpus_per_trial=1, **sets, **model)


@pytest.fixture(scope="session")
def filtering(quick):
    """The same for the filter recipe."""
    return quick.replace(name="filter", recipe="filter", lr=1e-2, batch_size=16, epochs=15)


@pytest.fixture(scope="session")
def real_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real data sets are not beside the checkout")
    return folder


@pytest.fixture
def waits(monkeypatch):
    """The seconds that a download would have waited before each new try."""
    seconds = []
    clock = SimpleNamespace(sleep=seconds.append, time=time.time)
    monkeypatch.setattr("urllib3.util.retry.time", clock)
    return seconds
