"""A Dask scheduler in this process, under mutual TLS, and quiet while a program is timed."""

import asyncio
import itertools
import logging
import traceback
from collections.abc import Awaitable, Iterator
from contextlib import contextmanager
from typing import Any

import dask.config
from distributed import Client, Scheduler, Security, SpecCluster
from distributed.client import AllExit

from perfcamp.agents.ports import LOOPBACK
from perfcamp.agents.remote.quiet import REPLY, REQUEST, SETTINGS
from perfcamp.agents.tasks import handle


def _is_worth_logging(record: logging.LogRecord) -> bool:
    """A call to a lost host is cancelled, which leaves an error behind in Dask or in a TLS handshake."""
    _, error, trace = record.exc_info or (None, None, None)
    places = [frame.f_code.co_name for frame, _ in traceback.walk_tb(trace)]
    is_of_handshake = isinstance(error, asyncio.CancelledError) and places[-1:] == ["_signal_closed"]
    return not (is_of_handshake or isinstance(error, AllExit))


logging.getLogger("asyncio").addFilter(_is_worth_logging)


class _Scheduler(Scheduler):
    """Dask's scheduler, without its HTTP server and its extensions."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._numbers = itertools.count()
        self._replies: dict[int, tuple[str, asyncio.Future[bytes]]] = {}  # with the worker's address
        self.stream_handlers[REPLY] = self._take_reply

    async def request(self, address: str, name: str, request: bytes) -> bytes:
        """Has an agent on a `QuietWorker` answer. One message each way is much quicker than a task."""
        number, reply = next(self._numbers), asyncio.Future[bytes]()
        self._replies[number] = address, reply
        try:
            self.stream_comms[address].send(
                {"op": REQUEST, "number": number, "name": name, "request": request}
            )
            return await reply
        finally:
            del self._replies[number]

    async def remove_worker(self, address: str, **options: Any) -> Any:
        for worker, reply in self._replies.values():
            if worker == address and not reply.done():
                reply.set_exception(ConnectionError("it left the scheduler"))
        return await super().remove_worker(address, **options)

    def _take_reply(self, number: int, reply: bytes, worker: str) -> None:
        if (waiting := self._replies.get(number)) and waiting[0] == worker and not waiting[1].done():
            waiting[1].set_result(reply)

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
    specified = [{**worker, "options": {**worker["options"], **shared}} for worker in workers or ()]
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


def ask_own_worker(client: Client, address: str, name: str, request: bytes) -> Awaitable[bytes]:
    """The reply of the agent of this name. A worker in this process needs no message at all."""
    for worker in getattr(client.cluster, "workers", {}).values():
        if getattr(worker, "address", None) == address:
            return asyncio.wrap_future(worker.executor.submit(handle, name, request))
    reply: Awaitable[bytes] = scheduler_of(client).request(address, name, request)
    return reply


def disable_batching(client: Client) -> None:
    """Dask holds messages back for up to 10 ms to send them together. Here they come one at a time."""
    streams: list[Any] = [client.scheduler_comm]
    if scheduler := scheduler_of(client):
        streams += [*scheduler.stream_comms.values(), *scheduler.client_comms.values()]
    for stream in filter(None, streams):
        stream.interval = 0
