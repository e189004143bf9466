"""What a report needs of a store beside its model: how the campaign went."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from orchestrator.records import COUNTED, UNIFORM, Status
from orchestrator.store.reader import StoredRun, StoreReader
from orchestrator.store.timings import outlying, stored_scale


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
class History:
    status: Status
    origin: dict[str, Any]
    fits: Sequence[tuple[int, float | None, float | None]]
    confirmed: dict[str, Any] | None
    outliers: int
    audit: list[tuple[float, float]] = field(default_factory=list)  # measured, and predicted beforehand
    deviations: list[Deviation] = field(default_factory=list)
    failures: list[Failures] = field(default_factory=list)  # the most frequent first
    machines: dict[str, dict[str, Any]] = field(default_factory=dict)  # by host


def read_history(store: StoreReader, metric: str) -> History:
    wild = len(outlying(store, stored_scale(store), [metric]))
    history = History(
        store.status(), store.get("origin") or {}, store.fits(metric), store.get("confirmed"), wild
    )
    values = {}
    for one in store.configurations():
        if metric in one.metrics:
            values[one.id] = one.metrics[metric]
            if one.role == UNIFORM and one.prediction and metric in one.prediction.metrics:
                history.audit.append((one.metrics[metric], one.prediction.metrics[metric]))
    failures: dict[tuple[str, str], Failures] = {}
    for run in store.runs():
        result = run.result
        if result.machine:
            history.machines[result.host] = result.machine
        if result.status != "ok":
            failures.setdefault((result.status, result.reason), Failures(run)).count += 1
        elif (
            run.purpose in (*COUNTED, "reference")
            and result.started
            and metric in result.metrics
            and values.get(run.configuration)
        ):
            history.deviations.append(
                Deviation(result.host, result.started, result.metrics[metric] / values[run.configuration])
            )
    history.failures = sorted(failures.values(), key=lambda one: -one.count)
    return history
