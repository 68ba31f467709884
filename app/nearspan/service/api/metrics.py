"""The Prometheus metrics that are counted as requests pass."""

from collections import Counter as Tally
from functools import cache

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector

from nearspan.core.fits import STATUSES

_BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)


class Metrics:
    def __init__(self) -> None:
        self.answers: Tally[str] = Tally(dict.fromkeys(STATUSES.tolist(), 0))
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self._latency = cache(
            Histogram(
                "nearspan_http_request_seconds",
                "Time from a request's arrival to the end of its reply.",
                ["operation", "status"],
                buckets=_BUCKETS,
                registry=self.registry,
            ).labels
        )

    def observe(self, operation: str, status: int, seconds: float) -> None:
        self._latency(operation, status).observe(seconds)
