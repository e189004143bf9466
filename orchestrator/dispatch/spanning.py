"""Making one run on several hosts: a client and its service, or the nodes of a parallel program."""

import asyncio
import ipaddress
import secrets
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from perfcamp.agents import protocol
from perfcamp.agents.ports import LOOPBACK
from perfcamp.agents.process.processes import Usage
from perfcamp.agents.protocol import Outcome, Pause, RunSpec
from perfcamp.agents.run import with_usage
from perfcamp.inventory.campaigns.program import Program
from perfcamp.inventory.metrics import CPU_TIME, MEMORY
from perfcamp.inventory.spaces.solving.population import Population
from perfcamp.inventory.spaces.space import Space
from perfcamp.orchestrator.clusters.cluster import HostDownError
from perfcamp.orchestrator.dispatch.agent_client import AgentClient
from perfcamp.orchestrator.records import RunStatus


class Member(NamedTuple):
    """One of the hosts of a run."""

    agent: AgentClient
    description: protocol.HostDescription
    cpus: list[int]


class _EndedError(Exception):
    """A part has ended early, which ends the run."""

    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome


def most_nodes(program: Program, space: Space) -> int:
    """That any valid configuration needs."""
    if not isinstance(name := program.nodes, str):
        return name or 1
    values = space.options[name].values
    for value in reversed(values[-1000:]):
        if space.is_unconstrained or Population(space.fixing({name: value})).size != 0:
            return int(value)
    return 1


class SpanningRun:
    """The first member makes the timed run. The others are further nodes, or else one has the service."""

    def __init__(self, members: Sequence[Member], spec: RunSpec, version: int, has_nodes: bool) -> None:
        self._members, self._spec, self._version, self._has_nodes = members, spec, version, has_nodes
        self._lead, self._helpers = members[:1], members[1:]
        self._name, self._addresses = secrets.token_hex(8), _addresses(members)
        self.at_fault = members[0].agent.host.name  # the host on which it has failed, as far as that is known

    async def make(self, retries: int = 0) -> Outcome:
        """It always ends on all hosts. If one of them has gone, it is lost, however it has ended."""
        try:
            outcome = await self._phases()
        except _EndedError as ended:
            outcome = ended.outcome
        except HostDownError:
            outcome = Outcome(RunStatus.LOST, reason="was lost")
        await asyncio.gather(*map(self._abandon, self._members))
        for host in (member.agent.host for member in self._members if member.agent.host.gone.done()):
            return Outcome(RunStatus.LOST, reason=f"was lost with the host {host.name}: {host.gone.result()}")
        return await self.make(retries + 1) if outcome.is_retried(retries) else outcome

    async def _phases(self) -> Outcome:
        key = secrets.token_hex() if self._has_nodes else ""
        requests = [
            protocol.BeginPart(
                self._name,
                protocol.Part(not place, address, key),
                self._spec_of(place),
                member.cpus,
                self._version,
            )
            for place, (member, address) in enumerate(zip(self._members, self._addresses, strict=True))
        ]
        own = [
            pause.values for pause in self._paused(self._members, await self._ask(self._members, requests))
        ]
        server = 0 if self._has_nodes else 1
        values = {
            **own[0],
            "port": own[server]["port"],
            "service_host": self._addresses[server],
            "secret": secrets.token_hex(16),
            "mark": self._name,
            "hosts": ",".join(self._addresses),
            "nodes": ",".join(given["node"] for given in own),
            "launchers": ",".join(given.get("launcher", "") for given in own),
        }
        # Ready, `before`, then the timed command between two looks at what the helpers have used.
        for members in (self._helpers, self._lead, self._helpers, self._lead, self._helpers):
            self._paused(members, await self._continue(members, values))
        outcome, *helped = [
            *await self._continue(self._lead, values),
            *await self._continue(self._helpers, values),
        ]
        assert isinstance(outcome, Outcome)
        return self._joined(outcome, [answer for answer in helped if isinstance(answer, Outcome)])

    def _spec_of(self, place: int) -> RunSpec:
        if place == (0 if self._has_nodes else 1):
            return self._spec
        return replace(self._spec, service=None, service_metrics=())

    def _joined(self, outcome: Outcome, helped: list[Outcome]) -> Outcome:
        for member, part in zip(self._helpers, helped, strict=True):
            if not part.worked:
                return replace(
                    self._on_helper(member, part), started=outcome.started, seconds=outcome.seconds
                )
        usages = [Usage(part.metrics[CPU_TIME.name], int(part.metrics[MEMORY.name])) for part in helped]
        if self._has_nodes:
            return with_usage(outcome, replace(self._spec, service_metrics=()), Usage(0, 0), usages)
        return (
            with_usage(outcome, self._spec, usages[0], [])
            if outcome.worked
            else outcome.with_output_of(helped[0])
        )

    def _paused(self, members: Sequence[Member], answers: list[Pause | Outcome]) -> list[Pause]:
        for member, answer in zip(members, answers, strict=True):
            if isinstance(answer, Outcome):
                raise _EndedError(answer if member is self._lead[0] else self._on_helper(member, answer))
        return [answer for answer in answers if isinstance(answer, Pause)]

    def _on_helper(self, member: Member, failure: Outcome) -> Outcome:
        self.at_fault = member.agent.host.name
        return replace(failure, reason=f"{failure.reason}, on {member.agent.host.name}", needs_restart=False)

    async def _continue(self, members: Sequence[Member], values: Mapping[str, str]) -> list[Pause | Outcome]:
        return await self._ask(members, [protocol.ContinuePart(self._name, values)] * len(members))

    async def _ask(
        self, members: Sequence[Member], requests: Sequence[protocol.Request[Pause | Outcome]]
    ) -> list[Pause | Outcome]:
        """It gives up as soon as any host of the run has gone."""
        asking = asyncio.ensure_future(asyncio.gather(*map(_call, members, requests)))
        asking.add_done_callback(lambda _: asking.cancelled() or asking.exception())
        waited: list[asyncio.Future[object]] = [asking, *(member.agent.host.gone for member in self._members)]  # type: ignore[list-item]
        await asyncio.wait(waited, return_when=asyncio.FIRST_COMPLETED)
        if not asking.done():
            raise HostDownError
        return list(asking.result())

    async def _abandon(self, member: Member) -> None:
        if not member.agent.host.gone.done():
            try:
                await member.agent.call_now(protocol.InterruptPart(self._name))
                await member.agent.call(protocol.AbandonPart(self._name))
            except HostDownError as error:
                member.agent.host.lose(str(error))


async def _call(member: Member, request: protocol.Request[Pause | Outcome]) -> Pause | Outcome:
    try:
        answer = await member.agent.call(request)
    except HostDownError as error:
        member.agent.host.lose(str(error))
        raise
    if isinstance(answer, Outcome) and answer.needs_restart:
        member.agent.host.lose(f"a run {answer.reason}")
    return answer


def _addresses(members: Sequence[Member]) -> list[str]:
    """By which they reach each other. Hosts on one machine's loopback each get an address of their own."""
    is_one_machine = len({member.description.machine for member in members}) == 1
    found = []
    for place, (agent, description, _) in enumerate(members):
        address = agent.host.peer_address or description.login_address or str(description.facts["hostname"])
        with suppress(ValueError):
            if ipaddress.ip_address(address).is_loopback:
                own = str(ipaddress.ip_address(LOOPBACK) + place)
                address = own if is_one_machine else str(description.facts["hostname"])
        found.append(address)
    return found
