"""The Prometheus metrics that are read off the service's state when they are asked for."""

from collections.abc import Iterator

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from nearspan.service.api.service import Service
from nearspan.service.jobs.queue import LANES


def render(service: Service, workers: int) -> bytes:
    """All the metrics. This reads the records of the unfinished jobs, so call it in a thread."""
    return generate_latest(service.metrics.registry) + generate_latest(_Snapshot(service, workers))


class _Snapshot(Collector):
    def __init__(self, service: Service, workers: int) -> None:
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
            ("redis_up", "Whether Redis can take jobs.", service.queue.usable),
            ("queries_in_flight", "Queries that wait or run.", service.searches.admitted),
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
