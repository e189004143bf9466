"""Doing one thing on each host of a cluster, as `check` and `clean` do."""

import time
from collections.abc import Awaitable, Callable
from typing import Any

from orchestrator.clusters.cluster import Cluster, HostDownError, Seat
from orchestrator.dispatch.link import Link
from orchestrator.dispatch.runner import HostError
from orchestrator.dispatch.supplying import supplying

_QUIET_SECONDS, _EMPTY_SECONDS = 2, 10


class _Visits:
    def __init__(self, cluster: Cluster, work: Callable[[Link], Awaitable[Any]]) -> None:
        self._client, self._work = cluster.client, work
        self.outcomes: dict[str, Any] = {}  # None while it is under way
        self.came = time.monotonic()

    def report(self, name: str, state: str, reason: str = "") -> None:
        if self.outcomes.get(name) is None:
            self.outcomes = {**self.outcomes, name: HostDownError(reason) if state == "down" else None}
            self.came = time.monotonic()

    def forget(self, name: str) -> None:
        if name and name in self.outcomes:
            self.outcomes = {other: outcome for other, outcome in self.outcomes.items() if other != name}
            self.came = time.monotonic()

    def refuse(self, name: str, error: Exception) -> None:
        self.outcomes = {**self.outcomes, name: error}

    async def serve(self, seat: Seat) -> None:
        link = Link(self._client, seat)
        try:
            outcome = await self._work(link)
        finally:
            await link.stop()
        self.outcomes = {**self.outcomes, seat.name: outcome}


def visit(cluster: Cluster, work: Callable[[Link], Awaitable[Any]]) -> dict[str, Any]:
    """What `work` gave on each host, or the exception that came in its way."""
    visits = _Visits(cluster, work)
    with supplying(cluster, visits):
        while "" not in (outcomes := visits.outcomes):
            quiet = time.monotonic() - visits.came
            if outcomes and None not in outcomes.values() and (cluster.is_fixed or quiet > _QUIET_SECONDS):
                return outcomes
            if not outcomes and quiet > _EMPTY_SECONDS:
                raise HostError("The scheduler has no worker.\nStart one with `dask worker ADDRESS`.")
            time.sleep(0.05)
    raise outcomes[""]
