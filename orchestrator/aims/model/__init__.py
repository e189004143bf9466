"""`mode = "model"`: measuring until a model of the whole space is as accurate as was asked.

To add a stop rule, subclass `Goal` in a new file, and name it below.
"""

from pkgutil import resolve_name

from perfcamp.orchestrator.aims.rounds.goal import Goal
from perfcamp.orchestrator.aims.rounds.snapshot import Snapshot

# The values of `[stop] rule`.
STOP_RULES = {
    "validation": f"{__name__}.validation:ValidationGoal",
    "budget": f"{__name__}.budget:BudgetGoal",
    "confident": f"{__name__}.confident:ConfidentGoal",
}


def stop_rule(name: str) -> type[Goal[Snapshot]]:
    found: type[Goal[Snapshot]] = resolve_name(STOP_RULES[name])
    return found
