"""A Dask worker behind a tunnel. The process ends with the tunnel, and its supervisors then end the rest."""

import asyncio
import logging
import os
import sys
from collections.abc import Callable
from typing import IO, Any

from ..ports import LOOPBACK, unused_port
from ..workspace import folders, scratch
from .tunnel import Tunnel


def main(request: dict[str, Any], stdin: IO[bytes], say: Callable[..., None]) -> None:
    """`say` answers the orchestrator, until the tunnel takes standard output over."""
    try:
        import psutil  # noqa: F401
    except Exception:  # it was compiled for the orchestrator's kind of machine
        from . import psutil_stub

        sys.modules["psutil"] = psutil_stub
    import distributed  # noqa: F401 - so that a failure shows before the tunnel starts

    logging.disable(logging.CRITICAL)
    folder = scratch.create(request["workdir"])
    stdout = os.fdopen(os.dup(1), "wb")

    def write(data: bytes) -> None:
        stdout.write(data)
        stdout.flush()

    try:
        tunnel = Tunnel(stdin.read, write, end=1)
        say(scratch=str(folder))
        request |= {"scratch": str(folder), "contact": stdin.readline().decode().strip()}
        os.dup2(2, 1)  # so that no library prints into the tunnel
        tunnel.start(request["lease"])
        asyncio.new_event_loop().run_until_complete(_work(request, tunnel))
    except BaseException as error:
        print(f"{type(error).__name__}: {error}", file=sys.stderr, flush=True)
    finally:
        folders.remove(folder)
        os._exit(0)


async def _work(request: dict[str, Any], tunnel: Tunnel) -> None:
    import dask.config
    from distributed import Security

    from .quiet import SETTINGS, WORKER_OPTIONS, QuietWorker

    async def serve() -> None:
        await worker
        worker.batched_stream.interval = 0
        await worker.finished()

    dask.config.set({**SETTINGS, "temporary-directory": request["scratch"]})
    tunnel.target = unused_port()
    worker: Any = QuietWorker(
        f"tls://{LOOPBACK}:{tunnel.port}",
        host=LOOPBACK,
        port=tunnel.target,
        contact_address=request["contact"],
        nthreads=request["slots"],
        security=Security(require_encryption=True, **request["security"]),
        **WORKER_OPTIONS,
    )
    tasks = [asyncio.ensure_future(work) for work in (serve(), asyncio.to_thread(tunnel.closed.wait))]
    for ended in (await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED))[0]:
        ended.result()
