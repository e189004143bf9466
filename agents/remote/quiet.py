"""Dask as a benchmark needs it: with no HTTP port, no housekeeping, and no retries of its own."""

from typing import Any

from distributed import Worker

from ..tasks import handle

# The kinds of message that perfcamp adds to the stream between its own scheduler and its own workers.
REQUEST, REPLY = "perfcamp-request", "perfcamp-reply"

SETTINGS: dict[str, Any] = {
    # A benchmark is not a pure function: Dask must never run one again by itself.
    "distributed.scheduler.allowed-failures": 0,
    "distributed.scheduler.work-stealing": False,
    # Leases tell whether a host is alive. They also know a laptop's sleep from a worker's death.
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
    "distributed.admin.system-monitor.disk": False,
    "distributed.admin.low-level-log-length": 10,
    "distributed.diagnostics.nvml": False,
    "distributed.diagnostics.computations.max-history": 0,
    "distributed.client.scheduler-info-interval": "30s",
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
}

WORKER_OPTIONS: dict[str, Any] = {
    "protocol": "tls",
    "dashboard": False,
    "memory_limit": 0,
    "heartbeat_interval": "5s",
    "extensions": {},
}


class QuietWorker(Worker):
    """A Dask worker that serves no HTTP, and takes requests for its agents straight from the scheduler."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.stream_handlers[REQUEST] = self._take_request

    def _take_request(self, number: int, name: str, request: bytes) -> None:
        def answer() -> None:
            reply = {"op": REPLY, "number": number, "reply": handle(name, request)}
            self.loop.add_callback(self.batched_send, reply)

        self.executor.submit(answer)

    def start_http_server(self, *_: Any, **__: Any) -> None:
        """Opens no HTTP port."""
