"""The agent's handle on a sampler. Whatever goes wrong with that costs a run its state, and nothing more."""

import marshal
import os
import socket
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import Any

from .. import cores
from . import sampler
from .effort import Effort
from .state import Sample, Watched, core_state, unseen_state

_PATIENCE = 10  # seconds, for the sampler to answer


@cache
def is_possible() -> bool:
    """It needs Linux, with the scheduler's counters."""
    return all(os.path.exists(f"/proc/thread-self/{name}") for name in ("schedstat", "children"))


class Probe:
    """Watches one run at a time: call `begin` just before it, and `end` just after."""

    def __init__(self) -> None:
        self._channel: socket.socket | None = None
        self._effort, self._latest = Effort(), 0.0
        self._cpus: Sequence[int] = ()
        self._before: cores.BusyTime | None = None  # set while a run is watched

    def begin(self, roots: Sequence[int], cpus: Sequence[int]) -> None:
        """`roots` are the processes under which the run works, and `cpus` its cores, or empty for all."""
        if self._before:  # the last run was lost
            self.close()
        if self._effort.can_afford_a_run and is_possible() and self._ask((list(roots), self._effort.share)):
            self._cpus, self._before = cpus, cores.busy_time(cpus)

    def end(self, began: float, seconds: float, cpu: float) -> dict[str, float] | None:
        """The state of the run's cores. `cpu` is the time used under the first root.

        A run that no sample has seen gets the speed of the run before.
        """
        run, cost = self._watched(began, seconds, cpu)
        state = core_state(run) if run else None
        self._effort.spend(seconds, cost)
        if state:
            self._latest = state["probe"]
            self._effort.observe(seconds, state["probe"], max(state["taken"] - cost / seconds, 0))
        return state or (unseen_state(self._latest, seconds, cpu) if self._latest and seconds else None)

    def close(self) -> None:
        if self._channel:
            with self._channel, suppress(OSError):
                self._channel.shutdown(socket.SHUT_WR)  # which a fork of this process cannot hold open
                while self._channel.recv(1 << 16):
                    pass
        self._channel = self._before = None

    def _watched(self, began: float, seconds: float, cpu: float) -> tuple[Watched | None, float]:
        """Also gives the sampler's own CPU time."""
        if not self._before:
            return None, 0.0
        before, after, self._before = self._before, cores.busy_time(self._cpus), None
        if not (reply := self._ask(None)):
            return None, 0.0
        rows, ran, waits, loop_after, cost = reply
        waited, longest_wait = waits
        samples, cpu = [Sample(*row) for row in rows], max(cpu, ran[0]) + sum(ran[1:])
        others, stolen = after.total - before.total - cpu, after.stolen - before.stolen
        run = Watched(
            began, seconds, samples, cpu, sum(ran), waited, longest_wait, others, stolen, loop_after
        )
        return run, cost

    def _ask(self, request: tuple[list[int], float] | None) -> Any:
        """None if the sampler has gone, or cannot be started. The next run then gets a new one."""
        try:
            self._channel = self._channel or _start_sampler()
            self._channel.sendall(marshal.dumps(request))
            with self._channel.makefile("rb") as replies:
                return marshal.load(replies)
        except (OSError, EOFError):
            self.close()
            return None
        except BaseException:  # after an interrupt, the reply would answer the next request
            self.close()
            raise


def _start_sampler() -> socket.socket:
    ours, theirs = socket.socketpair()
    with theirs:
        command = [sys.executable, "-I", "-S", sampler.__file__, str(os.getpid())]
        subprocess.run(
            command,
            stdin=theirs.fileno(),
            stdout=theirs.fileno(),
            stderr=subprocess.DEVNULL,
            cwd="/",
            start_new_session=True,
        )
    ours.settimeout(_PATIENCE)
    return ours
