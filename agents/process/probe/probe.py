"""The agent's handle on a sampler."""

import marshal
import os
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress

from .. import cores
from . import sampler
from .effort import Effort
from .state import Sample, Watched, core_state, unseen_state


def is_possible() -> bool:
    """It needs Linux, with the scheduler's counters."""
    return all(os.path.exists(f"/proc/thread-self/{name}") for name in ("schedstat", "children"))


class Probe:
    """Watches one run at a time: call `begin` just before it, and `end` just after."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._effort, self._latest = Effort(), 0.0
        self._cpus: Sequence[int] = ()
        self._before: cores.BusyTime | None = None  # set while a run is watched

    def begin(self, roots: Sequence[int], cpus: Sequence[int]) -> None:
        """`roots` are the processes under which the run works, and `cpus` its cores, or empty for all."""
        if self._before:  # the last run was lost
            self.close()
        if not (self._effort.can_afford_a_run and is_possible()):
            return
        self._process = self._process or subprocess.Popen(
            [sys.executable, "-I", "-S", sampler.__file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            cwd="/",
            start_new_session=True,
        )
        assert self._process.stdin
        assert self._process.stdout
        with suppress(BrokenPipeError):
            os.write(self._process.stdin.fileno(), marshal.dumps((list(roots), self._effort.share)))
        if self._process.stdout.read(1):
            self._cpus, self._before = cpus, cores.busy_time(cpus)
        else:  # it was killed. The next run gets a new one.
            self.close()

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
        if self._process:
            with self._process:
                self._process.kill()
        self._process = self._before = None

    def _watched(self, began: float, seconds: float, cpu: float) -> tuple[Watched | None, float]:
        """Also gives the sampler's own CPU time."""
        if not (self._before and self._process and self._process.stdin and self._process.stdout):
            return None, 0.0
        before, after, self._before = self._before, cores.busy_time(self._cpus), None
        try:
            os.write(self._process.stdin.fileno(), b"\0")
            rows, ran, waits, loop_after, cost = marshal.load(self._process.stdout)
        except (BrokenPipeError, EOFError):
            self.close()
            return None, 0.0
        samples, cpu = [Sample(*row) for row in rows], max(cpu, ran[0]) + sum(ran[1:])
        others, stolen = after.total - before.total - cpu, after.stolen - before.stolen
        waited, longest_wait = waits
        run = Watched(
            began, seconds, samples, cpu, sum(ran), waited, longest_wait, others, stolen, loop_after
        )
        return run, cost
