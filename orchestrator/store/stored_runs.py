"""A store's runs, as its campaign saw them."""

from collections.abc import Callable, Iterable

from perfcamp.learners.timings.estimator import Estimator
from perfcamp.learners.timings.scale import Scale, Timing
from perfcamp.orchestrator.records import Purpose, Result, RunStatus
from perfcamp.orchestrator.run_table import RunTable
from perfcamp.orchestrator.store.reader import StoreReader


class StoredRuns(RunTable[int]):
    """The configurations go by their ids."""

    def __init__(self, store: StoreReader, outcomes: Iterable[tuple[int, Purpose, Result]]) -> None:
        super().__init__()
        self.estimator = Estimator(store.scale(), store.status().spreads_runs)
        self.confirming: dict[int, list[Result]] = {}  # the runs of a search's latest finals
        self._places: dict[int, list[int]] = {}
        measured = store.measured_ids()
        for place, (number, purpose, result) in enumerate(outcomes):
            self.observe(number, purpose, result)
            if (
                purpose == Purpose.MEASURE and self.confirming
            ):  # the search went on, and only failures still count
                self.confirming = {key: runs for key, runs in self.confirming.items() if not runs[-1].worked}
            if purpose == Purpose.CONFIRM and result.status != RunStatus.LOST:
                self.confirming.setdefault(number, []).append(result)
            if purpose.counts and result.worked and number in measured:
                self.timings.setdefault(number, []).append(result.timing)
                self._places.setdefault(number, []).append(place)

    def outlier_places(self, metrics: Iterable[str]) -> set[int]:
        """Where in `outcomes` the runs are that are outliers in any of these metrics."""
        return {self._places[number][place] for metric in metrics for number, place in self.outliers(metric)}


def run_factors(
    outcomes: Iterable[tuple[int, Purpose, Result]], metric: str, scales: Callable[[int], Scale]
) -> dict[int, float]:
    """What the runs are divided by, by their places, where that is not 1.

    `scales` gives the scale for a configuration's id. As in a campaign, the runs that make one figure are
    corrected together.
    """
    groups: dict[tuple[int, Purpose], dict[int, Timing]] = {}
    for place, (number, purpose, result) in enumerate(outcomes):
        if metric in result.metrics and (result.drift or scales(number).corrects):
            groups.setdefault((number, Purpose.MEASURE if purpose.counts else purpose), {})[place] = (
                result.timing
            )
    return {
        place: factor
        for (number, _), runs in groups.items()
        for place, factor in zip(runs, scales(number).factors(metric, list(runs.values())), strict=True)
        if factor != 1
    }
