"""Ask and tell: handing out jobs, storing their results, and carrying out the planner's decisions.

Only `BaseCampaign` and its subclasses write to a store. The other parts of a campaign work in memory.
"""

import math
import os
import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import fields, replace
from functools import cached_property, partial
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from perfcamp.inventory.campaigns.definition import Definition, load_campaign
from perfcamp.inventory.campaigns.fingerprint import fingerprint
from perfcamp.inventory.campaigns.function import Function
from perfcamp.inventory.errors import InputError, known, shorten
from perfcamp.inventory.spaces.solving.population import Population
from perfcamp.inventory.spaces.space import Key, Space
from perfcamp.inventory.tables.measurements import Measurements
from perfcamp.learners.timings.scale import Scale
from perfcamp.orchestrator.campaign import archiving, planner
from perfcamp.orchestrator.campaign.audit import scope_after_round, scope_on_opening
from perfcamp.orchestrator.campaign.calibration import Calibration
from perfcamp.orchestrator.campaign.calls import CallHistory
from perfcamp.orchestrator.campaign.candidates import RoundBuilder, Sampler, UnmeasuredSpace, chosen
from perfcamp.orchestrator.campaign.costs import CostHistory
from perfcamp.orchestrator.campaign.cutoff import cut_in_error, cutoff
from perfcamp.orchestrator.campaign.fitting import Fitter, LearnerSpec, Sample, noise_in
from perfcamp.orchestrator.campaign.history import History, Rows
from perfcamp.orchestrator.campaign.hosts import HostHistory, TimingWarnings
from perfcamp.orchestrator.campaign.marks import FailureMarks
from perfcamp.orchestrator.campaign.notes import (
    host_notes,
    mark_notes,
    repeats_note,
    result_notes,
    shortfalls,
)
from perfcamp.orchestrator.campaign.older_models import priors_for
from perfcamp.orchestrator.campaign.queue import Measurement, RunPolicy, RunQueue
from perfcamp.orchestrator.campaign.repeatable import runs_so_far
from perfcamp.orchestrator.campaign.resuming import (
    Match,
    as_begun,
    identity_in,
    layout_of,
    match,
    origin_of,
    restore,
    usual_folder,
)
from perfcamp.orchestrator.campaign.starts import baseline_of, first_round, starts
from perfcamp.orchestrator.campaign.telling import told_result
from perfcamp.orchestrator.errors import StoreError
from perfcamp.orchestrator.events import (
    Assessed,
    Event,
    EventLog,
    JobSent,
    JobWithdrawn,
    Listener,
    Notice,
    Progress,
    RoundDrawn,
    RunEnded,
)
from perfcamp.orchestrator.goals import STOP_RULES, goal_type
from perfcamp.orchestrator.goals.goal import Goal, GoalSettings, Limits, Repeat
from perfcamp.orchestrator.goals.snapshot import Accuracy, Assessment, Counts, Phase, SearchProgress, Snapshot
from perfcamp.orchestrator.identity import Identity
from perfcamp.orchestrator.priors import Prior, Priors
from perfcamp.orchestrator.records import (
    Draw,
    HostStatus,
    Job,
    Purpose,
    Result,
    Role,
    RunStatus,
    State,
)
from perfcamp.orchestrator.status import Status
from perfcamp.orchestrator.store.damage import refuse_if_damaged
from perfcamp.orchestrator.store.schema import (
    Archive,
    AuditScope,
    CalibrationState,
    Experiment,
    ImportedRow,
    LastFit,
)
from perfcamp.orchestrator.store.writer import Store

if TYPE_CHECKING:
    from perfcamp.learners.search.pool import CandidatePool
    from perfcamp.orchestrator.campaign.search import Search
    from perfcamp.orchestrator.model import Model

_MOST_REFERENCE_RUNS = 300  # of one configuration, from which the noise is known
_DETAILS = {one.name for one in fields(Result)}


