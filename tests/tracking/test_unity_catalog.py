"""Registering on Databricks. A stand-in plays Unity Catalog, which itself is untested."""

import http.server
import json
import threading

import pytest

from xhate_ray import XhateError, tracking
from xhate_ray.tracking import registry


@pytest.mark.parametrize(
    ("uri", "expected"),
    [
        ("databricks", "databricks-uc"),
        ("databricks://team", "databricks-uc://team"),
        ("http://127.0.0.1/databricks", "http://127.0.0.1/databricks"),
    ],
)
def test_the_registry_is_mlflows_own_default_unless_one_is_named(uri, expected, monkeypatch):
    monkeypatch.delenv("MLFLOW_REGISTRY_URI", raising=False)
    assert tracking.registry_uri(uri) == expected
    monkeypatch.setenv("MLFLOW_REGISTRY_URI", "databricks")
    assert tracking.registry_uri(uri) == "databricks"


def test_a_name_without_its_catalog_is_refused_before_anything_is_written(monkeypatch):
    monkeypatch.setenv("MLFLOW_REGISTRY_URI", "databricks-uc")
    with pytest.raises(XhateError, match=r"CATALOG\.SCHEMA\.NAME"):
        registry.check_registry("filter")


def test_a_missing_library_for_the_upload_is_named_before_anything_is_written(monkeypatch):
    monkeypatch.setenv("MLFLOW_REGISTRY_URI", "databricks-uc")
    monkeypatch.setattr(registry, "_STORAGE_LIBRARIES", ["absent"])
    with pytest.raises(XhateError, match=r"pip install 'mlflow\[databricks\]'"):
        registry.check_registry("main.moderation.filter")
    monkeypatch.setattr(registry, "_STORAGE_LIBRARIES", ["absent", "numpy"])
    registry.check_registry("main.moderation.filter")


@pytest.mark.slow
def test_a_model_is_created_once_without_a_search(monkeypatch):
    created = []

    class Catalog(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            is_there = created and "/unity-catalog/registered-models/get" in self.path
            self.send_response(200 if is_there else 404)
            self.end_headers()
            absent = {"error_code": "RESOURCE_DOES_NOT_EXIST"}
            self.wfile.write(json.dumps({} if is_there else absent).encode())

        def do_POST(self):
            created.append((self.path, self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b"{}")

        def log_message(self, *_):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Catalog) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("DATABRICKS_HOST", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("DATABRICKS_TOKEN", "made-up")
        monkeypatch.setenv("DATABRICKS_AUTH_TYPE", "pat")  # The others ask clouds' addresses.
        try:
            for _ in range(2):
                registry._create_model(tracking.client_for("databricks"), "main.moderation.filter")
        finally:
            server.shutdown()
    ((path, body),) = created
    assert path.endswith("/unity-catalog/registered-models/create")
    assert json.loads(body)["name"] == "main.moderation.filter"
