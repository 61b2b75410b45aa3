"""Put an export into MLflow's model registry."""

import re
import warnings
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

from xhate_ray import tracking
from xhate_ray.errors import XhateError
from xhate_ray.files.scratch import scratch_folder
from xhate_ray.predicting.exports import Export
from xhate_ray.predicting.manifest import EXACT
from xhate_ray.predicting.policy_file import update_card
from xhate_ray.store.folder import ResultsFolder

if TYPE_CHECKING:
    from mlflow import MlflowClient

_NAME = re.compile(r"\w[\w .-]{0,199}")
_NAME_IN_CATALOG = re.compile(r"[\w-]+\.[\w-]+\.[\w-]+")
_PACKAGE = Path(__file__).parents[1]
_STORAGE_LIBRARIES = ("boto3", "azure-storage-file-datalake", "google-cloud-storage")
_NOT_FOR_PREDICTING = {"ray", "optuna", "datasets", "matplotlib", "fastapi", "uvicorn"}


def check_registry(name: str) -> None:
    """Refuse a bad name or an unusable server. This runs before the export is written."""
    if not _NAME.fullmatch(name):
        raise XhateError(f'"{name}" is no name for a model. Use letters, digits, - and _.')
    in_catalog = tracking.registry_uri(tracking.users_uri() or "").startswith(
        tracking.UNITY_CATALOG
    )
    if in_catalog and not _NAME_IN_CATALOG.fullmatch(name):
        raise XhateError(
            f'Unity Catalog wants CATALOG.SCHEMA.NAME without spaces, not "{name}". '
            "For the workspace's legacy registry, set MLFLOW_REGISTRY_URI=databricks."
        )
    if in_catalog and not any(map(_is_installed, _STORAGE_LIBRARIES)):
        # Without them, MLflow may fail only after it has made the version.
        raise XhateError(
            "Unity Catalog needs a library to upload to your cloud's storage. "
            "Run pip install 'mlflow[databricks]'."
        )
    if problem := tracking.server_problem():
        raise XhateError(problem)


def _is_installed(distribution: str) -> bool:
    return any(metadata.distributions(name=distribution))


def register(export: Export, name: str, folder: ResultsFolder | None) -> str:
    """Register an export, and say where it is. Without a folder, MLflow's own default serves."""
    home = folder.path if folder else Path.cwd()
    try:
        if folder:
            client, prefix = tracking.client(folder), tracking.experiment_name(folder)
        else:
            uri = tracking.users_uri() or tracking.sqlite_uri(home / tracking.DATABASE)
            client, prefix = tracking.client_for(uri), tracking.in_users_home("xhate")
        _create_model(client, name)  # A registry that refuses does so before the upload.
        # Models have an experiment of their own, so that rebuilding a sweep's runs deletes none.
        experiment = tracking.open_experiment(client, home, f"{prefix}-models")
        run_id = client.create_run(experiment, run_name=name).info.run_id
        # Beside the export, since the system's temporary folder may be too small for a model.
        with scratch_folder(export.folder.parent) as scratch:
            _save_flavour(export, scratch / "model")
            tracking.artifacts_of(client, run_id).log_artifacts(f"{scratch}/model", "model")
        client.set_terminated(run_id)
        source = f"{client.get_run(run_id).info.artifact_uri}/model"
        version = client.create_model_version(name, source, run_id).version
    except Exception as error:  # MLflow raises its libraries' errors too.
        cause = tracking.explain(error)
        raise XhateError(f"{cause} The export itself is in {export.folder}.") from error
    uri = tracking.shown(client.tracking_uri)
    return f"It is models:/{name}/{version}, with MLFLOW_TRACKING_URI={uri}"


def _create_model(client: "MlflowClient", name: str) -> None:
    """Create the registered model unless it exists. Unity Catalog cannot be searched by name."""
    from mlflow.exceptions import MlflowException

    try:
        client.get_registered_model(name)
    except MlflowException as error:
        if error.error_code not in ("RESOURCE_DOES_NOT_EXIST", "NOT_FOUND"):
            raise
        client.create_registered_model(name)


def _save_flavour(export: Export, target: Path) -> None:
    from mlflow import pyfunc
    from mlflow.models import ModelSignature
    from mlflow.types import ColSpec, DataType, ParamSchema, ParamSpec, Schema
    from mlflow.types.schema import Array, Map

    columns: dict[str, Any] = {
        "probability": "double",
        "abusive": "boolean",
        "windows": "long",
        "language": "string",
        "sentence_start": "long",
        "sentence_end": "long",
        "quoted": "boolean",
        "kinds": Map(DataType.double),
        "likely_kinds": Array(DataType.string),
        "untaught_language": "string",
        "action": "string",
        "list_entry": "string",
    }
    signature = ModelSignature(
        # With an input schema, MLflow would keep only a frame's first column, or only named ones.
        None,
        Schema([ColSpec(kind, name, required=name == "windows") for name, kind in columns.items()]),
        ParamSchema([ParamSpec("language", "string", "")]),
    )
    warnings.filterwarnings("ignore", module="mlflow")  # An input example would be a text.
    pyfunc.save_model(
        str(target),
        python_model=str(Path(__file__).with_name("registered_model.py")),
        artifacts={"export": str(export.folder)},
        signature=signature,
        # The package travels with it. Asked for by name, an index might hand out a stranger's.
        code_paths=[str(_PACKAGE)],
        pip_requirements=_requirements(with_onnx=export.manifest.runtime != EXACT),
    )
    for copy in (target / "artifacts").iterdir():  # The policy may have been edited by hand.
        update_card(copy, export.policy)


def _requirements(with_onnx: bool) -> list[str]:
    declared = (line for line in metadata.requires("xhate-ray") or () if "extra ==" not in line)
    names = {re.split(r"[^\w-]", line)[0] for line in declared} - _NOT_FOR_PREDICTING
    pinned = []
    for name in sorted(names | ({"onnxruntime"} if with_onnx else set())):
        with suppress(metadata.PackageNotFoundError):
            pinned.append(f"{name}=={metadata.version(name).partition('+')[0]}")
    return pinned
