"""Crossing between threads and the Dask client's event loop."""

import asyncio
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from typing import Any, TypeVar

from distributed import Client

_T = TypeVar("_T")


async def in_thread(work: Callable[[], _T]) -> _T:
    """Unlike `asyncio.to_thread`, it has no limit and does not hold up the end of the process."""
    future: Future[_T] = Future()

    def run() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(work())
            except Exception as error:
                future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(future)


def on_loop(client: Client, work: Coroutine[Any, Any, _T]) -> "Future[_T]":
    return asyncio.run_coroutine_threadsafe(work, event_loop(client))


def event_loop(client: Client) -> asyncio.AbstractEventLoop:
    loop: Any = client.loop
    found: asyncio.AbstractEventLoop = loop.asyncio_loop
    return found
