"""What the loop needs from whatever runs jobs."""

from collections.abc import Mapping
from typing import Protocol

from orchestrator.records import HostState, Job, Result

TICK_SECONDS = 0.5  # how long to wait in `collect`, which also looks after the hosts


class HostError(Exception):
    """A host can run nothing, through no fault of any configuration."""

    def __init__(self, message: str, result: Result | None = None) -> None:
        super().__init__(message)
        self.result = result


class Runner(Protocol):
    @property
    def hosts(self) -> Mapping[str, HostState]:
        """A new object whenever one has changed."""

    @property
    def slots(self) -> int: ...

    @property
    def shares_cores(self) -> bool:
        """Whether learning would disturb a timed run."""

    def submit(self, job: Job) -> None:
        """It waits until a slot is free."""

    def collect(self, timeout: float) -> tuple[Job, Result | None] | None:
        """The next job to end, or None if none has within the timeout.

        One whose host has left has no result.
        """

    def set_aside(self, host: str, reason: str) -> None: ...
