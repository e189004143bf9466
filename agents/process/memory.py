"""The memory that a run's processes hold together. The kernel tells only the peak of each."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from weakref import WeakSet

from . import supervisor

_PAGE = os.sysconf("SC_PAGE_SIZE")
_CLOSE_SECONDS, _EARLY_SECONDS, _LATE_SECONDS = 0.01, 0.05, 0.2
_EARLY = 0.5  # seconds into a run
_MOST_EFFORT, _MOST_EFFORT_OF_ALL = 0.02, 0.1  # of the time: for one run, and for all of this process

# These have a daemon start the program, so that it is no child of theirs.
LAUNCHERS = frozenset(("srun", "aprun", "jsrun", "blaunch", "pbsdsh", "qrsh", "docker", "podman"))

_samplers: "WeakSet[MemorySampler]" = WeakSet()  # one for each supervisor


class MemorySampler:
    """Samples the memory of a run's processes, and kills them if they pass `limit`.

    It samples more often if it is to look `closely`, as where memory is a learned metric.
    """

    def __init__(self, members: Callable[[], list[int]], limit: int | None, closely: bool) -> None:
        self._members, self._limit, self._closely = members, limit, closely or limit is not None
        self.peak = 0
        self.launcher = ""  # one that was among the processes
        self.is_paused = False
        _samplers.add(self)
        self._started = time.monotonic()
        self._due = self._started + self._pause(0)

    def look(self) -> float:
        """Takes a sample if one is due. Returns the seconds until the next."""
        if self.is_paused:
            return _LATE_SECONDS
        if (now := time.monotonic()) >= self._due:
            effort = time.thread_time()
            self._sample(self._members())
            share = min(_MOST_EFFORT, _MOST_EFFORT_OF_ALL / max(len(_samplers), 1))
            self._due = now + max(self._pause(now - self._started), (time.thread_time() - effort) / share)
        return self._due - now

    def peak_with(self, pids: list[int]) -> int:
        """After one more sample of these processes, which are still running."""
        self._sample(pids)
        return max([self.peak, *map(highest, pids)])

    def close(self) -> None:
        """Leaves its share of the effort to the others."""
        _samplers.discard(self)

    def _pause(self, age: float) -> float:
        return _CLOSE_SECONDS if self._closely else _EARLY_SECONDS if age < _EARLY else _LATE_SECONDS

    def _sample(self, pids: list[int]) -> None:
        sizes = list(map(_resident, pids))
        self.launcher = self.launcher or min(
            LAUNCHERS.intersection(map(supervisor.name_of, pids)), default=""
        )
        if len(pids) > 1 and sum(sizes) > self.peak:  # the sum counts shared pages many times
            sizes.append(sum(map(_proportional, pids)))
        self.peak = max(self.peak, *sizes, 0)
        if self._limit is not None and self.peak > self._limit:
            for pid in pids:
                supervisor.kill(pid)


def _resident(pid: int) -> int:
    with suppress(IndexError):
        return int(supervisor.read_of(pid, "statm").split()[1]) * _PAGE
    return 0


def _proportional(pid: int) -> int:
    return _kilobytes(f"/proc/{pid}/smaps_rollup", b"Pss")


def highest(pid: int) -> int:
    return _kilobytes(f"/proc/{pid}/status", b"VmHWM")


def _kilobytes(path: str, name: bytes) -> int:
    """One line's figure, in bytes."""
    with suppress(OSError, IndexError), open(path, "rb") as file:
        return int(file.read().partition(b"\n%s:" % name)[2].split()[0]) * 1024
    return 0
