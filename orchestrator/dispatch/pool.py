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
from perfcamp.inventory.errors import InputError
from perfcamp.orchestrator.clusters.cluster import Host, HostDownError
from perfcamp.orchestrator.dispatch.agent_client import AgentClient, AgentError
from perfcamp.orchestrator.dispatch.pinning import CorePinner
from perfcamp.orchestrator.dispatch.placement import HostLoad, PendingJob, choose, choose_nodes, pair_up
from perfcamp.orchestrator.dispatch.walltimes import (
    EXPIRED,
    SPARE_SECONDS,
    Lifetime,
    Walltimes,
    is_most_of,
    past_walltime,
)
from perfcamp.orchestrator.loop.hosts import Running
from perfcamp.orchestrator.records import HostState, HostStatus, Job, Result, RunStatus

_MOST_AGENT_ERRORS = 5  # with one job, after which the job counts as lost
_MOST_BUILDS = 5000  # that a host is remembered to have
# A batch system ends a job's processes by these signals, and its worker may be the last to go.
_ENDING_CODES, _ENDING_SECONDS = (-15, -9, 128 + 15, 128 + 9), 3


class ReadyHost(NamedTuple):
    """What the pool needs to give jobs to a host that has been provisioned."""

    agent: AgentClient
    load: HostLoad
    description: protocol.HostDescription
    life: Lifetime


