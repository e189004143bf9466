"""The loop that carries jobs from a campaign to a runner and results back, and keeps the time."""

import math
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from typing import Protocol

from perfcamp.orchestrator.clusters.spec import Opener
from perfcamp.orchestrator.dispatch.functions import FunctionRunner
from perfcamp.orchestrator.dispatch.replay import ReplayRunner
from perfcamp.orchestrator.events import Notice
from perfcamp.orchestrator.loop.aim import Aim
from perfcamp.orchestrator.loop.hosts import Running
from perfcamp.orchestrator.loop.loop import Loop
from perfcamp.orchestrator.records import HostState, HostStatus, Job, Result

_TICK_SECONDS = 0.5  # how long to wait in `collect`, which also looks after the hosts
# Seconds that learning is expected to take, before it has. The first fit has a row for each slot.
_FIRST_PAUSE, _FIRST_PAUSE_PER_SLOT = 2.0, 0.03
_MOST_AHEAD = 8  # jobs for each slot


class Runner(Protocol):
    """Whatever runs jobs: a cluster, or a table that is replayed."""

    @property
    def hosts(self) -> Mapping[str, HostStatus]:
        """A new object whenever one has changed."""

    @property
    def slots(self) -> int:
        """Of the hosts that are ready."""

    @property
    def is_waiting(self) -> bool:
        """Whether it has too few hosts for any run, as while batch jobs are in the queue."""

    @property
    def running(self) -> Running:
        """The jobs that its hosts are at."""

    @property
    def shares_cores(self) -> bool:
        """Whether learning would disturb a timed run."""

    def submit(self, job: Job) -> None:
        """The job waits until a slot is free."""

    def collect(self, timeout: float) -> tuple[Job, Result | None] | None:
        """The next job to end, or None if none has within the timeout.

        A job whose only host has left has no result.
        """

    def set_aside(self, host: str, reason: str) -> None:
        """The host gets no more jobs."""


class Prefetch:
    """Decides how many jobs to have out, so that the slots have work for as long as learning takes."""

    def __init__(self, chains_runs: bool) -> None:
        # If runs are chained, no queued job may come between a run and the one that follows it.
        self._chains_runs = chains_runs
        self._pause, self._run = _FIRST_PAUSE, math.inf

    def paused(self, seconds: float) -> None:
        self._pause = max(self._pause, seconds)

    def ran(self, seconds: float | None) -> None:
        if seconds:
            self._run = seconds if self._run == math.inf else 0.95 * self._run + 0.05 * seconds

    def capacity(self, runner: Runner) -> int:
        slots = max(runner.slots, 1)
        if slots == 1 or runner.shares_cores or self._chains_runs:
            return slots
        pause = max(self._pause, _FIRST_PAUSE_PER_SLOT * slots)
        return slots + math.ceil(slots * min(max(2.5 * pause / self._run, 0.25), _MOST_AHEAD))


def drive(campaign: Loop[Aim], opener: Opener | None, wait: float | None) -> bool:
    """Runs the campaign to its end. Returns whether there was anything to run, and so to open a cluster for.

    Without an `opener`, the campaign's function is called in this process.
    """
    if not (first := campaign.ask()):
        return False
    campaign.withdraw(first)  # until its hosts are known
    prefetch, out, clock = Prefetch(campaign.aim.chains_runs), 0, None
    with _open_runner(campaign, opener, wait) as runner:
        while campaign.time_left > 0:
            campaign.see_hosts(runner.hosts)
            campaign.slots, campaign.overlaps = prefetch.capacity(runner), not runner.shares_cores
            asked = time.monotonic()
            while runner.slots and out < campaign.slots and (job := campaign.ask()):
                runner.submit(job)
                out += 1
            prefetch.paused(time.monotonic() - asked)
            if not campaign.is_running:
                return True
            clock = None if runner.is_waiting else clock or asked  # waiting for hosts is no running time
            if clock:
                campaign.emit_progress()
            try:
                ended = runner.collect(min(_TICK_SECONDS, campaign.time_left))
            finally:
                campaign.see_hosts(runner.hosts)
            if clock:
                before, clock = clock, time.monotonic()
                campaign.spend(clock - before, lambda: runner.running)
            while ended:  # all that have ended are told before a round is drawn
                out -= 1
                _tell(campaign, runner, *ended)
                prefetch.ran(ended[1].seconds if ended[1] else None)
                ended = runner.collect(0) if out else None
    campaign.ask()  # out of time: learn from what there is, now that the runs have been ended
    return True


def check_a_host(campaign: Loop[Aim], opener: Opener, wait: float | None) -> None:
    """Waits until a host is ready, which a host is only if the campaign's results apply to it."""
    with _open_runner(campaign, opener, wait) as runner:
        while not runner.slots:
            runner.collect(_TICK_SECONDS)


def _tell(campaign: Loop[Aim], runner: Runner, job: Job, result: Result | None) -> None:
    if result is None:
        campaign.withdraw(job)
        return
    campaign.tell(job, **vars(result))
    for host, reason in campaign.set_aside.items():
        if runner.hosts[host].state != HostState.SET_ASIDE:
            runner.set_aside(host, reason)
    for warning in campaign.new_warnings():
        campaign.emit(Notice(f"warning: {warning}"))


@contextmanager
def _open_runner(campaign: Loop[Aim], opener: Opener | None, wait: float | None) -> Iterator[Runner]:
    definition = campaign.definition
    if definition.table:
        yield ReplayRunner(definition)
        return
    if opener is None:
        with closing(FunctionRunner(definition)) as calling:
            yield calling
        return
    # This import is late, since a replay needs no Dask.
    from perfcamp.orchestrator.dispatch.cluster_runner import cluster_runner

    with (
        opener(campaign.directory) as cluster,
        cluster_runner(cluster, definition, wait, campaign.emit, campaign.identity) as runner,
    ):
        yield runner
