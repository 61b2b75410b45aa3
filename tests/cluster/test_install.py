"""Each node gets the torch that it can run. The real scripts and pip install empty wheels."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pip
import pytest

from tests.helpers import PROJECT

pytestmark = pytest.mark.slow

NVIDIA_SMI = """#!/bin/sh
case $1 in
*driver_version) for card in $CARDS; do echo $DRIVER; done ;;
*compute_cap) for card in $CARDS; do echo $card; done ;;
esac
test -n "$CARDS"
"""
# Putting pip into each new environment would take seconds, so they borrow this one's.
PYTHON = f"""#!/bin/sh
test "$2" = venv || exec {os.path.realpath(sys.executable)} "$@"
{os.path.realpath(sys.executable)} -m venv --without-pip "$3"
ln -s {Path(pip.__file__).parent} "$3"/lib/python*/site-packages/
ln -s python "$3/bin/pip"
"""
BACKEND = """
import shutil
def build_editable(folder, *arguments, **keywords):
    return shutil.copy("../wheels/project-1-py3-none-any.whl", folder).rpartition("/")[2]
"""


@pytest.fixture
def on_node(tmp_path):
    shutil.copytree(PROJECT / "deploy", tmp_path / "project/deploy")
    (programs := tmp_path / "bin").mkdir()
    scripts = {"nvidia-smi": NVIDIA_SMI, "hostname": "#!/bin/sh\necho $NODE", "a-python": PYTHON}
    for name, script in scripts.items():
        (programs / name).write_text(script)
        (programs / name).chmod(0o755)

    def run(command, node="node", driver="", cards=""):
        environment = {"PATH": f"{programs}:{os.defpath}", "HOME": str(tmp_path)}
        environment |= {"NODE": node, "DRIVER": driver, "CARDS": cards}
        environment |= {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(tmp_path / "wheels")}
        environment |= {"PYTHON": "a-python"}
        words = ["bash", "-ec", command]
        ended = subprocess.run(words, env=environment, capture_output=True, text=True)
        assert ended.returncode == 0, ended.stderr
        return ended.stdout.strip().rpartition("\n")[2], ended.stderr

    return run


@pytest.fixture
def _wheels(on_node, tmp_path):
    (tmp_path / "wheels").mkdir()
    versions = [("torch", f"2.13.0{build}", "") for build in ("", "+cpu", "+cu126")]
    for name, version, more in [*versions, ("project", "1", "Requires-Dist: torch\n")]:
        with zipfile.ZipFile(tmp_path / f"wheels/{name}-{version}-py3-none-any.whl", "w") as wheel:
            info = f"{name}-{version}.dist-info"
            about = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{more}"
            wheel.writestr(f"{info}/METADATA", about)
            wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
            wheel.writestr(f"{info}/RECORD", "")
    project = tmp_path / "project"
    (project / "constraints.txt").write_text("torch==2.13.0\n")
    (project / "backend.py").write_text(BACKEND)
    (project / "pyproject.toml").write_text(
        '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
    )


ITS_TORCH = "python -c \"from importlib.metadata import version; print(version('torch'))\""


@pytest.mark.parametrize(
    ("driver", "cards", "build", "advice"),
    [
        ("580.65.06", "9.0 9.0", "cu130", ""),
        ("590.1", "12.0 3.5", "cu130", ""),
        ("580.65.06", "7.0", "cu126", ""),
        ("580.65.06", "8.0 6.1", "cu126", ""),
        ("535.104.05", "8.0", "cu126", ""),
        ("570.86", "10.0", "cu129", ""),
        ("470.82", "7.0", "cpu", "driver 525 or newer"),
        ("535.1", "3.7", "cpu", "older than any that torch serves"),
        ("", "", "cpu", "driver 580 or newer"),
    ],
)
def test_the_build_follows_the_driver_and_the_cards(on_node, driver, cards, build, advice):
    found, said = on_node("bash project/deploy/torch-build.sh", driver=driver, cards=cards)
    assert found == build
    assert advice in said
    assert bool(said) == bool(advice)


def test_the_builds_serve_the_cards_that_the_script_takes_them_to():
    from torch.cuda import PYTORCH_RELEASES_CODE_CC

    served = {cuda: by_cpu["x86_64"] for cuda, by_cpu in PYTORCH_RELEASES_CODE_CC.items()}
    assert (min(served["12.6"]), max(served["12.6"])) == (50, 90)
    assert min(served["13.0"]) == 75
    assert {100, 120} <= served["12.9"]


@pytest.mark.usefixtures("_wheels")
def test_a_cpu_build_is_replaced_once_there_is_a_gpu_and_never_the_other_way(on_node):
    install = f"bash project/deploy/install.sh venv; venv/bin/{ITS_TORCH}"
    assert on_node(install)[0] == "2.13.0+cpu"
    assert on_node(install, driver="580.1", cards="9.0")[0] == "2.13.0"
    assert on_node(install)[0] == "2.13.0"


@pytest.mark.usefixtures("_wheels")
def test_nodes_that_share_a_home_keep_their_own_builds(on_node):
    install = "bash project/deploy/node.sh install $HOME"
    on_node(install, "head")
    on_node(install, "volta", driver="580.1", cards="7.0")
    on_node(install, "other-volta", driver="535.1", cards="7.0")
    builds = {"head": "+cpu", "volta": "+cu126", "other-volta": "+cu126", "login": "+cpu"}
    for node, build in builds.items():
        assert on_node(f". ~/.xhate-ray/env; {ITS_TORCH}", node)[0] == f"2.13.0{build}"
