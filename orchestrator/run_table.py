"""The runs of each configuration, as the estimator needs them. A campaign and its readers both use it."""

from collections.abc import Hashable, Iterable
from typing import Generic, TypeVar

from perfcamp.learners.timings.estimator import Estimator
from perfcamp.learners.timings.scale import Timing
from perfcamp.learners.timings.typical import RunNoise
from perfcamp.orchestrator.records import Purpose, Result

K = TypeVar("K", bound=Hashable)

_MOST_REFERENCE_RUNS = 300  # of one configuration, from which the noise is known


class RunTable(Generic[K]):
    """By configuration, the runs that make its value, and the further ones that only show the noise."""

    def __init__(self) -> None:
        self.estimator = Estimator()
        self.timings: dict[K, list[Timing]] = {}  # of the configurations that have a value
        self.reference_timings: dict[K, list[Timing]] = {}
        self.doubted: set[K] = set()  # whose first run was made again because it looked wrong
        self._has_warmups = False  # a reference run has none, and is then unlike the others

    def observe(self, key: K, purpose: Purpose, result: Result) -> None:
        """Takes every run. It is for the caller to put those that make a value into `timings`."""
        if purpose == Purpose.REMEASURE:
            self.doubted.add(key)
        elif purpose == Purpose.WARMUP:
            self._has_warmups = True
        elif purpose == Purpose.REFERENCE and result.worked and not self._has_warmups:
            timings = self.reference_timings.setdefault(key, [])
            timings[:] = [*timings[-_MOST_REFERENCE_RUNS:], result.timing]

    def repeats(self) -> dict[K, list[Timing]]:
        """The runs that show the noise. One that was picked for looking wrong would overstate it."""
        found = {
            key: [*(runs[1:] if key in self.doubted else runs), *self.reference_timings.get(key, ())]
            for key, runs in self.timings.items()
            if len(runs) > 1 or key in self.reference_timings
        }
        return {key: runs for key, runs in found.items() if len(runs) > 1}

    def with_noise(self) -> Estimator:
        """The estimator, once it has learned the noise of these runs."""
        return self.estimator.learning_from(self.repeats().values())

    def raw_noise(self, metric: str) -> RunNoise:
        """Of runs that are not corrected for the state of their cores."""
        scale = self.estimator.scale
        if metric not in scale.cores.responses:
            return self.estimator.noise(metric)
        return RunNoise.of(scale.without_cores().values(metric, runs) for runs in self.repeats().values())

    def corrected(self, metric: str, key: K) -> list[float]:
        return self.estimator.corrected(metric, self.timings.get(key, []))

    def deviations(self, metric: str, keys: Iterable[K]) -> list[float]:
        """The relative noise in each of these values."""
        return [self.estimator.deviation(metric, self.timings[key]) for key in keys]

    def outliers(self, metric: str) -> list[tuple[K, int]]:
        """Each one's configuration, and its place among that configuration's timings."""
        estimator = self.with_noise()
        repeated = ((key, runs) for key, runs in self.timings.items() if len(runs) > 1)
        return [(key, place) for key, runs in repeated for place in estimator.outliers(metric, runs)]