class BaseCampaign(ABC):
    """The loop that everything is measured by: `ask` stores a job and hands it out, `tell` stores its result.

    When the queue has no job, a subclass's `_plan` refills it, waits, or ends the campaign.
    """

    identity: Identity  # its runner adds to it
    _history: History
    _calibration: Calibration
    _queue: RunQueue

    def __init__(
        self, definition: Definition, directory: Path, goal: Goal, metrics: list[str], slots: int
    ) -> None:
        self.definition, self.directory, self._goal = definition, directory, goal
        self.slots, self.overlaps = slots, True
        self._phase, self._turn_seconds = Phase.MEASURING, 0.0
        self._history, self._hosts = History(definition.space), HostHistory()
        self._costs = CostHistory(definition)
        self._warnings, self._warned = TimingWarnings(metrics, definition.requirements.metrics), set[str]()
        self._store, self._log = Store(directory), EventLog(directory)
        self._listeners: list[Listener] = [self._log]
        self._marks = FailureMarks(definition)
        self._saved_experiment: Experiment | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        self.close()
        refuse_if_damaged(self.directory, error)

    @property
    @abstractmethod
    def is_running(self) -> bool: ...

    @property
    def time_left(self) -> float:
        """Seconds until `max_time`."""
        return math.inf

    @property
    def warms_up(self) -> bool:
        return self._queue.policy.warmups > 0

    @property
    def chains_runs(self) -> bool:
        """Whether some runs must follow others at once, in the same slot."""
        return self.warms_up

    @property
    def set_aside(self) -> Mapping[str, str]:
        """The hosts that fail what others pass, each with the reason."""
        return self._hosts.set_aside

    def ask(self) -> Job | None:
        if not self.is_running:
            return None
        measurement = self._next_measurement()
        has_free_slot = len(self._queue.out) < max(self.slots if self.overlaps else 1, 1)
        if self.time_left <= 0 or (not measurement and has_free_slot):
            if not planner.must_wait(self._counts(), self._goal):
                self._plan()
            measurement = self._next_measurement() if self.is_running else None
        if not measurement:
            return None
        purpose = measurement.next_purpose(self._calibration.scale)
        with self._store.transaction(durable=False):
            number = self._store.add_job(self._history.ids[measurement.key], purpose)
            job = self._queue.send(measurement, number, purpose, self._cutoff(measurement, purpose))
        self.emit(JobSent(job))
        if self.definition.system is None:  # its caller measures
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
        if job.id not in self._queue.out:
            why = "was not asked of this campaign, or has been told already"
            raise InputError(f"Job {job.id}", why, "Tell each job once.")
        measurement = self._queue.out[job.id]
        job = replace(job, configuration=self._history.drawn[measurement.key].configuration)
        result = told_result(self.definition, job, metrics, status, details)
        if job.purpose in (Purpose.CONFIRM, Purpose.COMPARE) and (
            reason := self._marks.reason(result.metrics)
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
        with self._store.transaction():
            self._store.add_result(job.id, result)
            self._save_identity()
            self._observe(measurement.key, job.purpose, result, is_new=True)
            if settled := self._queue.receive(job, result):
                self._settle(measurement, settled)
            if not self._history.runs % archiving.EVERY:
                self._bound_memory()
            self._save_state()
        self.emit(RunEnded(job, result))

    def withdraw(self, job: Job) -> None:
        """Takes back a job that was not run."""
        with self._store.transaction(durable=False):
            self._store.drop_job(job.id)
            self._queue.withdraw(job)
        self.emit(JobWithdrawn(job))

    def see_hosts(self, hosts: Mapping[str, HostStatus]) -> None:
        """With hosts, a failure gets a second opinion, and hosts are calibrated. The first sets the scale."""
        if hosts is not self._hosts.statuses:
            self._hosts.statuses = hosts
            with self._store.transaction(durable=False):
                self._save_state()

    def new_warnings(self) -> list[str]:
        """About the conditions that runs are timed under. Each is given once."""
        found = {
            name: text for name, text in self._warnings.current(ending=False) if name not in self._warned
        }
        self._warned.update(found)
        return list(found.values())

    def spend(self, seconds: float) -> None:  # noqa: B027 - only a campaign with a status counts time
        """Counts running time towards `max_time`. The campaign reads no clock itself."""

    def listen(self, listener: Listener) -> None:
        """Has the listener called with every event from now on."""
        self._listeners.append(listener)

    def emit(self, event: Event) -> None:
        for listener in self._listeners:
            listener(event)

    def emit_progress(self) -> None:  # noqa: B027 - as for `spend`
        """Shows the listeners the status as it is."""

    def close(self) -> None:
        """Frees the campaign's folder."""
        self._log.close()
        self._store.close()

    @abstractmethod
    def _plan(self) -> None:
        """Takes a snapshot, has the planner decide, and carries that out."""

    def _save_state(self) -> None:  # noqa: B027 - as for `spend`
        """Called in each transaction that may have changed more than a run."""

    def _open_identity(self) -> None:
        """Called in the transaction that opens the store, once that has its tables."""
        self.identity = identity_in(self._store, self.definition)
        self._save_identity()

    def _save_identity(self) -> None:
        identity = self.identity
        if (
            experiment := Experiment(identity.id, identity.hosts, dict(identity.units))
        ) != self._saved_experiment:
            self._store.save(experiment)
            self._saved_experiment = experiment

    def _bound_memory(self) -> None:  # noqa: B027 - as for `spend`
        """Called now and then, in the transaction of a result."""

    def _cutoff(self, measurement: Measurement, purpose: Purpose) -> float | None:
        """Only a search cuts runs short."""
        return None

    def _counts(self) -> Counts:
        history, queue = self._history, self._queue
        slots = max(self.slots, 1)
        return Counts(
            history.measured,
            history.failed,
            queue.begun,
            len(queue.out),
            slots,
            self.time_left,
            self._phase,
            history.cut_short,
            self._turn_seconds,
        )

    def _next_measurement(self) -> Measurement | None:
        """Once the first configurations have all failed, only one that has worked so far gets more runs."""
        if (counts := self._counts()).time_left <= 0:
            return None
        return self._queue.next(self._goal.room(counts) > 0, counts.all_fail, self._phase == Phase.CLOSING)

    def _observe(self, key: Key, purpose: Purpose, result: Result, is_new: bool) -> None:
        """Takes every run: new ones, and on a resume the stored ones."""
        self._history.runs += 1
        self._history.last_runs[key] = self._history.runs
        self._costs.observe(key, result)
        if purpose == Purpose.REMEASURE:
            self._history.doubted.add(key)
        if result.at_least is not None and purpose in (Purpose.MEASURE, Purpose.WARMUP):
            self._history.stops[key] = result.timing._replace(metrics={"time": result.at_least})
        self._hosts.count(result)
        self._marks.observe(result.metrics)
        self._warnings.observe(result)
        self._calibration.observe(self._history.ids[key], purpose, result, is_new)
        if purpose == Purpose.REFERENCE and result.worked and not self.warms_up:
            timings = self._history.reference_timings.setdefault(key, [])
            timings[:] = [*timings[-_MOST_REFERENCE_RUNS:], result.timing]

    def _settle(self, measurement: Measurement, status: str) -> None:
        key = measurement.key
        values = (
            self._history.summary(measurement.runs, self._calibration.scale) if status == RunStatus.OK else {}
        )
        self._store.settle_configuration(self._history.ids[key], status, values)
        if key in self._history.values:
            self._calibration.count_rescaling()
        self._history.settle(key, status, values, measurement.runs)

    @contextmanager
    def _closing_on_error(self) -> Iterator[None]:
        with ExitStack() as stack:
            stack.enter_context(self._store)
            stack.enter_context(closing(self._log))
            yield
            stack.pop_all()


class ResumableCampaign(BaseCampaign):
    """A campaign whose folder is its own. It has a status there, counts its time, and can be resumed."""

    _status: Status

    @property
    def status(self) -> Status:
        return self._status

    @property
    def is_running(self) -> bool:
        return self._status.state == State.RUNNING

    @property
    def time_left(self) -> float:
        return (self._goal.settings.max_time or math.inf) - self._status.elapsed

    def spend(self, seconds: float) -> None:
        self._status = replace(self._status, elapsed=self._status.elapsed + seconds)
        if self._status.elapsed - self._saved_elapsed >= 1:
            with self._store.transaction(durable=False):
                self._save_state()

    def name_hosts(self, flags: Sequence[str]) -> None:
        """Keeps the flags that name its hosts, for the command that repeats a failure there."""
        self._status = replace(self._status, host_flags=list(flags))
        with self._store.transaction(durable=False):
            self._save_state()

    def emit_progress(self) -> None:
        self.emit(Progress(self._status))

    def close(self) -> None:
        """Frees the campaign's folder. A campaign that has not ended is left ready to resume."""
        if self.is_running:
            with suppress(StoreError), self._store.transaction():
                # From the store, since an interrupt may have come between a change in memory and its commit.
                stored = self._store.status()
                self._status = replace(stored, state=State.INTERRUPTED, elapsed=self._status.elapsed)
                self._store.save_status(self._status)
            self.emit(Assessed(self._status))
        super().close()

    def _save_state(self) -> None:
        self._store.save_status(self._status)
        self._saved_elapsed: float = self._status.elapsed


class Campaign(ResumableCampaign):
    """Starts or resumes the campaign of a file, a built-in or a dictionary, in `directory`.

    Call `ask` for a job, run it, and `tell` the result, until `ask` gives None. Several jobs may be
    out at once; None then means "not until you tell" for as long as `status.state` is "running".
    While fewer than `slots` are out, a new round begins without waiting for the last of the old one,
    unless `overlaps` is set to False.

    `learner`, a scikit-learn regressor, takes the place of the file's. `start_from` names older models, as
    `--from` does.
    """

    notices: list[str]  # what the user should know before it starts

    def __init__(
        self,
        campaign: str | os.PathLike[str] | Mapping[str, Any] | Definition,
        directory: str | os.PathLike[str] | None = None,
        seed: int | None = None,
        *,
        slots: int = 1,
        learner: Any = None,
        start_from: Sequence[str | os.PathLike[str]] = (),
    ) -> None:
        definition = campaign if isinstance(campaign, Definition) else load_campaign(campaign)
        folder = Path(directory or usual_folder(definition))
        definition = as_begun(definition, folder)
        check_rule(definition)
        self._sampler, spec = Sampler(definition), LearnerSpec(definition, learner)
        priors = priors_for(definition, folder, start_from)
        settings = _goal_settings(definition, self._sampler)
        super().__init__(definition, folder, goal_type(definition.rule)(settings), definition.learned, slots)
        self.notices = [*definition.notices, *self._sampler.notices, *self._store.lock_warnings]
        self._slots_drawn_for = 0  # by the last round that was drawn ahead of the first error
        self._starts = starts(definition) if self._goal.confirms else []
        self._search: Search | None = None  # as of the latest results
        self._units, self._applied_marks = definition.units, dict[str, float]()
        self._calls = CallHistory(self._units) if isinstance(definition.system, Function) else None
        with self._closing_on_error():
            is_wider = self._match_store()
            with self._store.transaction():
                self._resume(seed, spec, priors, is_wider)

    # Starting and resuming

    def _match_store(self) -> bool:
        """Whether the space has grown. A store that is of no use is set aside."""
        store = self._store
        found = Match.SAME if store.is_new else match(store, self.definition)
        if found == Match.WIDER:
            self.notices.append(
                "The space is wider than it was. All results are kept, and the audit starts anew."
            )
        elif found == Match.UNUSABLE:
            imports = " Import your tables again." if any(store.imported()) else ""
            kept = store.set_aside()
            self.notices.append(
                f"Nothing had been measured, so this starts anew. The old store is {kept}.{imports}"
            )
        return found == Match.WIDER

    def _resume(self, seed: int | None, spec: LearnerSpec, priors: list[Prior], is_wider: bool) -> None:
        """A new campaign resumes from an empty store."""
        definition, store, history = self.definition, self._store, self._history
        blank = Status(definition.name, State.RUNNING, definition.settings.stop.error, definition.rule)
        before, layout = (blank, None) if store.is_new else (store.status(), store.layout())
        if store.is_new:
            store.create_tables()
        self._open_identity()
        self._layout = layout_of(definition, layout)
        store.save(self._layout)
        store.save(origin_of(definition))
        store.save_fingerprint(fingerprint(definition))
        if is_wider:
            store.delete(LastFit)
        self._seed = before.seed if seed is None else seed
        self._restore_results()
        for prior in priors:
            store.save_prior(prior.name, prior.to_json())
        stored = (Prior.from_json(name, data) for name, data in store.priors())
        self._priors = Priors(definition.space, definition.learned, stored, store.imported())
        self._fitter = Fitter(
            definition, self._goal, spec, self._seed, self._units, store.read(LastFit), self._stored_model
        )

        basis = [spec.identity, definition.learned, self._priors.identity]
        scope = store.read(AuditScope)
        self._scope = scope_on_opening(scope, basis, is_wider, len(history.drawn))
        store.save(self._scope)
        kept: dict[str, Any] = {"errors": dict.fromkeys(definition.learned)}
        if self._scope == scope and before.rule == definition.rule and not is_wider:  # its figures still hold
            names = [one.name for one in fields(Accuracy)]
            names += ["forecast", "forecast_seconds"] * (before.error_bound is not None)
            kept = {name: getattr(before, name) for name in (*names, "weights")}
        self._status = replace(
            blank,
            seed=self._seed,
            elapsed=before.elapsed,
            spreads_runs=history.spreads_runs,
            units=self._units,
            require=list(definition.settings.learn.require),
            **kept,
        )
        self._save_state()

    def _restore_results(self) -> None:
        """Fills the history and the queue from the store. A job that was never answered is asked again."""
        definition, store, history = self.definition, self._store, self._history
        self._saved_calibration = store.read(CalibrationState)
        self._calibration = Calibration(
            definition, history, self._hosts, self._saved_calibration, definition.calibrates
        )
        self._applied_scale: Scale | None = None if self._saved_calibration else self._calibration.scale
        policy = RunPolicy.of(definition, self._goal.chooses_repeats)
        history.spreads_runs = policy.spreads_runs
        self._queue = queue = RunQueue(history, self._hosts, self._calibration, policy)
        store.drop_unanswered_jobs()
        self._archive, references = store.read(Archive) or Archive(), self._calibration.references
        history.is_stored = store.has_configuration
        for host, other_hosts, status, runs, seconds in self._archive.work:
            history.runs += runs
            self._hosts.add_work(host, other_hosts, status, runs, seconds)
            self._calibration.add_work(host, runs, seconds)
        unfinished = restore(store, definition, history, queue, self._observe, self._archive, references)
        queue.extending.update(archiving.evict(self._archive, history, references))
        for measurement in unfinished:
            if status := measurement.status(self._calibration.scale):  # since fewer repeats are asked for now
                self._settle(measurement, status)
            else:
                queue.waiting.append(measurement)
        self._apply_marks(list(history.marked))

    def _stored_model(self) -> "Model":
        from perfcamp.orchestrator.model import Model

        return Model.of_store(self._store)

    # Each run

    def _cutoff(self, measurement: Measurement, purpose: Purpose) -> float | None:
        """For the first run of a search's newcomer, once the speed of every host is known."""
        if not self._goal.confirms or self._goal.settings.is_exact or purpose != Purpose.MEASURE:
            return None
        if measurement.runs or self._history.drawn[measurement.key].configuration in self._starts:
            return None
        return (
            cutoff(self.definition, self._history, self._calibration.scale)
            if self._calibration.knows_all_hosts
            else None
        )

    def _observe(self, key: Key, purpose: Purpose, result: Result, is_new: bool) -> None:
        super()._observe(key, purpose, result, is_new)
        if self._calls:
            self._calls.observe(result)
        if purpose == Purpose.MEASURE:
            self._queue.forget_confirmations()
        if purpose.counts or not self._queue.is_confirming:  # a reference run must not change the finalists
            self._search = None

    def _settle(self, measurement: Measurement, status: str) -> None:
        super()._settle(measurement, status)
        self._apply_marks([measurement.key])

    def _apply_marks(self, keys: Sequence[Key]) -> None:
        """A configuration has failed for as long as a value of one of its runs is taken for a mark."""
        history, marks = self._history, self._marks
        if marks.by_metric != self._applied_marks:
            self._applied_marks, keys = marks.by_metric, [*history.timings, *history.marked]
        for key in keys:
            runs = history.timings.get(key) or history.marked.get(key, [])
            is_marked = any(marks.reason(run.metrics) for run in runs)
            if is_marked != (key in history.marked):
                status = RunStatus.MARKED if is_marked else RunStatus.OK
                super()._settle(Measurement(key, self._queue.policy, runs=runs), status)
                self._calibration.count_rescaling()

    def _bound_memory(self) -> None:
        """A search needs all its rows, and is never that long."""
        history, calibration, queue = self._history, self._calibration, self._queue
        references = calibration.references
        if self._goal.confirms or not (
            archive := archiving.next_archive(self._archive, history, self._store, references, queue.busy)
        ):
            return
        self._archive = replace(archive, is_scaled=archive.is_scaled or bool(calibration.scale.periods))
        self._scope = archiving.shifted(self._scope, archive, history, references)
        summed = archiving.evict(archive, history, references)
        queue.extending = {key for key in queue.extending if key in history.drawn}.union(summed)
        self._costs.keep_only(history.drawn)
        calibration.keep_only({*references, *(one for one in history.keys if one >= archive.summed_before)})
        calibration.note_references()
        self._store.save(self._archive)
        self._store.save(self._scope)

    # Between two rounds

    def _plan(self) -> None:
        self._rescale()
        self._queue_missing()
        if self._next_measurement():  # of a configuration that has to be measured again
            return
        # An early model has not seen every value, and its audit says what that costs.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            avoids = self._sampler.sampling.is_active or self._goal.confirms
            left = UnmeasuredSpace(self._history, self._sampler, self._seed, self._scope.draws_since, avoids)
            rows = self._history.measurements()
            snapshot = self._snapshot(left)
            decision = planner.decide(snapshot, self._goal)
            if isinstance(decision, planner.Assess):
                snapshot = replace(snapshot, assessment=self._assess(left, rows, snapshot, decision.is_final))
                decision = planner.decide(snapshot, self._goal)
            self._carry_out(decision, snapshot, left, rows)

    def _queue_missing(self) -> None:
        """After the file has changed: a search's baseline, whatever the limit, and what was cut short."""
        history, usual = self._history, self._goal.settings.baseline if self._goal.confirms else None
        keys = cut_in_error(self.definition, history, self._calibration.scale)
        if usual and history.drawn:
            each = self.definition.on_each_workload(usual)
            self._queue.exempt = own = list(map(history.space.key, each))
            if undrawn := [one for one, key in zip(each, own, strict=True) if key not in history.drawn]:
                self._add_round(chosen(undrawn), self._status)
            keys += [key for key in own if history.failures.get(key) == RunStatus.CUT_SHORT]
        for key in dict.fromkeys(keys):
            history.reopen(key)
            self._phase, self._search = Phase.MEASURING, None
            self._queue.waiting.append(Measurement(key, self._queue.policy))

    def _rescale(self) -> None:
        """Brings the values to the latest scale, and has what was measured during a change measured again."""
        history, scale = self._history, self._calibration.scale
        history.units = self._calibration.units()
        if scale is self._applied_scale and not history.spreads_runs:
            return
        with self._store.transaction():
            before = history.rescale(scale)
            for key in before:
                self._store.settle_configuration(history.ids[key], RunStatus.OK, history.values[key])
            if any(
                old[name] != history.values[key][name]
                for key, old in before.items()
                for name in self.definition.learned
            ):
                self._calibration.count_rescaling()
            self._queue.remeasure_doubtful()
            self._save_state()
        self._applied_scale = scale

    def _snapshot(self, left: UnmeasuredSpace) -> Snapshot:
        history, sampler, goal = self._history, self._sampler, self._goal
        metric, status = goal.settings.metric, self._status
        progress = SearchProgress()
        if goal.confirms and history.measured:
            from perfcamp.orchestrator.goals.finals import entrants  # late, as is the search

            progress = self._searching(left).progress(self._queue.extending)
            seconds = self._costs.run_seconds()
            entered = map(self.definition.on_each_workload, entrants(goal.settings, progress.contenders))
            self._turn_seconds = sum(seconds.get(history.space.key(one), 0) for own in entered for one in own)
        return Snapshot(
            counts=self._counts(),
            space_size=sampler.size,
            is_exhausted=left.is_exhausted,
            is_queued=bool(self._queue.waiting),
            has_design_left=sampler.sampling.has_design and bool(sampler.planned(self._seed, history, 1)),
            is_reference_due=self._calibration.due(closing=True) is not None,
            is_before_first_error=status.error is None and self.slots > 2 * self._slots_drawn_for,
            last_forecast=status.forecast or (None if status.error_bound is None else math.inf),
            search=progress,
            confirmations=self._queue.confirmations(metric, self.definition.needed) if goal.confirms else (),
        )

    def _searching(self, left: UnmeasuredSpace) -> "Search":
        from perfcamp.orchestrator.campaign.search import Search  # late: the first round needs no SciPy
        from perfcamp.orchestrator.campaign.search_across import SearchAcross

        self._search = self._search or (SearchAcross if self.definition.workloads else Search)(
            self.definition,
            self._goal.settings,
            left,
            self._calibration.scale,
            self._priors,
            self._costs,
            self._pool,
        )
        return self._search

    @cached_property
    def _pool(self) -> "CandidatePool":
        from perfcamp.learners.search.pool import CandidatePool

        population = self._sampler.population
        if workloads := self.definition.workloads:
            population = Population(population.space.fixing(workloads.cases[0]))
        return CandidatePool(population, any(self._priors.sources.values()), self._seed)

    def _assess(self, left: UnmeasuredSpace, rows: Rows, snapshot: Snapshot, is_final: bool) -> Assessment:
        history, fitter, store, calibration = self._history, self._fitter, self._store, self._calibration
        last_fit = fitter.last_fit
        self._scope = scope_after_round(self._scope, left)
        scale, learned = calibration.scale, self.definition.learned
        deviations = (
            {name: history.deviations(name, rows, scale) for name in learned}
            if history.spreads_runs
            else None
        )
        only_repeats_left = snapshot.is_exhausted and history.settled == history.drawn_count
        is_whole = snapshot.is_complete or only_repeats_left
        sample = Sample(
            rows,
            self._priors,
            left.failing.texts,
            is_whole and not (self.definition.requirements.on_options or history.evicted),
            calibration.rescalings,
            scale,
            deviations,
            history.unmeasurable(),
            history.lower_bounds(scale),
            history.measured,
        )
        noise = noise_in(history, scale, learned, self._queue.policy.repeats)
        assessment, auditor = fitter.assess(sample, left, self._scope, noise, is_final, self._status.elapsed)
        if history.spreads_runs and history.measured and not self._goal.confirms:
            found = (auditor.audited(in_order=False), auditor.surprises) if auditor else ([], set())
            runs = runs_so_far(self.definition, left, scale, self._costs, self._queue.extending, *found)
            assessment = replace(assessment, runs=runs)
        weights = fitter.model.weights if fitter.model else self._status.weights
        self._status = replace(self._status, **vars(assessment.accuracy), weights=weights)
        with store.transaction():
            store.save(self._scope)
            if fitter.model and fitter.last_fit and fitter.last_fit is not last_fit:
                store.save_model(fitter.model.to_json())
                store.save(fitter.last_fit)
            if rows and fitter.is_current(sample):
                store.add_fit(history.measured, assessment.accuracy.errors, assessment.accuracy.bounds)
            self._save_state()
        return assessment

    def _carry_out(
        self, decision: planner.Decision, snapshot: Snapshot, left: UnmeasuredSpace, rows: Rows
    ) -> None:
        assessment = snapshot.assessment
        match decision:
            case planner.Wait(phase):
                self._phase = phase
            case planner.Confirm(configurations):
                self._phase = Phase.CLOSING
                self._queue.confirm(list(map(self._history.space.key, configurations)))
            case planner.DrawRound() if assessment is None:
                self._slots_drawn_for = self.slots
                self._add_round(
                    RoundBuilder(self.definition, left, rows, self._priors, None).build(decision),
                    self._status,
                )
            case planner.DrawRound() if assessment:
                model = self._fitter.model if assessment.audits else None
                costs = self._costs if self._history.spreads_runs else None
                builder = RoundBuilder(self.definition, left, rows, self._priors, model, costs)
                status = self._with_forecast(snapshot, State.RUNNING)
                self.emit(Assessed(status))
                if note := repeats_note(status, self._goal.repeats_left(snapshot, assessment)):
                    self.emit(Notice(note))
                draws = (
                    self._search_round(builder, decision, left)
                    if self._goal.confirms
                    else builder.build(decision)
                )
                self._add_round(draws, status, decision.plan.repeats)
            case planner.End(state) if assessment:
                self._end(self._with_forecast(snapshot, state), left, assessment, self._goal.notes(snapshot))

    def _search_round(
        self, builder: RoundBuilder, decision: planner.DrawRound, left: UnmeasuredSpace
    ) -> list[Draw]:
        history = self._history
        if undrawn := [one for one in self._starts if history.space.key(one) not in history.drawn]:
            return chosen(undrawn[: int(min(decision.most, len(undrawn)))])
        if not (decision.plan.seeks_best or self.definition.workloads):
            return builder.build(decision, partial(first_round, self.definition, left, self._priors))
        return builder.build(decision, partial(self._searching(left).choose, reduces=decision.plan.reduces))

    def _with_forecast(self, snapshot: Snapshot, state: State) -> Status:
        """The status in this state, with its forecast and its best configuration."""
        more, status = planner.forecast(snapshot, self._goal, state), self._status
        settled = snapshot.counts.settled
        return replace(
            status,
            state=state,
            forecast=more,
            forecast_seconds=more * status.elapsed / settled if more and status.elapsed and settled else None,
            limit=self._goal.limit_reached(snapshot.counts)
            if state in (State.BUDGET, State.INFEASIBLE)
            else None,
            **self._goal.findings(snapshot),
        )

    def _add_round(self, draws: Sequence[Draw], status: Status, repeats: Sequence[Repeat] = ()) -> None:
        self._phase, number = Phase.MEASURING, self._history.rounds + 1
        self._search = None
        with self._store.transaction():
            for draw in draws:
                key = self._history.add(self._store.add_configuration(number, draw), draw, number)
                self._queue.waiting.append(Measurement(key, self._queue.policy))
            for configuration, is_check in repeats:
                purpose = Purpose.REMEASURE if is_check else Purpose.MEASURE
                self._queue.repeat(self._history.space.key(configuration), purpose)
            self._status = status
            self._save_state()
        uniform = sum(draw.role == Role.UNIFORM for draw in draws)
        self.emit(RoundDrawn(number, uniform, len(draws) - uniform, len(repeats)))

    def _end(self, status: Status, left: UnmeasuredSpace, assessment: Assessment, own: list[str]) -> None:
        notes = [
            *own,
            *result_notes(status, self.definition, self._goal, left, assessment.noise),
            *mark_notes(self._marks.by_metric, len(self._history.marked)),
            *self._priors.notes(status.weights),
            *host_notes(self.definition, self._history, self._hosts, self._warnings, self._calibration),
        ]
        if self._history.evicted and self._fitter.model:
            notes.append(
                f"The model rests on the latest {len(self._fitter.model.measured):,} configurations, so "
                "that memory stays bounded. For a model of all configurations, give the campaign's export "
                "to `perfcamp learn`."
            )
        with self._store.transaction():
            if self._archive.is_scaled or self._calibration.scale.periods:
                stale = archiving.rescaled(self._archive, self._history, self._store, self._calibration.scale)
                for number, values in stale:
                    self._store.settle_configuration(number, RunStatus.OK, values)
            self._status = replace(status, notes=notes)
            if model := self._fitter.model:  # model.json may be passed on alone
                stopped = self._history.lower_bounds(self._calibration.scale)
                whole = replace(
                    model,
                    failed=self._history.unmeasurable(),
                    stopped=stopped,
                    notes=[*shortfalls(status), *notes],
                )
                self._store.save_model(whole.to_json())
            self._save_state()
        self.emit(Assessed(self._status))

    def _save_state(self) -> None:
        history, calibration = self._history, self._calibration
        self._units.update(self.identity.units)
        if calibration.state and calibration.state is not self._saved_calibration:
            self._store.save(calibration.state)
            self._saved_calibration = calibration.state
        if self._calls and (new := [one for one in self._calls.metrics if one not in self._layout.metrics]):
            self._layout = replace(self._layout, metrics=[*self._layout.metrics, *new])
            self._store.save(self._layout)
        imported = (
            len(self._priors.imported) - sum(map(self._priors.imported.__contains__, history.values))
            if self._priors.imported
            else 0
        )
        hosts = self._hosts.summary(calibration.factors(self.definition.learned[0]))
        self._status = replace(
            self._status,
            measured=history.measured,
            failed=history.failed,
            cut_short=history.cut_short,
            runs=history.runs,
            hosts=hosts,
            imported=imported,
        )
        super()._save_state()


def check_rule(definition: Definition) -> None:
    known(definition.settings.stop.rule, STOP_RULES, definition.rule_place)


def _goal_settings(definition: Definition, sampler: Sampler) -> GoalSettings:
    stop, requirements = definition.settings.stop, definition.requirements
    repeats = definition.settings.measure.repeats
    return GoalSettings(
        stop.error,
        stop.max_configurations,
        stop.max_time,
        {metric: definition.goal(metric) for metric in definition.learned},
        len(definition.space.options),
        sampler.sampling,
        baseline_of(definition),
        Limits(requirements.metrics, requirements.broken, units=definition.units),
        1 if repeats == "auto" else repeats,
        isinstance(definition.system, Measurements),
        definition.workloads,
    )


def store_imports(directory: Path, space: Space, name: str, values: Rows) -> int:
    """Adds the rows of the file of this name to a campaign that is not running. Returns how many were new."""
    with Store(directory) as store:
        earlier = list(store.imported())
        before = {space.key(row.options): row.metrics for row in earlier}
        taken = {row.source for row in earlier}
        names = (name + (f" ({number})" if number > 1 else "") for number in count(1))
        source = next(one for one in names if one not in taken)
        new = [
            ImportedRow(space.configuration(key), source, row)
            for key, row in values.items()
            if before.get(key) != row
        ]
        measured = {space.key(one.options) for one in store.configurations() if one.status == RunStatus.OK}
        with store.transaction():
            store.add_imported(new)
            store.save_status(replace(store.status(), imported=len({*before, *values} - measured)))
    return len(new)
