"""What a report needs of a store beside its model: how the campaign went."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from perfcamp.inventory.campaigns.copies import copies_in
from perfcamp.orchestrator.records import Purpose, Ranking, Result, Role
from perfcamp.orchestrator.report.summary import retry_of
from perfcamp.orchestrator.status import Status
from perfcamp.orchestrator.store.reader import StoreReader
from perfcamp.orchestrator.store.schema import Origin, StoredConfiguration, StoredRun
from perfcamp.orchestrator.store.stored_runs import StoredRuns


class Deviation(NamedTuple):
    """A run as it was measured, over its configuration's value."""

    host: str
    started: float
    ratio: float


@dataclass
class Failures:
    """Runs that ended in the same way."""

    example: StoredRun
    retry: str  # the command that repeats the example
    count: int = 0


@dataclass
class ReportHistory:
    """How a campaign went: its learning curves, its audit, its runs over time and its failures."""

    status: Status
    origin: Origin
    campaign_file: str  # the folder's own copy, if it has one
    fits: dict[str, Sequence[tuple[int, float | None, float | None]]]  # by learned metric
    confirmed: Ranking | None  # by the last `best --confirm`
    outliers: int
    configurations: list[StoredConfiguration]  # whose runs have ended, in the order drawn
    deviations: list[Deviation] = field(default_factory=list)  # of repeated configurations
    failures: list[Failures] = field(default_factory=list)  # the most frequent first
    machines: dict[str, dict[str, Any]] = field(default_factory=dict)  # by host

    def audit(self, metric: str) -> list[tuple[float, float]]:
        """The values of uniform draws: measured, and predicted beforehand."""
        return [
            (one.metrics[metric], one.prediction.metrics[metric])
            for one in self.configurations
            if one.role == Role.UNIFORM
            and one.prediction
            and metric in one.prediction.metrics.keys() & one.metrics
        ]


def read_history(
    store: StoreReader, runs: Sequence[tuple[int, Purpose, Result]], metric: str
) -> ReportHistory:
    """`runs` are the store's `outcomes`. Outliers and deviations are those of `metric`."""
    outliers = len(StoredRuns(store, runs).outliers(metric))
    origin = store.origin()
    fits: dict[str, Sequence[tuple[int, float | None, float | None]]] = {
        one: store.fits(one) for one in store.layout().metrics
    }
    name = store.folder.resolve().name  # a report is handed on, so it shows no path
    copies = (Path(name, one.relative_to(store.folder)) for one in copies_in(store.folder))
    campaign_file = str(next(copies, Path(origin.campaign or "").name))
    settled = [one for one in store.configurations() if one.status]
    confirmed = next((ranking for ranking in reversed(store.rankings()) if not ranking.of_search), None)
    history = ReportHistory(store.status(), origin, campaign_file, fits, confirmed, outliers, settled)
    values = {one.id: one.metrics.get(metric) for one in settled}
    deviations: dict[int, list[Deviation]] = {}
    for number, purpose, result in runs:
        if result.machine:
            history.machines[result.host] = result.machine
        is_comparable = purpose.counts or purpose == Purpose.REFERENCE
        if is_comparable and result.started and metric in result.metrics and (value := values.get(number)):
            deviation = Deviation(result.host, result.started, result.metrics[metric] / value)
            deviations.setdefault(number, []).append(deviation)
    history.deviations = [one for own in deviations.values() if len(own) > 1 for one in own]
    failures: dict[tuple[str, str], Failures] = {}
    for run in store.failures():
        if (kind := (run.result.status, run.result.reason)) not in failures:
            failures[kind] = Failures(run, retry_of(store, run, name))
        failures[kind].count += 1
    history.failures = sorted(failures.values(), key=lambda one: -one.count)
    return history
