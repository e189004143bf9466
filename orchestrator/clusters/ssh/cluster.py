"""A cluster of SSH hosts. Every port is on loopback, and tunnels carry the traffic."""

import asyncio
import socket
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import partial

from distributed import Client

from agents.ports import LOOPBACK
from agents.protocol import AgentSettings
from agents.remote.tunnel import Tunnel
from inventory.errors import InputError
from inventory.hosts.listing import HostSection
from inventory.hosts.ssh_config import Login, SshConfig
from orchestrator.clusters.cluster import (
    Cluster,
    Host,
    HostDownError,
    HostHandler,
    allow_hosts,
    keep_trying,
)
from orchestrator.clusters.scheduler import disable_batching, own_scheduler, scheduler_of
from orchestrator.clusters.ssh.session import Route, SshSession
from orchestrator.clusters.threads import in_thread
from orchestrator.clusters.tls import new_credentials, tls_settings

_START_SECONDS = 30  # for a worker to reach the scheduler
_AT_ONCE = 8  # logins, since a jump host drops more than ten
_STARTS_AT_ONCE = 32  # without a jump host. Each is sent megabytes, which this process has to encrypt.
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
        scheduler, slots = scheduler_of(self.client), section.slots or self.slots
        with closing(SshSession(login, section, self._routes.get(name, Route.PARAMIKO))) as session:
            try:
                async with self._jumping if login.jump else self._starting:
                    tunnel, scratch = await in_thread(
                        partial(session.start_worker, slots, self.tls, scheduler.port, self.lease)
                    )
            except HostDownError as error:
                if isinstance(cause := error.__cause__, socket.gaierror) and name not in self._routes:
                    self._lookups[name] += 1
                    if cause.errno != socket.EAI_AGAIN or self._lookups[name] >= _MOST_LOOKUPS:
                        raise InputError(
                            name, str(error), "Check its spelling, and your SSH config."
                        ) from None
                raise
            self._routes[name] = session.route
            settings = AgentSettings(slots, scratch, section.workdir)
            host = Host(
                name,
                f"tls://{LOOPBACK}:{tunnel.port}",
                settings,
                section.cores,
                peer_address=section.peer_address,
            )
            watching = asyncio.create_task(_watch(session, tunnel, host, self.lease))
            try:
                for _ in range(20 * _START_SECONDS):
                    if host.address in scheduler.stream_comms or host.gone.done():
                        break
                    await asyncio.sleep(0.05)
                else:
                    raise HostDownError("its Dask worker did not start")
                disable_batching(self.client)
                await handler.serve(host)
            finally:
                watching.cancel()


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
