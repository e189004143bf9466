"""The loop that carries jobs from a campaign to a runner and results back, and keeps the time."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Protocol

from inventory.campaigns.definition import Definition
from inventory.tables.measurements import Measurements
from orchestrator.campaign.campaign import Campaign
from orchestrator.clusters.choice import Opener
from orchestrator.dispatch.replay import ReplayRunner
from orchestrator.dispatch.runner import Runner
from orchestrator.records import Job, Result, Status

_TICK_SECONDS = 0.5
_FIRST_PAUSE = 2.0  # seconds that learning is expected to take, before it has
_MOST_AHEAD = 8  # jobs for each slot


class Watcher(Protocol):
    def announce(self, message: str) -> None: ...

    def ended(self, job: Job, result: Result) -> None: ...

    def update(self, status: Status) -> None: ...


@contextmanager
def open_runner(
    definition: Definition, opener: Opener, folder: Path, wait: float | None, announce: Callable[[str], None]
) -> Iterator[Runner]:
    if isinstance(definition.system, Measurements):
        yield ReplayRunner(definition.system)
        return
    from orchestrator.dispatch.running import cluster_runner

    with opener(folder) as cluster, cluster_runner(cluster, definition, wait, announce) as runner:
        yield runner


class _Pace:
    """How many jobs to have out, so that the slots have work for as long as learning takes."""

    def __init__(self, warms_up: bool) -> None:
        self._warms_up = warms_up  # then no queued job may come between a warm-up and its run
        self._pause, self._run = _FIRST_PAUSE, math.inf

    def paused(self, seconds: float) -> None:
        self._pause = max(self._pause, seconds)

    def ran(self, seconds: float | None) -> None:
        if seconds:
            self._run = seconds if self._run == math.inf else 0.95 * self._run + 0.05 * seconds

    def capacity(self, runner: Runner) -> int:
        slots = max(runner.slots, 1)
        if slots == 1 or runner.shares_cores or self._warms_up:
            return slots
        return slots + math.ceil(slots * min(max(2.5 * self._pause / self._run, 0.25), _MOST_AHEAD))


def drive(
    campaign: Campaign, opening: Callable[[], AbstractContextManager[Runner]], watcher: Watcher
) -> None:
    """Runs the campaign to its end. The runner is opened only if there is something to run."""
    if not (first := campaign.ask()):
        return
    campaign.withdraw(first)  # until its hosts are known
    pace, out, clock = _Pace(campaign.warms_up), 0, None
    with opening() as runner:
        while campaign.time_left > 0:
            campaign.see_hosts(runner.hosts)
            campaign.slots, campaign.overlaps = pace.capacity(runner), not runner.shares_cores
            asked = time.monotonic()
            while runner.slots and out < campaign.slots and (job := campaign.ask()):
                runner.submit(job)
                out += 1
            pace.paused(time.monotonic() - asked)
            if campaign.status.state != "running":
                return
            if runner.slots:
                clock = clock or asked  # starting the first host is no running time
                watcher.update(campaign.status)
            try:
                ended = runner.collect(min(_TICK_SECONDS, campaign.time_left))
            finally:
                campaign.see_hosts(runner.hosts)
            if clock:
                before, clock = clock, time.monotonic()
                campaign.spend(clock - before)
            while ended:  # all that have ended are told before a round is drawn
                out -= 1
                _tell(campaign, runner, watcher, *ended)
                pace.ran(ended[1].seconds if ended[1] else None)
                ended = runner.collect(0) if out else None
    campaign.ask()  # out of time: learn from what there is, now that the runs have been ended


def _tell(campaign: Campaign, runner: Runner, watcher: Watcher, job: Job, result: Result | None) -> None:
    if result is None:
        campaign.withdraw(job)
        return
    campaign.tell(job, **vars(result))
    watcher.ended(job, result)
    for host, reason in campaign.set_aside.items():
        if runner.hosts[host].state != "set-aside":
            runner.set_aside(host, reason)
    for warning in campaign.new_warnings():
        watcher.announce(f"warning: {warning}")
