"""`mode = "search"`."""

import math
from collections.abc import Sequence
from itertools import islice
from typing import Any

from perfcamp.inventory.spaces.options import Configuration
from perfcamp.orchestrator.aims.rounds.goal import Goal, Repeat, RoundPlan
from perfcamp.orchestrator.aims.rounds.snapshot import Assessment, Counts
from perfcamp.orchestrator.aims.search import DESCRIPTION
from perfcamp.orchestrator.aims.search.finals import Finals
from perfcamp.orchestrator.aims.search.snapshot import SearchSettings, SearchSnapshot
from perfcamp.orchestrator.records import State

_LEAST_TO_CONFIRM, _MOST_TO_CONFIRM, _TIME_TO_REDUCE = 0.15, 0.5, 0.15  # of `max_time`
_SPARE_TURNS = 2  # for the runs that are under way, and for what a run's own time leaves out
_FIRST_ROUND = 6
_RACING = 3  # leaders
# So many configurations are repeated in any case, to find the noise: at least, at most, and one in so many.
_LEAST_PROBES, _MOST_PROBES, _ROWS_PER_PROBE = 3, 12, 8
_FINE = 0.01  # the deviation of a value that needs no more runs
_ROWS_PER_RUN, _MOST_RUNS = 12, 6  # a leader is worth more runs the longer the search has gone on
_UNLIKELY = 0.1
_PATIENCE, _MOST_PATIENCE = 25, 100  # configurations without a gain


