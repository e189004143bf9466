"""What happens while perfcamp measures, and the log of it in a campaign's folder.

Whatever does the work emits events, and knows nothing of who listens: the log, the terminal, or Python code.
"""

import logging
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from logging.handlers import RotatingFileHandler
from pathlib import Path

from perfcamp.inventory.errors import shorten
from perfcamp.inventory.tables.cells import printable
from perfcamp.orchestrator.records import HostStatus, Job, Result
from perfcamp.orchestrator.status import Status
from perfcamp.orchestrator.wording import percent, settings

LOG_NAME = "perfcamp.log"
LOG_BYTES = 2 << 20  # past which the log becomes perfcamp.log.1, in place of the one before
_LONGEST_ENTRY = 4000  # characters


@dataclass(frozen=True)
class Notice:
    """Something that the user should read. It is shown without `--verbose` too."""

    message: str

    def __str__(self) -> str:
        return self.message


@dataclass(frozen=True)
class ForeignCommands(Notice):
    """The commands of a folder that this user has not run before. A listener may raise to refuse them."""


@dataclass(frozen=True)
class StepPrinted:
    """A step of `perfcamp try` has begun, or has printed something."""

    host: str
    step: str
    stream: str  # "command", "stdout" or "stderr"
    text: str


@dataclass(frozen=True)
class HostChanged:
    """A host has come, gone, or been refused."""

    name: str
    status: HostStatus

    def __str__(self) -> str:
        reason = f": {self.status.reason}" if self.status.reason else ""
        return f"{self.name}: {self.status.state}{reason}"


@dataclass(frozen=True)
class HostPrepared:
    """One step of making a host ready is done."""

    name: str
    step: str

    def __str__(self) -> str:
        return f"{self.name}: {self.step}"


@dataclass(frozen=True)
class RoundDrawn:
    """A round of configurations is stored, and waits to be measured."""

    number: int
    uniform: int
    chosen: int
    repeated: int = 0

    def __str__(self) -> str:
        counts = f"{self.uniform} drawn uniformly, {self.chosen} chosen, {self.repeated} repeated"
        return f"round {self.number}: {counts}"


@dataclass(frozen=True)
class JobSent:
    """A job is stored, and has been handed out."""

    job: Job

    def __str__(self) -> str:
        where = f" for {self.job.host}" if self.job.host else ""
        return f"job {self.job.id} sent{where} ({self.job.purpose}): {settings(self.job.configuration)}"


@dataclass(frozen=True)
class BuildBegan:
    """A job has gone to a host that has to build for it first."""

    job: Job

    def __str__(self) -> str:
        return f"job {self.job.id} builds"


@dataclass(frozen=True)
class BuildEnded:
    """That job has ended, or its host has gone."""

    job: Job

    def __str__(self) -> str:
        return f"job {self.job.id} has built"


@dataclass(frozen=True)
class JobWithdrawn:
    """A job was not run, and goes back into the queue."""

    job: Job

    def __str__(self) -> str:
        return f"job {self.job.id} withdrawn"


@dataclass(frozen=True)
class RunEnded:
    """A job's result is stored."""

    job: Job
    result: Result

    def __str__(self) -> str:
        result = self.result
        figures = " ".join(f"{name}={value:.6g}" for name, value in result.metrics.items())
        details = filter(None, [figures, result.reason, "" if result.worked else result.command])
        where = f" on {result.host}" if result.host else ""
        return ": ".join([f"job {self.job.id} {result.status}{where}", *details])


@dataclass(frozen=True)
class Assessed:
    """The model has been assessed between two rounds, and the campaign goes on or has ended."""

    status: Status

    def __str__(self) -> str:
        status = self.status
        figures = f": error {percent(status.error)}, bound {percent(status.error_bound)}"
        counts = f"{status.state} after {status.measured} measured and {status.failed} failed"
        return counts + figures if status.errors else counts


@dataclass(frozen=True)
class Progress:
    """The status as it is now. It comes several times a second, and is not logged."""

    status: Status


Event = (
    Notice
    | StepPrinted
    | HostChanged
    | HostPrepared
    | RoundDrawn
    | JobSent
    | BuildBegan
    | BuildEnded
    | JobWithdrawn
    | RunEnded
    | Assessed
    | Progress
)
Listener = Callable[[Event], None]  # it may be called from any thread


def ignore(event: Event) -> None:
    """The listener of a caller who wants no events."""


def log_entry(event: Event) -> str:
    """Further lines are indented, so that no program's output can pass for an entry."""
    text = printable(shorten(str(event), _LONGEST_ENTRY)).replace("\n", "\n    ")
    return f"{datetime.now().isoformat(' ', 'milliseconds')} {text}"


class EventLog(RotatingFileHandler):
    """Writes events to a campaign's log, which never takes more than twice `LOG_BYTES`."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder / LOG_NAME, "a", LOG_BYTES, 1, "utf-8", delay=True, errors="replace")

    def __call__(self, event: Event) -> None:
        if not isinstance(event, Progress):
            self.handle(logging.makeLogRecord({"msg": log_entry(event)}))

    def handleError(self, record: logging.LogRecord) -> None:
        """A log that cannot be written is no reason to stop. If the disk is full, the store will say so."""

    def close(self) -> None:
        with suppress(OSError):
            super().close()


def read_log(folder: Path) -> Iterator[str]:
    """The lines of a campaign's log, the oldest first."""
    for name in (f"{LOG_NAME}.1", LOG_NAME):
        with suppress(FileNotFoundError):
            yield from (folder / name).read_text(encoding="utf-8", errors="replace").splitlines()
