"""An aim that draws configurations in rounds: opening its store, and carrying out its planner's decisions."""

import math
import os
import warnings
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic

from perfcamp.inventory.campaigns.definition import Definition
from perfcamp.inventory.campaigns.fingerprint import fingerprint
from perfcamp.inventory.spaces.space import Key
from perfcamp.orchestrator.aims.rounds import planner
from perfcamp.orchestrator.aims.rounds.candidates import RoundBuilder, Sampler, UnmeasuredSpace
from perfcamp.orchestrator.aims.rounds.fitting import Fitter, LearnerSpec, Sample
from perfcamp.orchestrator.aims.rounds.goal import Goal, GoalSettings, Repeat, S
from perfcamp.orchestrator.aims.rounds.notes import (
    failing_notes,
    mark_notes,
    noise_notes,
    repeats_note,
    sample_notes,
)
from perfcamp.orchestrator.aims.rounds.older_models import priors_for
from perfcamp.orchestrator.aims.rounds.scope import scope_after_round, scope_on_opening
from perfcamp.orchestrator.aims.rounds.snapshot import Accuracy, Assessment, Counts, Phase, Snapshot
from perfcamp.orchestrator.events import Assessed, Notice, RoundDrawn
from perfcamp.orchestrator.loop import archiving
from perfcamp.orchestrator.loop.aim import Aim
from perfcamp.orchestrator.loop.calls import CallHistory
from perfcamp.orchestrator.loop.history import Rows
from perfcamp.orchestrator.loop.ledger import Ledger
from perfcamp.orchestrator.loop.notes import host_notes
from perfcamp.orchestrator.loop.queue import Measurement, RunPolicy
from perfcamp.orchestrator.loop.resuming import Match, layout_of, match, origin_of, restore
from perfcamp.orchestrator.loop.retrying import Retry
from perfcamp.orchestrator.priors import Prior, Priors
from perfcamp.orchestrator.records import Draw, Purpose, Result, Role, RunStatus, State
from perfcamp.orchestrator.status import Status
from perfcamp.orchestrator.store.schema import OWN, Archive, AuditScope, CalibrationState, LastFit
from perfcamp.orchestrator.wording import counted

if TYPE_CHECKING:
    from perfcamp.orchestrator.model import Model


