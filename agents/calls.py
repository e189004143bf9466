"""Calling a user's Python function once, in this process."""

import asyncio
import inspect
import os
import time
import traceback
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from .masking import Secrets
from .protocol import Call

_MOST_CHARACTERS = 8000  # of a traceback


@dataclass(frozen=True)
class Caller:
    """Calls a function with a configuration. By option and value, `objects` has what to pass in its place."""

    function: Callable[..., Any]
    objects: Mapping[str, Mapping[Any, Any]]
    secret_rule: str

    def call(self, options: Mapping[str, Any]) -> Call:
        """Only an interrupt is raised. All that comes back is plain data."""
        given = {name: self.objects.get(name, {}).get(value, value) for name, value in options.items()}
        started, clock = time.time(), time.perf_counter()
        try:
            returned = self.function(**given)
            seconds = time.perf_counter() - clock
            if inspect.isawaitable(returned):
                returned, waited = _await(returned)
                seconds += waited
        except (Exception, SystemExit) as error:
            return self._failure(error, started, time.perf_counter() - clock)
        if returned is None:
            return Call(started, seconds)
        if hasattr(returned, "keys") and hasattr(returned, "items"):
            return Call(started, seconds, {str(name): _plain(value) for name, value in returned.items()})
        return Call(started, seconds, _plain(returned))

    def _failure(self, error: BaseException, started: float, seconds: float) -> Call:
        secrets = Secrets(self.secret_rule).plus(os.environ)
        frames = error.__traceback__ and error.__traceback__.tb_next  # without that of `call`
        text = secrets.masked("".join(traceback.format_exception(type(error), error, frames)))
        name = " ".join(secrets.masked(f"{type(error).__name__}: {error}").removesuffix(": ").split())
        return Call(started, seconds, error=name[:300], traceback=text[-_MOST_CHARACTERS:])


def _await(awaitable: Awaitable[Any]) -> tuple[Any, float]:
    """Its result, and the seconds that it took, without those of starting an event loop."""

    async def timed() -> tuple[Any, float]:
        clock = time.perf_counter()
        return await awaitable, time.perf_counter() - clock

    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:  # as in a notebook, whose loop is busy with this very call
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(asyncio.run, timed()).result()
    return asyncio.run(timed())


def _plain(value: Any) -> float | str:
    """The number, or else the name of its type."""
    with suppress(Exception):
        if hasattr(value, "__float__") and not isinstance(value, str):
            return value if type(value) is int and abs(value) < 1 << 63 else float(value)
    return type(value).__name__
