"""Other processes that come and go on every core, as on a shared machine."""

import multiprocessing
import os
import random
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

BUSY, IDLE = 0.4, 0.6  # mean seconds


def _come_and_go(cpu: int, parent: int) -> None:
    os.sched_setaffinity(0, {cpu})
    while os.getppid() == parent:
        until = time.monotonic() + random.expovariate(1 / BUSY)
        while time.monotonic() < until:
            pass
        time.sleep(random.expovariate(1 / IDLE))


@contextmanager
def neighbours(are_there: bool = True) -> Iterator[Callable[[bool], None]]:
    """Gives a function that lets them run, or suspends them."""
    cpus = os.sched_getaffinity(0) if are_there else ()
    processes = [multiprocessing.Process(target=_come_and_go, args=(cpu, os.getpid())) for cpu in cpus]
    for process in processes:
        process.start()

    def allow(may_run: bool) -> None:
        for process in processes:
            assert process.pid
            os.kill(process.pid, signal.SIGCONT if may_run else signal.SIGSTOP)

    try:
        yield allow
    finally:
        for process in processes:
            process.kill()
            process.join()
