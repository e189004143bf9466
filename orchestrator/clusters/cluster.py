"""What every kind of cluster offers: a Dask client, and hosts that come and go."""

import asyncio
import threading
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Protocol

from distributed import Client

from perfcamp.agents.process.limits import allow_open_files
from perfcamp.agents.protocol import AgentSettings
from perfcamp.inventory.errors import InputError
from perfcamp.orchestrator.clusters.threads import on_loop
from perfcamp.orchestrator.records import HostState

WAIT_SECONDS = 600.0  # for a host to come back, unless `--wait` says otherwise

_FILES_PER_HOST = 12
_FIRST_PAUSE = 0.5
_CLOSING_SECONDS = 7


class HostDownError(Exception):
    """A host cannot be used just now."""


@dataclass
class Host:
    """A machine that can make runs, and the Dask worker that stands for it."""

    name: str
    address: str  # of the worker
    agent: AgentSettings
    cores: int | list[int] | None = None  # how many of them may be used, or which CPUs
    # Seconds. Only someone else's worker has one: it has no perfcamp, and no tunnel that would end its agent.
    lease: float | None = None
    job: str | None = None  # the batch job that it is a node of. A run's nodes are all of one job.
    deadline: float | None = None  # by the monotonic clock, when that job's walltime ends
    walltime: float | None = None  # the seconds that were asked for
    dismiss: Callable[[], None] = lambda: None  # gives it up before that, so that another can come
    served: Callable[[], None] = lambda: None  # is called after each run that it has made to its end
    peer_address: str | None = None  # by which other hosts reach it, if not that of its SSH session
    is_in_process: bool = False  # its agent does not end with a connection, and must always be stopped
    has_left: bool = False  # its worker is known to be there no more
    gone: "asyncio.Future[str]" = field(default_factory=asyncio.Future)  # with the reason

    @property
    def slots(self) -> int:
        return self.agent.slots

    @property
    def is_foreign(self) -> bool:
        return self.lease is not None

    def lose(self, reason: str) -> None:
        if not self.gone.done():
            self.gone.set_result(reason)


class HostHandler(Protocol):
    """Whatever uses the hosts of a cluster. All its methods are called on the client's event loop."""

    def report(self, name: str, state: HostState, reason: str = "") -> None:
        """A host is starting, or is down."""

    def forget(self, name: str) -> None:
        """What was reported is no host after all, such as a queue that was waited in."""

    def refuse(self, name: str, error: Exception) -> None:
        """A host cannot be used until the user mends something."""

    def fail(self, error: Exception) -> None:
        """The cluster as a whole cannot go on."""

    async def serve(self, host: Host) -> None:
        """Uses the host. Raises HostDownError when it has gone, and another error if it will never do."""

    async def close(self) -> None:
        """Called once at the end, before the hosts are let go."""


class Cluster(ABC):
    """A source of hosts: this machine, SSH, a Dask scheduler or batch jobs."""

    client: Client
    is_fixed = True  # no host can come that has not been reported
    is_limited = True  # it never has more hosts than `host_count` says
    wait_seconds = WAIT_SECONDS  # for a host to come back
    hosts_of_a_run = 1  # set before `supply`, since a batch job must have as many nodes

    @abstractmethod
    def host_count(self) -> int:
        """When all are there."""

    @abstractmethod
    async def supply(self, handler: HostHandler) -> None:
        """Hands each host to the handler as it comes, until this is cancelled."""


def allow_hosts(count: int) -> None:
    """Raises the limit on open files for so many, or says why it cannot."""
    if hard := allow_open_files(_FILES_PER_HOST * count):
        why = f"{count:,} hosts need about {_FILES_PER_HOST * count:,} open files, and {hard:,} are allowed"
        raise InputError("--hosts", why, "Name fewer hosts, or have `ulimit -Hn` raised.")


@contextmanager
def supplying(cluster: Cluster, handler: HostHandler) -> Iterator[None]:
    """Has the cluster's hosts served in the background, and at the end their agents stopped."""
    done = threading.Event()

    async def supply() -> None:
        try:
            await cluster.supply(handler)
        except Exception as error:
            handler.fail(error)

    async def start() -> "asyncio.Task[None]":
        task = asyncio.create_task(supply())
        task.add_done_callback(lambda _: done.set())
        return task

    async def stop() -> None:
        await handler.close()
        task.cancel()

    task = on_loop(cluster.client, start()).result()
    try:
        yield
    finally:
        on_loop(cluster.client, stop())
        done.wait(_CLOSING_SECONDS)


async def keep_trying(
    handler: HostHandler,
    name: str,
    attempt: Callable[[], Awaitable[None]],
    lease: float,
    may_return: Callable[[], bool] = lambda: True,
) -> None:
    """Brings a host back whenever it goes, until `attempt` ends in any other way.

    The pause between attempts doubles while they fail quickly, up to half a lease.
    """
    pause, longest, loop = _FIRST_PAUSE, lease / 2, asyncio.get_running_loop()
    handler.report(name, HostState.STARTING)
    while may_return():
        began = loop.time()
        try:
            await attempt()
        except HostDownError as error:
            handler.report(name, HostState.DOWN, str(error))
        except Exception as error:
            handler.refuse(name, error)
            return
        else:
            return
        pause = _FIRST_PAUSE if loop.time() - began > longest / 3 else min(2 * pause, longest)
        await asyncio.sleep(pause)
