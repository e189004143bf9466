"""The pool behind `perfcamp try`, which shows each command and its output while it runs."""

import asyncio
from collections.abc import Awaitable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TypeVar

from distributed import Client

from perfcamp.agents import protocol
from perfcamp.inventory.campaigns.definition import Definition
from perfcamp.inventory.errors import InputError
from perfcamp.orchestrator.clusters.cluster import HostDownError
from perfcamp.orchestrator.dispatch.agent_client import AgentClient
from perfcamp.orchestrator.dispatch.placement import PendingJob
from perfcamp.orchestrator.dispatch.pool import ReadyHost
from perfcamp.orchestrator.dispatch.programs import ProgramPool
from perfcamp.orchestrator.events import Listener, StepPrinted
from perfcamp.orchestrator.identity import Identity
from perfcamp.orchestrator.records import Job

_T = TypeVar("_T")
_POLL_SECONDS = 0.1


@dataclass
class Trial:
    """One run that a person watches. `keep` is where on its host to leave its folder, if anywhere."""

    keep: str = ""
    script: str = ""  # that repeats the run in that folder, once it is there


class TrialPool(ProgramPool):
    """Builds anew, and emits what the steps print."""

    def __init__(
        self,
        client: Client,
        definition: Definition,
        emit: Listener,
        pairs_hosts: bool,
        identity: Identity,
        trial: Trial,
    ) -> None:
        super().__init__(client, definition, emit, pairs_hosts, identity)
        self._trial = trial

    async def _set_up(self, agent: AgentClient) -> dict[str, float]:
        if (keep := self._trial.keep) and (why := await agent.call(protocol.CheckKeep(keep))):
            raise InputError(f"{keep} on {agent.host.name}", why, "Give --keep a new or empty folder.")
        return await self._following([agent], super()._set_up(agent))

    def _pending_job(self, job: Job) -> PendingJob:
        pending = super()._pending_job(job)
        spec = pending.spec and replace(pending.spec, is_trial=True, keep=self._trial.keep)
        return replace(pending, spec=spec)

    async def _outcome(
        self, hosts: list[ReadyHost], slot: int, pending: PendingJob
    ) -> tuple[protocol.Outcome, str]:
        agents = [ready.agent for ready in hosts]
        outcome, name = await self._following(agents, super()._outcome(hosts, slot, pending))
        self._trial.script = outcome.script
        return outcome, name

    async def _following(self, agents: Sequence[AgentClient], work: Awaitable[_T]) -> _T:
        await self._fetch(agents)  # which starts their transcripts
        task = asyncio.ensure_future(work)
        try:
            while True:
                ended, _ = await asyncio.wait([task], timeout=_POLL_SECONDS)
                await self._fetch(agents)
                if ended:
                    return task.result()
        finally:
            task.cancel()

    async def _fetch(self, agents: Sequence[AgentClient]) -> None:
        for agent in agents:
            with suppress(HostDownError):  # the work itself says so
                for printed in await agent.call_now(protocol.ReadTranscript()):
                    self._emit(StepPrinted(agent.host.name, printed.step, printed.stream, printed.text))
