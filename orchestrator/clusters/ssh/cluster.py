"""A cluster of SSH hosts. Every port is on loopback, and tunnels carry the traffic."""

import asyncio
import socket
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from functools import partial

from distributed import Client

from perfcamp.agents.ports import LOOPBACK
from perfcamp.agents.protocol import AgentSettings
from perfcamp.agents.remote.tunnel import Tunnel
from perfcamp.inventory.errors import InputError
from perfcamp.inventory.hosts.listing import HostSection
from perfcamp.inventory.hosts.ssh_config import Login, SshConfig
from perfcamp.orchestrator.clusters.cluster import (
    Cluster,
    Host,
    HostDownError,
    HostHandler,
    allow_hosts,
    keep_trying,
)
from perfcamp.orchestrator.clusters.scheduler import disable_batching, own_scheduler, scheduler_of
from perfcamp.orchestrator.clusters.ssh.session import Route, SshSession
from perfcamp.orchestrator.clusters.threads import in_thread
from perfcamp.orchestrator.clusters.tls import new_credentials, tls_settings

_START_SECONDS = 30  # for a worker to reach the scheduler
_AT_ONCE = 8  # logins through jump hosts, since a jump host drops more than ten
# Starts without a jump host are limited too, since this process encrypts megabytes for each. A start lasts
# until the worker has reached the scheduler, so that hosts come no faster than this process can take them.
_STARTS_AT_ONCE = 32
_MOST_LOOKUPS = 3  # of a name, while the resolver says to try again


@dataclass
class _SshCluster(Cluster):
    """Logs in to each listed host, starts a worker there, and does so again when that is lost."""

    client: Client
    hosts: dict[str, tuple[Login, HostSection]]
    slots: int
    lease: float
    tls: dict[str, str]
    _routes: dict[str, Route] = field(default_factory=dict)  # of the hosts that have been reached
    _lookups: Counter[str] = field(default_factory=Counter)
    _jumping: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(_AT_ONCE))
    _starting: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(_STARTS_AT_ONCE))

    def host_count(self) -> int:
        return len(self.hosts)

    async def supply(self, handler: HostHandler) -> None:
        serving = (
            keep_trying(handler, name, partial(self._attempt, handler, name), self.lease)
            for name in self.hosts
        )
        await asyncio.gather(*serving, return_exceptions=True)

    async def _attempt(self, handler: HostHandler, name: str) -> None:
        login, section = self.hosts[name]
        with ExitStack() as stack:
            route = self._routes.get(name, Route.PARAMIKO)
            session = stack.enter_context(closing(SshSession(login, section, route)))
            async with self._jumping if login.jump else self._starting:
                host, tunnel = await self._start(name, session)
                stack.callback(asyncio.create_task(_watch(session, tunnel, host, self.lease)).cancel)
                await self._await_worker(host)
            await handler.serve(host)

    async def _start(self, name: str, session: SshSession) -> tuple[Host, Tunnel]:
        section, port = self.hosts[name][1], scheduler_of(self.client).port
        slots = section.slots or self.slots
        try:
            tunnel, scratch = await in_thread(
                partial(session.start_worker, slots, self.tls, port, self.lease)
            )
        except HostDownError as error:
            if isinstance(cause := error.__cause__, socket.gaierror) and name not in self._routes:
                self._lookups[name] += 1
                if cause.errno != socket.EAI_AGAIN or self._lookups[name] >= _MOST_LOOKUPS:
                    raise InputError(
                        name, str(error), "Check the host's name, and your SSH config."
                    ) from None
            raise
        self._routes[name] = session.route
        address = f"tls://{LOOPBACK}:{tunnel.port}"
        settings = AgentSettings(slots, scratch, section.workdir, variables=section.env)
        return Host(name, address, settings, section.cores, peer_address=section.peer_address), tunnel

    async def _await_worker(self, host: Host) -> None:
        for _ in range(20 * _START_SECONDS):
            if host.address in scheduler_of(self.client).stream_comms or host.gone.done():
                disable_batching(self.client)
                return
            await asyncio.sleep(0.05)
        raise HostDownError("its Dask worker did not start")


async def _watch(session: SshSession, tunnel: Tunnel, host: Host, lease: float) -> None:
    await in_thread(tunnel.closed.wait)
    host.lose(f"silent for {lease:g} s" if tunnel.was_silent else await in_thread(session.why_ended))


def logins(hosts: dict[str, HostSection], config: SshConfig) -> dict[str, tuple[Login, HostSection]]:
    return {
        name: (config.login(str(host.address), host.user, host.port), host) for name, host in hosts.items()
    }


@contextmanager
def ssh_cluster(hosts: dict[str, tuple[Login, HostSection]], slots: int, lease: float) -> Iterator[Cluster]:
    allow_hosts(len(hosts))
    tls = tls_settings(*new_credentials())
    with own_scheduler(tls) as client:
        yield _SshCluster(client, hosts, slots, lease, tls)
