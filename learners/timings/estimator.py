"""The one way from a configuration's runs to its value, that value's uncertainty, and the outliers."""

import statistics
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from perfcamp.learners.timings.floor import NoiseFloor, floor_of
from perfcamp.learners.timings.repeats import Repeats
from perfcamp.learners.timings.scale import Scale, Timing
from perfcamp.learners.timings.typical import RunNoise


@dataclass(frozen=True)
class Estimator:
    """Corrects runs for their hosts and cores, and sums them up by what the campaign's repeats have shown.

    Runs that are spread over time are a fair sample of the machine's states. Their value is their geometric
    mean, and more of them bring it closer to the truth. Runs that follow each other share one state. Their
    value is their median, and their noise sets a floor under any model's error.
    """

    scale: Scale = field(default_factory=Scale)
    is_spread: bool = False
    noises: Mapping[str, RunNoise] = field(default_factory=dict)  # by metric, once they have been learned

    def learning_from(self, configurations: Iterable[Sequence[Timing]]) -> "Estimator":
        """With the noise in these configurations' runs."""
        repeated = [runs for runs in configurations if len(runs) > 1]
        metrics = {name for runs in repeated for name in runs[0].metrics}
        noises = {name: RunNoise.of(self.scale.values(name, runs) for runs in repeated) for name in metrics}
        return replace(self, noises=noises)

    def noise(self, metric: str) -> RunNoise:
        return self.noises.get(metric) or RunNoise()

    def corrected(self, metric: str, runs: Sequence[Timing]) -> list[float]:
        """The runs of one configuration, on one scale."""
        return self.scale.values(metric, runs)

    def is_corrected(self, metric: str, runs: Sequence[Timing]) -> bool:
        return self.corrected(metric, runs) != [run.metrics[metric] for run in runs if metric in run.metrics]

    def values(self, runs: Sequence[Timing]) -> dict[str, float]:
        """The configuration's value in each metric."""
        if len(runs) == 1 and not (self.scale.corrects or runs[0].drift):
            return runs[0].metrics
        return {name: self._centre(name, self.corrected(name, runs)) for name in runs[0].metrics}

    def deviation(self, metric: str, runs: Sequence[Timing]) -> float:
        """The standard deviation of the value, as a share of it. It is 0 until the noise has been learned."""
        if metric not in self.noises:
            return 0.0
        return self.noises[metric].deviation(self.corrected(metric, runs))

    def own_error(self, metric: str, runs: Sequence[Timing]) -> float:
        """The expected distance of the value from the truth, as far as these runs alone can show it."""
        return self.noise(metric).own_error(self.corrected(metric, runs)) if self.is_spread else 0.0

    def is_split(self, metric: str, runs: Sequence[Timing]) -> bool:
        """Whether there are two runs, so far apart that a third must decide."""
        return self.noise(metric).is_split(self.scale.values(metric, runs))

    def outliers(self, metric: str, runs: Sequence[Timing]) -> list[int]:
        """The places of the runs that lie so far from the others that a mean leaves them out."""
        places = [place for place, run in enumerate(runs) if metric in run.metrics]
        known = dict(zip(places, self.corrected(metric, runs), strict=True))
        kept = set(self.noise(metric).inliers(list(known.values()))) if known else set()
        return [place for place, value in known.items() if value not in kept]

    def floor(
        self, metric: str, configurations: Iterable[Sequence[Timing]], repeats: Repeats
    ) -> NoiseFloor | None:
        """None without repeats, and for spread runs, whose noise sets no floor."""
        if self.is_spread:
            return None
        fixed = repeats.most if repeats.least == repeats.most else None
        return floor_of((self.scale.values(metric, runs) for runs in configurations), fixed)

    def _centre(self, metric: str, values: Sequence[float]) -> float:
        return self.noise(metric).typical(values) if self.is_spread else statistics.median(values)
