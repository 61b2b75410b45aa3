"""Where a results folder's MLflow runs go, and a client that gives up quickly."""

import logging
import os
import re
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from xhate_ray.errors import XhateError, first_line
from xhate_ray.files import keep_aside, replacing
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
DATABASE, _ARTIFACTS = "mlflow.db", "mlflow-artifacts"
UNITY_CATALOG = "databricks-uc"
_ID_CHARACTERS = 6


def database(folder: ResultsFolder) -> Path:
    return folder.path / DATABASE


def artifacts(folder: ResultsFolder) -> Path:
    return folder.path / _ARTIFACTS


def users_uri() -> str | None:
    return os.environ.get("MLFLOW_TRACKING_URI") or None


def sqlite_uri(path: Path) -> str:
    return f"sqlite:///{quote(str(path))}"


def shown(uri: str) -> str:
    """Return the URI without any user name and password, so that it can be printed."""
    return re.sub(r"//[^/@]*@", "//", uri)


def experiment_name(folder: ResultsFolder) -> str:
    """Return the folder's name and part of its id, as folders of one name may share a server."""
    return in_users_home(f"{folder.path.name}-{folder.id[:_ID_CHARACTERS]}")


def in_users_home(name: str) -> str:
    uri = users_uri()
    return f"{_databricks_home(uri)}/{name}" if uri and is_databricks(uri) else name


def is_databricks(uri: str) -> bool:
    return uri.partition("://")[0] == "databricks"


@cache
def _databricks_home(uri: str) -> str:
    """Return the user's Databricks folder. There, an experiment's name is a path in a folder."""
    from mlflow.utils.databricks_utils import get_databricks_host_creds
    from mlflow.utils.rest_utils import http_request_safe

    answer = http_request_safe(get_databricks_host_creds(uri), "/api/2.0/preview/scim/v2/Me", "GET")
    return f"/Users/{answer.json()['userName']}"


def client_for(uri: str) -> "MlflowClient":
    for name, value in DEFAULT_SETTINGS.items():
        os.environ.setdefault(name, value)
    from mlflow import MlflowClient

    # These libraries would log a traceback for each error that they also raise.
    for name in ("mlflow", "alembic", "sqlalchemy", "urllib3"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    return MlflowClient(uri, registry_uri=registry_uri(uri))


def registry_uri(uri: str) -> str:
    """Return the registry that goes with a tracking URI. On Databricks, it is Unity Catalog."""
    usual = uri.replace("databricks", UNITY_CATALOG, 1) if is_databricks(uri) else uri
    return os.environ.get("MLFLOW_REGISTRY_URI") or usual


def client(folder: ResultsFolder) -> "MlflowClient":
    uri = users_uri()
    return client_for(uri) if uri else own_client(folder)


def own_client(folder: ResultsFolder) -> "MlflowClient":
    if not database(folder).exists():
        # Making the tables takes seconds, and a half-made database would never open again.
        with replacing(database(folder)) as scratch:
            client_for(sqlite_uri(scratch)).search_experiments()
    _follow_move(folder)
    return client_for(sqlite_uri(database(folder)))


def _follow_move(folder: ResultsFolder) -> None:
    """Update MLflow's absolute artifact paths, so a copied folder never writes to the original.

    A folder under a new name keeps its runs, and the models that it has registered.
    """
    here = artifacts(folder).as_uri()
    with closing(sqlite3.connect(database(folder))) as connection, connection:
        elsewhere = connection.execute(
            "SELECT experiment_id, artifact_location FROM experiments "
            "WHERE artifact_location LIKE ? AND artifact_location != ?",
            (f"file:%/{artifacts(folder).name}", here),
        )
        for experiment, old in elsewhere.fetchall():
            connection.execute(
                "UPDATE experiments SET artifact_location = ? WHERE experiment_id = ?",
                (here, experiment),
            )
            connection.execute(
                "UPDATE runs SET artifact_uri = replace(artifact_uri, ?, ?) "
                "WHERE experiment_id = ?",
                (old, here, experiment),
            )
            connection.execute(
                "UPDATE model_versions SET source = replace(source, :old, :here), "
                "storage_location = replace(storage_location, :old, :here)",
                {"old": old, "here": here},
            )
        mark = folder.id[:_ID_CHARACTERS]
        connection.execute(
            "UPDATE OR IGNORE experiments SET name = ? WHERE experiment_id = "
            "(SELECT max(experiment_id) FROM experiments WHERE name LIKE ?)",
            (f"{folder.path.name}-{mark}", f"%-{mark}"),
        )


def open_experiment(client: "MlflowClient", home: Path, name: str) -> str:
    if found := client.get_experiment_by_name(name):
        if found.lifecycle_stage != "active":
            client.restore_experiment(found.experiment_id)
        return str(found.experiment_id)
    location = None if users_uri() else (home / _ARTIFACTS).as_uri()
    # Without this tag the UI opens on its page for traces, which is empty.
    kind = {"mlflow.experimentKind": "custom_model_development"}
    return str(client.create_experiment(name, location, kind))


def experiments_of(client: "MlflowClient", folder: ResultsFolder) -> list[Any]:
    """Return all of the folder's experiments, even deleted, set-aside and earlier-named ones."""
    from mlflow.entities import ViewType

    mark = f"-{folder.id[:_ID_CHARACTERS]}"
    search = partial(client.search_experiments, ViewType.ALL, filter_string=f"name LIKE '%{mark}%'")
    return [one for one in _pages(search) if re.search(rf"{mark}(-old-\d+)?$", one.name)]


def runs_in(client: "MlflowClient", experiment: str, deleted_too: bool = False) -> Iterator[Any]:
    from mlflow.entities import ViewType

    view = ViewType.ALL if deleted_too else ViewType.ACTIVE_ONLY
    return _pages(partial(client.search_runs, [experiment], run_view_type=view))


def _pages(search: Callable[..., Any]) -> Iterator[Any]:
    token = None
    while True:
        page = search(max_results=200, page_token=token)
        yield from page
        if not (token := page.token):
            return


def artifacts_of(client: "MlflowClient", run_id: str) -> Any:
    """Return a run's artifact repository. The client cannot delete files, and caches old paths."""
    from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository
    from mlflow.utils.uri import add_databricks_profile_info_to_artifact_uri

    uri, server = client.get_run(run_id).info.artifact_uri, client.tracking_uri
    return get_artifact_repository(add_databricks_profile_info_to_artifact_uri(uri, server), server)


def set_aside(folder: ResultsFolder) -> None:
    """Rename and delete the folder's experiment, so that the next mirror writes a new one."""
    if problem := server_problem():
        raise XhateError(problem)
    try:
        server = client(folder)
        old = server.get_experiment_by_name(experiment_name(folder))
        # Rename it first, since a deleted experiment still holds its name.
        if old and old.lifecycle_stage == "active":
            server.rename_experiment(old.experiment_id, f"{old.name}-old-{old.experiment_id}")
            server.delete_experiment(old.experiment_id)
    except Exception as error:
        if users_uri() or not database(folder).exists():
            raise XhateError(explain(error)) from error
        keep_aside(database(folder))  # It is damaged, or of another version of MLflow.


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
    cause = shown(first_line(text)[:300]).removesuffix(".")
    if isinstance(error, sqlite3.DatabaseError) and not isinstance(error, sqlite3.OperationalError):
        return f"The folder's MLflow database is damaged: {cause}. Run `xhate mirror --rebuild`."
    return f"{place} failed: {cause}."
