"""What Dask asks of psutil, for a host on which the compiled one does not load. No decision rests on it."""

import os
from contextlib import AbstractContextManager, nullcontext
from types import SimpleNamespace


class NoSuchProcess(Exception):
    """Dask catches this by name."""


AccessDenied = NoSuchProcess


class Process:
    """A process that seems to use nothing."""

    def __init__(self, pid: int | None = None) -> None:
        self.pid = pid

    def oneshot(self) -> AbstractContextManager[None]:
        return nullcontext()

    def memory_info(self) -> SimpleNamespace:
        return SimpleNamespace(rss=0)

    def cpu_percent(self) -> float:
        return 0.0

    def num_fds(self) -> int:
        return 0

    def cpu_affinity(self) -> list[int]:
        return list(range(os.cpu_count() or 1))


def virtual_memory() -> SimpleNamespace:
    return SimpleNamespace(total=os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))


def net_io_counters() -> SimpleNamespace:
    return SimpleNamespace(bytes_recv=0, bytes_sent=0)


def disk_io_counters() -> None:
    return None
