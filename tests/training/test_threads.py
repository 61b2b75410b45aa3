import os
import subprocess
import sys

import pytest

from xhate_ray.process import threads

SETTINGS = "GOMP_SPINCOUNT", "OMP_WAIT_POLICY"


@pytest.mark.slow
def test_torchs_openmp_takes_our_short_wait():
    plain = {name: value for name, value in os.environ.items() if name not in SETTINGS}
    words = [sys.executable, "-c", "import xhate_ray, torch"]
    ended = subprocess.run(words, env=plain | {"OMP_DISPLAY_ENV": "verbose"}, capture_output=True)
    assert f"GOMP_SPINCOUNT = '{threads.SPINS}'" in ended.stderr.decode()


@pytest.mark.parametrize("own", [{"GOMP_SPINCOUNT": "7"}, {"OMP_WAIT_POLICY": "ACTIVE"}])
def test_a_users_own_setting_stands(own, monkeypatch):
    for name in SETTINGS:
        monkeypatch.delenv(name, raising=False)
    for name, value in own.items():
        monkeypatch.setenv(name, value)
    threads.spin_briefly()
    assert {name: os.environ[name] for name in SETTINGS if name in os.environ} == own
