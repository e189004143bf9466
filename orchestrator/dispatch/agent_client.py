"""Sending requests to one host's agent through Dask. All of it runs on the client's event loop."""

import asyncio
import itertools
import uuid
from collections.abc import Awaitable
from contextlib import suppress
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from distributed import Client

from perfcamp.agents import protocol
from perfcamp.agents.remote import loader
from perfcamp.inventory.campaigns.secrets import SECRET_RULE
from perfcamp.orchestrator.clusters.cluster import Host, HostDownError
from perfcamp.orchestrator.clusters.runtime import SENT_PACKAGE, agent_alone
from perfcamp.orchestrator.clusters.scheduler import ask_own_worker
from perfcamp.orchestrator.records import Result

_T = TypeVar("_T")
_RENEWALS_PER_LEASE = 6
_STOP_SECONDS = 5


class AgentError(HostDownError):
    """The agent answered that it cannot go on, as with a full disk."""


class AgentClient:
    """The orchestrator's side of one agent: it starts the agent, sends it requests, and stops it."""

    def __init__(self, client: Client, host: Host) -> None:
        self.host, self._client = host, client
        self._name, self._numbers = uuid.uuid4().hex, itertools.count()
        self._package = protocol.__package__ if host.is_in_process else SENT_PACKAGE
        if host.is_foreign:
            self._package = f"{SENT_PACKAGE}_{agent_alone().name}"
        self._renewing: asyncio.Task[None] | None = None
        self.shipping = asyncio.Lock()  # the agent takes the files of one version at a time

    async def load(self) -> None:
        """Puts the agent's code on a worker that lacks it."""
        if self.host.is_foreign:
            source = Path(loader.__file__).read_text(encoding="utf-8") + "\nload(name, archive)"
            names = {"name": self._package, "archive": agent_alone().archive}
            await self._while_there(self._client.run(exec, source, names, workers=[self.host.address]))

    async def start(self, inherit: list[str] | None) -> None:
        await self.load()
        ask = self.call_now if self.host.is_foreign else self.call  # which needs no further connections
        settings = replace(self.host.agent, inherit=inherit, secret_rule=SECRET_RULE)
        await ask(protocol.Start(settings, self.host.lease))
        if self.host.lease:
            self._renewing = asyncio.create_task(self._renew(self.host.lease))

    async def call(self, request: protocol.Request[_T]) -> _T:
        """It takes one of the worker's threads. Someone else's worker gets it as a Dask task."""
        if not self.host.is_foreign:
            asking = ask_own_worker(self._client, self.host.address, self._name, protocol.encode(request))
            return _answer(request, await self._while_there(asking))
        future = self._client.submit(
            self._task(request),
            key=(f"perfcamp-{self._name}", next(self._numbers)),
            pure=False,
            workers=[self.host.address],  # so that Dask runs it nowhere else if the worker dies
        )
        try:
            return _answer(request, await self._while_there(future))
        finally:
            future.release()

    async def call_now(self, request: protocol.Request[_T]) -> _T:
        """Answered at once, even while every thread of the worker is busy."""
        replies = await self._while_there(self._client.run(self._task(request), workers=[self.host.address]))
        return _answer(request, replies[self.host.address])

    async def stop(self) -> None:
        """Cancelling a task would leave its process running, so the agent is told."""
        if self._renewing:
            self._renewing.cancel()
        with suppress(Exception):
            is_reachable = self.host.is_foreign and not self.host.has_left
            if is_reachable or self.host.is_in_process or not self.host.gone.done():
                stopping = self._client.run(self._task(protocol.Stop()), workers=[self.host.address])
                await asyncio.wait_for(stopping, _STOP_SECONDS)
        self.host.lose("it was stopped")

    def _task(self, request: protocol.Request[Any]) -> Any:
        """Built from the standard library alone, since a scheduler opens it and may have no perfcamp.

        As a partial, since Dask would search plain arguments for tasks and keys.
        """
        names = {"module": f"{self._package}.tasks", "name": self._name, "request": protocol.encode(request)}
        return partial(eval, "__import__(module, fromlist=['']).handle(name, request)", names)

    async def _while_there(self, work: Awaitable[Any]) -> Any:
        task, gone = asyncio.ensure_future(work), self.host.gone
        task.add_done_callback(lambda _: task.cancelled() or task.exception())
        try:
            await asyncio.wait([task, gone], return_when=asyncio.FIRST_COMPLETED)
            if task.done() and not task.cancelled() and not task.exception():
                return task.result()
            await asyncio.wait([gone], timeout=2)  # the cluster may know better why
            failure = task.done() and not task.cancelled() and task.exception()
            raise HostDownError(gone.result() if gone.done() else f"Dask lost its worker: {failure!r}")
        finally:
            task.cancel()

    async def _renew(self, lease: float) -> None:
        pause = lease / _RENEWALS_PER_LEASE
        try:
            while True:
                await asyncio.sleep(pause)
                await asyncio.wait_for(self.call_now(protocol.RenewLease()), lease - pause)
        except (HostDownError, TimeoutError) as error:
            self.host.lose(str(error) or f"silent for {lease:g} s")


def result_of(outcome: protocol.Outcome, host: str = "", facts: dict[str, Any] | None = None) -> Result:
    """An agent's outcome as a campaign takes it."""
    shared = {
        field.name: getattr(outcome, field.name) for field in fields(Result) if hasattr(outcome, field.name)
    }
    return Result(**shared, host=host, machine=facts or {})


def _answer(_: protocol.Request[_T], data: bytes) -> _T:
    reply: protocol.Reply = protocol.decode(data)
    if reply.error is not None:
        raise AgentError(reply.error)
    answer: _T = reply.answer
    return answer