class SearchGoal(Goal[SearchSnapshot]):
    """Looks for the best configuration, reduces it to the changes that count, and confirms it.

    Without a limit, it ends when the model gives the most promising candidates under a 10% chance of gaining
    the target, and no configuration has gained half of the target for a while. After twice that wait, and at
    least 100 configurations, it ends whatever the model says. Reducing the winner takes at most the last
    seventh of `max_configurations`, or 15% of `max_time`.
    """

    description = DESCRIPTION
    chooses_repeats = True
    settings: SearchSettings
    # What a run of each finalist and of the baseline would take. Its aim keeps this current.
    turn_seconds = 0.0

    def room(self, counts: Counts) -> float:
        is_late = counts.time_left < self._time_to_confirm()
        return 0 if is_late and counts.measured else super().room(counts)

    def is_at_limit(self, snapshot: SearchSnapshot) -> bool:
        reduces = snapshot.search.can_reduce and snapshot.counts.measured >= _FIRST_ROUND
        has_ended = self.has_converged(snapshot) and not reduces
        return has_ended or super().is_at_limit(snapshot)

    def has_converged(self, snapshot: SearchSnapshot) -> bool:
        """Only a search without a limit ends so. Its model may be too sure, so gains must have ceased."""
        progress, settled = snapshot.search, snapshot.counts.settled
        if not self.settings.is_unlimited:
            return False
        least = round(max(_PATIENCE, self.settings.options // 2) * math.sqrt(self._workload_count))
        patience = max(least, settled // 3)
        is_unlikely = progress.chance_of_gain < _UNLIKELY and progress.since_gain >= patience
        return is_unlikely or progress.since_gain >= max(_MOST_PATIENCE, 2 * patience)

    def next_round(self, snapshot: SearchSnapshot, assessment: Assessment) -> RoundPlan:
        counts = snapshot.counts
        spare = self.room(counts) - self._workload_count if self.settings.workloads else math.inf
        if (known := counts.measured + counts.cut_short) < _FIRST_ROUND and (spare > 0 or known < 2):
            return RoundPlan(int(min(_FIRST_ROUND - known, max(spare, 1))), 1.0)
        reduces = self._is_time_to_reduce(snapshot)
        size = 1 if reduces else 1 + known // 50
        return RoundPlan(size, 1.0, seeks_best=True, reduces=reduces, repeats=self._race(snapshot)[:size])

    def to_confirm(self, snapshot: SearchSnapshot) -> Sequence[Configuration]:
        return self.finals(snapshot).next_turn

    def verdict(self, snapshot: SearchSnapshot, assessment: Assessment) -> State | None:
        if not (state := super().verdict(snapshot, assessment)):
            return None
        found = self.findings(snapshot)
        if found["best"]:
            return State.FOUND if found["best"]["confirmed"] else state
        if found["nearest"]:
            return State.INFEASIBLE
        none_suits_all = self.settings.workloads and snapshot.is_complete and snapshot.counts.measured
        if none_suits_all:  # its measurements are kept, which they would not be in the state `failed`
            return State.INFEASIBLE
        return State.FAILED if snapshot.search.contenders else state

    def findings(self, snapshot: SearchSnapshot) -> dict[str, Any]:
        return self.finals(snapshot).findings()

    def notes(self, snapshot: SearchSnapshot) -> list[str]:
        others = [
            contender
            for contender in snapshot.search.contenders
            if contender.configuration != self.settings.baseline
        ]
        if self.settings.workloads and snapshot.counts.measured and not others:
            which = "configuration but the baseline" if snapshot.search.contenders else "configuration"
            return [
                f"No {which} has worked on "
                f"all {self._workload_count} workloads, so the search has no result. Raise the limit under "
                "[stop], or leave out a workload that always fails."
            ]
        if snapshot.is_complete or not self.has_converged(snapshot):
            return []
        is_allowed = any(not contender.shortfall for contender in snapshot.search.contenders[:1])
        aim = (
            f"gain {self.settings.target * 100:.3g}%"
            if is_allowed
            else "find a configuration that keeps the limits"
        )
        return [
            f"The search ended because searching on is unlikely to {aim}: its last "
            f"{snapshot.search.since_gain} configurations brought no clear gain. That is an estimate, not a "
            "proof. To search on, set `max_time` or `max_configurations` under [stop]."
        ]

    def finals(self, snapshot: SearchSnapshot) -> Finals:
        return Finals(self.settings, snapshot.search, snapshot.confirmations, snapshot.counts.time_left <= 0)

    @property
    def _workload_count(self) -> int:
        return len(self.settings.workloads.cases) if self.settings.workloads else 1

    def _time_to_confirm(self) -> float:
        whole, needed = (
            self.settings.max_time or 0,
            (self.settings.turns + _SPARE_TURNS) * self.turn_seconds,
        )
        return min(max(needed, _LEAST_TO_CONFIRM * whole), _MOST_TO_CONFIRM * whole)

    def _is_time_to_reduce(self, snapshot: SearchSnapshot) -> bool:
        settings, counts = self.settings, snapshot.counts
        if not settings.workloads and (not settings.baseline or len(settings.goals) > 1):
            return False
        kept = min(self.limit / 7, 3 + settings.options / 8)
        if settings.workloads:  # the best candidates must be run on every workload before the end
            kept = max(self._workload_count, min(self.limit / 5, 3 * self._workload_count))
        is_late = counts.time_left < self._time_to_confirm() + _TIME_TO_REDUCE * (settings.max_time or 0)
        return self.room(counts) <= kept or is_late or self.has_converged(snapshot)

    def _race(self, snapshot: SearchSnapshot) -> list[Repeat]:
        """Further runs for those that may be the best, and first for those that have had fewest."""
        progress = snapshot.search
        if progress.noise is None:
            return []
        leaders = [contender for contender in progress.contenders[:_RACING] if not contender.shortfall]
        wanted = min(math.ceil((progress.noise / _FINE) ** 2), 2 + snapshot.counts.measured // _ROWS_PER_RUN)
        wanted = min(wanted, _MOST_RUNS)
        if progress.repeated < min(
            max(snapshot.counts.measured // _ROWS_PER_PROBE, _LEAST_PROBES), _MOST_PROBES
        ):
            fresh = (
                contender
                for contender in progress.contenders
                if len(contender.entrant.runs) == 1 and not contender.is_pending
            )
            return [Repeat(contender.configuration) for contender in islice(fresh, 1)]
        if len(self.settings.goals) == 1:
            margin = 2 * progress.noise
            leaders = [
                contender
                for contender in leaders
                if contender.costs[0] - leaders[0].costs[0] <= margin / len(contender.entrant.runs) ** 0.5
            ]
        short_of_runs = [
            contender
            for contender in leaders
            if len(contender.entrant.runs) < wanted and not contender.is_pending
        ]
        return [
            Repeat(contender.configuration)
            for contender in sorted(short_of_runs, key=lambda contender: len(contender.entrant.runs))
        ]
