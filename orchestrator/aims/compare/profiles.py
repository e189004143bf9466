"""The functions whose cost differs between the profiles of two versions."""

from collections.abc import Sequence
from typing import Any

from perfcamp.orchestrator.records import Result

RUNS = 3  # under the profiler, of each version

_MOST_FUNCTIONS = 10
_LEAST_SHARE = 0.02  # of the whole cost, by which a function must have changed


def is_enough(runs: Sequence[Result]) -> bool:
    """A profile that has failed is not tried again. A count of instructions needs no repeats."""
    return len(runs) >= RUNS or any((run.profile or {}).get("unit") != "s" for run in runs)


def changed_functions(old: Sequence[Result], new: Sequence[Result]) -> list[dict[str, Any]]:
    """The largest change comes first."""
    profiles = [[run.profile for run in runs if run.profile and "unit" in run.profile] for runs in (old, new)]
    units = {profile["unit"] for own in profiles for profile in own}
    if not all(profiles) or len(units) > 1:
        return []
    before, after = map(_costs, profiles)
    least = _LEAST_SHARE * max(sum(before.values()), sum(after.values()))
    changes = {key: abs(after.get(key, 0) - before.get(key, 0)) for key in before | after}
    largest = sorted((key for key in changes if changes[key] >= least), key=changes.__getitem__, reverse=True)
    return [
        {
            "name": key[0],
            "file": key[1],
            "old": before.get(key, 0),
            "new": after.get(key, 0),
            "unit": min(units),
        }
        for key in largest[:_MOST_FUNCTIONS]
    ]


def why_missing(runs: Sequence[Result]) -> list[str]:
    """A note for each reason."""
    reasons = ((run.profile or {}).get("missing") if run.worked else f"a run {run.reason}" for run in runs)
    return [f"Nothing could be profiled, since {reason}" for reason in dict.fromkeys(reasons) if reason]


def _costs(profiles: Sequence[dict[str, Any]]) -> dict[tuple[str, str], float]:
    """The least of each function, since a busy machine only adds to it."""
    each = [{(name, file): cost for name, file, cost in profile["functions"]} for profile in profiles]
    return {key: min(costs.get(key, 0) for costs in each) for key in each[0]}
