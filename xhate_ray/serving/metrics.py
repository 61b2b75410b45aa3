"""What `/metrics` tells Prometheus. No label's value comes from a client, so they are bounded."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Info, ProcessCollector

from xhate_ray.predicting.answers import Answer

OTHER = "other"
_SECONDS = (0.01, 0.025, 0.05, 0.1, 0.2, 0.4, 0.8, 1.5, 3, 10, 30)
_PROBABILITIES = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)


class Metrics:
    def __init__(self, queue: Callable[[], float]) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        own: dict[str, Any] = {"namespace": "xhate", "registry": self.registry}
        self._requests = Counter("requests", "Requests.", ["route", "status"], **own)
        self._seconds = Histogram(
            "request_seconds", "Time to answer.", ["route"], buckets=_SECONDS, **own
        )
        self.refusals = Counter("refusals", "Refusals, also within batches.", ["status"], **own)
        Gauge("queue", "Requests that wait for the model.", **own).set_function(queue)
        self._actions = Counter("actions", "Texts by action.", ["language", "action"], **own)
        self._scores = Histogram(
            "probability", "Probabilities of abuse.", ["language"], buckets=_PROBABILITIES, **own
        )
        self.swaps = Counter("swaps", "Attempts to load the model again.", ["outcome"], **own)
        self._served = Info("served", "The digests of the model and the policy.", **own)

    def note_request(self, route: str, status: int, seconds: float) -> None:
        self._requests.labels(route, status).inc()
        self._seconds.labels(route).observe(seconds)

    def note_answers(self, answers: Iterable[Answer]) -> None:
        for answer in answers:
            if answer.probability is not None:
                language = answer.language or OTHER  # An answer names only the model's own.
                self._actions.labels(language, answer.action).inc()
                self._scores.labels(language).observe(answer.probability)

    def note_model(self, names: Mapping[str, str]) -> None:
        self._served.info(dict(names))
