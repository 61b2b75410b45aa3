"""Other processes: starting, finding and awaiting them. Ray's workers import this too."""

import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import psutil


@contextmanager
def started(*words, log, **arguments):
    """A Python command in the background. It and its children are gone afterwards."""
    with open(log, "a") as output:
        words = [sys.executable, *map(str, words)]
        arguments = {"stdout": output, "stderr": output, "stdin": subprocess.DEVNULL} | arguments
        process = psutil.Popen(words, start_new_session=True, **arguments)
    try:
        yield process
    finally:
        with suppress(psutil.NoSuchProcess):
            kill([*process.children(recursive=True), process])
        process.wait()


def kill(processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def trial_processes(driver):
    found = []
    for child in driver.children(recursive=True):
        with suppress(psutil.Error):
            if "".join(child.cmdline()).startswith("ray::ImplicitFunc"):
                found.append(child)
    return found


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.1)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]
