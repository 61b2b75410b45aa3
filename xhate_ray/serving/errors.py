"""Errors in the format of Google's APIs, which Perspective's clients expect, and their log."""

import asyncio
import logging
from collections import Counter
from collections.abc import Callable

from fastapi.responses import JSONResponse

_STATUSES = {
    401: "UNAUTHENTICATED",
    404: "NOT_FOUND",
    405: "NOT_FOUND",
    408: "DEADLINE_EXCEEDED",
    429: "RESOURCE_EXHAUSTED",
    499: "CANCELLED",
    500: "INTERNAL",
    503: "UNAVAILABLE",
}
_HEADERS = {401: {"WWW-Authenticate": 'Bearer realm="xhate-ray"'}, 429: {"Retry-After": "1"}}
_DETAILS = "type.googleapis.com/google.commentanalyzer.v1alpha1.Error"
_SECONDS_BETWEEN_COUNTS = 60

_log = logging.getLogger(__name__)


class Refusal(Exception):
    def __init__(
        self, code: int, message: str, kind: str = "INVALID_REQUEST", detail: str = ""
    ) -> None:
        """`message` is logged, so only `detail` may hold anything that the client has sent."""
        self.code, self.message, self.kind, self.detail = code, message, kind, detail

    def response(self) -> JSONResponse:
        message = f"{self.message} {self.detail}".strip().encode(errors="replace").decode()
        error: dict[str, object] = {"code": self.code, "message": message}
        error["status"] = _STATUSES.get(self.code, "INVALID_ARGUMENT")
        if self.code not in _STATUSES:
            error["details"] = [{"@type": _DETAILS, "errorType": self.kind}]
        return JSONResponse({"error": error}, self.code, _HEADERS.get(self.code))


class RefusalLog:
    """Many clients publish a post after any error, so only this log shows that they get some.

    Each kind of refusal is logged at once the first time, and then with its count once a minute.
    """

    def __init__(self, count: Callable[[int], None]) -> None:
        """`count` is told each refusal's status."""
        self._count = count
        self._counts, self._logged = Counter[str](), Counter[str]()

    def add(self, refusal: Refusal) -> None:
        self._count(refusal.code)
        self.note(f"Error {refusal.code}: {refusal.message}")

    def note(self, kind: str) -> None:
        """Count a request that got no answer, for this reason."""
        self._counts[kind] += 1
        if not self._logged[kind]:
            self._write()

    def response(self, refusal: Refusal) -> JSONResponse:
        self.add(refusal)
        return refusal.response()

    async def run(self) -> None:
        try:
            while True:
                await asyncio.sleep(_SECONDS_BETWEEN_COUNTS)
                self._write()
        finally:
            self._write()

    def _write(self) -> None:
        for kind, new in (self._counts - self._logged).items():
            _log.warning("Not answered: %d more, %d in all. %s", new, self._counts[kind], kind)
        self._logged = self._counts.copy()
