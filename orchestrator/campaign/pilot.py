"""What happens between two rounds: learn, judge, and then end the campaign or draw the next round."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

from inventory.campaigns.definition import Definition
from learners.stopping.verdict import FIRST_FAILURES, Standing, verdict
from orchestrator.campaign.composing import Composer
from orchestrator.campaign.finalists import best, finalists
from orchestrator.campaign.imports import Imports
from orchestrator.campaign.judging import Judge, Judgement
from orchestrator.campaign.learning import Learning, Recipe
from orchestrator.campaign.ledger import Ledger
from orchestrator.campaign.notes import notes
from orchestrator.campaign.rounds import Rounds
from orchestrator.campaign.scope import Scope
from orchestrator.campaign.survey import Survey
from orchestrator.records import CHOSEN, Draw, Status
from orchestrator.store.writer import Store

_SEARCH_BUDGET = 50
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
        self._stop, self._rule = definition.settings.stop, definition.rule
        self._imports = Imports(store, definition, ledger)
        model = [recipe.identity, definition.learned, self._imports.identity]
        scope = Scope(store, len(ledger.drawn), store.get("fingerprint"), model)
        self._judge = Judge(store, definition, ledger, Learning(store, definition, recipe, seed), scope)
        self._draining = False
        unlimited = not (self._stop.max_configurations or self._stop.max_time)
        self._budget = self._stop.max_configurations or math.inf
        if unlimited and self._rule == "search":
            self._budget = _SEARCH_BUDGET
        self._design_ends_it = unlimited and self._rule == "budget" and rounds.has_design

    @property
    def figures(self) -> dict[str, Any]:
        """Those of the last judgement that still hold, as fields of the status."""
        return {**self._judge.figures, "imported": self._imports.count}

    @property
    def may_send(self) -> bool:
        ledger = self._ledger
        if not ledger.waiting:
            return False
        return ledger.waiting[0].purpose == "confirm" or ledger.settled + len(ledger.sent) < self._budget

    @property
    def gave_up(self) -> bool:
        return not self._ledger.measured and self._ledger.failed >= FIRST_FAILURES

    def step(self, status: Status, time_left: float, slots: int) -> Step | None:
        """None while there is nothing to do but wait for the jobs that are out."""
        ledger, rounds = self._ledger, self._rounds
        forced = self.gave_up or time_left <= 0
        room = self._budget - ledger.settled - len(ledger.sent)
        if (
            self._rule == "search"
            and time_left < _TIME_TO_CONFIRM * (self._stop.max_time or 0)
            and ledger.measured
        ):
            room = 0
        if ledger.sent and not forced and (self._draining or room <= 0):
            return None
        imported = self._imports.rows()
        avoiding = rounds.is_active or self._rule == "search"
        survey = Survey(self._definition.space, ledger, rounds, imported, self._seed, avoiding)
        all_drawn = next(rounds.fresh(survey.rng("left"), ledger.drawn), None) is None
        planned = rounds.has_design and bool(rounds.planned(self._seed, ledger.drawn, 1))
        at_limit = room <= 0 or time_left <= 0 or (self._design_ends_it and not planned)
        self._draining = all_drawn or at_limit
        if ledger.sent and not forced and self._draining:
            return None
        if self._draining and self._rule == "search" and not forced:
            ledger.confirm(finalists(ledger, self._definition))
            if self.may_send:
                return None
        if not (self._draining or forced) and (checks := self._imports.unchecked()):
            return Step(
                status,
                [
                    Draw(survey.space.configuration(key), CHOSEN)
                    for key in checks[: int(min(room, len(checks)))]
                ],
            )
        nothing_left = all_drawn and not (ledger.waiting or ledger.sent)
        rows = {**imported, **ledger.measurements()}
        judgement = self._judge.judge(survey, rows, ending=nothing_left or at_limit, complete=nothing_left)
        status = replace(status, **judgement.figures, imported=self._imports.count)
        state = self._state(judgement, nothing_left, at_limit, planned)
        if state is None:
            composer = Composer(
                self._definition, ledger, rounds, survey, rows, judgement.model, judgement.audits
            )
            draws = composer.compose(self._seed, max(slots - len(ledger.sent), slots // 2), room)
            return Step(self._foreseen(status, judgement), draws)
        if ledger.sent and not forced:  # it may end, but the jobs that are out have their say first
            self._draining = True
            return Step(status, [])
        return Step(self._ended(status, state, judgement, survey), [])

    def _state(self, judgement: Judgement, nothing_left: bool, at_limit: bool, planned: bool) -> str | None:
        ledger = self._ledger
        ending = nothing_left or at_limit
        gave_up = self.gave_up or (ending and ledger.failed > 0 and not ledger.measured)
        # Part of a design says little about the rest of it, let alone about the space.
        error = None if planned else judgement.error if ending else judgement.hoped_error
        standing = Standing(ledger.measured, error, judgement.too_noisy, nothing_left, at_limit, gave_up)
        return verdict(standing, self._rule, self._stop.error)

    def _foreseen(self, status: Status, judgement: Judgement) -> Status:
        more, ledger = judgement.forecast, self._ledger
        if self._rule in ("budget", "search") and self._budget < math.inf:
            more = int(self._budget) - ledger.measured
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
        return replace(status, notes=[*found, *self._imports.notes()])
