"""The loop that carries jobs from a campaign to a runner and results back, and keeps the time."""

import os
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Protocol

from inventory.campaigns.program import Program
from inventory.tables.measurements import Measurements
from orchestrator.campaign.campaign import Campaign
from orchestrator.dispatch.replay import ReplayRunner
from orchestrator.dispatch.runner import Runner
from orchestrator.records import Job, Result, Status

_TICK_SECONDS = 0.5

# Taken on import, before any numerical library has added variables of its own.
_USERS_ENVIRONMENT = dict(os.environ)


class Watcher(Protocol):
    def announce(self, message: str) -> None: ...

    def ended(self, job: Job, result: Result) -> None: ...

    def update(self, status: Status) -> None: ...


def open_runner(
    system: Program | Measurements, slots: int, announce: Callable[[str], None]
) -> AbstractContextManager[Runner]:
    if isinstance(system, Measurements):
        return nullcontext(ReplayRunner(system))
    from orchestrator.dispatch.cluster import local_runner

    return local_runner(system, slots, _USERS_ENVIRONMENT, announce)


def drive(
    campaign: Campaign, opening: Callable[[], AbstractContextManager[Runner]], watcher: Watcher
) -> None:
    """Runs the campaign to its end. The runner is opened only if there is something to run."""
    job = campaign.ask()
    if job is None:
        return
    with opening() as runner:
        campaign.slots = runner.slots
        runner.submit(job)
        out, clock = 1, time.monotonic()
        while campaign.time_left > 0:
            while out < runner.slots and (job := campaign.ask()):
                runner.submit(job)
                out += 1
            if campaign.status.state != "running":
                return
            watcher.update(campaign.status)
            ended = runner.collect(min(_TICK_SECONDS, campaign.time_left))
            before, clock = clock, time.monotonic()
            campaign.spend(clock - before)
            if ended:
                out -= 1
                campaign.tell(ended[0], **vars(ended[1]))
                watcher.ended(*ended)
    campaign.ask()  # out of time: learn from what there is, now that the runs have been ended
