"""A server in this process or in one of its own, and calls to it over loopback."""

import http.client
import json
import socket
import threading
from contextlib import closing, contextmanager

from tests.processes import wait_for
from xhate_ray.serving.models import Served
from xhate_ray.serving.server import CLIENTS_THRESHOLD, server_for

ANALYZE = "/v1alpha1/comments:analyze"


@contextmanager
def serving(predictor, key=None):
    server = server_for(Served.of(predictor), key, CLIENTS_THRESHOLD)
    listener = socket.create_server(("127.0.0.1", 0))
    thread = threading.Thread(target=server.run, args=[[listener]])
    thread.start()
    try:
        wait_for(lambda: server.started)
        yield listener.getsockname()[1]
    finally:
        server.should_exit = True
        thread.join()


def call(port, path, body=None, **headers):
    """(status, JSON)"""
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=120)) as connection:
        content = body if body is None or isinstance(body, bytes) else json.dumps(body)
        connection.request("GET" if body is None else "POST", path, content, headers)
        answer = connection.getresponse()
        return answer.status, json.loads(answer.read())


def comment(text, **more):
    return {"comment": {"text": text}, "requestedAttributes": {"TOXICITY": {}}} | more
