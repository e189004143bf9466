"""Running jobs on the hosts of a cluster, as they come and go.

It lives on the Dask client's event loop, so a slot gets its next job while the campaign is learning.
"""

import asyncio
import queue
import time
from abc import ABC, abstractmethod
from contextlib import suppress
from typing import NamedTuple

from distributed import Client

from perfcamp.agents import protocol
from perfcamp.orchestrator.clusters.cluster import Host, HostDownError
from perfcamp.orchestrator.dispatch.agent_client import AgentClient, AgentError
from perfcamp.orchestrator.dispatch.pinning import CorePinner
from perfcamp.orchestrator.dispatch.placement import HostLoad, PendingJob, choose, choose_nodes, pair_up
from perfcamp.orchestrator.records import HostState, HostStatus, Job, Result, RunStatus

_MOST_AGENT_ERRORS = 5  # with one job, after which the job counts as lost
_MOST_BUILDS = 5000  # that a host is remembered to have
_EXPIRED = "its walltime leaves no room for another run, so it is replaced"
_SPARE_SHARE, _SPARE_SECONDS = 1.2, 2  # of a walltime that a run needs, over the longest so far


class ReadyHost(NamedTuple):
    """What the pool needs to give jobs to a host that has been provisioned."""

    agent: AgentClient
    load: HostLoad
    description: protocol.HostDescription
    since: float  # by the monotonic clock


