"""MLflow's own server, whose bare address opens the newest sweep's runs.

`mlflow server --app-name xhate` finds this through the package's entry point.
"""

from starlette.responses import HTMLResponse
from starlette.types import ASGIApp, Receive, Scope, Send

# What follows "#" never reaches the server, so the browser has to choose.
_PAGE = """<!doctype html><title>MLflow</title><script>
// MLflow's menu is otherwise that of its pages for traces.
localStorage["mlflow.workflowType_v1"] ??= '"machine_learning"';
const go = (place) => location.replace(location.pathname + "?runs" + place);
const search = "ajax-api/2.0/mlflow/experiments/search?max_results=100&order_by=creation_time+DESC";
const isSweep = ({ name }) => /-[0-9a-f]{6}$/.test(name);
if (location.hash.length > 2) go(location.hash);
else fetch(search)
  .then((answer) => answer.json())
  .then(({ experiments }) => experiments.find(isSweep).experiment_id)
  .then((id) => go(`#/experiments/${id}/runs?workflowType=machine_learning`), () => go(""));
</script>"""


def create_app() -> ASGIApp:
    from mlflow.server.fastapi_app import app

    async def with_front_page(scope: Scope, receive: Receive, send: Send) -> None:
        is_bare = scope["type"] == "http" and scope["path"] == "/" and not scope["query_string"]
        await (HTMLResponse(_PAGE) if is_bare else app)(scope, receive, send)

    return with_front_page
