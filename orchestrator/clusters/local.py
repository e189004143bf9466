"""Dask clusters on this machine."""

import logging
import shutil
import socket
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from distributed import Client, Nanny

from perfcamp.agents.protocol import AgentSettings
from perfcamp.agents.remote.quiet import WORKER_OPTIONS, QuietWorker
from perfcamp.orchestrator.clusters.cluster import Cluster, Host, HostDownError, HostHandler
from perfcamp.orchestrator.clusters.scheduler import own_scheduler, scheduler_of
from perfcamp.orchestrator.clusters.tls import new_credentials, tls_settings
from perfcamp.orchestrator.errors import HostError
from perfcamp.orchestrator.records import HostState


class _Nanny(Nanny):
    """Dask's keeper of a worker process, without its HTTP server."""

    def start_http_server(self, *_: Any, **__: Any) -> None:
        """Opens no HTTP port."""


@dataclass
class _LocalCluster(Cluster):
    """Supplies this machine as the only host."""

    client: Client
    agent: AgentSettings
    wait_seconds = 0.0

    def host_count(self) -> int:
        return 1

    async def supply(self, handler: HostHandler) -> None:
        name, (address,) = socket.gethostname(), scheduler_of(self.client).workers
        handler.report(name, HostState.STARTING)
        try:
            await handler.serve(Host(name, address, self.agent, is_in_process=True))
        except HostDownError as error:
            remedy = "If the disk is full, free some space or set TMPDIR. Then run the same command."
            handler.refuse(name, HostError(f"The host cannot go on: {error}\n{remedy}"))
        except Exception as error:
            handler.refuse(name, error)


@contextmanager
def local_cluster(slots: int, env: Mapping[str, str]) -> Iterator[Cluster]:
    """The worker is a thread of this process, so it cannot outlive it."""
    with (
        tempfile.TemporaryDirectory(prefix="perfcamp-", ignore_cleanup_errors=True) as scratch,
        _with_workers(QuietWorker, 1, scratch, nthreads=slots) as client,
    ):
        yield _LocalCluster(client, AgentSettings(slots, scratch, env=dict(env), keep_files=False))


@contextmanager
def process_cluster(workers: int, scratch: Path) -> Iterator[Client]:
    """For work in Python itself. Each worker is a process, which ends when this one does."""
    options = {"nthreads": 1, "worker_class": QuietWorker, "silence_logs": logging.CRITICAL}
    try:
        with _with_workers(_Nanny, workers, str(scratch), **options) as client:
            yield client
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _with_workers(kind: type, count: int, scratch: str, **options: Any) -> AbstractContextManager[Client]:
    workers = [{"cls": kind, "options": {**WORKER_OPTIONS, **options}}] * count
    return own_scheduler(tls_settings(*new_credentials()), workers=workers, temporary_directory=scratch)
