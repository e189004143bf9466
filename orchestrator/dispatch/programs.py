"""The pool that builds and runs a program."""

import asyncio
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from weakref import WeakKeyDictionary

from distributed import Client

from perfcamp.agents import protocol
from perfcamp.agents.workspace.builds import build_name
from perfcamp.inventory.campaigns.definition import Definition
from perfcamp.inventory.errors import InputError
from perfcamp.orchestrator.clusters.cluster import Host
from perfcamp.orchestrator.clusters.threads import in_thread
from perfcamp.orchestrator.dispatch.agent_client import AgentClient, AgentError
from perfcamp.orchestrator.dispatch.pinning import CorePinner
from perfcamp.orchestrator.dispatch.placement import PendingJob
from perfcamp.orchestrator.dispatch.pool import HostPool, ReadyHost
from perfcamp.orchestrator.dispatch.provisioning import (
    choose_counter,
    provision,
    refuse_if_strayed,
    run_spec,
    set_up,
    ship,
)
from perfcamp.orchestrator.dispatch.reading import read_result
from perfcamp.orchestrator.dispatch.spanning import Member, SpanningRun
from perfcamp.orchestrator.errors import HostError
from perfcamp.orchestrator.events import BuildBegan, BuildEnded, Listener
from perfcamp.orchestrator.identity import Identity, of_versions
from perfcamp.orchestrator.records import HostState, Job, Purpose, Result, RunStatus


