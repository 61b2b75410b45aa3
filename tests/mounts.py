"""A stand-in for NFS: mounts of one folder, each of which remembers what it has looked up."""

import shutil
import subprocess
from contextlib import contextmanager

import pytest

LIKE_NFS = "negative_timeout=60,entry_timeout=60,attr_timeout=3"


@contextmanager
def caching_mount(source, place):
    place.mkdir()
    words = ["bindfs", "--no-allow-other", "-o", LIKE_NFS, source, place]
    if not shutil.which("bindfs") or subprocess.run(words).returncode:
        pytest.skip("a caching mount needs bindfs, and leave to use FUSE")
    try:
        yield place
    finally:
        subprocess.run(["fusermount", "-uz", place], check=True)
