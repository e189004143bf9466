"""Running jobs on the hosts of a cluster, as they come and go.

It lives on the Dask client's event loop, so a slot gets its next job while the campaign is learning.
"""

import asyncio
import queue
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from distributed import Client

from agents.workspace.builds import build_name
from inventory.campaigns.definition import Definition
from inventory.campaigns.program import Program
from orchestrator.clusters.cluster import HostDownError, Seat
from orchestrator.dispatch import preparing
from orchestrator.dispatch.cores import CoreKeeper
from orchestrator.dispatch.link import AgentError, Link
from orchestrator.dispatch.placement import Order, Post, choose
from orchestrator.records import HostState, Job, Result

_MOST_SETBACKS = 5


@dataclass
class _Host:
    link: Link
    post: Post
    facts: dict[str, Any]


class Fleet:
    """Other threads may read `hosts`, `errors` and `ended`, and nothing else."""

    def __init__(self, client: Client, definition: Definition, announce: Callable[[str], None]) -> None:
        assert isinstance(definition.system, Program)
        self._client, self._program, self._announce = client, definition.system, announce
        self._memory_matters = "memory" in definition.learned
        self.cores = CoreKeeper(definition.settings.measure.pin, announce)
        self.hosts: dict[str, HostState] = {}
        self.errors: dict[str, Exception] = {}
        self.ended: queue.SimpleQueue[tuple[Job, Result | None]] = queue.SimpleQueue()
        self._ready: dict[str, _Host] = {}
        self._queue: list[Order] = []
        self._set_aside: dict[str, str] = {}
        self._runs: set[asyncio.Task[None]] = set()

    def report(self, name: str, state: str, reason: str = "") -> None:
        if name in self._set_aside:
            state, reason = "set-aside", self._set_aside[name]
        slots = self._ready[name].post.slots if state == "ready" else 0
        if self.hosts.get(name) != (now := HostState(state, slots, reason)):
            self.hosts = {**self.hosts, name: now}

    def forget(self, name: str) -> None:
        if name in self.hosts:
            self.hosts = {other: state for other, state in self.hosts.items() if other != name}

    def refuse(self, name: str, error: Exception) -> None:
        self.errors = {**self.errors, name: error}
        self.report(name, "refused", str(error).removeprefix(f"{name}: "))

    async def serve(self, seat: Seat) -> None:
        link, name = Link(self._client, seat), seat.name
        try:
            description = await preparing.start(link, self._program)
            self.report(name, "starting")  # if it was down, since `setup` may outlast the wait for a host
            self.cores.join(seat, description)
            builds = await preparing.set_up(link, self._program, self.cores.of(name, 0), self._announce)
            if name not in self._set_aside:
                self._ready[name] = _Host(link, Post(name, seat.slots, builds), description["facts"])
            self.report(name, "ready")
            self.advance()
            await asyncio.wait([seat.gone])
            raise HostDownError(seat.gone.result())
        finally:
            if name in self._ready and self._ready[name].link is link:
                del self._ready[name]
            self.cores.leave(seat)
            await link.stop()

    def submit(self, job: Job) -> None:
        work = {**self._program.job(job.configuration), "memory_matters": self._memory_matters}
        self._queue.append(Order(job, work, build_name(work["build"]) if work["build"]["commands"] else None))
        self.advance()

    def set_aside(self, name: str, reason: str) -> None:
        self._set_aside[name] = reason
        self._ready.pop(name, None)
        self.report(name, "set-aside")

    def advance(self) -> None:
        """Fills the free slots. It is also called as time passes, since waiting can change a choice."""
        hosts = [host for host in self._ready.values() if not host.link.seat.gone.done()]
        posts, now = [host.post for host in hosts], asyncio.get_running_loop().time()
        starting = [name for name, host in self.hosts.items() if host.state == "starting"]
        for order in [one for one in self._queue if one.job.host and one.job.host not in self._ready]:
            self._queue.remove(order)
            self.ended.put((order.job, None))
        for host in sorted(hosts, key=lambda host: host.post.idle_since or now):
            post = host.post
            while self._queue and (chosen := choose(post, self._queue, posts, starting, now)):
                self._queue.remove(chosen)
                slot = next(slot for slot in range(post.slots) if slot not in post.running)
                post.running[slot], post.idle_since = chosen, None
                if chosen.build:
                    post.builds.setdefault(chosen.build, 0.0)
                self._runs.add(task := asyncio.create_task(self._run(host, slot, chosen)))
                task.add_done_callback(self._runs.discard)
            if len(post.running) < post.slots:
                post.idle_since = post.idle_since or now

    async def close(self) -> None:
        self._queue.clear()
        for task in self._runs:
            task.cancel()
        with suppress(Exception):
            await asyncio.gather(*self._runs, return_exceptions=True)

    async def _run(self, host: _Host, slot: int, order: Order) -> None:
        name, seat = host.post.name, host.link.seat
        try:
            answer = await host.link.call("run", order.work, self.cores.of(name, slot))
        except HostDownError as error:
            seat.lose(str(error))
            order.setbacks += 1
            if isinstance(error, AgentError) and order.setbacks < _MOST_SETBACKS:
                self._queue.insert(0, order)  # the host's fault, so the job is as if it had never run
            else:
                self.ended.put(
                    (order.job, Result("lost", host=name, reason=f"was lost with its host: {error}"))
                )
        else:
            if answer.pop("restart", False):
                seat.lose(f"a run {answer['reason']}")
            if (seconds := answer.pop("build_seconds", None)) is not None and order.build:
                host.post.builds[order.build] = seconds
            self.ended.put((order.job, Result(**answer, host=name, machine=host.facts)))
        del host.post.running[slot]
        self.advance()
