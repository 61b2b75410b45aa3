"""A tiny quick model that several files share."""

import shutil
from pathlib import Path

import pytest

from tests.sweeps import run_once
from xhate_ray.export.choice import choose
from xhate_ray.export.saving import save
from xhate_ray.report.scores.results import Results


@pytest.fixture(scope="session")
def quick_results(quick, tmp_path_factory):
    return Results(run_once(quick, out=tmp_path_factory.mktemp("tiers") / "out")[0].folder)


@pytest.fixture(scope="session")
def _exported(quick_results):
    save(quick_results, choose(quick_results, {}, None), quick_results.folder.path.parent / "model")
    return quick_results.folder.path.parent / "model"


@pytest.fixture
def model(_exported):
    return shutil.copytree(_exported, Path("model"))