class HostPool(ABC):
    """Provisions each host that a cluster supplies, and keeps its slots filled from a queue of jobs.

    Other threads may read `hosts`, `refusals`, `failure`, `lacks_nodes`, `ended` and `running`, and no more.
    If it `pairs_hosts`, every second host is kept for the service of another's runs. If it `has_nodes`, a run
    reserves whole hosts. A subclass says what a host needs, and how a run is made.
    """

    def __init__(
        self, client: Client, cores: CorePinner, pairs_hosts: bool = False, has_nodes: bool = False
    ) -> None:
        self._client, self.cores, self._pairs_hosts, self._has_nodes = client, cores, pairs_hosts, has_nodes
        self._servers: dict[str, str] = {}  # by client
        self._walltimes = Walltimes()
        self._ending_jobs: set[str | None] = set()  # batch jobs that have given up one of their nodes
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

    @property
    def running(self) -> Running:
        loads = [ready.load for ready in list(self._ready.values())]
        return {load.name: [(own.job, own.since) for own in list(load.running.values())] for load in loads}

    def report(self, name: str, state: HostState, reason: str = "") -> None:
        if name in self._set_aside:
            state, reason = HostState.SET_ASIDE, self._set_aside[name]
        if state == HostState.READY and self._pairs_hosts and name not in self._servers:
            is_paired = name in self._servers.values()
            state, reason = HostState.SERVING, "" if is_paired else "it waits for a second host"
        now = HostStatus(state, reason=reason)
        if state == HostState.READY:
            ready = self._ready[name]
            now = HostStatus(state, ready.load.slots, reason, ready.load.job, ready.life.seconds)
        if self.hosts.get(name) != now:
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
        agent, name, loop = AgentClient(self._client, host), host.name, asyncio.get_running_loop()
        expiry = host.deadline and loop.call_later(
            host.deadline - time.monotonic() - SPARE_SECONDS, host.lose, EXPIRED
        )
        try:
            if not (prepared := await self._prepare_in_time(agent)):
                self.report(name, HostState.ENDED)
                return
            description, builds = prepared
            if name not in self._set_aside:
                slots = 1 if self._has_nodes or self._pairs_hosts else host.slots
                life = self._walltimes.lifetime(host.job, host.deadline, time.monotonic())
                self._ready[name] = ReadyHost(
                    agent, HostLoad(name, slots, builds, job=host.job), description, life
                )
            self._pair_up()  # before the report, which says whether it has a partner
            self.report(name, HostState.READY)
            self.fill_slots()
            await asyncio.wait([host.gone])
            if name in self._expelled:
                raise self._expelled.pop(name)
            if not _has_expired(host):
                self.report(name, HostState.DOWN, host.gone.result())  # now, since stopping may take a while
                raise HostDownError(host.gone.result())
            self.report(name, HostState.ENDED)
        finally:
            if expiry:
                expiry.cancel()
            if name in self._ready and self._ready[name].agent is agent:
                del self._ready[name]
                self._pair_up()
            self.cores.leave(host)
            await agent.stop()
            if _has_expired(host):  # only now, so that its agent has tidied up
                host.dismiss()

    async def _prepare_in_time(
        self, agent: AgentClient
    ) -> tuple[protocol.HostDescription, dict[str, float]] | None:
        """None if its job's walltime has ended meanwhile, and the job has been of use before."""
        try:
            return await self._prepare(agent)
        except HostDownError:
            if not _has_expired(agent.host):
                raise
        if self._walltimes.knows(agent.host.job):
            return None
        why = "its job's walltime was over before it had its files and had run `setup`"
        raise InputError(agent.host.name, why, "Raise `walltime`, and run the same command.")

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
            if (status := self.hosts.get(str(stranded.job.host))) and status.state == HostState.ENDED:
                self.failure = self.failure or self._walltimes.parted(stranded.job)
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
                if not (chosen := choose(load, self._pending_for([load]), loads, starting, now)):
                    break
                self._start(
                    chosen, hosts, next(slot for slot in range(load.slots) if slot not in load.running)
                )
            if len(load.running) < load.slots:
                load.idle_since = load.idle_since or now

    def _fill_whole_hosts(self, starting: list[str]) -> None:
        loads = [self._ready[name].load for name in self.hosts if self._is_up(name)]
        jobs = [
            [load for load in loads if load.job == job] for job in dict.fromkeys(load.job for load in loads)
        ]
        for nodes in jobs:
            while found := choose_nodes(self._pending_for(nodes), nodes, starting):
                self._start(found[0], [self._ready[load.name] for load in found[1]], 0)
        is_stuck = not any(load.running for load in loads)
        least = min((pending.nodes or 1 for pending in self._pending if is_stuck), default=0)
        self.lacks_nodes = least if least > max(map(len, jobs), default=0) else 0

    def _is_up(self, name: str) -> bool:
        ready = self._ready.get(name)
        return bool(ready and not ready.agent.host.gone.done() and not self._is_expiring(ready))

    def _pending_for(self, loads: list[HostLoad]) -> list[PendingJob]:
        if all(self._ready[load.name].life.is_new(time.monotonic()) for load in loads):
            return self._pending
        return [pending for pending in self._pending if not pending.needs_new_host]

    def _is_expiring(self, ready: ReadyHost) -> bool:
        return self._walltimes.is_expiring(ready.life, ready.load.has_run, time.monotonic())

    def _dismiss_expiring(self) -> None:
        for ready in (ready for ready in self._ready.values() if not ready.load.running):
            is_of_no_use = self._pending and not self._pending_for([ready.load])
            if self._is_expiring(ready) or is_of_no_use or ready.load.job in self._ending_jobs:
                ready.agent.host.lose(EXPIRED)
                self._ending_jobs.add(ready.load.job)

    def _hosts_of(self, lead: str) -> list[str]:
        return [lead, self._servers[lead]] if self._pairs_hosts else [lead]

    def _pair_up(self) -> None:
        if self._pairs_hosts:
            coming = [
                name
                for name, status in self.hosts.items()
                if name in self._ready or status.state == HostState.STARTING
            ]
            coming.sort(key=lambda name: (name in self._ready and self._ready[name].load.job) or "")
            self._servers = pair_up(self._servers, coming, self._ready)
            for name in self._ready:
                self.report(name, HostState.READY)

    def _start(self, pending: PendingJob, hosts: list[ReadyHost], slot: int) -> None:
        self._pending.remove(pending)
        pending.since = time.time()
        if pending.job.host:
            self._walltimes.followed(pending.job)
        for load in (ready.load for ready in hosts):
            load.running[slot], load.idle_since, load.has_run = pending, None, True
            if pending.build:
                load.builds.setdefault(pending.build, 0.0)
            if len(load.builds) > _MOST_BUILDS:
                del load.builds[next(iter(load.builds))]
        self._runs.add(task := asyncio.create_task(self._run(hosts, slot, pending)))
        task.add_done_callback(self._runs.discard)

    async def _run(self, hosts: list[ReadyHost], slot: int, pending: PendingJob) -> None:
        began, builds = time.monotonic(), bool(pending.build and not hosts[0].load.builds.get(pending.build))
        try:
            result = await self._result(hosts, slot, pending)
        except Exception as error:
            self.fail(error)
        else:
            seconds = time.monotonic() - began
            if not (expired := [ready for ready in hosts if _has_expired(ready.agent.host)]):
                self._walltimes.ran(seconds)
            elif result and result.status == RunStatus.LOST:
                host = expired[0].agent.host
                # The next job may have the build and the data of this one, and so more time.
                is_sure = pending.needs_new_host or (not builds and is_most_of(seconds, host.walltime or 0))
                is_final, pending.needs_new_host = is_sure and expired[0].life.is_new(began), True
                result = past_walltime(host.name, host.walltime or 0, seconds) if is_final else None
            for ready in hosts if result and result.status != RunStatus.LOST else ():
                ready.agent.host.served()
            if result:
                self.ended.put((pending.job, result))
            else:
                self._pending.insert(0, pending)
        for ready in hosts:
            del ready.load.running[slot]
        self.fill_slots()

    async def _result(self, hosts: list[ReadyHost], slot: int, pending: PendingJob) -> Result | None:
        """None if the fault is the host's, so that the job is as if it had never run."""
        host = hosts[0].agent.host
        try:
            result = await self._make(hosts, slot, pending)
            if host.job and result.exit_code in _ENDING_CODES and result.status != RunStatus.OUT_OF_MEMORY:
                waited = [ready.agent.host.gone for ready in hosts]
                gone, _ = await asyncio.wait(waited, timeout=_ENDING_SECONDS, return_when="FIRST_COMPLETED")
                if gone:
                    return _lost(host, gone.pop().result())
        except HostDownError as error:
            host.lose(str(error))
            pending.attempts += 1
            if isinstance(error, AgentError) and pending.attempts < _MOST_AGENT_ERRORS:
                return None
            return _lost(host, str(error))
        return result


def _lost(host: Host, why: str) -> Result:
    return Result(RunStatus.LOST, host=host.name, reason=f"was lost with its host: {why}")


def _has_expired(host: Host) -> bool:
    return host.gone.done() and host.gone.result() == EXPIRED
