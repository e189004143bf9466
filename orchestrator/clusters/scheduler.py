"""A Dask scheduler in this process, under mutual TLS, and quiet while a program is timed."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import dask.config
from distributed import Client, Scheduler, Security, SpecCluster

from agents.ports import LOOPBACK
from agents.remote.quiet import SETTINGS


class _Scheduler(Scheduler):
    """Dask's scheduler, without its HTTP server and its extensions."""

    def start_http_server(self, *_: Any, **__: Any) -> None:
        """Opens no HTTP port."""

    def heartbeat_worker(self, **beat: Any) -> Any:
        """A stock worker also reports to extensions, of which this scheduler has none."""
        beat["extensions"] = None
        return super().heartbeat_worker(**beat)


@contextmanager
def own_scheduler(
    tls: dict[str, str], host: str = LOOPBACK, workers: list[dict[str, Any]] | None = None, **settings: Any
) -> Iterator[Client]:
    """`workers` are those to start with it, as Dask specifies them."""
    security = Security(require_encryption=True, **tls)
    shared = {"host": host, "protocol": "tls", "security": security, "dashboard": False}
    specified = [{**one, "options": {**one["options"], **shared}} for one in workers or ()]
    with (
        dask.config.set({**SETTINGS, **settings}),
        SpecCluster(
            # With no extensions, since one of them keeps a record of every task.
            scheduler={"cls": _Scheduler, "options": {**shared, "port": 0, "extensions": {}}},
            workers=dict(enumerate(specified)),
            security=security,
            silence_logs=logging.CRITICAL,
        ) as cluster,
        Client(cluster, security=security, set_as_default=False) as client,
    ):
        disable_batching(client)
        yield client


def scheduler_of(client: Client) -> Any:
    """None unless it is in this process."""
    return getattr(client.cluster, "scheduler", None)


def disable_batching(client: Client) -> None:
    """Dask holds messages back for up to 10 ms to send them together. Here they come one at a time."""
    streams: list[Any] = [client.scheduler_comm]
    if scheduler := scheduler_of(client):
        streams += [*scheduler.stream_comms.values(), *scheduler.client_comms.values()]
    for stream in filter(None, streams):
        stream.interval = 0
