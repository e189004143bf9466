"""The tasks that `srun` starts on this node for one run. They are children of Slurm's daemon."""

import os
import threading
import time

from ..process import cores, supervisor
from ..process.memory import MemorySampler, highest
from ..process.processes import Usage
from .job import RUN_MARK

_ENDING_SECONDS = 10.0


class SrunTasks:
    """Finds them by a variable that they inherit, samples what they use, and ends them with the run."""

    def __init__(self, mark: str, node: str) -> None:
        self._entries = {os.fsencode(f"{RUN_MARK}={mark}"), os.fsencode(f"SLURMD_NODENAME={node}")}
        self._older = set(supervisor.pids())
        self._cpu: dict[int, float] = {}  # of each task, with its children
        self._highest = 0
        self._sampler: MemorySampler | None = None
        self._stopping = threading.Event()
        self._thread: threading.Thread | None = None

    def watch(self, memory_limit: int | None) -> None:
        """Samples them from now on. They are killed if they pass the limit."""
        self._sampler = MemorySampler(self._noted, memory_limit, closely=True)
        self._thread = threading.Thread(target=self._sample, args=(self._sampler,), daemon=True)
        self._thread.start()

    def stop_watching(self) -> Usage | None:
        """What they have used up to the last sample. None if no sample has seen any."""
        self._stopping.set()
        if not (self._thread and self._sampler):
            return None
        self._thread.join()
        self._sampler.close()
        return Usage(sum(self._cpu.values()), max(self._sampler.peak, self._highest)) if self._cpu else None

    def close(self) -> None:
        """Kills any that their `srun` has left, and waits until they have gone."""
        self.stop_watching()
        deadline = time.monotonic() + _ENDING_SECONDS
        while (pids := self._members()) and time.monotonic() < deadline:
            for pid in pids:
                supervisor.kill(pid)
            time.sleep(0.005)

    def _sample(self, sampler: MemorySampler) -> None:
        while not self._stopping.wait(sampler.look()):
            pass

    def _members(self) -> list[int]:
        self._older &= (present := set(supervisor.pids()))  # a number may be given out again
        environments = {pid: supervisor.read_of(pid, "environ") for pid in present - self._older}
        return [
            pid
            for pid, text in environments.items()
            if b"SLURM_STEP_ID=" in text and self._entries <= set(text.split(b"\0"))
        ]

    def _noted(self) -> list[int]:
        parents = {pid: supervisor.parent_and_session(pid)[0] for pid in self._members()}
        totals: dict[int, float] = {}
        for pid in parents:
            task = pid
            while parents[task] in parents:
                task = parents[task]
            totals[task] = totals.get(task, 0) + cores.cpu_seconds(pid)
        self._cpu |= {task: max(seconds, self._cpu.get(task, 0)) for task, seconds in totals.items()}
        self._highest = max([self._highest, *map(highest, parents)])
        return list(parents)
