"""The Prometheus metrics."""

from collections import Counter as Tally
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from nearspan.fits import STATUSES
from nearspan.jobs.queue import LANES

if TYPE_CHECKING:
    from nearspan.api.service import Service

_BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)


class Metrics:
    def __init__(self) -> None:
        self.answers: Tally[str] = Tally(dict.fromkeys(STATUSES.tolist(), 0))
        self._registry = CollectorRegistry()
        ProcessCollector(registry=self._registry)
        self._latency = cache(
            Histogram(
                "nearspan_http_request_seconds",
                "Time from a request's arrival to the end of its reply.",
                ["operation", "status"],
                buckets=_BUCKETS,
                registry=self._registry,
            ).labels
        )

    def observe(self, operation: str, status: int, seconds: float) -> None:
        self._latency(operation, status).observe(seconds)

    def render(self, service: "Service", workers: int) -> bytes:
        """This reads the records of the unfinished jobs, so call it in a thread."""
        return generate_latest(self._registry) + generate_latest(_Snapshot(service, workers))


class _Snapshot(Collector):
    def __init__(self, service: "Service", workers: int) -> None:
        self._service, self._workers = service, workers

    def collect(self) -> Iterator[Metric]:
        service = self._service
        answers = CounterMetricFamily("nearspan_answers", "Vectors answered by this replica.", labels=["status"])
        for status, count in service.metrics.answers.items():
            answers.add_metric([status], count)
        jobs = GaugeMetricFamily("nearspan_jobs", "Unfinished jobs.", labels=["kind", "status"])
        depth = GaugeMetricFamily("nearspan_queue_depth", "Tasks that wait or run.", labels=["kind"])
        unfinished = service.store.jobs.unfinished()
        for lane in LANES:
            own = [job for job in unfinished if job.work.kind == lane]
            depth.add_metric([lane], sum(len(service.store.jobs.tasks(job)) for job in own))
            for status in ("queued", "running"):
                jobs.add_metric([lane, status], sum(job.status == status for job in own))
        yield from (answers, jobs, depth)
        loaded = service.indexes.loaded
        for name, about, value in (
            ("workers", "Workers that have shown signs of life lately.", self._workers),
            ("redis_up", "Whether Redis answered the last call.", service.queue.reachable),
            ("queries_in_flight", "Queries that are being read, wait or run.", service.searches.admitted),
            ("index_cache_bytes", "Memory that the loaded indexes take.", loaded.nbytes),
            ("index_cache_limit_bytes", "NEARSPAN_INDEX_CACHE_BYTES.", loaded.limit),
            ("index_cache_indexes", "Indexes in memory.", len(loaded.keys())),
        ):
            yield GaugeMetricFamily(f"nearspan_{name}", about, value)
        for name, about, value in (
            ("hits", "Requests whose index was in memory.", service.indexes.hits),
            ("loads", "Indexes read from disk.", loaded.loads),
            ("evictions", "Indexes dropped to make room.", loaded.evictions),
        ):
            yield CounterMetricFamily(f"nearspan_index_cache_{name}", about, value)