class RoundsAim(Aim, Generic[S]):
    """Between two rounds it takes a snapshot, has the planner and its goal decide, and carries that out.

    `learner`, a scikit-learn regressor, takes the place of the file's. `start_from` names older models.
    """

    retry = Retry()  # may be set before it is opened

    def __init__(
        self,
        definition: Definition,
        directory: Path,
        seed: int | None,
        learner: Any,
        start_from: Sequence[str | os.PathLike[str]],
    ) -> None:
        stop = definition.settings.stop
        super().__init__(definition, definition.learned, stop.max_time)
        self._sampler, self._learner = Sampler(definition), LearnerSpec(definition, learner)
        self._new_priors, self._given_seed = priors_for(definition, directory, start_from), seed
        directions = {metric: definition.goal(metric) for metric in definition.learned}
        options, sampling = len(definition.space.options), self._sampler.sampling
        self._goal = self._new_goal(
            GoalSettings(stop.error, stop.max_configurations, stop.max_time, directions, options, sampling)
        )
        self.notices += self._sampler.notices
        self._phase = Phase.MEASURING
        self._slots_drawn_for = 0  # by the last round that was drawn ahead of the first error
        self._units, self._applied_marks = definition.units, dict[str, float]()
        self._calls = CallHistory(self._units) if definition.system.names_its_metrics else None

    # What a model and a search each have their own way of doing

    @abstractmethod
    def _new_goal(self, settings: GoalSettings) -> Goal[S]: ...

    @abstractmethod
    def _own_snapshot(self, snapshot: Snapshot, left: UnmeasuredSpace) -> S:
        """With what only its goal needs."""

    @abstractmethod
    def _draws(self, builder: RoundBuilder, decision: planner.DrawRound, left: UnmeasuredSpace) -> list[Draw]:
        """The configurations of a round that follows an assessment."""

    @abstractmethod
    def _own_notes(self, status: Status, snapshot: S, left: UnmeasuredSpace, shared: list[str]) -> list[str]:
        """At the end: the `shared` notes on the sample, with its own around them."""

    @property
    @abstractmethod
    def _avoids_failing(self) -> bool:
        """Whether draws keep out of regions in which every configuration has failed."""

    def _assessment(self, sample: Sample, left: UnmeasuredSpace, is_final: bool) -> Assessment:
        self._fitter.refit_if_due(sample, is_final, self.status.elapsed)
        return self._validated(sample, left)

    def _queue_missing(self) -> None:
        """Before each plan, for runs that a change of the campaign file calls for."""
        history = self.ledger.history
        if history.cut_short:  # by a search in the same folder
            self._reopen([key for key in history.drawn if history.failures.get(key) == RunStatus.CUT_SHORT])

    def _reopen(self, keys: Iterable[Key]) -> None:
        """Has configurations that were cut short measured to their end."""
        for key in keys:
            self.ledger.history.reopen(key)
            self.ledger.queue.waiting.append(Measurement(key, self.ledger.queue.policy))
            self._phase = Phase.MEASURING

    def _save_result(self, snapshot: S) -> None:
        """In the transaction that ends the campaign, for what only this aim stores."""

    # Starting and resuming

    def open(self, ledger: Ledger) -> None:
        self.ledger, store = ledger, ledger.store
        self.notices += store.lock_warnings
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
        with store.transaction():
            self._resume(found == Match.WIDER)

    def _resume(self, is_wider: bool) -> None:
        """A new campaign resumes from an empty store."""
        definition, store, history = self.definition, self.ledger.store, self.ledger.history
        blank = Status(definition.name, State.RUNNING, definition.settings.stop.error, definition.rule)
        before, layout = (blank, None) if store.is_new else (store.status(), store.layout())
        if store.is_new:
            store.create_tables()
        self.ledger.remember_nodes(before)
        self._layout = layout_of(definition, layout)
        store.save(self._layout)
        store.save(origin_of(definition))
        store.delete_ranking(OWN)  # a search that ends saves it again
        store.save_fingerprint(fingerprint(definition))
        if is_wider:
            store.delete(LastFit)
        self._seed = before.seed if self._given_seed is None else self._given_seed
        self._restore_results()
        for prior in self._new_priors:
            store.save_prior(prior.name, prior.to_json())
        stored = (Prior.from_json(name, data) for name, data in store.priors())
        self._priors = Priors(definition.space, definition.learned, stored, store.imported())
        self._fitter = Fitter(
            definition,
            self._goal.description.has_target,
            self._learner,
            self._seed,
            self._units,
            store.read(LastFit),
            self._stored_model,
        )

        basis = [self._learner.identity, definition.learned, self._priors.identity]
        scope = store.read(AuditScope)
        self._scope = scope_on_opening(scope, basis, is_wider, len(history.drawn))
        store.save(self._scope)
        kept: dict[str, Any] = {"errors": dict.fromkeys(definition.learned)}
        if self._scope == scope and before.rule == definition.rule and not is_wider:  # its figures still hold
            names = [column.name for column in fields(Accuracy)]
            if before.error_bound is not None:
                names += ["forecast", "forecast_seconds", "forecast_is_rest"]
            kept = {name: getattr(before, name) for name in (*names, "weights")}
        self.status = replace(
            blank,
            seed=self._seed,
            elapsed=before.elapsed,
            spreads_runs=history.estimator.is_spread,
            units=self._units,
            require=list(definition.settings.learn.require),
            **kept,
        )
        self.save()

    def _restore_results(self) -> None:
        """Fills the history and the queue from the store. A job that was never answered is asked again."""
        definition, store, history = self.definition, self.ledger.store, self.ledger.history
        policy = RunPolicy.of(definition, self._goal.chooses_repeats)
        self.ledger.begin(policy, store.read(CalibrationState), has_references=True)
        queue = self.ledger.queue
        store.drop_unanswered_jobs()
        self._archive, references = store.read(Archive) or Archive(), self.ledger.calibration.references
        self._reopen_failures()
        history.is_stored = store.has_configuration
        for host, other_hosts, status, runs, seconds in self._archive.work:
            history.runs += runs
            self.ledger.hosts.add_work(host, other_hosts, status, runs, seconds)
            self.ledger.references.add_work(runs, seconds)
        unfinished = restore(store, definition, history, queue, self.observe, self._archive, references)
        queue.extending.update(archiving.evict(self._archive, history, references))
        for measurement in unfinished:
            # It may be finished after all, if fewer repeats are asked for now.
            if status := measurement.status(history.estimator.scale):
                self.settle(measurement, status)
            else:
                queue.waiting.append(measurement)
        self._apply_marks(list(history.marked))
        self.ledger.calibration.restored()
        self.rescale()

    def _reopen_failures(self) -> None:
        store, settings, first = self.ledger.store, self.definition.settings, self._archive.summed_before
        if self.retry.everything and first:
            self.notices.append("Of a campaign as long as this, only the latest failures are run again.")
        if not (again := self.retry.chosen(store, settings.system, first)):
            return
        why = "had failed" if self.retry.everything else "had hit a limit that is now higher"
        which = f"{counted(len(again), 'configuration')} again that {why}"
        if store.status().elapsed >= (settings.stop.max_time or math.inf):
            self.notices.append(f"Raise `max_time` to run {which}.")
        else:
            store.unsettle_configurations(again)
            self.notices.append(f"Running {which}.")

    def _stored_model(self) -> "Model":
        from perfcamp.orchestrator.model import Model

        return Model.of_store(self.ledger.store)

    # Each run

    def next_measurement(self) -> Measurement | None:
        if self.time_left <= 0:
            return None
        return self.ledger.queue.next(self._goal.room(self._counts()) > 0, self._phase == Phase.CLOSING)

    def must_wait(self) -> bool:
        return planner.must_wait(self._counts(), self._goal)

    def observe(self, key: Key, purpose: Purpose, result: Result, is_new: bool) -> None:
        super().observe(key, purpose, result, is_new)
        if self._calls:
            self._calls.observe(result)

    def adopt(self, key: Key, purpose: Purpose) -> Measurement | None:
        history, queue = self.ledger.history, self.ledger.queue
        if key not in history:
            self.ledger.enter(Draw(history.space.configuration(key), Role.CHOSEN), history.rounds)
            queue.waiting.append(Measurement(key, queue.policy))
        elif purpose.counts and key in history.timings and key not in queue.extending:
            queue.repeat(key, Purpose.MEASURE)
        else:
            return None
        return queue.waiting[-1]

    def settle(self, measurement: Measurement, status: str) -> None:
        super().settle(measurement, status)
        self._apply_marks([measurement.key])

    def _apply_marks(self, keys: Sequence[Key]) -> None:
        """A configuration has failed for as long as a value of one of its runs is taken for a mark."""
        history, marks = self.ledger.history, self.ledger.marks
        if marks.by_metric != self._applied_marks:
            self._applied_marks, keys = marks.by_metric, [*history.timings, *history.marked]
        for key in keys:
            runs = history.timings.get(key) or history.marked.get(key, [])
            is_marked = any(marks.reason(run.metrics) for run in runs)
            if is_marked != (key in history.marked):
                status = RunStatus.MARKED if is_marked else RunStatus.OK
                self.ledger.settle(key, status, runs)
                self.ledger.calibration.rescalings += 1

    def _counts(self) -> Counts:
        history, queue = self.ledger.history, self.ledger.queue
        return Counts(
            measured=history.measured,
            failed=history.failed,
            begun=queue.begun,
            out=len(queue.out),
            slots=max(self.ledger.slots, 1),
            time_left=self.time_left,
            phase=self._phase,
            cut_short=history.cut_short,
        )

    # Between two rounds

    def plan(self) -> None:
        if self.ledger.history.estimator.is_spread:
            with self.ledger.store.transaction():
                self.rescale()
                self.save()
        self._queue_missing()
        if self.next_measurement():  # of a configuration that has to be measured again
            return
        history = self.ledger.history
        # An early model has not seen every value, and its audit says what that costs.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            left = UnmeasuredSpace(
                history, self._sampler, self._seed, self._scope.draws_since, self._avoids_failing
            )
            rows, snapshot = history.measurements(), self._snapshot(left)
            decision = planner.decide(snapshot, self._goal)
            if isinstance(decision, planner.Assess):
                snapshot = replace(snapshot, assessment=self._assess(left, rows, snapshot, decision.is_final))
                decision = planner.decide(snapshot, self._goal)
            self._carry_out(decision, snapshot, left, rows)

    def rescale(self) -> None:
        """It brings them to the latest noise too."""
        history, learned = self.ledger.history, self.definition.learned
        before = history.estimate_anew()
        for key in before:
            self.ledger.store.settle_configuration(history.ids[key], RunStatus.OK, history.values[key])
        if any(old[name] != history.values[key][name] for key, old in before.items() for name in learned):
            self.ledger.calibration.rescalings += 1

    def _snapshot(self, left: UnmeasuredSpace) -> S:
        ledger, sampler, status = self.ledger, self._sampler, self.status
        snapshot = Snapshot(
            counts=self._counts(),
            space_size=sampler.size,
            is_exhausted=left.is_exhausted,
            has_unsettled=ledger.history.settled < ledger.history.drawn_count,
            is_queued=bool(ledger.queue.waiting),
            has_design_left=sampler.sampling.has_design
            and bool(sampler.planned(self._seed, ledger.history, 1)),
            is_reference_due=ledger.references.due(closing=True) is not None,
            is_before_first_error=status.error is None and ledger.slots > 2 * self._slots_drawn_for,
            last_forecast=status.forecast or (None if status.error_bound is None else math.inf),
        )
        return self._own_snapshot(snapshot, left)

    def _assess(self, left: UnmeasuredSpace, rows: Rows, snapshot: S, is_final: bool) -> Assessment:
        history, store, calibration = self.ledger.history, self.ledger.store, self.ledger.calibration
        fitter, last_fit = self._fitter, self._fitter.last_fit
        self._scope = scope_after_round(self._scope, left)
        sample = Sample(
            rows,
            self._priors,
            left.failing.texts,
            snapshot.is_all_measured and not (self.definition.requirements.on_options or history.evicted),
            calibration.rescalings,
            {name: history.deviations(name, rows) for name in self.definition.learned},
            history.unmeasurable(),
            history.lower_bounds(),
            history.measured,
        )
        assessment = self._assessment(sample, left, is_final)
        if is_final:
            assessment = fitter.with_an_error(assessment, sample)
        weights = fitter.model.weights if fitter.model else self.status.weights
        self.status = replace(self.status, **vars(assessment.accuracy), weights=weights)
        with store.transaction():
            store.save(self._scope)
            if fitter.model and fitter.last_fit and fitter.last_fit is not last_fit:
                store.save_model(fitter.model.to_json())
                store.save(fitter.last_fit)
            if rows and fitter.is_current(sample):
                store.add_fit(history.measured, assessment.accuracy.errors, assessment.accuracy.bounds)
            self.save()
        return assessment

    def _validated(self, sample: Sample, left: UnmeasuredSpace) -> Assessment:
        return self._fitter.assess(sample, left, self._scope, self.ledger.queue.policy.repeats)

    def _carry_out(self, decision: planner.Decision, snapshot: S, left: UnmeasuredSpace, rows: Rows) -> None:
        ledger, assessment = self.ledger, snapshot.assessment
        match decision:
            case planner.Wait(phase):
                self._phase = phase
            case planner.Confirm(configurations):
                self._phase = Phase.CLOSING
                ledger.queue.confirm(list(map(ledger.history.space.key, configurations)))
            case planner.DrawRound() if assessment is None:
                self._slots_drawn_for = ledger.slots
                builder = RoundBuilder(self.definition, left, rows, self._priors, None)
                self._add_round(builder.build(decision), self.status)
            case planner.DrawRound() if assessment:
                model = self._fitter.model if assessment.audits else None
                costs = ledger.costs if ledger.queue.policy.spreads_runs else None
                builder = RoundBuilder(self.definition, left, rows, self._priors, model, costs)
                status = self._with_forecast(snapshot, State.RUNNING)
                ledger.emit(Assessed(status))
                if note := repeats_note(status, self._goal.repeats_left(snapshot, assessment)):
                    ledger.emit(Notice(note))
                self._add_round(self._draws(builder, decision, left), status, decision.plan.repeats)
            case planner.End(state) if assessment:
                self._end(self._with_forecast(snapshot, state), snapshot, left, assessment)

    def _with_forecast(self, snapshot: S, state: State) -> Status:
        """The status in this state, with its forecast and its best configuration."""
        more, status = planner.forecast(snapshot, self._goal, state), self.status
        settled = snapshot.counts.settled
        return replace(
            status,
            state=state,
            forecast=more,
            forecast_seconds=more * status.elapsed / settled if more and status.elapsed and settled else None,
            forecast_is_rest=more == snapshot.space_size - settled,
            limit=self._goal.limit_reached(snapshot.counts)
            if state in (State.BUDGET, State.INFEASIBLE)
            else None,
            **self._goal.findings(snapshot),
        )

    def _add_round(self, draws: Sequence[Draw], status: Status, repeats: Sequence[Repeat] = ()) -> None:
        self._phase, number = Phase.MEASURING, self.ledger.history.rounds + 1
        with self.ledger.store.transaction():
            for draw in draws:
                key = self.ledger.enter(draw, number)
                self.ledger.queue.waiting.append(Measurement(key, self.ledger.queue.policy))
            for configuration, is_check in repeats:
                purpose = Purpose.REMEASURE if is_check else Purpose.MEASURE
                self.ledger.queue.repeat(self.ledger.history.space.key(configuration), purpose)
            self.status = status
            self.save()
        uniform = sum(draw.role == Role.UNIFORM for draw in draws)
        self.ledger.emit(RoundDrawn(number, uniform, len(draws) - uniform, len(repeats)))

    def _end(self, status: Status, snapshot: S, left: UnmeasuredSpace, assessment: Assessment) -> None:
        description = self._goal.description
        shared = sample_notes(
            self.definition.learned, left.history.values, 0 if status.failing else status.failed
        )
        shared += failing_notes(status, left, description.shows_error)
        notes = [
            *self._goal.notes(snapshot),
            *noise_notes(status, assessment.noise, description.has_target),
            *self._own_notes(status, snapshot, left, shared),
            *mark_notes(self.ledger.marks.by_metric, len(self.ledger.history.marked)),
            *self._priors.notes(status.weights),
            *host_notes(self.ledger),
        ]
        if self.ledger.history.evicted and self._fitter.model:
            notes.append(
                f"The model rests on the latest {len(self._fitter.model.measured):,} configurations, so "
                "that memory stays bounded. For a model of all configurations, give the campaign's export "
                "to `perfcamp learn`."
            )
        with self.ledger.store.transaction():
            if self._archive.is_scaled or self.ledger.calibration.scale.corrects:
                stale = archiving.rescaled(self._archive, self.ledger.history, self.ledger.store)
                for number, values in stale:
                    self.ledger.store.settle_configuration(number, RunStatus.OK, values)
            self.status = replace(status, notes=notes)
            self._save_result(snapshot)
            if model := self._fitter.model:  # model.json may be passed on alone
                stopped = self.ledger.history.lower_bounds()
                whole = replace(
                    model,
                    failed=self.ledger.history.unmeasurable(),
                    stopped=stopped,
                    notes=[*description.shortfalls(status), *notes],
                )
                self.ledger.store.save_model(whole.to_json())
            self.save()
        self.ledger.emit(Assessed(self.status))

    def save(self) -> None:
        history, calibration = self.ledger.history, self.ledger.calibration
        self._units.update(self.ledger.identity.units)
        if self._calls and (
            new := [name for name in self._calls.metrics if name not in self._layout.metrics]
        ):
            self._layout = replace(self._layout, metrics=[*self._layout.metrics, *new])
            self.ledger.store.save(self._layout)
        imported = (
            len(self._priors.imported) - sum(map(self._priors.imported.__contains__, history.values))
            if self._priors.imported
            else 0
        )
        hosts = self.ledger.hosts.summary(calibration.scale.hosts.get(self.definition.learned[0], {}))
        self.status = replace(
            self.status,
            measured=history.measured,
            failed=history.failed,
            cut_short=history.cut_short,
            runs=history.runs,
            hosts=hosts,
            imported=imported,
        )
        super().save()
