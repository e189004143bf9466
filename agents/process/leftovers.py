"""Telling unfinished work from an idle daemon, among the processes that outlive a step's last command."""

import math
import os
import platform
import re
import struct
import time
from collections.abc import Callable
from contextlib import suppress

from . import cores, supervisor

_LOOK_SECONDS = 0.02
_LEAST_PATIENCE, _PATIENCE_FACTOR = 10.0, 10  # seconds of waiting for work, or times the commands' own time
_IDLE_SECONDS, _KNOWN_IDLE_SECONDS = 3.0, 0.1  # that make a daemon: at first, and once it is known for one
_LONG_NAP = 60.0  # seconds. A process that has gone to sleep for so long is idle.
_BUSY_SECONDS, _BUSY_WINDOW = 0.025, 0.25  # so much CPU time within so many seconds is work
# By machine, the system calls that wait for a time, by their numbers.
_WAITS = {
    "x86_64": {
        "35": "nanosleep",
        "230": "clock_nanosleep",
        "202": "futex",
        "270": "pselect6",
        "271": "ppoll",
    },
    "aarch64": {"101": "nanosleep", "115": "clock_nanosleep", "98": "futex", "72": "pselect6", "73": "ppoll"},
}
_TIME_ARGUMENT = {"nanosleep": 0, "clock_nanosleep": 2, "futex": 3, "pselect6": 4, "ppoll": 2}
_FUTEX_DEADLINE, _FUTEX_REALTIME = 9, 256  # an operation, and a flag
_PER_RUN = re.compile(r"\d{5,}")  # in a command line: a port, a process id or a run's folder


class Leftovers:
    """Watches these processes until they are all idle, or have worked for too long.

    It is made as the commands start. `daemons` has the command lines that proved idle after earlier runs, so
    that they need no long wait again.
    """

    def __init__(self, members: Callable[[], list[int]], daemons: set[str], timeout: float | None) -> None:
        self._members, self._daemons, self._timeout = members, daemons, timeout or math.inf
        self.started, self._due = time.monotonic(), math.inf
        self._seconds = self._nap = self._last_busy = self._cpu = self._window_started = 0.0
        self._runnable: set[int] = set()
        # For which they went on working without a pause. Later work is timed by the exit of its process.
        self.busy_seconds = 0.0
        self.has_timed_out = False
        self.unfinished: list[str] = []  # the names of those whose work outlasted the wait

    @property
    def pause(self) -> float:
        """The seconds until `have_settled` should be asked again."""
        return max(self._due - time.monotonic(), 0)

    def begin(self) -> None:
        """The last command has ended, and has left processes."""
        self._due = self._window_started = time.monotonic()
        self._seconds = self._due - self.started
        self._cpu = sum(map(cores.cpu_seconds, self._members()))

    def have_settled(self) -> bool:
        """True once, when the wait is over."""
        if (now := time.monotonic()) < self._due:
            return False
        pids, waited = self._members(), now - self.started - self._seconds
        if self._are_busy(pids):
            if waited - self.busy_seconds <= _BUSY_WINDOW / 2 + (now - self._due):
                self.busy_seconds = waited
            self._last_busy = waited
        is_over = bool(pids) and self._is_over(pids, waited)
        self._due = math.inf if is_over else now + _LOOK_SECONDS
        return is_over

    def _is_over(self, pids: list[int], waited: float) -> bool:
        time_left = self._timeout - self._seconds
        patience = min(max(_LEAST_PATIENCE, _PATIENCE_FACTOR * self._seconds), time_left)
        naps = {pid: _nap_seconds(pid) for pid in pids if _command_line(pid) not in self._daemons}
        naps = {
            pid: nap for pid, nap in naps.items() if nap < (_LONG_NAP if _has_our_output(pid) else patience)
        }
        if naps and waited < self._last_busy + _BUSY_WINDOW:  # later naps are those of a daemon's loop
            self._nap = max(self._nap, *naps.values())
        if (needed := max(self._last_busy, self._nap)) > patience:
            self.has_timed_out = patience == time_left
            self.unfinished = sorted({supervisor.name_of(pid) for pid in pids} - {""})
            return True
        if waited < needed + (_IDLE_SECONDS if naps else _KNOWN_IDLE_SECONDS):
            return False
        self._daemons.update(map(_command_line, pids))
        return True

    def _are_busy(self, pids: list[int]) -> bool:
        """Work uses the processor, or waits for it or for a disk at two looks in a row."""
        before, self._runnable = self._runnable, set(filter(_is_runnable, pids))
        cpu, now = sum(map(cores.cpu_seconds, pids)), time.monotonic()
        has_used_cpu = cpu - self._cpu >= _BUSY_SECONDS
        if has_used_cpu or cpu < self._cpu or now - self._window_started >= _BUSY_WINDOW:
            self._cpu, self._window_started = cpu, now
        return has_used_cpu or bool(before & self._runnable)


def _read(pid: int, name: str) -> str:
    return supervisor.read_of(pid, name).decode(errors="replace")


def _command_line(pid: int) -> str:
    return _PER_RUN.sub("", _read(pid, "cmdline"))


def _has_our_output(pid: int) -> bool:
    """A daemon usually lets go of the pipes that it was started with."""
    with suppress(OSError):
        return os.readlink(f"/proc/{pid}/fd/1").startswith("pipe:")
    return False


def _is_runnable(pid: int) -> bool:
    return _read(pid, "stat").rpartition(") ")[2].startswith(("R", "D"))


def _nap_seconds(pid: int) -> float:
    """For how long the process has gone to sleep. 0 if it has not, or if the kernel does not tell."""
    with suppress(OSError, ValueError, KeyError, struct.error):
        number, *words = _read(pid, "syscall").split()
        call, arguments = _WAITS[platform.machine()][number], [int(word, 16) for word in words]
        with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
            memory.seek(arguments[_TIME_ARGUMENT[call]])
            whole, nanoseconds = struct.unpack("qq", memory.read(16))
        seconds = float(whole + nanoseconds / 1e9)
        if call == "clock_nanosleep" and arguments[1]:  # the time is a deadline
            return seconds - time.clock_gettime(arguments[0])
        if call == "futex" and arguments[1] & 0xF == _FUTEX_DEADLINE:
            return seconds - (time.time() if arguments[1] & _FUTEX_REALTIME else time.monotonic())
        return seconds
    return 0.0
