"""What a report needs of a store beside its model: how the campaign went."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from orchestrator.records import Purpose, Ranking, Result, Role
from orchestrator.status import Status
from orchestrator.store.outliers import outlying
from orchestrator.store.reader import StoreReader
from orchestrator.store.schema import Origin, StoredRun


class Deviation(NamedTuple):
    """A run as it was measured, over its configuration's value."""

    host: str
    started: float
    ratio: float


@dataclass
class Failures:
    """Runs that ended in the same way."""

    example: StoredRun
    count: int = 0


@dataclass
class ReportHistory:
    """How a campaign went: its learning curve, its audit, its runs over time and its failures."""

    status: Status
    origin: Origin
    fits: Sequence[tuple[int, float | None, float | None]]
    confirmed: Ranking | None
    outliers: int
    audit: list[tuple[float, float]] = field(default_factory=list)  # measured, and predicted beforehand
    deviations: list[Deviation] = field(default_factory=list)
    failures: list[Failures] = field(default_factory=list)  # the most frequent first
    machines: dict[str, dict[str, Any]] = field(default_factory=dict)  # by host


def read_history(
    store: StoreReader, runs: Sequence[tuple[int, Purpose, Result]], metric: str
) -> ReportHistory:
    """`runs` are the store's `outcomes`."""
    outliers = len(outlying(runs, store.scale(), [metric]))
    origin = store.read(Origin) or Origin()
    history = ReportHistory(store.status(), origin, store.fits(metric), store.last_ranking(), outliers)
    values = {}
    for one in store.configurations():
        if metric in one.metrics:
            values[one.id] = one.metrics[metric]
            if one.role == Role.UNIFORM and one.prediction and metric in one.prediction.metrics:
                history.audit.append((one.metrics[metric], one.prediction.metrics[metric]))
    for number, purpose, result in runs:
        if result.machine:
            history.machines[result.host] = result.machine
        is_comparable = purpose.counts or purpose == Purpose.REFERENCE
        if is_comparable and result.started and metric in result.metrics and values.get(number):
            history.deviations.append(
                Deviation(result.host, result.started, result.metrics[metric] / values[number])
            )
    failures: dict[tuple[str, str], Failures] = {}
    for run in store.failures():
        failures.setdefault((run.result.status, run.result.reason), Failures(run)).count += 1
    history.failures = sorted(failures.values(), key=lambda one: -one.count)
    return history
