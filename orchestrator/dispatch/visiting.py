"""Doing one thing on each host of a cluster, as `check` and `clean` do."""

import time
from collections.abc import Awaitable, Callable
from typing import Generic, TypeVar

from perfcamp.orchestrator.clusters.cluster import Cluster, Host, HostDownError, supplying
from perfcamp.orchestrator.dispatch.agent_client import AgentClient
from perfcamp.orchestrator.errors import HostError
from perfcamp.orchestrator.records import HostState

_T = TypeVar("_T")
_QUIET_SECONDS = 2  # without a new host, after which a scheduler is taken to have no more
_EMPTY_SECONDS = 10


class _Visitor(Generic[_T]):
    """A host handler that does one piece of work on each host, and keeps what came of it."""

    def __init__(self, cluster: Cluster, work: Callable[[AgentClient], Awaitable[_T]]) -> None:
        self._client, self._work = cluster.client, work
        self.outcomes: dict[str, _T | Exception | None] = {}  # None while it is under way
        self.failure: Exception | None = None
        self.changed_at = time.monotonic()

    def report(self, name: str, state: HostState, reason: str = "") -> None:
        if self.outcomes.get(name) is None:
            self.outcomes = {
                **self.outcomes,
                name: HostDownError(reason) if state == HostState.DOWN else None,
            }
            self.changed_at = time.monotonic()

    def forget(self, name: str) -> None:
        if name in self.outcomes:
            self.outcomes = {other: outcome for other, outcome in self.outcomes.items() if other != name}
            self.changed_at = time.monotonic()

    def refuse(self, name: str, error: Exception) -> None:
        self.outcomes = {**self.outcomes, name: error}

    def fail(self, error: Exception) -> None:
        self.failure = error

    async def serve(self, host: Host) -> None:
        agent = AgentClient(self._client, host)
        try:
            outcome = await self._work(agent)
        finally:
            await agent.stop()
        self.outcomes = {**self.outcomes, host.name: outcome}

    async def close(self) -> None:
        """Each agent is stopped as its work ends."""


def visit(cluster: Cluster, work: Callable[[AgentClient], Awaitable[_T]]) -> dict[str, _T | Exception]:
    """What `work` gave on each host, or the exception that came in its way."""
    visitor = _Visitor(cluster, work)
    with supplying(cluster, visitor):
        while visitor.failure is None:
            outcomes, quiet = visitor.outcomes, time.monotonic() - visitor.changed_at
            done = {name: outcome for name, outcome in outcomes.items() if outcome is not None}
            if done and len(done) == len(outcomes) and (cluster.is_fixed or quiet > _QUIET_SECONDS):
                return done
            if not outcomes and quiet > _EMPTY_SECONDS:
                raise HostError("The scheduler has no worker.\nStart a worker with `dask worker ADDRESS`.")
            time.sleep(0.05)
    raise visitor.failure
