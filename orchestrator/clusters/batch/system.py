"""What perfcamp needs of a batch system: to submit, list and cancel one campaign's jobs.

Those jobs share a random name, and are found by that alone. No number that a submission prints is trusted,
since a site's wrapper may print anything. dask-jobqueue does not fit: it trusts that number, and cannot list
jobs, so it knows neither why one waits nor how much of its walltime is left.
"""

import os
import secrets
import shlex
import socket
import subprocess
import threading
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from enum import Enum, auto
from pathlib import Path
from typing import ClassVar, NamedTuple

from perfcamp.inventory.hosts.listing import BatchSection

NAME_PATTERN = r"perfcamp-[0-9a-f]{10}"
_ANSWER_SECONDS = 120


class BatchError(Exception):
    """One of a batch system's commands has failed, with this message."""


class JobState(Enum):
    """Where a job stands, in every batch system's terms."""

    WAITING = auto()
    HELD = auto()  # it waits until someone releases it
    IMPOSSIBLE = auto()  # it would wait for ever
    RUNNING = auto()
    ENDED = auto()


class ListedJob(NamedTuple):
    """A job, as its batch system lists it."""

    id: str
    state: JobState
    seconds_left: float | None = None  # of its walltime, while it runs
    reason: str = ""  # why it waits


class JobRequest(NamedTuple):
    """What to ask for. `cores` and the settings' memory are of each node."""

    settings: BatchSection
    nodes: int
    cores: int
    script: Path
    logs: Path  # a folder, for a file whose name begins with the job's id


class BatchSystem(ABC):
    """One campaign's view of a batch system. Its methods block."""

    key: ClassVar[str]  # its table in a hosts file
    title: ClassVar[str]
    submitter: ClassVar[str]  # the program
    job_variable: ClassVar[str]  # that has the job's id, inside a job
    list_nodes: ClassVar[str]  # a command of bash that prints that job's nodes, each at least once
    launcher: ClassVar[str]  # the words before a command that is to run on $node, as part of that job
    # Whether a job gets the user's variables by itself. If that takes `-V`, any user could list them.
    exports_variables: ClassVar[bool] = True
    # Lines of bash before that launch, and on the node after it. $handover is a private path for the two.
    before_launch: ClassVar[str] = ""
    after_launch: ClassVar[str] = ""

    def __init__(self, directives: Sequence[str] = (), name: str = "") -> None:
        self.name = name or f"perfcamp-{secrets.token_hex(5)}"
        self.directives = [word for text in directives for word in shlex.split(text, comments=True)]
        self.unwanted: list[str] = []  # variables that a job has only because of what perfcamp has asked for
        self._lock, self._is_closed = threading.Lock(), False

    @abstractmethod
    def _submit(self, request: JobRequest) -> None:
        """Settings go on the command line, where they win over the user's variables and default files."""

    @abstractmethod
    def _list(self, job: str | None) -> list[ListedJob]:
        """The jobs with the campaign's name, or else the one with this id."""

    @abstractmethod
    def _cancel(self) -> None: ...

    def submit(self, request: JobRequest) -> None:
        """Raises BatchError if the job is refused."""
        with self._lock:  # so that no job is submitted after the last have been cancelled
            if not self._is_closed:
                self._submit(request)

    def jobs(self, job: str | None = None) -> list[ListedJob] | None:
        """A job that has ended may be missing. None if the batch system does not answer."""
        with suppress(BatchError, ValueError, KeyError):
            return self._list(job)
        return None

    def close(self) -> None:
        """Cancels all of the campaign's jobs."""
        with self._lock, suppress(BatchError):
            self._is_closed = True
            self._cancel()

    def own_seconds_left(self) -> float | None:
        """Of the job that this process is in. None if it has no limit, or the batch system does not tell."""
        return next((job.seconds_left for job in self.jobs(os.environ[self.job_variable]) or ()), None)

    def own_address(self) -> str:
        """By which the nodes reach this machine."""
        return socket.gethostname()

    def _is_ignored(self, variable: str) -> bool:
        """Whether it is a default of the user's that would hide a job, or submit something else."""
        return False

    def _call(self, *words: str, text: str = "", harmless: str = "\0") -> str:
        """Its output. It runs in a session of its own, so that Ctrl-C does not end it halfway.

        `text` is its input. A failure whose message has `harmless` in it counts as an empty answer.
        """
        env = {name: value for name, value in os.environ.items() if not self._is_ignored(name)}
        try:
            done = subprocess.run(
                words,
                input=text,
                capture_output=True,
                errors="replace",
                env=env,
                timeout=_ANSWER_SECONDS,
                start_new_session=True,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise BatchError(str(error)) from None
        if done.returncode and harmless not in done.stderr + done.stdout:
            raise BatchError(done.stderr.strip() or done.stdout.strip() or "it gave no reason")
        return done.stdout


def flags(values: dict[str, object]) -> list[str]:
    """Each flag with its value as the next word, unless it has none."""
    return [word for flag, value in values.items() if value for word in (flag, str(value))]


def clock_time(seconds: int) -> str:
    return f"{seconds // 3600}:{seconds // 60 % 60:02}:{seconds % 60:02}"


def megabytes(count: float) -> int:
    return -(-int(count) // 2**20)
