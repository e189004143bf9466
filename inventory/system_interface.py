"""What a campaign measures: a program, a Python function or a replayed table."""

import hashlib
from collections.abc import Collection
from typing import ClassVar, Self

from perfcamp.inventory.goals import implied_goal, may_be_maximized
from perfcamp.inventory.spaces.space import Space
from perfcamp.inventory.spaces.widening import keeps_configurations

# Each key is a kind, the step that it belongs to if any, and a name if it has one.
Fingerprint = dict[tuple[str, str, str], str]
REPLAY_TABLE = ("replay", "", "")

DIGEST = "sha256:"


def digest(text: str) -> str:
    return DIGEST + hashlib.sha256(text.encode()).hexdigest()


class System:
    """The interface of all three. This base stands for a caller who measures in their own way."""

    is_told: ClassVar[bool] = True  # its results, by a caller. Otherwise perfcamp makes the runs.
    is_exact: ClassVar[bool] = False  # it answers the same every time, so it needs no repeats or warm-ups
    is_in_file: ClassVar[bool] = False  # the campaign file says all that its results depend on
    names_its_metrics: ClassVar[bool] = False  # as it runs, so that a campaign file need not list them

    def own_units(self) -> dict[str, str]:
        return {}

    def usual_goal(self, metric: str) -> str:
        """The metric's goal if the campaign file names none."""
        return implied_goal(metric) or "min"

    def assumes_goal(self, metric: str) -> bool:
        """Whether `usual_goal` may well be wrong."""
        return may_be_maximized(metric)

    def printed_metrics(self) -> list[str]:
        """The metrics that are read from the system's output."""
        return []

    def may_mark_failure(self, metric: str) -> bool:
        """Whether a value such as -1 in this metric may stand for a failure."""
        return True

    def build_options(self) -> Collection[str] | None:
        """The options that the build mentions. None if a run has no untimed steps."""
        return None

    def described(self, space: Space) -> Fingerprint:
        """Its part of a campaign's fingerprint."""
        return {}

    def cut_down(self, space: Space, narrow: Space, old: Space) -> Self | None:
        """The system as it was when `space` was only `old`. None if `space` does not hold all of `old`.

        `narrow` has the options of `space`, with the values and constraints of `old`.
        """
        return self if keeps_configurations(space, old) else None
