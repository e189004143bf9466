"""Goals: what a campaign measures for, and when it has measured enough.

A goal decides from a snapshot alone. To add a stop rule, subclass `Goal` in a new file, and name it below.
"""

from importlib import import_module

from perfcamp.orchestrator.goals.goal import Goal

# The values of `[stop] rule`.
STOP_RULES = {
    "validation": "perfcamp.orchestrator.goals.validation.ValidationGoal",
    "budget": "perfcamp.orchestrator.goals.budget.BudgetGoal",
    "confident": "perfcamp.orchestrator.goals.confident.ConfidentGoal",
}
# What takes the place of the stop rule: a value of `[learn] mode`, or a command.
_MODES = {
    "search": "perfcamp.orchestrator.goals.search.SearchGoal",
    "compare": "perfcamp.orchestrator.goals.compare.CompareGoal",
}


def goal_type(rule: str) -> type[Goal]:
    """`rule` is as in a status. One that a later perfcamp wrote reads as a goal without a target."""
    if not (path := (STOP_RULES | _MODES).get(rule)):
        return Goal
    module, _, name = path.rpartition(".")
    found: type[Goal] = getattr(import_module(module), name)
    return found
