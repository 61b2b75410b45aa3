"""Wait out the Hugging Face hub's rate limit, and say why the hub has refused."""

import time
from collections.abc import Callable
from typing import Any, TypeVar

from xhate_ray.errors import first_line
from xhate_ray.process import heartbeat

_RATE_LIMITED = 429
# The hub counts requests over five minutes.
_FIRST_WAIT_SECONDS, _MOST_SECONDS, _MOST_RETRIES = 2, 330, 7
_LOG_IN = "run `hf auth login` or set HF_TOKEN"

T = TypeVar("T")


def patiently(request: Callable[[], T]) -> T:
    """Make a request, and make it again while the hub says that too many have come."""
    waited = 0.0
    for retry in range(_MOST_RETRIES):
        try:
            return request()
        except Exception as error:  # The hub's client raises its HTTP library's errors too.
            response = _response_in(error)
            if response is None or response.status_code != _RATE_LIMITED:
                raise
            stated = response.headers.get("Retry-After", "")
            seconds = int(stated) if stated.isdecimal() else _FIRST_WAIT_SECONDS * 2**retry
            waited += seconds
            if waited > _MOST_SECONDS:
                raise
        with heartbeat.pause(seconds + _FIRST_WAIT_SECONDS):
            time.sleep(seconds)
    return request()


def cause_of(error: Exception) -> str:
    """Return why a request has failed. The client's own first line is often just a request's id."""
    response = _response_in(error)
    if response is None:
        return first_line(error)
    if response.headers.get("X-Error-Code") == "GatedRepo":
        return f"it is gated. Accept its terms on its page at huggingface.co, and {_LOG_IN}."
    if response.status_code == _RATE_LIMITED:
        return f"the hub's rate limit is reached. Wait five minutes, or {_LOG_IN} for a higher one."
    if response.status_code in (401, 403):
        return f"the hub has none of that name, or it is private. For a private one, {_LOG_IN}."
    return first_line(response.headers.get("X-Error-Message") or error)


def _response_in(error: BaseException | None) -> Any:
    """Return the hub's answer. The client often raises an error of its own from the first one."""
    while error is not None:
        if (response := getattr(error, "response", None)) is not None:
            return response
        error = error.__cause__
    return None
