"""Ask and tell: handing out jobs and storing their results, whatever they are measured for."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, Generic, Self, TypeVar

from perfcamp.inventory.errors import InputError, known, shorten
from perfcamp.orchestrator.errors import StoreError
from perfcamp.orchestrator.events import Assessed, Event, JobSent, JobWithdrawn, Listener, Progress, RunEnded
from perfcamp.orchestrator.identity import Identity
from perfcamp.orchestrator.loop.aim import Aim
from perfcamp.orchestrator.loop.hosts import Running
from perfcamp.orchestrator.loop.ledger import Ledger
from perfcamp.orchestrator.loop.telling import told_result
from perfcamp.orchestrator.records import HostStatus, Job, Purpose, Result, RunStatus, State
from perfcamp.orchestrator.status import Status
from perfcamp.orchestrator.store.damage import refuse_if_damaged

A = TypeVar("A", bound=Aim, covariant=True)

_DETAILS = {field.name for field in fields(Result)}


class Loop(Generic[A]):
    """`ask` stores a job and hands it out, and `tell` stores its result. The aim decides what is asked.

    While fewer than `slots` jobs are out, the aim may plan without waiting for them, if `overlaps` is on.
    """

    def __init__(self, aim: A, directory: Path, slots: int = 1) -> None:
        self.aim, self.definition, self.directory = aim, aim.definition, directory
        self.overlaps, self._warned = True, set[str]()
        self._ledger = Ledger(aim.definition, directory, aim.metrics, slots)
        with ExitStack() as on_error:
            on_error.enter_context(self._ledger.store)  # which says so if the cause is damage
            on_error.callback(self._ledger.close)
            aim.open(self._ledger)
            on_error.pop_all()
        self._looked_at = aim.status.elapsed

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        self.close()
        refuse_if_damaged(self.directory, error)

    @property
    def status(self) -> Status:
        return self.aim.status

    @property
    def notices(self) -> list[str]:
        """What the user should know before it starts."""
        return self.aim.notices

    @property
    def is_running(self) -> bool:
        return self.status.state == State.RUNNING

    @property
    def time_left(self) -> float:
        """Seconds until `max_time`."""
        return self.aim.time_left

    @property
    def slots(self) -> int:
        return self._ledger.slots

    @slots.setter
    def slots(self, count: int) -> None:
        self._ledger.slots = count

    @property
    def identity(self) -> Identity:
        return self._ledger.identity

    @property
    def set_aside(self) -> Mapping[str, str]:
        """The hosts that fail what others pass, each with the reason."""
        return self._ledger.hosts.set_aside

    def ask(self) -> Job | None:
        aim, ledger = self.aim, self._ledger
        if not self.is_running:
            return None
        measurement = aim.next_measurement()
        has_free_slot = len(ledger.queue.out) < max(self.slots if self.overlaps else 1, 1)
        if self.time_left <= 0 or (not measurement and has_free_slot):
            if not aim.must_wait():
                aim.plan()
            measurement = aim.next_measurement() if self.is_running else None
        if not measurement:
            return None
        purpose = measurement.next_purpose
        with ledger.store.transaction(durable=False):
            number = ledger.store.add_job(ledger.history.ids[measurement.key], purpose)
            job = ledger.queue.send(measurement, number, purpose, aim.cutoff(measurement, purpose))
        self.emit(JobSent(job))
        if self.definition.system.is_told:
            return replace(job, configuration=self.definition.objects.to_objects(job.configuration))
        return job

    def tell(
        self,
        job: Job,
        metrics: float | Mapping[str, float] | None = None,
        status: str = RunStatus.OK,
        **details: Any,
    ) -> None:
        """Stores a job's result. A lone number is the value of the one metric that is learned.

        A run that failed has another `status` and no metrics. `details` are kept with the run:
        they are the other fields of `Result`, such as host, reason and stdout.
        """
        if not isinstance(job, Job):
            raise InputError("job", f"cannot be {shorten(repr(job), 60)}", "Give what `ask` has returned.")
        for name in details.keys() - _DETAILS:
            known(name, _DETAILS, "a keyword of `tell`")
        if job.id not in self._ledger.queue.out:
            why = "was not asked of this campaign, or has been told already"
            raise InputError(f"Job {job.id}", why, "Tell each job once.")
        measurement = self._ledger.queue.out[job.id]
        job = replace(job, configuration=self._ledger.history.drawn[measurement.key].configuration)
        result = told_result(self.definition, job, metrics, status, details)
        if job.purpose in (Purpose.CONFIRM, Purpose.COMPARE) and (
            reason := self._ledger.marks.reason(result.metrics)
        ):
            result = replace(result, status=RunStatus.FAILED, metrics={}, reason=reason)
        if status == RunStatus.CUT_SHORT and not job.cutoff:
            raise InputError(
                f"Job {job.id}",
                "has no cutoff, so it cannot be cut short",
                "Let the run finish, and tell its result.",
            )
        if status == RunStatus.CUT_SHORT and result.at_least is None:
            result = replace(result, at_least=job.cutoff)
        if result.cores:
            result = replace(result, options=job.configuration)
        with self._ledger.store.transaction():
            self._ledger.save_identity()
            self._ledger.hosts.forget_running(job, result)
            if result.worked and result.benchmarks:
                self.aim.take_suite(job, result)
            else:
                self.aim.take(job, result)
            if self._ledger.calibration.update():
                self.aim.rescale()
            self.aim.save()
        self.emit(RunEnded(job, result))

    def withdraw(self, job: Job) -> None:
        """Takes back a job that was not run."""
        with self._ledger.store.transaction(durable=False):
            self._ledger.store.drop_job(job.id)
            self._ledger.queue.withdraw(job)
        self.emit(JobWithdrawn(job))
        self.aim.hosts_changed(job)

    def see_hosts(self, hosts: Mapping[str, HostStatus]) -> None:
        """With hosts, a failure gets a second opinion, and hosts are calibrated. The first sets the scale."""
        if hosts is not self._ledger.hosts.statuses:
            self._ledger.hosts.statuses = hosts
            with self._ledger.store.transaction(durable=False):
                self.aim.save()
        self.aim.hosts_changed(None)

    def name_hosts(self, flags: Sequence[str]) -> None:
        """Keeps the flags that name its hosts, for the command that repeats a failure there."""
        self.aim.status = replace(self.status, host_flags=list(flags))
        with self._ledger.store.transaction(durable=False):
            self.aim.save()

    def spend(self, seconds: float, running: Callable[[], Running] = dict) -> None:
        """Counts running time towards `max_time`. The campaign reads no clock itself.

        `running` is asked about once a second what the hosts are doing, for the status.
        """
        self.aim.status = replace(self.status, elapsed=self.status.elapsed + seconds)
        if self.status.elapsed - self._looked_at >= 1:
            self._looked_at, self._ledger.hosts.running = self.status.elapsed, running()
            with self._ledger.store.transaction(durable=False):
                self.aim.save()

    def new_warnings(self) -> list[str]:
        """About the conditions that runs are timed under. Each is given once."""
        current = self._ledger.warnings.current(ending=False) if self.aim.owns_the_folder else ()
        found = {name: text for name, text in current if name not in self._warned}
        self._warned.update(found)
        return list(found.values())

    def listen(self, listener: Listener) -> None:
        """Has the listener called with every event from now on."""
        self._ledger.listeners.append(listener)

    def emit(self, event: Event) -> None:
        self._ledger.emit(event)

    def emit_progress(self) -> None:
        """Shows the listeners the status as it is."""
        if self.aim.owns_the_folder:
            self.emit(Progress(self.status))

    def close(self) -> None:
        """Frees the campaign's folder. A campaign that has not ended is left ready to resume."""
        store = self._ledger.store
        if self.is_running and self.aim.owns_the_folder:
            with suppress(StoreError), store.transaction():
                # From the store, since an interrupt may have come between a change in memory and its commit.
                self.aim.status = replace(
                    store.status(), state=State.INTERRUPTED, elapsed=self.status.elapsed
                )
                store.save_status(self.status)
            self.emit(Assessed(self.status))
        self._ledger.close()
