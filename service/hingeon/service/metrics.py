"""Prometheus metrics. Those of jobs come from SQL, so any one API speaks for all the workers."""

from collections.abc import Iterator
from itertools import accumulate

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.metrics_core import Metric
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from hingeon.worker.store import counters, roster
from hingeon.worker.store.database import Database, Transaction

_COUNTERS = {
    "jobs": ("hingeon_jobs_finished", "Jobs that reached a final status.", "status"),
    "failures": ("hingeon_job_failures", "Failed jobs.", "code"),
    "engines": ("hingeon_engine_jobs", "Jobs that an engine gave results for.", "engine"),
    "retries": ("hingeon_steps_interrupted", "Steps cut short by a death.", "cause"),
}
_HISTOGRAMS = {
    "wait": ("hingeon_job_wait_seconds", "Time from acceptance to the first step."),
    "run": ("hingeon_job_run_seconds", "Time during which a job had a worker."),
}


class Metrics(Collector):
    def __init__(self, db: Database) -> None:
        self._db = db
        self.registry = CollectorRegistry()
        self.registry.register(self)
        ProcessCollector(registry=self.registry)
        self.requests = Histogram(
            "hingeon_http_request_seconds",
            "Time that this API process took to answer.",
            ["route", "status"],
            registry=self.registry,
            buckets=(0.005, 0.025, 0.1, 0.5, 2.5, 10, 60),
        )

    def collect(self) -> Iterator[Metric]:
        with self._db.read() as tx:
            yield from _queue(tx)
            for stored, (name, meaning, label) in _COUNTERS.items():
                family = CounterMetricFamily(name, meaning, labels=[label])
                for value, total in counters.totals(tx, stored).items():
                    family.add_metric([value], total)
                yield family
            for stored, (name, meaning) in _HISTOGRAMS.items():
                totals = counters.totals(tx, stored)
                counts = accumulate(totals.get(str(bound), 0) for bound in counters.BUCKETS)
                buckets = list(zip(map(floatToGoString, counters.BUCKETS), counts, strict=True))
                yield HistogramMetricFamily(name, meaning, buckets, totals.get("sum", 0))


def _queue(tx: Transaction) -> Iterator[Metric]:
    jobs = GaugeMetricFamily("hingeon_jobs", "Unfinished jobs.", labels=["status"])
    for status in ("queued", "running"):
        jobs.add_metric([status], tx.value("SELECT count(*) FROM jobs WHERE status = :s", s=status))
    yield jobs
    depth, since = tx.run(
        """SELECT count(*), min(coalesce(served_at, created_at))
        FROM steps JOIN jobs ON jobs.id = job_id WHERE state = 'ready'"""
    ).one()
    busy = tx.value("SELECT count(*) FROM steps WHERE state = 'running'")
    age = max(tx.now - since, 0) if since else 0
    yield GaugeMetricFamily("hingeon_queue_depth", "Steps that wait for a worker.", depth)
    yield GaugeMetricFamily("hingeon_queue_age_seconds", "The longest current wait of a job.", age)
    yield GaugeMetricFamily("hingeon_worker_slots", "Slots of live workers.", roster.slots(tx))
    yield GaugeMetricFamily("hingeon_worker_slots_busy", "Steps that are running.", busy)
