"""A Dask cluster on this machine: on loopback, under mutual TLS, and quiet while a program is timed."""

import logging
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import dask.config
from distributed import Client, Nanny, Scheduler, Security, SpecCluster, Worker

_LOOPBACK = "127.0.0.1"

_SETTINGS: dict[str, Any] = {
    # A benchmark is not a pure function: Dask must never run one again by itself.
    "distributed.scheduler.allowed-failures": 0,
    "distributed.scheduler.work-stealing": False,
    # The worker lives in this process, so silence means that the laptop slept, not that the worker died.
    "distributed.scheduler.worker-ttl": None,
    "distributed.scheduler.idle-timeout": None,
    "distributed.worker.lifetime.duration": None,
    # Housekeeping would take a twentieth of a core from the benchmark.
    "distributed.scheduler.active-memory-manager.start": False,
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.tick.limit": "24h",
    "distributed.admin.system-monitor.interval": "30s",
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.diagnostics.nvml": False,
    "distributed.diagnostics.computations.max-history": 0,
    "distributed.client.scheduler-info-interval": "30s",
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
}


class _Scheduler(Scheduler):
    def start_http_server(self, *_: Any, **__: Any) -> None:
        """Opens no HTTP port."""


class _Worker(Worker):
    def start_http_server(self, *_: Any, **__: Any) -> None:
        """Opens no HTTP port."""


class _Nanny(Nanny):
    def start_http_server(self, *_: Any, **__: Any) -> None:
        """Opens no HTTP port."""


@contextmanager
def local_cluster(slots: int) -> Iterator[tuple[Client, Path]]:
    """A client, and a scratch folder for the worker's agent.

    The worker is a thread of this process, so it cannot outlive it.
    """
    with (
        tempfile.TemporaryDirectory(prefix="perfcamp-", ignore_cleanup_errors=True) as scratch,
        _cluster(_Worker, 1, scratch, nthreads=slots) as client,
    ):
        yield client, Path(scratch)


@contextmanager
def process_cluster(workers: int, scratch: Path) -> Iterator[Client]:
    """For work in Python itself. Each worker is a process, which ends when this one does."""
    options = {"nthreads": 1, "worker_class": _Worker, "silence_logs": logging.CRITICAL}
    try:
        with _cluster(_Nanny, workers, str(scratch), **options) as client:
            yield client
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


@contextmanager
def _cluster(kind: type, count: int, scratch: str, **options: Any) -> Iterator[Client]:
    security = Security.temporary()
    shared = {"host": _LOOPBACK, "protocol": "tls", "security": security, "dashboard": False}
    worker = {**shared, **options, "memory_limit": 0, "heartbeat_interval": "5s"}
    with (
        dask.config.set({**_SETTINGS, "temporary-directory": scratch}),
        SpecCluster(
            scheduler={"cls": _Scheduler, "options": {**shared, "port": 0}},
            workers={number: {"cls": kind, "options": worker} for number in range(count)},
            security=security,
            silence_logs=logging.CRITICAL,
        ) as cluster,
        Client(cluster, security=security, set_as_default=False) as client,
    ):
        # Dask holds messages back for up to 10 ms to send them together. Here they come one at a time.
        for stream in (client.scheduler_comm, *cluster.scheduler.stream_comms.values()):
            stream.interval = 0
        yield client
