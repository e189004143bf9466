"""Fitting runs into the walltimes of batch jobs. It has no clock of its own."""

from collections import Counter
from typing import NamedTuple

from perfcamp.inventory.errors import InputError
from perfcamp.orchestrator.records import PAST_WALLTIME, Job, Purpose, Result, RunStatus

EXPIRED = "its walltime leaves no room for another run"
SPARE_SECONDS = 2  # before a job's end, at which its runs are ended

_SPARE_SHARE = 1.2  # of a walltime that a run needs, over the longest so far
_NEW_SHARE = 0.1  # of a host's time, within which a run has as good as all of it
_STARTING_SECONDS = 20  # that any job may take before its first run
_MOST_PARTED = 3  # times in a row that a run could not follow the one before


class Lifetime(NamedTuple):
    """When a job's first host became ready and when the job ends, by the monotonic clock."""

    since: float
    deadline: float | None

    @property
    def seconds(self) -> float | None:
        return self.deadline and round(self.deadline - self.since)

    def is_new(self, now: float) -> bool:
        return self.deadline is None or now - self.since <= max(_NEW_SHARE * (self.deadline - self.since), 1)


class Walltimes:
    """Learns how long runs take, and so when a job should make way for a new one."""

    def __init__(self) -> None:
        self._longest = 0.0  # seconds that a run has held its slot
        self._ready_at: dict[str | None, float] = {}  # by batch job
        self._parted: Counter[str] = Counter()  # by configuration

    def lifetime(self, job: str | None, deadline: float | None, now: float) -> Lifetime:
        """Of a host that is ready now. One that has started anew is as old as its job."""
        return Lifetime(self._ready_at.setdefault(job, now), deadline)

    def knows(self, job: str | None) -> bool:
        return job in self._ready_at

    def ran(self, seconds: float) -> None:
        self._longest = max(self._longest, seconds)

    def is_expiring(self, life: Lifetime, has_run: bool, now: float) -> bool:
        """Whether a run might outlast the walltime. A host that never had enough still gets one run."""
        needed = _SPARE_SHARE * self._longest + SPARE_SECONDS
        if life.deadline is None or not (has_run or life.deadline - life.since >= needed):
            return False
        return life.deadline - now < needed

    def followed(self, job: Job) -> None:
        """The job has got the one host that it could use."""
        self._parted.pop(repr(job.configuration), None)

    def parted(self, job: Job) -> InputError | None:
        """Its host's job has ended before it. An error if that keeps happening, as it then always will."""
        if job.purpose == Purpose.REFERENCE:
            return None
        self._parted[name := repr(job.configuration)] += 1
        if self._parted[name] < _MOST_PARTED:
            return None
        why = "is too short for runs that must follow each other on one node, as after a warm-up or in a pair"
        return InputError("`walltime`", why, "Raise it, and run the same command.")


def is_most_of(seconds: float, walltime: float) -> bool:
    return seconds >= walltime - max(_NEW_SHARE * walltime, _STARTING_SECONDS)


def past_walltime(host: str, walltime: float, seconds: float) -> Result:
    """Of a run that has had a whole job to itself."""
    reason = f"{PAST_WALLTIME}{walltime:g} s. Raise `walltime`, and the same command runs it again"
    return Result(RunStatus.TIMEOUT, host=host, reason=reason, seconds=seconds)
