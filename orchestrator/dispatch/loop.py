"""The loop that carries jobs from a campaign to a runner and results back, and keeps the time."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Protocol

from orchestrator.campaign.campaign import Campaign
from orchestrator.dispatch.pace import Pace
from orchestrator.dispatch.runner import TICK_SECONDS, Runner
from orchestrator.records import Job, Result, Status


class Watcher(Protocol):
    def announce(self, message: str) -> None: ...

    def ended(self, job: Job, result: Result) -> None: ...

    def update(self, status: Status) -> None: ...


def drive(
    campaign: Campaign, opening: Callable[[], AbstractContextManager[Runner]], watcher: Watcher
) -> None:
    """Runs the campaign to its end. The runner is opened only if there is something to run."""
    if not (first := campaign.ask()):
        return
    campaign.withdraw(first)  # until its hosts are known
    pace, out, clock = Pace(campaign.warms_up), 0, None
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
                ended = runner.collect(min(TICK_SECONDS, campaign.time_left))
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
