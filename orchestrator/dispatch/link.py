"""Calling one host's agent through Dask. All of it runs on the client's event loop."""

import asyncio
import itertools
import uuid
from collections.abc import Awaitable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from distributed import Client

from agents.remote import loader
from orchestrator.clusters.cluster import LEASE_SECONDS, HostDownError, Seat
from orchestrator.clusters.runtime import agent_alone

_RENEW_SECONDS, _STOP_SECONDS = 5, 5


class AgentError(HostDownError):
    """The agent answered that it cannot go on, as with a full disk."""


class Link:
    def __init__(self, client: Client, seat: Seat) -> None:
        self.seat, self._client = seat, client
        self._name, self._numbers = uuid.uuid4().hex, itertools.count()
        self._package = f"perfcamp_agent_{agent_alone().name}" if seat.is_foreign else "agents"
        self._renewing: asyncio.Task[None] | None = None

    async def load(self) -> None:
        if self.seat.is_foreign:
            source = Path(loader.__file__).read_text(encoding="utf-8") + "\nload(name, archive)"
            names = {"name": self._package, "archive": agent_alone().archive}
            await self._while_there(self._client.run(exec, source, names, workers=[self.seat.address]))

    async def start(self, inherit: list[str] | None) -> None:
        await self.load()
        settings = {**self.seat.agent, "slots": self.seat.slots, "inherit": inherit}
        await self.ask("start", self._name, settings, LEASE_SECONDS if self.seat.is_foreign else None)
        if self.seat.is_foreign:
            self._renewing = asyncio.create_task(self._renew())

    async def call(self, method: str, *arguments: object) -> Any:
        """A method of the agent, as a task."""
        future = self._client.submit(
            self._task("call", self._name, method, *arguments),
            key=(f"perfcamp-{self._name}", next(self._numbers)),
            pure=False,
            workers=[self.seat.address],  # so that Dask runs it nowhere else if the worker dies
        )
        try:
            return _answer(await self._while_there(future))
        finally:
            future.release()

    async def ask(self, *request: object) -> Any:
        """Answered at once, even while every thread of the worker is busy."""
        answers = await self._while_there(self._client.run(self._task(*request), workers=[self.seat.address]))
        return _answer(answers[self.seat.address])

    async def stop(self) -> None:
        """Cancelling a task would leave its process running, so the agent is told."""
        if self._renewing:
            self._renewing.cancel()
        with suppress(Exception):
            if self.seat.is_foreign or not self.seat.gone.done():
                stopping = self._client.run(self._task("stop", self._name), workers=[self.seat.address])
                await asyncio.wait_for(stopping, _STOP_SECONDS)
        self.seat.lose("it was stopped")

    def _task(self, *request: object) -> Any:
        """Built from the standard library alone, since a scheduler opens it and may have no perfcamp.

        As a partial, since Dask would search plain arguments for tasks and keys.
        """
        names = {"module": f"{self._package}.tasks", "request": request}
        return partial(eval, "__import__(module, fromlist=['']).handle(request)", names)

    async def _while_there(self, work: Awaitable[Any]) -> Any:
        task, gone = asyncio.ensure_future(work), self.seat.gone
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

    async def _renew(self) -> None:
        try:
            while True:
                await asyncio.sleep(_RENEW_SECONDS)
                await asyncio.wait_for(self.ask("renew", self._name), LEASE_SECONDS - _RENEW_SECONDS)
        except (HostDownError, TimeoutError) as error:
            self.seat.lose(str(error) or f"silent for {LEASE_SECONDS} s")


def _answer(reply: tuple[bool, Any]) -> Any:
    worked, answer = reply
    if not worked:
        raise AgentError(answer)
    return answer
