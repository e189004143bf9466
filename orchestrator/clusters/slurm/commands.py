"""Submitting, listing and cancelling one campaign's Slurm jobs.

Its jobs share a random name, and are found by that alone. No number that `sbatch` prints is trusted, since a
site's wrapper may print anything.
"""

import os
import re
import secrets
import subprocess
import threading
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from typing import NamedTuple

_ANSWER_SECONDS = 120
# The user's defaults that would hide a job, keep it from being cancelled, or submit something else.
_IGNORED = re.compile(r"SQUEUE_.*|SCANCEL_.*|SBATCH_(WAIT|ARRAY_INX)")
_CLUSTERS_ASKED = re.compile(r"(?:^|\s)(?:--clusters?[= ]|-M ?)([\w.,-]+)")
_EXCLUDED = re.compile(r"""(?:^|\s)(?:--exclude[= ]|-x ?)["']?([^\s"']+)""")
_CLUSTER_CHOSEN = re.compile(r"^(?:\d+;|Submitted batch job \d+ on cluster )([\w.-]+)$", re.MULTILINE)
_ENDED = {"BF", "CA", "CD", "CG", "DL", "F", "NF", "OOM", "PR", "RV", "TO"}
_NEVER_STARTS = re.compile(
    r"Partition(TimeLimit|NodeLimit|Config)|BadConstraints|Invalid(Account|QOS)|(Account|QOS)NotAllowed"
    r"|DependencyNeverSatisfied|MaxMemPerLimit|(QOS|Assoc)(Max\w*Per(Job|Node)|Min)\w*"
)


class SubmitError(Exception):
    """`sbatch` has refused a job, with this message."""


class SlurmJob(NamedTuple):
    """A line of `squeue`."""

    id: str
    state: str  # as its short code
    node: str
    seconds_left: float | None  # of its walltime
    reason: str  # why it waits

    @property
    def has_ended(self) -> bool:
        return self.state in _ENDED

    @property
    def is_waiting(self) -> bool:
        return self.state == "PD"

    @property
    def can_never_start(self) -> bool:
        return self.is_waiting and bool(_NEVER_STARTS.fullmatch(self.reason))


class SlurmQueue:
    """One campaign's view of Slurm. Its methods block."""

    def __init__(self, directives: Sequence[str]) -> None:
        self.name = f"perfcamp-{secrets.token_hex(5)}"
        lists = (names for text in directives for names in _CLUSTERS_ASKED.findall(text))
        self._clusters = {name for names in lists for name in names.split(",")}
        self._excluded = [nodes for text in directives for nodes in _EXCLUDED.findall(text)]
        self._lock, self._is_closed = threading.Lock(), False

    def submit(self, script: str, excluded: Sequence[str] = ()) -> None:
        """`script` is a file. `excluded` are nodes."""
        # The flag overrides the script's own --exclude, so it names the script's nodes too.
        flags = [f"--exclude={','.join([*self._excluded, *excluded])}"] if excluded else []
        with self._lock:  # so that no job is submitted after the last have been cancelled
            if self._is_closed:
                return
            try:
                done = _call("sbatch", "--parsable", f"--job-name={self.name}", *flags, script)
            except (OSError, subprocess.TimeoutExpired) as error:
                raise SubmitError(str(error)) from None
            self._clusters.update(_CLUSTER_CHOSEN.findall(done.stdout))
        if done.returncode:
            raise SubmitError(done.stderr.strip() or done.stdout.strip())

    def jobs(self) -> list[SlurmJob] | None:
        """With those that have just ended. None if Slurm does not answer."""
        with suppress(OSError, subprocess.TimeoutExpired):
            done = _call("squeue", "-h", "--all", "--states=all", *self._filters, "-o%j|%A|%t|%N|%L|%r")
            rows = (line.strip().split("|") for line in done.stdout.splitlines())
            own = [row[1:6] for row in rows if row[0] == self.name and len(row) >= 6]
            if not done.returncode:
                return [
                    SlurmJob(job, state, node, _seconds(left), why) for job, state, node, left, why in own
                ]
        return None

    def close(self) -> None:
        """Cancels all its jobs."""
        with self._lock, suppress(OSError, subprocess.TimeoutExpired):
            self._is_closed = True
            _call("scancel", *self._filters)

    @property
    def _filters(self) -> list[str]:
        clusters = [f"--clusters={','.join(sorted(self._clusters))}"] if self._clusters else []
        return [f"--name={self.name}", f"--user={os.getuid()}", *clusters]


def _call(*words: str) -> "subprocess.CompletedProcess[str]":
    """In a session of its own, so that Ctrl-C does not end it halfway."""
    env = {name: value for name, value in os.environ.items() if not _IGNORED.fullmatch(name)}
    return subprocess.run(
        words,
        input="",
        capture_output=True,
        errors="replace",
        env=env,
        timeout=_ANSWER_SECONDS,
        start_new_session=True,
    )


def _seconds(text: str) -> float | None:
    """From [DAYS-][HOURS:]MINUTES:SECONDS. None for UNLIMITED and the like."""
    if not (found := re.fullmatch(r"(?:(\d+)-)?(?:(\d+):)?(\d+):(\d+)", text)):
        return None
    days, hours, minutes, seconds = map(int, found.groups("0"))
    return timedelta(days=days, hours=hours, minutes=minutes, seconds=seconds).total_seconds()
