"""Running jobs on the hosts of a cluster, as they come and go.

It lives on the Dask client's event loop, so a slot gets its next job while the campaign is learning.
"""

import asyncio
import queue
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from distributed import Client

from agents import protocol
from agents.workspace.builds import build_name
from inventory.campaigns.definition import Definition
from inventory.campaigns.program import Program
from orchestrator.clusters.cluster import Host, HostDownError
from orchestrator.dispatch.agent_client import AgentClient, AgentError, result_of
from orchestrator.dispatch.pinning import CorePinner
from orchestrator.dispatch.placement import HostLoad, PendingJob, choose
from orchestrator.dispatch.provisioning import provision, run_spec, set_up
from orchestrator.events import Listener
from orchestrator.records import HostState, HostStatus, Job, Result, RunStatus

_MOST_AGENT_ERRORS = 5  # with one job, after which the job counts as lost


class _ReadyHost(NamedTuple):
    """What the pool needs to give jobs to a host that has been provisioned."""

    agent: AgentClient
    load: HostLoad
    facts: dict[str, Any]


class HostPool:
    """Provisions each host that a cluster supplies, and keeps its slots filled from a queue of jobs.

    Other threads may read `hosts`, `refusals`, `failure` and `ended`, and nothing else.
    """

    def __init__(self, client: Client, definition: Definition, emit: Listener) -> None:
        self._client, self._locate, self._emit = client, definition.locate, emit
        self._programs = [one.system for one in definition.versions if isinstance(one.system, Program)]
        self._memory_matters = "memory" in definition.learned
        self.cores = CorePinner(definition.settings.measure.pin, emit)
        self.hosts: dict[str, HostStatus] = {}
        self.refusals: dict[str, Exception] = {}
        self.failure: Exception | None = None
        self.ended: queue.SimpleQueue[tuple[Job, Result | None]] = queue.SimpleQueue()
        self._ready: dict[str, _ReadyHost] = {}
        self._pending: list[PendingJob] = []
        self._set_aside: dict[str, str] = {}
        self._runs: set[asyncio.Task[None]] = set()

    def report(self, name: str, state: HostState, reason: str = "") -> None:
        if name in self._set_aside:
            state, reason = HostState.SET_ASIDE, self._set_aside[name]
        slots = self._ready[name].load.slots if state == HostState.READY else 0
        if self.hosts.get(name) != (now := HostStatus(state, slots, reason)):
            self.hosts = {**self.hosts, name: now}

    def forget(self, name: str) -> None:
        if name in self.hosts:
            self.hosts = {other: status for other, status in self.hosts.items() if other != name}

    def refuse(self, name: str, error: Exception) -> None:
        self.refusals = {**self.refusals, name: error}
        self.report(name, HostState.REFUSED, str(error).removeprefix(f"{name}: "))

    def fail(self, error: Exception) -> None:
        self.failure = error

    async def serve(self, host: Host) -> None:
        agent, name = AgentClient(self._client, host), host.name
        try:
            description = await provision(agent, self._programs, self._emit)
            self.report(name, HostState.STARTING)  # if it was down, since `setup` may outlast `--wait`
            self.cores.join(host, description)
            builds: dict[str, float] = {}
            for version, program in enumerate(self._programs):
                held = await set_up(agent, program, self.cores.of(name, 0), self._emit, version)
                builds |= {f"{version}/{build}": seconds for build, seconds in held.items()}
            if name not in self._set_aside:
                self._ready[name] = _ReadyHost(agent, HostLoad(name, host.slots, builds), description.facts)
            self.report(name, HostState.READY)
            self.fill_slots()
            await asyncio.wait([host.gone])
            raise HostDownError(host.gone.result())
        finally:
            if name in self._ready and self._ready[name].agent is agent:
                del self._ready[name]
            self.cores.leave(host)
            await agent.stop()

    async def close(self) -> None:
        self._pending.clear()
        for task in self._runs:
            task.cancel()
        with suppress(Exception):
            await asyncio.gather(*self._runs, return_exceptions=True)

    def submit(self, job: Job) -> None:
        version, configuration = self._locate(job.configuration)
        spec = run_spec(self._programs[version], configuration, self._memory_matters)
        if job.cutoff:
            spec = replace(spec, run=replace(spec.run, timeout=job.cutoff))
        build = f"{version}/{build_name(spec.build)}" if spec.build.commands else None
        self._pending.append(PendingJob(job, spec, build, version))
        self.fill_slots()

    def set_aside(self, name: str, reason: str) -> None:
        self._set_aside[name] = reason
        self._ready.pop(name, None)
        self.report(name, HostState.SET_ASIDE)

    def fill_slots(self) -> None:
        """It is also called as time passes, since waiting can change where a job should go."""
        ready = [one for one in self._ready.values() if not one.agent.host.gone.done()]
        loads, now = [one.load for one in ready], asyncio.get_running_loop().time()
        starting = [name for name, status in self.hosts.items() if status.state == HostState.STARTING]
        for stranded in [one for one in self._pending if one.job.host and one.job.host not in self._ready]:
            self._pending.remove(stranded)
            self.ended.put((stranded.job, None))
        for host in sorted(ready, key=lambda one: one.load.idle_since or now):
            load = host.load
            while self._pending and (chosen := choose(load, self._pending, loads, starting, now)):
                self._pending.remove(chosen)
                slot = next(slot for slot in range(load.slots) if slot not in load.running)
                load.running[slot], load.idle_since = chosen, None
                if chosen.build:
                    load.builds.setdefault(chosen.build, 0.0)
                self._runs.add(task := asyncio.create_task(self._run(host, slot, chosen)))
                task.add_done_callback(self._runs.discard)
            if len(load.running) < load.slots:
                load.idle_since = load.idle_since or now

    async def _run(self, ready: _ReadyHost, slot: int, pending: PendingJob) -> None:
        host = ready.agent.host
        try:
            cpus = self.cores.of(host.name, slot)
            outcome = await ready.agent.call(protocol.MakeRun(pending.spec, cpus, pending.version))
        except HostDownError as error:
            host.lose(str(error))
            pending.attempts += 1
            if isinstance(error, AgentError) and pending.attempts < _MOST_AGENT_ERRORS:
                self._pending.insert(0, pending)  # the host's fault, so the job is as if it had never run
            else:
                lost = Result(RunStatus.LOST, host=host.name, reason=f"was lost with its host: {error}")
                self.ended.put((pending.job, lost))
        else:
            if pending.job.cutoff and outcome.at_least:
                why = f"had lost after {pending.job.cutoff:.3g} s, and was stopped"
                outcome = outcome.as_failure(why, RunStatus.CUT_SHORT)
            if outcome.needs_restart:
                host.lose(f"a run {outcome.reason}")
            if outcome.build_seconds is not None and pending.build:
                ready.load.builds[pending.build] = outcome.build_seconds
            self.ended.put((pending.job, result_of(outcome, host.name, ready.facts)))
        del ready.load.running[slot]
        self.fill_slots()
