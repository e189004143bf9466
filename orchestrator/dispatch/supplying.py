"""Having a cluster's hosts served in the background."""

import asyncio
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from orchestrator.clusters.cluster import Cluster, Crew
from orchestrator.clusters.threads import on_loop

_CLOSING_SECONDS = 7


@contextmanager
def supplying(cluster: Cluster, crew: Crew, close: Callable[[], Any] | None = None) -> Iterator[None]:
    """Has the cluster's hosts served, and at the end their agents stopped.

    Its own failure has the name "".
    """
    done = threading.Event()

    async def supply() -> None:
        try:
            await cluster.supply(crew)
        except Exception as error:
            crew.refuse("", error)
            crew.forget("")

    async def start() -> "asyncio.Task[None]":
        task = asyncio.create_task(supply())
        task.add_done_callback(lambda _: done.set())
        return task

    async def stop() -> None:
        if close:
            await close()
        task.cancel()

    task = on_loop(cluster.client, start()).result()
    try:
        yield
    finally:
        on_loop(cluster.client, stop())
        done.wait(_CLOSING_SECONDS)
