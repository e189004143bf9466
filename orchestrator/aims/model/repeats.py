"""Which measured configurations get another run.

Most get one run, because a new configuration teaches the model more than a repeat does. A repeat is made to
estimate the noise, to take noise out of the audit, to check a run that is far from what the model expects, or
because the whole space is measured and the values are the answers. Consecutive runs share the machine's state
and so understate the noise, which is why other runs come before a repeat.
"""

import math
from collections.abc import Iterable, Sequence

from perfcamp.learners.timings.floor import EXPENSIVE, NOISE_HEADROOM
from perfcamp.orchestrator.aims.rounds.goal import Repeat
from perfcamp.orchestrator.aims.rounds.snapshot import RunsSoFar

_LEAST_GAP = 6  # runs of others between two runs of a configuration, while there are others to run
_PROBE_GAP = 20  # the same, for a repeat that is to show the noise that lingers too
# Configurations that are repeated in any case, to find the noise. A noisy machine gets more beyond the
# second count, since its noise changes by the hour.
_LEAST_PROBES, _MANY_PROBES = 4, 24
_ROWS_PER_PROBE, _ROWS_PER_PROBE_IF_QUIET = 6, 16
_QUIET = 1 / 3  # a run's noise over the target. A few probes may show half of the true noise.
_SMALL_SPACE = 30  # configurations, up to which each gets a second run if all are measured
_LEADER_RUNS = 3


def for_round(
    so_far: RunsSoFar, wanted: Sequence[int], target: float, checks_surprises: bool, drawn: int
) -> list[Repeat]:
    """`wanted` are the runs that each audited configuration should have. `drawn` runs will come first."""
    rows = so_far.configurations
    needs = dict.fromkeys([*_short_of_runs(so_far, wanted), *_for_noise(so_far, target)], False)
    if checks_surprises:
        needs |= {place: True for place, row in enumerate(rows) if row.is_surprise and row.runs == 1}
    repeats: list[Repeat] = []
    for place in _oldest_first(so_far, needs):
        if rows[place].age + drawn + len(repeats) >= _LEAST_GAP:
            repeats.append(Repeat(rows[place].configuration, needs[place]))
    return repeats


def at_limit(so_far: RunsSoFar, wanted: Sequence[int]) -> list[Repeat]:
    """When only repeats are left to meet the target with."""
    rows = so_far.configurations
    needs = _short_of_runs(so_far, wanted)
    return [Repeat(rows[place].configuration) for place in _oldest_first(so_far, needs)]


def for_whole_space(so_far: RunsSoFar, target: float) -> list[Repeat]:
    """When every configuration is measured, the values are the answers, so each must meet the target."""
    needs = [place for place, runs in enumerate(lacking_in_whole_space(so_far, target)) if runs]
    if (
        not max(so_far.noises) and so_far.repeated < _LEAST_PROBES
    ):  # a few repeats may show that none is needed
        needs = []
    places = _oldest_first(so_far, {*needs, *_for_noise(so_far, target)})
    return [Repeat(so_far.configurations[place].configuration) for place in places]


def lacking_in_whole_space(so_far: RunsSoFar, target: float) -> list[int]:
    """How many more runs each configuration needs for that."""
    from perfcamp.learners.stopping.allocation import runs_for  # late: the first round needs no SciPy

    rows, noise = so_far.configurations, max(so_far.noises)
    # Raised while it rests on few configurations.
    least = runs_for(noise * (1 + 1 / math.sqrt(max(so_far.repeated, 1))), target / NOISE_HEADROOM)
    if not noise and so_far.repeated >= _LEAST_PROBES:  # the metrics are deterministic
        return [0] * len(rows)
    least = max(least, 2 if len(rows) <= _SMALL_SPACE else 1)
    of_a_leader = max(least, _LEADER_RUNS if noise else 2)
    return [max((of_a_leader if row.is_leader else least) - row.runs, 0) for row in rows]


def _short_of_runs(so_far: RunsSoFar, wanted: Sequence[int]) -> list[int]:
    """The places of the audited configurations that have had fewer runs than `wanted`."""
    rows = so_far.configurations
    return [place for place, runs in zip(so_far.audited, wanted, strict=True) if rows[place].runs < runs]


def _for_noise(so_far: RunsSoFar, target: float) -> list[int]:
    """The repeats that show the noise, and a third run wherever two disagree.

    The first are of the references. Later ones are of the latest audited, where they also serve the bound.
    """
    rows = so_far.configurations
    single = [place for place, row in enumerate(rows) if row.runs == 1]
    wanted, repeated = _LEAST_PROBES, len(rows) - len(single)
    if repeated >= wanted and (noise := max(so_far.noises)):
        wanted = len(rows) // _ROWS_PER_PROBE_IF_QUIET
        if noise > _QUIET * target:
            wanted = min(len(rows) // _ROWS_PER_PROBE, _MANY_PROBES + wanted)
        else:
            wanted = min(wanted, _MANY_PROBES)
        single = [place for place in reversed(so_far.audited) if rows[place].runs == 1]
        single = [place for place in single if rows[place].age >= _PROBE_GAP]
    probes = sorted(single, key=lambda place: rows[place].cost > EXPENSIVE)[: max(wanted - repeated, 0)]
    return [*probes, *(place for place, row in enumerate(rows) if row.is_split)]


def _oldest_first(so_far: RunsSoFar, places: Iterable[int]) -> list[int]:
    rows = so_far.configurations
    return sorted(
        (place for place in places if not rows[place].is_pending), key=lambda place: -rows[place].age
    )
