"""The discovery document, from which Google's client libraries build their methods."""

from typing import Any

from xhate_ray.serving.gate import BATCH
from xhate_ray.serving.perspective import ANALYZE, SUGGEST

VERSION = "v1alpha1"
_METHODS = {
    "analyze": (ANALYZE, "AnalyzeComment"),
    "suggestscore": (SUGGEST, "SuggestCommentScore"),
}
# Every method of Google's takes these, and its client refuses any that are not listed.
_PARAMETERS = {
    "key": "string",
    "fields": "string",
    "alt": "string",
    "quotaUser": "string",
    "prettyPrint": "boolean",
}


def document(root: str) -> dict[str, Any]:
    """Describe the Perspective routes of the server that a client has reached at `root`."""
    methods, schemas = {}, {}
    for name, (path, message) in _METHODS.items():
        methods[name] = {
            "id": f"commentanalyzer.comments.{name}",
            "path": path.removeprefix("/"),
            "httpMethod": "POST",
            "parameters": {},
            "parameterOrder": [],
            "request": {"$ref": f"{message}Request"},
            "response": {"$ref": f"{message}Response"},
        }
        for schema in (f"{message}Request", f"{message}Response"):
            schemas[schema] = {"id": schema, "type": "object", "properties": {}}
    return {
        "kind": "discovery#restDescription",
        "discoveryVersion": "v1",
        "id": f"commentanalyzer:{VERSION}",
        "name": "commentanalyzer",
        "version": VERSION,
        "protocol": "rest",
        "rootUrl": root,
        "baseUrl": root,
        "servicePath": "",
        "batchPath": BATCH.removeprefix("/"),
        "parameters": {
            name: {"type": kind, "location": "query"} for name, kind in _PARAMETERS.items()
        },
        "resources": {"comments": {"methods": methods}},
        "schemas": schemas,
    }
