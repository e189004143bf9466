"""Which of a campaign's draws still stand for its space, after the space or the learner has changed."""

from dataclasses import replace
from typing import Any

from perfcamp.inventory.spaces.regions import Regions
from perfcamp.orchestrator.aims.rounds.candidates import UnmeasuredSpace
from perfcamp.orchestrator.store.schema import AuditScope

_MOST_UNAUDITED = 0.01  # the share of the space that may come back into it without a new audit


def scope_on_opening(saved: AuditScope | None, basis: list[Any], is_wider: bool, drawn: int) -> AuditScope:
    """Errors count while the learner and the priors stay the same, and draws while the space does."""
    if saved is None:
        return AuditScope(basis)
    if is_wider:
        saved = replace(saved, draws_since=drawn, errors_since=drawn, avoided=[])
    return saved if saved.basis == basis else replace(saved, basis=basis, errors_since=drawn)


def scope_after_round(scope: AuditScope, left: UnmeasuredSpace) -> AuditScope:
    """The audit starts anew if an avoided region no longer fails."""
    drawn, before, now = len(left.history.drawn), scope.avoided, left.avoided.texts
    if set(before) == set(now):
        return scope
    dropped = Regions(left.history.space, (text for text in before if text not in now))
    if dropped.texts and sum(
        bool(dropped.holding(configuration)) for configuration in left.pool
    ) > _MOST_UNAUDITED * len(left.pool):
        return replace(scope, draws_since=drawn, errors_since=drawn, avoided=now)
    return replace(scope, avoided=list(dict.fromkeys([*before, *now])))
