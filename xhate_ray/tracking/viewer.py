"""Serve a results folder's MLflow database, on loopback alone."""

import os
import socket
import subprocess
import sys
import time
from contextlib import suppress

import psutil

from xhate_ray import tracking
from xhate_ray.errors import XhateError
from xhate_ray.process.environment import environment
from xhate_ray.schedule.display import Display
from xhate_ray.store.folder import ResultsFolder
from xhate_ray.tracking.mirror import mirror_folder
from xhate_ray.tracking.privacy import take_back_texts

_HOST = "127.0.0.1"


def serve(folder: ResultsFolder, port: int, display: Display) -> int:
    """Run MLflow's server on the folder's database until Ctrl-C, and return the exit code."""
    if not 0 < port < 2**16 or _listens(port):
        raise XhateError(f"port {port} is not free. Name another with --port.")
    log = folder.path / "mlflow-server.log"
    with environment({"MLFLOW_TRACKING_URI": ""}), log.open("a") as output:
        if not tracking.database(folder).exists():
            mirror_folder(folder, rebuild=False)
        try:
            take_back_texts(folder)
            tracking.client(folder).search_experiments(max_results=1)
        except Exception as error:  # MLflow raises its database library's errors too.
            raise XhateError(tracking.explain(error)) from error
        # One worker and no job runner: 0.4 GB instead of 2.5.
        server = subprocess.Popen(
            [
                *(sys.executable, "-m", "mlflow", "server", "--workers", "1"),
                *("--app-name", "xhate"),
                *("--host", _HOST, "--port", str(port), "--uvicorn-opts", "--log-level warning"),
                *("--backend-store-uri", tracking.sqlite_uri(tracking.database(folder))),
                *("--artifacts-destination", str(tracking.artifacts(folder))),
            ],
            env={"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", **os.environ},
            stdout=output,
            stderr=output,
        )
    try:
        while server.poll() is None and not _listens(port):
            time.sleep(0.2)
        if server.poll() is None:
            display.say(f"MLflow is at http://{_HOST}:{port}  (Ctrl-C stops it)")
        server.wait()
        raise XhateError(f"the MLflow server has stopped. See {log}.")
    except KeyboardInterrupt:
        return 0
    finally:
        with suppress(psutil.NoSuchProcess):  # `mlflow server` does not pass signals on.
            for process in psutil.Process(server.pid).children(recursive=True):
                process.terminate()
        server.terminate()


def _listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((_HOST, port)) == 0
