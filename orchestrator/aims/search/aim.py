"""The aim of a campaign that searches for the best configuration."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial

from perfcamp.inventory.spaces.options import Configuration
from perfcamp.inventory.spaces.solving.population import Population
from perfcamp.inventory.spaces.space import Key
from perfcamp.learners.search.pool import CandidatePool
from perfcamp.orchestrator.aims.confirm.standings import later_best
from perfcamp.orchestrator.aims.rounds.aim import RoundsAim
from perfcamp.orchestrator.aims.rounds.candidates import RoundBuilder, UnmeasuredSpace, chosen
from perfcamp.orchestrator.aims.rounds.goal import GoalSettings, Repeat
from perfcamp.orchestrator.aims.rounds.planner import DrawRound
from perfcamp.orchestrator.aims.rounds.snapshot import Snapshot
from perfcamp.orchestrator.aims.search.cutoff import cut_in_error, cutoff
from perfcamp.orchestrator.aims.search.finals import Finals
from perfcamp.orchestrator.aims.search.goal import SearchGoal
from perfcamp.orchestrator.aims.search.multitask import MultitaskSearch
from perfcamp.orchestrator.aims.search.ranking import Search
from perfcamp.orchestrator.aims.search.snapshot import SearchProgress, SearchSettings, SearchSnapshot
from perfcamp.orchestrator.aims.search.starts import first_round, starts
from perfcamp.orchestrator.limits import Limits
from perfcamp.orchestrator.loop.queue import Measurement
from perfcamp.orchestrator.records import Draw, Purpose, Result, RunStatus
from perfcamp.orchestrator.status import Status
from perfcamp.orchestrator.store.schema import OWN


class SearchAim(RoundsAim[SearchSnapshot]):
    """It starts from the baseline, cuts runs short that have lost, and ends with fresh runs of the best."""

    _goal: SearchGoal
    _search: Search | None = None  # as of the latest results
    _avoids_failing = True

    def _new_goal(self, settings: GoalSettings) -> SearchGoal:
        definition, requirements = self.definition, self.definition.requirements
        repeats = definition.settings.measure.repeats
        return SearchGoal(
            SearchSettings(
                **vars(settings),
                baseline=definition.runnable_baseline,
                limits=Limits(requirements, definition.units),
                repeats=1 if repeats == "auto" else repeats,
                is_exact=definition.system.is_exact,
                workloads=definition.workloads,
            )
        )

    def cutoff(self, measurement: Measurement, purpose: Purpose) -> float | None:
        """For the first run of a newcomer, once the speed of every host is known."""
        history, references = self.ledger.history, self.ledger.references
        if self._goal.settings.is_exact or purpose != Purpose.MEASURE or measurement.runs:
            return None
        if history.drawn[measurement.key].configuration in self._starts or not references.knows_all_hosts:
            return None
        if measurement.key in history.stops:  # it was stopped, and may win after all
            return None
        return cutoff(self.definition, history, self.ledger.calibration.slowdown(self.definition.learned[0]))

    def observe(self, key: Key, purpose: Purpose, result: Result, is_new: bool) -> None:
        super().observe(key, purpose, result, is_new)
        if purpose == Purpose.MEASURE:
            self.ledger.queue.forget_confirmations()
        if (
            purpose.counts or not self.ledger.queue.is_confirming
        ):  # a reference run must not change the finalists
            self._search = None

    def _queue_missing(self) -> None:
        """The baseline, whatever the limit, and what was cut short and may win after all."""
        history, queue, baseline = self.ledger.history, self.ledger.queue, self._goal.settings.baseline
        keys = cut_in_error(self.definition, history)
        if baseline and history.drawn:
            each = self.definition.on_each_workload(baseline)
            queue.exempt = list(map(history.space.key, each))
            if undrawn := [values for values in each if history.space.key(values) not in history.drawn]:
                self._add_round(chosen(undrawn), self.status)
            keys += [key for key in queue.exempt if history.failures.get(key) == RunStatus.CUT_SHORT]
        if keys:
            self._search = None
            self._reopen(dict.fromkeys(keys))

    def _own_snapshot(self, snapshot: Snapshot, left: UnmeasuredSpace) -> SearchSnapshot:
        ledger, settings, progress = self.ledger, self._goal.settings, SearchProgress()
        if ledger.history.measured:
            progress, seconds = (
                self._searching(left).progress(ledger.queue.extending),
                ledger.costs.run_seconds(),
            )
            keys = map(ledger.history.space.key, Finals(settings, progress, ()).next_turn)
            self._goal.turn_seconds = sum(seconds.get(key, 0) for key in keys)
        confirmations = ledger.queue.confirmations(settings.metric, self.definition.needed)
        return SearchSnapshot(**vars(snapshot), search=progress, confirmations=confirmations)

    def _draws(self, builder: RoundBuilder, decision: DrawRound, left: UnmeasuredSpace) -> list[Draw]:
        history = self.ledger.history
        if undrawn := [start for start in self._starts if history.space.key(start) not in history.drawn]:
            return chosen(undrawn[: int(min(decision.most, len(undrawn)))])
        if not (decision.plan.seeks_best or self.definition.workloads):
            return builder.build(decision, partial(first_round, self.definition, left, self._priors))
        return builder.build(decision, partial(self._searching(left).choose, reduces=decision.plan.reduces))

    def _add_round(self, draws: Sequence[Draw], status: Status, repeats: Sequence[Repeat] = ()) -> None:
        self._search = None
        super()._add_round(draws, status, repeats)

    def _save_result(self, snapshot: SearchSnapshot) -> None:
        """The finals' ranking. If `best --confirm` has asked the same question since, its winner stays."""
        store, finals = self.ledger.store, self._goal.finals(snapshot)
        if finals.is_confirmed:
            store.save_ranking(OWN, replace(finals.ranking().for_answers(), where=self.status.require))
        if self.status.best and (best := later_best(store.rankings(only_current=True), self.definition)):
            self.status = replace(self.status, best=best)

    def _own_notes(
        self, status: Status, snapshot: SearchSnapshot, left: UnmeasuredSpace, shared: list[str]
    ) -> list[str]:
        if (workloads := self.definition.workloads) and workloads.is_sample:
            sampled = (
                f"The search has run a sample of {len(workloads.cases)} workloads, and its best is the best "
                "on those. `perfcamp best` judges on all."
            )
            shared = [*shared, sampled]
        if not status.best or self._goal.settings.baseline:
            return shared
        if self.definition.baseline:
            return ["The baseline is no row of the table, so the best is not compared with it.", *shared]
        return ["To compare the best with what you use today, add [baseline] to the campaign file.", *shared]

    def _searching(self, left: UnmeasuredSpace) -> Search:
        kind, ledger = MultitaskSearch if self.definition.workloads else Search, self.ledger
        self._search = self._search or kind(
            self.definition,
            self._goal.settings,
            left,
            self._priors,
            ledger.costs,
            self._pool,
        )
        return self._search

    @cached_property
    def _starts(self) -> list[Configuration]:
        return starts(self.definition)

    @cached_property
    def _pool(self) -> CandidatePool:
        population = self._sampler.population
        if workloads := self.definition.workloads:
            population = Population(population.space.fixing(workloads.cases[0]))
        return CandidatePool(population, any(self._priors.sources.values()), self._seed)
