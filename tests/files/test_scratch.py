"""Scratch folders beside an export."""

import os
import signal
import subprocess
import sys
from pathlib import Path

from xhate_ray.files.scratch import scratch_folder

WRITER = """
from pathlib import Path
from xhate_ray.files.scratch import scratch_folder
with scratch_folder(Path()) as scratch:
    (scratch / "weights").touch()
    print(flush=True)
    input()
"""


def test_a_killed_commands_folder_is_removed_by_the_next_but_a_running_ones_stays():
    Path(".mine").mkdir()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", WRITER], **pipes) as writer:
        writer.stdout.readline()
        with scratch_folder(Path()):
            assert len([*Path().glob("*/*/weights")]) == 1
        writer.send_signal(signal.SIGKILL)
    assert len(os.listdir()) == 2
    with scratch_folder(Path()):
        assert not [*Path().glob("*/*/weights")]
    assert os.listdir() == [".mine"]