class HostPool(ABC):
    """Provisions each host that a cluster supplies, and keeps its slots filled from a queue of jobs.

    Other threads may read `hosts`, `refusals`, `failure`, `lacks_nodes` and `ended`, and nothing else. If it
    `pairs_hosts`, every second host is kept for the service of another's runs. If it `has_nodes`, a run
    reserves whole hosts. A subclass says what a host needs, and how a run is made.
    """

    def __init__(
        self, client: Client, cores: CorePinner, pairs_hosts: bool = False, has_nodes: bool = False
    ) -> None:
        self._client, self.cores, self._pairs_hosts, self._has_nodes = client, cores, pairs_hosts, has_nodes
        self._servers: dict[str, str] = {}  # by client
        self._longest = 0.0  # seconds that a run has held its slot
        self.lacks_nodes = 0  # how many the waiting jobs need, if too few hosts are ready for any of them
        self.hosts: dict[str, HostStatus] = {}
        self.refusals: dict[str, Exception] = {}
        self.failure: Exception | None = None
        self.ended: queue.SimpleQueue[tuple[Job, Result | None]] = queue.SimpleQueue()
        self._ready: dict[str, ReadyHost] = {}
        self._pending: list[PendingJob] = []
        self._set_aside: dict[str, str] = {}
        self._expelled: dict[str, Exception] = {}
        self._runs: set[asyncio.Task[None]] = set()

    @abstractmethod
    async def _prepare(self, agent: AgentClient) -> tuple[protocol.HostDescription, dict[str, float]]:
        """Makes a host ready. Also returns the builds that it has, with the seconds that each took."""

    @abstractmethod
    def _pending_job(self, job: Job) -> PendingJob: ...

    @abstractmethod
    async def _make(self, hosts: list[ReadyHost], slot: int, pending: PendingJob) -> Result:
        """Makes one run. Raises HostDownError if the first of its hosts has gone."""

    def report(self, name: str, state: HostState, reason: str = "") -> None:
        if name in self._set_aside:
            state, reason = HostState.SET_ASIDE, self._set_aside[name]
        if state == HostState.READY and self._pairs_hosts and name not in self._servers:
            is_paired = name in self._servers.values()
            state, reason = HostState.SERVING, "" if is_paired else "it waits for a second host"
        slots = self._ready[name].load.slots if state == HostState.READY else 0
        if self.hosts.get(name) != (now := HostStatus(state, slots, reason)):
            self.hosts = {**self.hosts, name: now}

    def forget(self, name: str) -> None:
        if name in self.hosts:
            self.hosts = {other: status for other, status in self.hosts.items() if other != name}

    def refuse(self, name: str, error: Exception) -> None:
        self.refusals = {**self.refusals, name: error}
        self.report(name, HostState.REFUSED, str(error).removeprefix(f"{name}: "))

    def expel(self, host: Host, error: Exception) -> None:
        """Refuses a host that has been serving."""
        self._expelled[host.name] = error
        host.lose(str(error))

    def fail(self, error: Exception) -> None:
        self.failure = error

    async def serve(self, host: Host) -> None:
        agent, name = AgentClient(self._client, host), host.name
        try:
            description, builds = await self._prepare(agent)
            if name not in self._set_aside:
                slots = 1 if self._has_nodes or self._pairs_hosts else host.slots
                self._ready[name] = ReadyHost(
                    agent, HostLoad(name, slots, builds), description, time.monotonic()
                )
            self._pair_up()  # before the report, which says whether it has a partner
            self.report(name, HostState.READY)
            self.fill_slots()
            await asyncio.wait([host.gone])
            raise self._expelled.pop(name, None) or HostDownError(host.gone.result())
        finally:
            if name in self._ready and self._ready[name].agent is agent:
                del self._ready[name]
                self._pair_up()
            self.cores.leave(host)
            await agent.stop()
            if host.gone.result() == _EXPIRED:  # only now, so that its agent has tidied up
                host.dismiss()

    async def close(self) -> None:
        self._pending.clear()
        for task in self._runs:
            task.cancel()
        with suppress(Exception):
            await asyncio.gather(*self._runs, return_exceptions=True)

    def submit(self, job: Job) -> None:
        self._pending.append(self._pending_job(job))
        self.fill_slots()

    def set_aside(self, name: str, reason: str) -> None:
        """A pair fails as one, so its server goes too."""
        for aside in filter(None, [name, self._servers.get(name)]):
            self._set_aside[aside] = reason if aside == name else f"it had the service of {name}"
            self._ready.pop(aside, None)
            self.report(aside, HostState.SET_ASIDE)
        self._pair_up()

    def fill_slots(self) -> None:
        """It is also called as time passes, since waiting can change where a job should go."""
        self._pair_up()
        leads = self._servers if self._pairs_hosts else self._ready
        for stranded in [
            pending for pending in self._pending if pending.job.host and pending.job.host not in leads
        ]:
            self._pending.remove(stranded)
            self.ended.put((stranded.job, None))
        self._dismiss_expiring()
        starting = [name for name, status in self.hosts.items() if status.state == HostState.STARTING]
        if self._has_nodes:
            self._fill_whole_hosts(starting)
            return
        loads = [self._ready[name].load for name in leads if all(map(self._is_up, self._hosts_of(name)))]
        now = asyncio.get_running_loop().time()
        for load in sorted(loads, key=lambda load: load.idle_since or now):
            hosts = list(map(self._ready.__getitem__, self._hosts_of(load.name)))
            while self._pending and not any(helper.load.running for helper in hosts[1:]):
                if not (chosen := choose(load, self._pending, loads, starting, now)):
                    break
                self._start(
                    chosen, hosts, next(slot for slot in range(load.slots) if slot not in load.running)
                )
            if len(load.running) < load.slots:
                load.idle_since = load.idle_since or now

    def _fill_whole_hosts(self, starting: list[str]) -> None:
        loads = [self._ready[name].load for name in self.hosts if self._is_up(name)]
        while found := choose_nodes(self._pending, loads, starting):
            self._start(found[0], [self._ready[load.name] for load in found[1]], 0)
        is_stuck = not any(load.running for load in loads)
        least = min((pending.nodes or 1 for pending in self._pending if is_stuck), default=0)
        self.lacks_nodes = least if least > len(loads) else 0

    def _is_up(self, name: str) -> bool:
        ready = self._ready.get(name)
        return bool(ready and not ready.agent.host.gone.done() and not self._is_expiring(ready))

    def _is_expiring(self, ready: ReadyHost) -> bool:
        """Whether a run might outlast its walltime. A host that never had enough still gets one run."""
        deadline = ready.agent.host.deadline
        if deadline is None or not (ready.load.has_run or deadline - ready.since >= self._needed_seconds):
            return False
        return deadline - time.monotonic() < self._needed_seconds

    @property
    def _needed_seconds(self) -> float:
        return _SPARE_SHARE * self._longest + _SPARE_SECONDS

    def _dismiss_expiring(self) -> None:
        for ready in self._ready.values():
            if self._is_expiring(ready) and not (ready.load.running or ready.agent.host.gone.done()):
                ready.agent.host.lose(_EXPIRED)

    def _hosts_of(self, lead: str) -> list[str]:
        return [lead, self._servers[lead]] if self._pairs_hosts else [lead]

    def _pair_up(self) -> None:
        if self._pairs_hosts:
            coming = [
                name
                for name, status in self.hosts.items()
                if name in self._ready or status.state == HostState.STARTING
            ]
            self._servers = pair_up(self._servers, coming, self._ready)
            for name in self._ready:
                self.report(name, HostState.READY)

    def _start(self, pending: PendingJob, hosts: list[ReadyHost], slot: int) -> None:
        self._pending.remove(pending)
        for load in (ready.load for ready in hosts):
            load.running[slot], load.idle_since, load.has_run = pending, None, True
            if pending.build:
                load.builds.setdefault(pending.build, 0.0)
            if len(load.builds) > _MOST_BUILDS:
                del load.builds[next(iter(load.builds))]
        self._runs.add(task := asyncio.create_task(self._run(hosts, slot, pending)))
        task.add_done_callback(self._runs.discard)

    async def _run(self, hosts: list[ReadyHost], slot: int, pending: PendingJob) -> None:
        host, began = hosts[0].agent.host, time.monotonic()
        try:
            result = await self._make(hosts, slot, pending)
        except HostDownError as error:
            host.lose(str(error))
            pending.attempts += 1
            if isinstance(error, AgentError) and pending.attempts < _MOST_AGENT_ERRORS:
                self._pending.insert(0, pending)  # the host's fault, so the job is as if it had never run
            else:
                lost = Result(RunStatus.LOST, host=host.name, reason=f"was lost with its host: {error}")
                self.ended.put((pending.job, lost))
        except Exception as error:
            self.fail(error)
        else:
            self.ended.put((pending.job, result))
        self._longest = max(self._longest, time.monotonic() - began)
        for ready in hosts:
            del ready.load.running[slot]
        self.fill_slots()
