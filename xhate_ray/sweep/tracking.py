"""Where a results folder's MLflow runs go, and a client that gives up quickly."""

import logging
import os
import re
import shutil
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

from xhate_ray.errors import XhateError
from xhate_ray.files import replacing
from xhate_ray.store.folder import ResultsFolder

if TYPE_CHECKING:
    from mlflow import MlflowClient

DEFAULT_SETTINGS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    # By default a dead server blocks each call for minutes.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "20",
}


def database(folder: ResultsFolder) -> Path:
    return folder.path / "mlflow.db"


def artifacts(folder: ResultsFolder) -> Path:
    return folder.path / "mlflow-artifacts"


def users_uri() -> str | None:
    return os.environ.get("MLFLOW_TRACKING_URI") or None


def sqlite_uri(path: Path) -> str:
    return f"sqlite:///{quote(str(path))}"


def shown(uri: str) -> str:
    """Without the password that it may hold."""
    return re.sub(r"//[^/@]*@", "//", uri)


def experiment_name(folder: ResultsFolder) -> str:
    """Two folders of one name may share a server."""
    return f"{folder.path.name}-{folder.id[:6]}"


def client_for(uri: str) -> "MlflowClient":
    for name, value in DEFAULT_SETTINGS.items():
        os.environ.setdefault(name, value)
    from mlflow import MlflowClient

    # They would log a traceback for each error that they also raise.
    for name in ("mlflow", "alembic", "sqlalchemy", "urllib3"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    return MlflowClient(uri)


def client(folder: ResultsFolder) -> "MlflowClient":
    if uri := users_uri():
        return client_for(uri)
    if not database(folder).exists():
        # Making the tables takes seconds, and a half-made database would never open again.
        with replacing(database(folder)) as partial:
            client_for(sqlite_uri(partial)).search_experiments()
    return client_for(sqlite_uri(database(folder)))


def forget(folder: ResultsFolder) -> None:
    """Remove the folder's runs, so that the next mirror writes them anew."""
    if not users_uri():
        database(folder).unlink(missing_ok=True)
        shutil.rmtree(artifacts(folder), ignore_errors=True)
        return
    if problem := server_problem():
        raise XhateError(problem)
    server = client(folder)
    old = server.get_experiment_by_name(experiment_name(folder))
    if old and old.lifecycle_stage == "active":  # Once deleted, it would keep its name for good.
        server.rename_experiment(old.experiment_id, f"{old.name}-old-{old.experiment_id}")
        server.delete_experiment(old.experiment_id)


def server_problem() -> str | None:
    """Try the user's server with a real call: its /health answers even where all else is 403."""
    if not (uri := users_uri()):
        return None
    try:
        client_for(uri).search_experiments(max_results=1)
    except Exception as error:
        return explain(error)
    return None


def explain(error: Exception) -> str:
    text = str(error)
    place = f"MLflow at {shown(uri)}" if (uri := users_uri()) else "The folder's MLflow database"
    if "Invalid Host" in text:
        return f"{place} refuses this host name. Start it with --allowed-hosts NAME:PORT."
    if "Max retries exceeded" in text or "timeout" in text or "Connection aborted" in text:
        return f"{place} does not answer. Start it, or correct MLFLOW_TRACKING_URI."
    return f"{place} failed: {shown(text.strip().partition(chr(10))[0][:300])}"
