"""What runs and builds have cost in machine time."""

import statistics
from collections.abc import Collection, Hashable

from perfcamp.inventory.campaigns.definition import Definition
from perfcamp.inventory.spaces.space import Key
from perfcamp.orchestrator.records import Result

_ENOUGH = 200  # runs, to know how long the untimed steps take


class CostHistory:
    """Keeps each configuration's cost, and tells the time of a build from that of a run.

    A run costs the `seconds` that it held its slot. Whoever tells none may have a metric named `time`.
    """

    def __init__(self, definition: Definition) -> None:
        mentions = definition.system.build_options()
        self._build_options = [
            place for place, name in enumerate(definition.space.options) if name in (mentions or ())
        ]
        self._has_untimed_steps = mentions is not None
        self.built: set[Hashable] = set()
        self._times: dict[Key, float] = {}  # the lowest of each configuration
        self._with_build: list[float] = []  # the untimed seconds of runs, as is the next
        self._without_build: list[float] = []

    @property
    def build_seconds(self) -> float:
        """What a configuration costs more if its build has not been made."""
        if not (self._build_options and self._with_build):
            return 0.0
        return max(statistics.fmean(self._with_build) - self._untimed(), 0)

    def build_of(self, key: Key) -> Hashable:
        """Equal for configurations that share a build."""
        return tuple(key[place] for place in self._build_options)

    def run_seconds(self) -> dict[Key, float]:
        """Of one more run of each configuration whose cost is known."""
        untimed = self._untimed()
        return {key: time + untimed for key, time in self._times.items()}

    def observe(self, key: Key, result: Result) -> None:
        build = self.build_of(key)
        is_new, time = build not in self.built, result.wall_time
        self.built.add(build)
        if not self._has_untimed_steps:
            time = result.seconds or time
        elif result.seconds and time is not None:
            untimed = self._with_build if is_new else self._without_build
            untimed[:] = [*untimed[-_ENOUGH:], max(result.seconds - time, 0)]
        if result.worked and time is not None and time > 0:
            self._times[key] = min(time, self._times.get(key, time))

    def keep_only(self, keys: Collection[Key]) -> None:
        self._times = {key: time for key, time in self._times.items() if key in keys}
        self.built &= set(map(self.build_of, keys))

    def _untimed(self) -> float:
        return statistics.median(self._without_build or [0.0])
