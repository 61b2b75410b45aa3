"""Take back from MLflow any texts in runs that are not tagged as free of them.

They can stand in two places: among the summary's artifacts, and in a failure's message.
"""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

from xhate_ray import tracking
from xhate_ray.report.own_files import PAGE, clean_earlier_pages
from xhate_ray.store.folder import ResultsFolder
from xhate_ray.tracking.run_store import KEY, STATE, SUMMARY, WITHOUT_TEXTS, failure_tag

if TYPE_CHECKING:
    from mlflow import MlflowClient

TAKEN_BACK = "from-mlflow"

_TABLES = ("scores.csv", "comparisons.csv", "recipe_gains.csv", "report.md", "tables.tex")
_FIGURE = re.compile(r"figures/(domains|heads|systems|(languages|cross|mlm)-.*)\.png")


def take_back_texts(folder: ResultsFolder) -> None:
    """Remove texts from the folder's own MLflow database, and from the user's server."""
    for copy in tracking.artifacts(folder).glob(f"*/artifacts/{PAGE}"):
        clean_earlier_pages(copy.parent)  # Artifacts remain even if their database is gone.
    if tracking.database(folder).exists() and _clean(tracking.own_client(folder), folder):
        with closing(sqlite3.connect(tracking.database(folder))) as database:
            database.execute("VACUUM")  # A replaced value stays in the file's free pages.
    uri = tracking.users_uri()
    if uri and not tracking.is_databricks(uri):  # Only tagged runs have ever reached it.
        _clean(tracking.client(folder), folder)


def _clean(client: "MlflowClient", folder: ResultsFolder) -> bool:
    """Remove texts, and say whether any were found. Deleted runs are restored only meanwhile."""
    changed = False
    for experiment in tracking.experiments_of(client, folder):
        identity = experiment.experiment_id
        runs = [run for run in tracking.runs_in(client, identity, True) if _may_hold_texts(run)]
        if not runs:
            continue
        changed = True
        with ExitStack() as afterwards:
            if experiment.lifecycle_stage != "active":
                client.restore_experiment(identity)
                afterwards.callback(client.delete_experiment, identity)
            for run in runs:
                if run.info.lifecycle_stage != "active":
                    client.restore_run(run.info.run_id)
                    afterwards.callback(client.delete_run, run.info.run_id)
                _clean_run(client, run, folder)
    return changed


def _may_hold_texts(run: Any) -> bool:
    tags = run.data.tags
    if tags.get(KEY) == SUMMARY:
        return not tags.get(STATE, "").startswith(WITHOUT_TEXTS)
    return KEY in tags and "error" in tags and tags["error"] != failure_tag(tags["error"])


def _clean_run(client: "MlflowClient", run: Any, folder: ResultsFolder) -> None:
    run_id = run.info.run_id
    if run.data.tags[KEY] != SUMMARY:
        client.set_tag(run_id, "error", failure_tag(run.data.tags["error"]))
        return
    repository = tracking.artifacts_of(client, run_id)
    for name in list(_files(repository)):
        if name in _TABLES or _FIGURE.fullmatch(name):
            continue
        if not (name == PAGE or (name.startswith(".") and name.endswith(PAGE))):
            # All that lay in report/ was sent. This is a user's file, and may be its last copy.
            place = Path(folder.path, TAKEN_BACK, run_id)
            place.mkdir(parents=True, exist_ok=True)
            repository.download_artifacts(name, str(place))
        repository.delete_artifacts(name)
    client.set_tag(run_id, STATE, WITHOUT_TEXTS)


def _files(repository: Any, path: str | None = None) -> Iterator[str]:
    for entry in repository.list_artifacts(path):
        if entry.is_dir:
            yield from _files(repository, entry.path)
        else:
            yield entry.path
