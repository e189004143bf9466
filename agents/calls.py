"""Calling a user's Python function once, in this process."""

import asyncio
import inspect
import os
import resource
import threading
import time
import traceback
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

from .masking import Secrets
from .process import cores
from .process.probe.probe import Probe
from .protocol import Call

_MOST_CHARACTERS = 8000  # of a traceback
_IDLE_SECONDS = 3  # after which a task that a call has left is taken for a daemon

Objects = Mapping[str, Mapping[Any, Any]]

_own = threading.local()
_is_alone: dict[object, bool] = {}  # for each call that is under way
_calls_lock = threading.Lock()


class Caller:
    """Calls the versions of a function.

    Each version comes with what to pass in place of an option's value, by option and value.
    """

    def __init__(
        self, versions: Sequence[tuple[Callable[..., Any], Objects]], secret_rule: str, probes: bool
    ) -> None:
        self._versions, self._secret_rule = versions, secret_rule
        self._probe = Probe() if probes else None

    def call(self, version: int, options: Mapping[str, Any]) -> Call:
        """Only an interrupt is raised. All that comes back is plain data."""
        function, objects = self._versions[version]
        given = {name: objects.get(name, {}).get(value, value) for name, value in options.items()}
        with _alone() as is_alone:
            if not (self._probe and is_alone()):
                return self._call(function, given)
            self._probe.begin([os.getpid()], sorted(cores.allowed()))
            cpu, began = _cpu_seconds(), time.monotonic()
            call = self._call(function, given)
            watched = time.monotonic() - began
            state = self._probe.end(began, watched, _cpu_seconds() - cpu)
            if state and state.get("taken") and call.seconds:
                # Handing a coroutine to its loop and back is not timed, and may be where the waiting was.
                delay = state["taken"] * watched - (watched - call.seconds)
                state["taken"] = round(max(delay, 0) / call.seconds, 4)
            return replace(call, cores=state) if is_alone() else call

    def close(self) -> None:
        if self._probe:
            self._probe.close()

    def _call(self, function: Callable[..., Any], given: Mapping[str, Any]) -> Call:
        started, clock = time.time(), time.perf_counter()
        try:
            returned = function(**given)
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
        secrets = Secrets(self._secret_rule).plus(os.environ)
        frames = error.__traceback__ and error.__traceback__.tb_next  # without that of `_call`
        text = secrets.masked("".join(traceback.format_exception(type(error), error, frames)))
        name = " ".join(secrets.masked(f"{type(error).__name__}: {error}").removesuffix(": ").split())
        return Call(started, seconds, error=name[:300], traceback=text[-_MOST_CHARACTERS:])


@contextmanager
def _alone() -> Iterator[Callable[[], bool]]:
    """Tells whether no other call has run in this process meanwhile. The probe cannot tell calls apart."""
    call = object()
    with _calls_lock:
        _is_alone.update(dict.fromkeys(_is_alone, False))
        _is_alone[call] = not _is_alone
    try:
        yield lambda: _is_alone[call]
    finally:
        with _calls_lock:
            del _is_alone[call]


def _cpu_seconds() -> float:
    """Of this process, and of the children that it has waited for."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def _await(awaitable: Awaitable[Any]) -> tuple[Any, float]:
    """Its result, and the seconds until it and the tasks that it started have ended.

    Each calling thread has one event loop for all calls, since locks and sessions are bound to their first.
    The loop has a thread of its own, since a notebook's loop is busy with this very call.
    """
    if not hasattr(_own, "loop"):
        _own.loop = asyncio.new_event_loop()
        threading.Thread(target=_own.loop.run_forever, daemon=True).start()
    future = asyncio.run_coroutine_threadsafe(_timed(awaitable), _own.loop)
    try:
        return future.result()
    finally:
        future.cancel()


async def _timed(awaitable: Awaitable[Any]) -> tuple[Any, float]:
    earlier, started = asyncio.all_tasks(), time.perf_counter()
    try:
        returned = await awaitable
    except SystemExit as error:  # which would end the loop
        raise RuntimeError(f"exited with {error.code}") from error
    ended, tasks = time.perf_counter(), asyncio.all_tasks() - earlier
    while tasks:
        done, tasks = await asyncio.wait(tasks, timeout=_IDLE_SECONDS, return_when=asyncio.FIRST_COMPLETED)
        if not done:
            break
        ended = time.perf_counter()
    return returned, ended - started


def _plain(value: Any) -> float | str:
    """The number, or else the name of its type."""
    with suppress(Exception):
        if hasattr(value, "__float__") and not isinstance(value, str):
            return value if type(value) is int and abs(value) < 1 << 63 else float(value)
    return type(value).__name__
