"""Answering jobs from a table of measurements."""

from collections import deque

from inventory.tables.measurements import Measurements
from orchestrator.records import HostStatus, Job, Result, RunStatus


class ReplayRunner:
    """A runner that looks each job up in a table, and so needs no host."""

    slots = 1
    shares_cores = False

    def __init__(self, table: Measurements) -> None:
        self._table = table
        self.hosts: dict[str, HostStatus] = {}
        self._jobs: deque[Job] = deque()

    def submit(self, job: Job) -> None:
        self._jobs.append(job)

    def collect(self, timeout: float) -> tuple[Job, Result]:
        job = self._jobs.popleft()
        key = self._table.space.key(job.configuration)
        if key in self._table.failures:
            reason = f"has no measurement in {self._table.path}"
            return job, Result(self._table.failures[key], host="replay", reason=reason)
        return job, Result(RunStatus.OK, self._table.values[key], host="replay")

    def set_aside(self, host: str, reason: str) -> None:
        """It has no hosts."""
