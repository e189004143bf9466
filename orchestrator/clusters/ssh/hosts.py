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
from agents.remote.tunnel import Tunnel
from inventory.errors import InputError
from inventory.hosts.listing import HostSection
from inventory.hosts.ssh_config import Login, SshConfig
from orchestrator.clusters.cluster import LEASE_SECONDS, Cluster, Crew, HostDownError, Seat, keep_trying
from orchestrator.clusters.existing import PATIENCE
from orchestrator.clusters.scheduler import hurry, own_scheduler, scheduler_of
from orchestrator.clusters.ssh.session import Session
from orchestrator.clusters.threads import in_thread
from orchestrator.clusters.tls import new_credentials, tls_settings

_AT_ONCE = 8  # logins, since a jump host drops more than ten
_MOST_LOOKUPS = 3  # of a name, while the resolver says to try again


@dataclass
class _Hosts:
    client: Client
    hosts: dict[str, tuple[Login, HostSection]]
    slots: int
    tls: dict[str, str]
    is_fixed = True
    patience = PATIENCE
    _reached: set[str] = field(default_factory=set)
    _lookups: Counter[str] = field(default_factory=Counter)
    _jumping: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(_AT_ONCE))

    async def supply(self, crew: Crew) -> None:
        tending = (keep_trying(crew, name, partial(self._attempt, crew, name)) for name in self.hosts)
        await asyncio.gather(*tending, return_exceptions=True)

    async def _attempt(self, crew: Crew, name: str) -> None:
        login, host = self.hosts[name]
        scheduler, slots = scheduler_of(self.client), host.slots or self.slots
        with closing(Session(login, host)) as session:
            try:
                async with self._jumping if login.jump else asyncio.Semaphore():
                    tunnel, scratch = await in_thread(
                        partial(session.start_worker, slots, self.tls, scheduler.port)
                    )
            except HostDownError as error:
                if isinstance(cause := error.__cause__, socket.gaierror) and name not in self._reached:
                    self._lookups[name] += 1
                    if cause.errno != socket.EAI_AGAIN or self._lookups[name] >= _MOST_LOOKUPS:
                        raise InputError(
                            name, str(error), "Check its spelling, and your SSH config."
                        ) from None
                raise
            self._reached.add(name)
            settings = {"folder": scratch, "workdir": host.workdir}
            seat = Seat(name, f"tls://{LOOPBACK}:{tunnel.port}", slots, host.cores, settings)
            watching = asyncio.create_task(_watch(session, tunnel, seat))
            try:
                for _ in range(20 * LEASE_SECONDS):
                    if seat.address in scheduler.stream_comms or seat.gone.done():
                        break
                    await asyncio.sleep(0.05)
                else:
                    raise HostDownError("its Dask worker did not start")
                hurry(self.client)
                await crew.serve(seat)
            finally:
                watching.cancel()


async def _watch(session: Session, tunnel: Tunnel, seat: Seat) -> None:
    await in_thread(tunnel.closed.wait)
    seat.lose(f"silent for {LEASE_SECONDS} s" if tunnel.was_silent else await in_thread(session.why_ended))


def logins(hosts: dict[str, HostSection], config: SshConfig) -> dict[str, tuple[Login, HostSection]]:
    return {
        name: (config.login(str(host.address), host.user, host.port), host) for name, host in hosts.items()
    }


@contextmanager
def ssh_cluster(hosts: dict[str, tuple[Login, HostSection]], slots: int) -> Iterator[Cluster]:
    tls = tls_settings(*new_credentials())
    with own_scheduler(tls) as client:
        yield _Hosts(client, hosts, slots, tls)
