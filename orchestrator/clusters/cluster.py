"""What every kind of cluster offers: a Dask client, and workers that come and go."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any, Protocol

from distributed import Client

# A host ends its runs when it has heard nothing for so long, and by then it has been given up.
LEASE_SECONDS = 30
_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 15


class HostDownError(Exception):
    """A host cannot be used just now."""


@dataclass
class Seat:
    """A Dask worker that stands for a host."""

    name: str
    address: str
    slots: int
    cores: int | list[int] | None = None  # how many of them may be used, or which CPUs
    agent: dict[str, Any] = field(default_factory=dict)  # its settings
    is_foreign: bool = False  # it has no perfcamp, and no tunnel that would end it
    gone: "asyncio.Future[str]" = field(default_factory=asyncio.Future)  # with the reason

    def lose(self, reason: str) -> None:
        if not self.gone.done():
            self.gone.set_result(reason)


class Crew(Protocol):
    """Takes the hosts of a cluster. All of it runs on the client's event loop."""

    def report(self, name: str, state: str, reason: str = "") -> None: ...

    def forget(self, name: str) -> None: ...

    def refuse(self, name: str, error: Exception) -> None: ...

    async def serve(self, seat: Seat) -> None:
        """Uses the host. Raises HostDownError when it has gone, and another error if it will never do."""


class Cluster(Protocol):
    client: Client
    is_fixed: bool  # no host can come that has not been reported
    patience: float  # seconds to wait for a host to come back

    async def supply(self, crew: Crew) -> None:
        """Runs until it is cancelled."""


async def keep_trying(
    crew: Crew,
    name: str,
    attempt: Callable[[], Awaitable[None]],
    may_return: Callable[[], bool] = lambda: True,
) -> None:
    """Brings a host back whenever it goes, until `attempt` ends in any other way."""
    pause, loop = _FIRST_PAUSE, asyncio.get_running_loop()
    crew.report(name, "starting")
    while may_return():
        began = loop.time()
        try:
            await attempt()
        except HostDownError as error:
            crew.report(name, "down", str(error))
        except Exception as error:
            crew.refuse(name, error)
            return
        else:
            return
        pause = _FIRST_PAUSE if loop.time() - began > _LONGEST_PAUSE / 3 else min(2 * pause, _LONGEST_PAUSE)
        await asyncio.sleep(pause)
