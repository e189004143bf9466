"""Goals and snapshots, written out by hand. Nothing here needs a store, a process or a clock."""

import math
from dataclasses import fields

from perfcamp.learners.stopping.audit import Audit
from perfcamp.orchestrator.aims.model import STOP_RULES, stop_rule
from perfcamp.orchestrator.aims.rounds.goal import GoalSettings
from perfcamp.orchestrator.aims.rounds.snapshot import Accuracy, Assessment, Counts
from perfcamp.orchestrator.aims.search.goal import SearchGoal
from perfcamp.orchestrator.aims.search.snapshot import SearchSettings, SearchSnapshot

RULES = [*STOP_RULES, "search"]


def goal(rule, **settings):
    return (
        SearchGoal(SearchSettings(**settings))
        if rule == "search"
        else stop_rule(rule)(GoalSettings(**settings))
    )


def snapshot(measured=20, **values):
    """Takes the fields of the counts and of the snapshot alike."""
    counts = {one.name: values.pop(one.name) for one in fields(Counts) if one.name in values}
    return SearchSnapshot(Counts(measured, **counts), **values)


def assessed(error, audited=60, noise=None, **accuracy):
    """Of a model that has been off by about `error`, by validation and in an audit alike."""
    errors = [error * share for share in (0.8, 1.2) * (audited // 2)]
    audit = Audit(errors, range(10, 10 + audited), audited + 10, math.inf, error, 0)
    figures = Accuracy(**{"error": error, "error_bound": audit.bound, **accuracy})
    return Assessment(figures, noise, error, [audit], audited + 10)
