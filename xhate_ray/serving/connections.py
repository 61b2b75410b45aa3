"""Keep silent connections from taking the places of clients that have something to ask.

uvicorn sets no time for a request's headers, and at its limit it turns the newcomers away.
"""

import asyncio
import resource
from contextlib import suppress
from typing import Any

from uvicorn.protocols.http.h11_impl import H11Protocol

from xhate_ray.serving.errors import Refusal, RefusalLog

SECONDS_IDLE = 120  # Discourse reuses a connection for a minute, and never tries a second one.
SECONDS_FOR_HEADERS = 10
MOST_CONNECTIONS = 2000


class Connections:
    """The connections on which the server waits for the client. Each kind is oldest first."""

    def __init__(self, refusals: RefusalLog) -> None:
        self.refusals = refusals
        self.most = min(MOST_CONNECTIONS, _raise_file_limit() // 2)
        self.sending: dict[Connection, None] = {}
        self.idle: dict[Connection, None] = {}

    def protocol(self, **arguments: Any) -> "Connection":
        return Connection(self, **arguments)

    def forget(self, connection: "Connection") -> None:
        self.sending.pop(connection, None)
        self.idle.pop(connection, None)

    def make_room(self) -> None:
        """Close the oldest of the more numerous kind, so that a flood displaces only itself."""
        if len(self.sending) + len(self.idle) > self.most:
            oldest = next(iter(self.sending if len(self.sending) >= len(self.idle) else self.idle))
            oldest.drop(
                Refusal(503, f"Of over {self.most:,} connections, a silent one was closed.")
            )


class Connection(H11Protocol):
    def __init__(self, waiting: Connections, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._waiting = waiting
        self._headers_due: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._note_sending()
        self._waiting.make_room()

    def data_received(self, data: bytes) -> None:
        self._note_sending()
        super().data_received(data)
        self._note_request()

    def on_response_complete(self) -> None:
        if not self.transport.is_closing():
            self._waiting.forget(self)
            self._waiting.idle[self] = None
        super().on_response_complete()
        self._note_request()  # The client may have sent its next one already.

    def pause_writing(self) -> None:
        super().pause_writing()
        self._waiting.idle.pop(self, None)
        self._waiting.sending.setdefault(self)  # A client that does not read is as silent.

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_the_clock()
        self._waiting.forget(self)
        super().connection_lost(exc)

    def drop(self, why: Refusal) -> None:
        self._waiting.forget(self)
        self._waiting.refusals.add(why)
        self.transport.abort()

    def _note_sending(self) -> None:
        self._waiting.idle.pop(self, None)
        self._waiting.sending.setdefault(self)
        if not self._headers_due:
            why = Refusal(408, f"The headers did not arrive in {SECONDS_FOR_HEADERS} seconds.")
            self._headers_due = self.loop.call_later(SECONDS_FOR_HEADERS, self.drop, why)

    def _note_request(self) -> None:
        """Once a request has its headers, `Gate` times its body."""
        if self.cycle and not self.cycle.response_complete:
            self._stop_the_clock()
            if not self.cycle.more_body:
                self._waiting.forget(self)

    def _stop_the_clock(self) -> None:
        if self._headers_due:
            self._headers_due.cancel()
            self._headers_due = None


def _raise_file_limit() -> int:
    """Return how many files may be open. The usual 1,024 are fewer than a busy server needs."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 4 * MOST_CONNECTIONS
    if hard != resource.RLIM_INFINITY:
        wanted = min(wanted, hard)
    if soft == resource.RLIM_INFINITY or soft >= wanted:
        return wanted
    with suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
    return resource.getrlimit(resource.RLIMIT_NOFILE)[0]
