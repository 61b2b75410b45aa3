"""A server on loopback for files to download."""

import http.server
import os
import threading
from contextlib import contextmanager
from unittest import mock


def whole(content):
    return 200, len(content), content


@contextmanager
def file_server(answer=None):
    """`answer(path)` gives the status, the stated length, the body, and any headers as pairs."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests.append(self.path)
            status, length, body, *headers = server.answer(self.path)
            self.send_response(status)
            for header in [("Content-Length", str(length)), *headers]:
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with (
        http.server.HTTPServer(("127.0.0.1", 0), Handler) as server,
        mock.patch.dict(os.environ, no_proxy="127.0.0.1"),
    ):
        server.requests, server.answer = [], answer
        server.address = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
