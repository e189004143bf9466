"""The interface between the loop and what a campaign aims at."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

from perfcamp.inventory.campaigns.definition import Definition
from perfcamp.inventory.spaces.space import Key
from perfcamp.orchestrator.loop.ledger import Ledger
from perfcamp.orchestrator.loop.queue import Measurement
from perfcamp.orchestrator.records import Job, Purpose, Result
from perfcamp.orchestrator.status import Status


class Aim(ABC):
    """Decides what is measured and when that is enough, and keeps its own state in the store.

    The loop calls `open` once. For each job it calls `next_measurement`. If that gives none while a slot is
    free, it calls `plan`, unless the aim `must_wait`. For each result it calls `observe`, then `settle` if
    that measurement needs no more runs, `rescale` if the scale has changed, and then `save`, all in the
    transaction that stores the result.
    """

    # If not, it adds runs to the folder of another aim, whose status stays as it is.
    owns_the_folder: ClassVar[bool] = True

    # These are there once it is open.
    ledger: Ledger
    status: Status

    def __init__(self, definition: Definition, metrics: Sequence[str], max_time: float | None = None) -> None:
        """It checks what it can, since no folder has been made yet."""
        self.definition, self.metrics, self._max_time = definition, metrics, max_time
        self.notices = list(definition.notices)  # what the user should know before it starts

    @abstractmethod
    def open(self, ledger: Ledger) -> None:
        """Refuses a store of another experiment, calls `ledger.begin`, and goes on from what is stored."""

    @abstractmethod
    def plan(self) -> None:
        """Adds to the queue, or ends the campaign by giving `status` another state."""

    @property
    def time_left(self) -> float:
        """Seconds until `max_time`."""
        return (self._max_time or math.inf) - self.status.elapsed

    @property
    def chains_runs(self) -> bool:
        """Whether some runs must follow others at once, in the same slot."""
        return self.ledger.queue.policy.warmups > 0

    def next_measurement(self) -> Measurement | None:
        return self.ledger.queue.next() if self.time_left > 0 else None

    def must_wait(self) -> bool:
        """By default, it plans only when all results are in."""
        return bool(self.ledger.queue.out) and self.time_left > 0

    def cutoff(self, measurement: Measurement, purpose: Purpose) -> float | None:
        """The seconds after which this run may be cut short."""
        return None

    def observe(self, key: Key, purpose: Purpose, result: Result, is_new: bool) -> None:
        self.ledger.observe(key, purpose, result, is_new)

    def settle(self, measurement: Measurement, status: str) -> None:
        self.ledger.settle(measurement.key, status, measurement.runs)

    def rescale(self) -> None:  # noqa: B027 - an aim may store no values
        """Brings the stored values to the estimator's new scale."""

    def save(self) -> None:
        """Brings `status` up to date, and stores it with the rest of the aim's state."""
        if self.owns_the_folder:
            self.ledger.save_calibration()
            self.ledger.store.save_status(self.status)

    def hosts_changed(self, withdrawn: Job | None) -> None:  # noqa: B027 - most aims can use any host
        """Called when the hosts' states have changed, and when a job has come back without a run."""
