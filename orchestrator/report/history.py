"""What a report needs of a store beside its model: how the campaign went."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from perfcamp.inventory.campaigns.copies import copies_in
from perfcamp.orchestrator.records import Purpose, Result, Role
from perfcamp.orchestrator.report.summary import retry_of, steps_to_go_on
from perfcamp.orchestrator.store.reader import StoreReader
from perfcamp.orchestrator.store.schema import StoredConfiguration, StoredRun
from perfcamp.orchestrator.store.stored_runs import StoredRuns


class Deviation(NamedTuple):
    """A run as it was measured, over its configuration's value."""

    host: str
    started: float
    ratio: float


class Failures(NamedTuple):
    """Runs that ended in the same way."""

    example: StoredRun
    retry: str  # the command that repeats the example
    runs: int


class ReportHistory:
    """How a campaign went: its learning curves, its audit, its runs over time and its failures."""

    def __init__(self, store: StoreReader, runs: Sequence[tuple[int, Purpose, Result]], metric: str) -> None:
        """`runs` are the store's `outcomes`. Outliers and deviations are those of `metric`."""
        self.status, self.origin = store.status(), store.origin()
        self.fits = {name: store.fits(name) for name in store.layout().metrics}
        self._scale = store.scale()
        self.outliers = len(StoredRuns(store, runs).outliers(metric))
        self.machines = {result.host: result.machine for _, _, result in runs if result.machine}
        self.configurations = [row for row in store.configurations() if row.status]
        self.deviations = _deviations(self.configurations, runs, metric)
        confirmations = [ranking for ranking in store.rankings() if not ranking.of_search]
        self.confirmed = confirmations[-1] if confirmations else None
        self.place = folder_name = place_of(store.folder)
        self.next_steps = steps_to_go_on(self.status, self.origin.campaign, store.folder, Path(folder_name))
        copies = (Path(folder_name, copy.relative_to(store.folder)) for copy in copies_in(store.folder))
        self.campaign_file = str(next(copies, Path(self.origin.campaign or "").name))
        self.failures = _failures(store, folder_name)

    def audit(self, metric: str) -> list[tuple[float, float]]:
        """The values of uniform draws: measured, and predicted beforehand."""
        draws = (row for row in self.configurations if row.role == Role.UNIFORM and metric in row.metrics)
        return [
            (row.metrics[metric], row.prediction.value(metric, self._scale))
            for row in draws
            if row.prediction and metric in row.prediction.metrics
        ]


def place_of(path: Path) -> str:
    """For a command that is pasted where the report was made. A report is handed on, so it shows no more."""
    whole, here = Path(os.path.abspath(path)), Path.cwd()
    place = str(whole.relative_to(here)) if whole.is_relative_to(here) and whole != here else whole.name
    return f"./{place}" if place.startswith("-") else place


def _deviations(
    configurations: Sequence[StoredConfiguration], runs: Sequence[tuple[int, Purpose, Result]], metric: str
) -> list[Deviation]:
    """Only the runs of repeated configurations have a deviation."""
    values = {row.id: row.metrics.get(metric) for row in configurations}
    by_id: dict[int, list[Deviation]] = {}
    for number, purpose, result in runs:
        is_comparable = purpose.counts or purpose == Purpose.REFERENCE
        if is_comparable and result.started and metric in result.metrics and (value := values.get(number)):
            deviation = Deviation(result.host, result.started, result.metrics[metric] / value)
            by_id.setdefault(number, []).append(deviation)
    return [deviation for repeats in by_id.values() if len(repeats) > 1 for deviation in repeats]


def _failures(store: StoreReader, folder_name: str) -> list[Failures]:
    """The most frequent kind of failure comes first."""
    kinds: dict[tuple[str, str], Failures] = {}
    for run in store.failures():
        kind = run.result.status, run.result.reason
        before = kinds.get(kind) or Failures(run, retry_of(store, run, folder_name), 0)
        kinds[kind] = before._replace(runs=before.runs + 1)
    return sorted(kinds.values(), key=lambda failures: -failures.runs)