class ProgramPool(HostPool):
    """Ships a campaign's program to each host, or each version of it, and has the agents run it."""

    def __init__(
        self, client: Client, definition: Definition, emit: Listener, pairs_hosts: bool, identity: Identity
    ) -> None:
        self._locate, self._emit, self._identity = definition.locate, emit, identity
        self._definition, self._probes = definition, definition.calibrates
        self._programs = definition.programs[: len(definition.first_versions)]
        # For each later version on each agent: how preparing it has failed, or None.
        self._later: WeakKeyDictionary[AgentClient, dict[int, asyncio.Task[Result | None]]] = (
            WeakKeyDictionary()
        )
        for name in definition.system.printed_metrics() if len(self._programs) > 1 else ():
            if name in definition.units:  # which the version that declares none is converted to
                identity.units.setdefault(name, definition.units[name])
        self._needed = {*definition.needed, *definition.formulas.inputs}
        self._dependencies: dict[str, list[Mapping[str, str]]] = {}  # by host, of each version
        cores = CorePinner(definition.settings.measure.pin, emit)
        super().__init__(client, cores, pairs_hosts, any(program.nodes for program in self._programs))

    async def _prepare(self, agent: AgentClient) -> tuple[protocol.HostDescription, dict[str, float]]:
        description = await provision(agent, self._programs, self._emit)
        await choose_counter(agent, self._programs[-1], self._identity)
        self.report(agent.host.name, HostState.STARTING)  # if it was down, since `setup` may outlast `--wait`
        self.cores.join(agent.host, description)
        return description, await self._set_up(agent)

    async def _set_up(self, agent: AgentClient) -> dict[str, float]:
        name, builds = agent.host.name, dict[str, float]()
        self._dependencies[name] = []
        for version, program in enumerate(self._programs):
            found = await set_up(
                agent, program, self.cores.of(name, 0), self._emit, self._identity.id, version
            )
            builds |= {f"{version}/{build}": seconds for build, seconds in found.builds.items()}
            self._dependencies[name].append(found.dependencies)
        self._identity.refuse_if_changed(name, self._dependencies_of(name), bool(agent.host.job))
        return builds

    async def _failure_of_version(self, hosts: list[ReadyHost], version: int) -> Result | None:
        """Prepares the hosts for a later version, once. If that fails, it counts as a failed build."""
        for agent in (ready.agent for ready in hosts if version >= len(self._programs)):
            tasks = self._later.setdefault(agent, {})
            if version not in tasks:
                tasks[version] = asyncio.create_task(self._prepare_later(agent, version))
            if failure := await tasks[version]:
                return failure
        return None

    async def _prepare_later(self, agent: AgentClient, version: int) -> Result | None:
        name, program = agent.host.name, self._definition.programs[version]
        try:
            await ship(agent, program, version, self._emit)
        except InputError as error:
            return Result(RunStatus.BUILD_FAILED, host=name, reason=f"cannot start, since {error.why}")
        try:
            await set_up(agent, program, self.cores.of(name, 0), self._emit, self._identity.id, version)
        except HostError as error:
            failed = error.result or Result(RunStatus.FAILED)
            reason = f"has a step `setup` that {failed.reason}"
            return replace(failed, status=RunStatus.BUILD_FAILED, host=name, reason=reason)
        return None

    def _dependencies_of(self, host: str) -> dict[str, str]:
        found = of_versions(self._dependencies[host])
        if any(program.settings.service_apart for program in self._programs):
            found["place of the service"] = "a host of its own" if self._pairs_hosts else "cores of its own"
        return found

    def _check_unchanged(self, lead: Host, version: int, dependencies: Mapping[str, str]) -> None:
        """If a program was replaced while the campaign ran, the host is refused and its job goes back."""
        self._dependencies[lead.name][version] = dependencies
        try:
            self._identity.refuse_if_changed(lead.name, self._dependencies_of(lead.name))
        except InputError as refusal:
            self.expel(lead, refusal)
            raise AgentError(refusal.why) from None

    def _pending_job(self, job: Job) -> PendingJob:
        version, configuration = self._locate(job.configuration)
        program = self._definition.programs[version]
        spec = run_spec(program, configuration, self._needed)
        spec = replace(spec, probes=self._probes, is_profile=job.purpose == Purpose.PROFILE)
        if job.cutoff:
            spec = replace(spec, run=replace(spec.run, timeout=job.cutoff))
        build = f"{version}/{build_name(spec.build)}" if spec.build.commands else None
        return PendingJob(job, spec, build, version, nodes=program.nodes_of(configuration))

    async def _make(self, hosts: list[ReadyHost], slot: int, pending: PendingJob) -> Result:
        program, lead = self._definition.programs[pending.version], hosts[0]
        if failure := await self._failure_of_version(hosts, pending.version):
            return failure
        if is_building := bool(pending.build and not lead.load.builds.get(pending.build)):
            self._emit(BuildBegan(pending.job))
        try:
            outcome, name = await self._outcome(hosts, slot, pending)
        finally:
            if is_building:
                self._emit(BuildEnded(pending.job))
        refuse_if_strayed(program, outcome)
        if (
            outcome.dependencies is not None
            and name == lead.load.name
            and pending.version < len(self._programs)
        ):
            self._check_unchanged(lead.agent.host, pending.version, outcome.dependencies)
        if outcome.needs_restart:
            lead.agent.host.lose(f"a run {outcome.reason}")
        if outcome.build_seconds is not None and pending.build:
            lead.load.builds[pending.build] = outcome.build_seconds
        if pending.job.cutoff and outcome.at_least:
            why = f"was stopped after {pending.job.cutoff:.3g} s, being far slower than the best"
            outcome = outcome.as_failure(why, RunStatus.CUT_SHORT)
        facts = next(ready.description.facts for ready in hosts if ready.load.name == name)
        read = partial(read_result, program, outcome, self._identity.units, name, facts)
        result = await in_thread(read) if outcome.documents else read()  # megabytes would hold up other slots
        if result.worked or outcome.dependencies is not None:
            self._remember([host.load.name for host in hosts], result.worked)
        others = [ready.load.name for ready in hosts if ready.load.name != name]
        return replace(result, other_hosts=",".join(others)) if others else result

    def _remember(self, hosts: list[str], has_worked: bool) -> None:
        for name in hosts:
            if has_worked or name in self._identity.hosts:
                self._identity.remember(name, self._dependencies_of(name))

    async def _outcome(
        self, hosts: list[ReadyHost], slot: int, pending: PendingJob
    ) -> tuple[protocol.Outcome, str]:
        """Also the host that the run counts for: the first, or the node on which it has failed."""
        agent, spec = hosts[0].agent, pending.spec
        assert spec
        program = self._definition.programs[pending.version]
        if program.counted_metrics:
            spec = replace(spec, counter=self._identity.counter or "")
        is_apart = program.settings.service_apart
        if pending.nodes or (is_apart and len(hosts) > 1):
            members = [
                Member(ready.agent, ready.description, self.cores.of_all(ready.agent.host)) for ready in hosts
            ]
            run = SpanningRun(members, spec, pending.version, bool(pending.nodes))
            return await run.make(), run.at_fault if pending.nodes else agent.host.name
        cpus = self.cores.of(agent.host.name, slot)
        if is_apart:
            cpus, others = self.cores.halves(agent.host.name, slot)
            spec = replace(spec, service_cpus=others)
        return await agent.call(protocol.MakeRun(spec, cpus, pending.version, slot)), agent.host.name
