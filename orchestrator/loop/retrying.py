"""Which failed configurations a resume runs again: those that hit a limit which has been raised, or all."""

import math
import re
from dataclasses import dataclass

from perfcamp.inventory.campaigns.schema import SystemSection
from perfcamp.orchestrator.records import PAST_WALLTIME, RunStatus
from perfcamp.orchestrator.store.reader import StoreReader

_RAISED = 1.02  # times, since an allocation's time differs from start to start.
_NO_FAILURE = (None, RunStatus.OK, RunStatus.CUT_SHORT, RunStatus.MARKED)


@dataclass(frozen=True)
class Retry:
    """What a resume is told about failures."""

    everything: bool = False
    walltime: float | None = None  # of the batch jobs that it will run in

    def chosen(self, store: StoreReader, system: SystemSection, first: int) -> list[int]:
        """The ids of the configurations to run again, from `first` on."""
        failed = [stored.id for stored in store.configurations(first) if stored.status not in _NO_FAILURE]
        return [number for number in failed if self.everything or self._has_more_room(store, number, system)]

    def _has_more_room(self, store: StoreReader, number: int, system: SystemSection) -> bool:
        """A failure's reason is the only record of the limit that was in force."""
        if not (failure := store.last_failure_of(number)):
            return False
        is_build = failure.status == RunStatus.BUILD_FAILED
        limits = {
            PAST_WALLTIME: self.walltime,
            "did not end within ": system.build_timeout if is_build else system.timeout,
            "was not ready within ": system.ready_timeout,
            "past the limit of ": system.memory_limit and system.memory_limit / 2**20,
        }
        for words, limit in limits.items():
            if found := re.search(rf"{words}(\d[\d,.e+-]*) (s|MB)\b", failure.reason):
                before = float(found[1].replace(",", "")) + (0.5 if found[2] == "MB" else 0)
                return (limit or math.inf) > before * (_RAISED if words == PAST_WALLTIME else 1.00001)
        return False
