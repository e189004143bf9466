"""What happens between two rounds: learn, judge, and then end the campaign or draw the next round."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

from inventory.campaigns.definition import Definition
from learners.stopping.verdict import FIRST_FAILURES, Standing, verdict
from orchestrator.campaign.drawing.composing import Composer
from orchestrator.campaign.drawing.rounds import Rounds
from orchestrator.campaign.drawing.survey import Survey
from orchestrator.campaign.finalists import best, finalists
from orchestrator.campaign.hosts.notes import host_notes
from orchestrator.campaign.imports import Imports
from orchestrator.campaign.judging.judge import Judge, Judgement
from orchestrator.campaign.judging.learning import Learning, Recipe, Sample
from orchestrator.campaign.judging.scope import Scope
from orchestrator.campaign.ledger import Ledger
from orchestrator.campaign.measuring import Measuring
from orchestrator.campaign.notes import notes
from orchestrator.records import CHOSEN, Draw, Status
from orchestrator.store.writer import Store

_SEARCH_BUDGET = 50
_MANY_SLOTS = 64  # with the jobs that are queued ahead
_TIME_TO_CONFIRM = 0.15  # of a search's `max_time`


class Step(NamedTuple):
    status: Status
    draws: list[Draw]


class Pilot:
    """Making one belongs inside a transaction."""

    def __init__(
        self, store: Store, definition: Definition, ledger: Ledger, rounds: Rounds, recipe: Recipe, seed: int
    ) -> None:
        self._definition, self._ledger, self._rounds, self._seed = definition, ledger, rounds, seed
        self._store = store
        self._stop, self._rule = definition.settings.stop, definition.rule
        self._imports = Imports(store, definition, ledger)
        model = [recipe.identity, definition.learned, self._imports.identity]
        self._scope = scope = Scope(store, len(ledger.drawn), store.get("fingerprint"), model)
        self._judge = Judge(store, definition, ledger, Learning(store, definition, recipe, seed), scope)
        self._draining = self._closing = self._topped_up = False
        unlimited = not (self._stop.max_configurations or self._stop.max_time)
        self._budget = self._stop.max_configurations or math.inf
        if unlimited and self._rule == "search":
            self._budget = _SEARCH_BUDGET
        self._design_ends_it = unlimited and self._rule == "budget" and rounds.has_design

    @property
    def figures(self) -> dict[str, Any]:
        """Those of the last judgement that still hold, as fields of the status."""
        return {**self._judge.figures, "imported": self._imports.count}

    def turn(self, time_left: float) -> Measuring | None:
        """What to send a job of next."""
        ledger = self._ledger
        if self._all_fail:  # unless one of those that have begun works to its end
            return next((one for one in ledger.waiting if one.has_worked), None)
        has_room = self._room(time_left) > 0
        first = next(
            (one for one in ledger.waiting if has_room or one.is_begun or one.purpose != "measure"), None
        )
        if first:
            return first if first.host else ledger.reference(closing=False) or first
        is_last = self._closing and all(one.purpose == "reference" for one in ledger.sent.values())
        return ledger.reference(closing=True) if is_last else None

    def step(self, status: Status, time_left: float, slots: int) -> Step | None:
        """None while there is nothing to do but wait for the jobs that are out."""
        ledger, rounds, room = self._ledger, self._rounds, self._room(time_left)
        waits = bool(ledger.sent) and time_left > 0
        if waits and (self._draining or self._all_fail or room <= 0):
            return None
        with self._store.transaction():
            ledger.rescale()
        if time_left > 0 and self.turn(time_left):
            return None
        imported = self._imports.rows()
        survey = Survey(self._definition, ledger, rounds, imported, self._seed, self._scope.draws_since)
        spent = survey.is_spent
        planned = rounds.has_design and bool(rounds.planned(self._seed, ledger.drawn, 1))
        at_limit = room <= 0 or time_left <= 0 or (self._design_ends_it and not planned)
        self._draining = spent or at_limit or self._all_fail
        if waits and self._draining:
            return None
        if self._draining and self._checks_hosts(time_left):
            return None
        if self._draining and self._rule == "search" and time_left > 0:
            ledger.confirm(finalists(ledger, self._definition))
            if self.turn(time_left):
                return None
        if not self._draining and (checks := self._imports.unchecked()):
            checks = checks[: int(min(room, len(checks)))]
            return Step(status, [Draw(survey.space.configuration(key), CHOSEN) for key in checks])
        complete = spent and not (ledger.waiting or ledger.sent)
        rows = {**imported, **ledger.measurements()}
        sample = Sample(
            rows, ledger.measured, self._imports.used(), survey.failing.texts, complete, ledger.rescalings
        )
        # The first fit loads its libraries, which takes seconds. Many slots need more work before that.
        is_starved = waits and slots >= max(2 * len(ledger.sent), _MANY_SLOTS)
        if is_starved and self._rule == "confident" and status.error is None and not self._topped_up:
            self._topped_up = True
            composer = Composer(self._definition, ledger, rounds, survey, rows, None, [])
            return Step(status, composer.compose(self._seed, slots - len(ledger.sent), room))
        misfit = self._imports.misfit(rounds.size - ledger.settled)
        judgement = self._judge.judge(survey, sample, misfit, complete or at_limit, status.elapsed)
        status = replace(status, **judgement.figures, imported=self._imports.count)
        state = self._state(judgement, complete, at_limit, planned)
        if state is None:
            self._closing = False
            composer = Composer(
                self._definition, ledger, rounds, survey, rows, judgement.model, judgement.audits
            )
            draws = composer.compose(self._seed, max(slots - len(ledger.sent), slots // 2), room)
            return Step(self._foreseen(status, judgement), draws)
        if waits or self._checks_hosts(
            time_left
        ):  # it may end, but the jobs that are out have their say first
            self._draining = True
            return Step(status, [])
        return Step(self._ended(status, state, judgement, survey), [])

    @property
    def _all_fail(self) -> bool:
        return not self._ledger.measured and self._ledger.failed >= FIRST_FAILURES

    def _checks_hosts(self, time_left: float) -> bool:
        """Whether a last reference run is due before the campaign may end."""
        self._closing = True
        return time_left > 0 and not self._all_fail and self._ledger.reference(closing=True) is not None

    def _room(self, time_left: float) -> float:
        """How many more configurations may be begun."""
        late = time_left < _TIME_TO_CONFIRM * (self._stop.max_time or 0)
        if self._rule == "search" and late and self._ledger.measured:
            return 0
        return self._budget - self._ledger.settled - self._ledger.begun

    def _state(self, judgement: Judgement, complete: bool, at_limit: bool, planned: bool) -> str | None:
        ledger, ending = self._ledger, complete or at_limit
        gave_up = self._all_fail or (ending and ledger.failed > 0 and not ledger.measured)
        error = judgement.hoped_error
        if ending and error is not None:  # with jobs cut short, both ways of counting must agree
            error = judgement.error and max(error, judgement.error)
        # Part of a design says little about the rest of it, let alone about the space.
        standing = Standing(
            ledger.measured, None if planned else error, judgement.too_noisy, complete, at_limit, gave_up
        )
        return verdict(standing, self._rule, self._stop.error)

    def _foreseen(self, status: Status, judgement: Judgement) -> Status:
        more, ledger = judgement.forecast, self._ledger
        if self._rule in ("budget", "search") and self._budget < math.inf:
            more = int(self._budget) - ledger.settled
        elif more is not None:
            more = math.ceil(more * ledger.settled / max(ledger.measured, 1)) if not status.failing else more
        if more is not None:
            more = int(min(more, self._rounds.size - ledger.settled))
        seconds = (
            more * status.elapsed / ledger.settled if more and status.elapsed and ledger.settled else None
        )
        leader = best(ledger, self._definition) if self._rule == "search" else None
        return replace(status, forecast=more, forecast_seconds=seconds, best=leader)

    def _ended(self, status: Status, state: str, judgement: Judgement, survey: Survey) -> Status:
        status = replace(
            self._foreseen(status, judgement),
            state=state,
            measured=self._ledger.measured,
            failed=self._ledger.failed,
        )
        if state != "budget" or self._rule != "confident":
            status = replace(status, forecast=None, forecast_seconds=None)
        if status.best and status.best["confirmed"]:
            status = replace(status, state="found")
        found = notes(status, self._definition, self._ledger, self._rounds, judgement.noise, survey)
        return replace(
            status, notes=[*found, *self._imports.notes(), *host_notes(self._ledger, self._definition)]
        )
