"""Answering jobs from a table of measurements."""

from collections import deque

from perfcamp.inventory.campaigns.definition import Definition
from perfcamp.orchestrator.loop.hosts import Running
from perfcamp.orchestrator.records import HostStatus, Job, Result, RunStatus


class ReplayRunner:
    """A runner that looks each job up in a table, and so needs no host."""

    slots = 1
    shares_cores = is_waiting = False

    def __init__(self, definition: Definition) -> None:
        self._definition = definition
        self.hosts: dict[str, HostStatus] = {}
        self.running: Running = {}
        self._jobs: deque[Job] = deque()

    def submit(self, job: Job) -> None:
        self._jobs.append(job)

    def collect(self, timeout: float) -> tuple[Job, Result]:
        job = self._jobs.popleft()
        version, configuration = self._definition.locate(job.configuration)
        table = self._definition.versions[version].table
        assert table
        key = table.space.key(configuration)
        if key not in table.values:
            reason = f"has no measurement in {table.path}"
            return job, Result(table.failures.get(key, RunStatus.FAILED), host="replay", reason=reason)
        return job, Result(RunStatus.OK, table.values[key], host="replay")

    def set_aside(self, host: str, reason: str) -> None:
        """It has no hosts."""
