"""Listen, load the model and serve it until a signal comes."""

import ipaddress
import os
import signal
import socket
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from xhate_ray.errors import XhateError
from xhate_ray.process import memory

if TYPE_CHECKING:
    import uvicorn

    from xhate_ray.serving.models import ModelSource, Served

KEY_VARIABLE = "XHATE_API_KEY"
CLIENTS_THRESHOLD = 0.8  # This is Coral's default.


def serve(
    source: "ModelSource",
    host: str,
    port: int,
    clients_threshold: float,
    say: Callable[[str], None],
) -> None:
    key = os.environ.get(KEY_VARIABLE, "").strip() or None
    with _bound(host, port, has_key=key is not None) as listener:
        signal.signal(signal.SIGHUP, signal.SIG_IGN)  # Once the server runs, it swaps the model.
        server = server_for(source.load(), key, clients_threshold, source)
        memory.give_back()
        listener.listen(server.config.backlog)
        shown = f"[{host}]" if ":" in host else host
        say(f"Serving at http://{shown}:{listener.getsockname()[1]}  (Ctrl-C stops it)")
        with suppress(KeyboardInterrupt):  # uvicorn raises the signal again once it has finished.
            server.run([listener])


def server_for(
    served: "Served", key: str | None, clients_threshold: float, source: "ModelSource | None" = None
) -> "uvicorn.Server":
    import uvicorn

    from xhate_ray.serving.app import create_app
    from xhate_ray.serving.connections import SECONDS_IDLE, Connections
    from xhate_ray.serving.service import Service

    service = Service(served, clients_threshold)
    config = uvicorn.Config(
        create_app(service, key, source),
        http=Connections(service.refusals).protocol,  # type: ignore[arg-type]
        ws="none",
        timeout_keep_alive=SECONDS_IDLE,
        access_log=False,  # It would hold each ?key=.
        log_level="warning",
    )
    return uvicorn.Server(config)


def _bound(host: str, port: int, has_key: bool) -> socket.socket:
    """Return a bound socket that does not listen yet, so a mistake shows before the model loads."""
    if not 0 <= port < 2**16:
        raise XhateError(f"--port: {port} is not from 0 to 65535.")
    try:
        family, kind, protocol, _, address = socket.getaddrinfo(
            host, port, type=socket.SOCK_STREAM
        )[0]
    except (socket.gaierror, UnicodeError):
        raise XhateError(f'--host: "{host}" is no address of this machine.') from None
    if not has_key and not ipaddress.ip_address(address[0]).is_loopback:
        raise XhateError(f"others can reach {host}, so it needs a key. Set {KEY_VARIABLE} to one.")
    listener = socket.socket(family, kind, protocol)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind(address)
    except OSError as error:
        listener.close()
        raise XhateError(f"{host}, port {port}: {error.strerror}. See --host and --port.") from None
    return listener
