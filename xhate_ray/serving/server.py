"""Listen, load the model and serve it until a signal comes."""

import ipaddress
import os
import socket
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from xhate_ray.errors import XhateError

if TYPE_CHECKING:
    import uvicorn

    from xhate_ray.predicting.predictor import Predictor

KEY_VARIABLE = "XHATE_API_KEY"
CLIENTS_THRESHOLD = 0.8  # This is Coral's default.


def serve(
    load: Callable[[], "Predictor"],
    host: str,
    port: int,
    clients_threshold: float,
    say: Callable[[str], None],
) -> None:
    key = os.environ.get(KEY_VARIABLE, "").strip() or None
    with _bound(host, port, has_key=key is not None) as listener:
        predictor = load()
        predictor.answers(predictor.read(["The first call is slow."], [None]))
        server = server_for(predictor, key, clients_threshold)
        listener.listen(server.config.backlog)
        shown = f"[{host}]" if ":" in host else host
        say(f"Serving at http://{shown}:{listener.getsockname()[1]}  (Ctrl-C stops it)")
        with suppress(KeyboardInterrupt):  # uvicorn raises the signal again once it has finished.
            server.run([listener])


def server_for(
    predictor: "Predictor", key: str | None, clients_threshold: float
) -> "uvicorn.Server":
    import uvicorn

    from xhate_ray.serving.app import create_app
    from xhate_ray.serving.connections import SECONDS_IDLE, Connections
    from xhate_ray.serving.service import Service

    service = Service(predictor, clients_threshold)
    config = uvicorn.Config(
        create_app(service, key),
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
