"""The interface between the loop and what a campaign aims at."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

from perfcamp.inventory.campaigns.definition import Definition
from perfcamp.inventory.names import BENCHMARK
from perfcamp.inventory.spaces.space import Key
from perfcamp.orchestrator.loop.ledger import Ledger
from perfcamp.orchestrator.loop.queue import Measurement
from perfcamp.orchestrator.loop.suites import by_benchmark
from perfcamp.orchestrator.records import Job, Purpose, Result
from perfcamp.orchestrator.status import Status


class Aim(ABC):
    """Decides what is measured and when that is enough, and keeps its own state in the store.

    The loop calls `open` once. For each job it calls `next_measurement`. If that gives none while a slot is
    free, it calls `plan`, unless the aim `must_wait`. For each result it calls `take` or `take_suite`, then
    `rescale` if the scale has changed, and then `save`, all in one transaction.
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

    def take(self, job: Job, result: Result) -> None:
        """Stores a job's result, and settles its measurement if that needs no more runs."""
        measurement = self.ledger.queue.out[job.id]
        self.ledger.store.add_result(job.id, result)
        self.observe(measurement.key, job.purpose, result, is_new=True)
        if settled := self.ledger.queue.receive(job, result):
            self.settle(measurement, settled)

    def take_suite(self, job: Job, result: Result) -> None:
        """As `take`. The other benchmarks' results go to measurements that wait for the same run."""
        ledger, lead = self.ledger, self.ledger.queue.out[job.id]
        (_, own), *others = by_benchmark(job, result).items()
        self.take(job, own)
        waiting = {
            measurement.key: measurement
            for measurement in reversed(ledger.queue.waiting)
            if measurement.next_purpose == job.purpose
            or (measurement.next_purpose.counts and job.purpose.counts)
        }
        for name, part in others:
            key = ledger.history.space.key(job.configuration | {BENCHMARK: name})
            measurement = waiting.get(key)
            if not measurement and lead.purpose.counts and name in self.definition.benchmarks:
                measurement = self.adopt(key, job.purpose)
            if measurement:
                purpose = measurement.next_purpose
                number = ledger.store.add_job(ledger.history.ids[key], purpose)
                self.take(ledger.queue.send(measurement, number, purpose, None), part)

    def adopt(self, key: Key, purpose: Purpose) -> Measurement | None:
        """Queues a measurement for a benchmark that was run without being asked for, if it can use that."""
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
