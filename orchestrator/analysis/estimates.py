"""One metric of one configuration: its figure, and what that rests on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from perfcamp.agents.statuses import TextEnum
from perfcamp.inventory.spaces.options import Configuration
from perfcamp.inventory.spaces.workloads import Workloads
from perfcamp.learners.analysis.losses import typical
from perfcamp.learners.errors import Floats
from perfcamp.orchestrator.analysis.results import Results
from perfcamp.orchestrator.model import Model
from perfcamp.orchestrator.wording import counted


class Source(TextEnum):
    """Where a figure comes from."""

    PREDICTED = "predicted"
    MEASURED = "measured"
    IMPORTED = "imported"
    CONFIRMED = "confirmed"


@dataclass(frozen=True)
class Estimate:
    """One metric of one configuration, and where the figure comes from.

    The ends are a prediction's 90% interval, or a measurement's lowest and highest run. `expected` is
    what a measurement is ranked by: its runs and the model together. A prediction has one only if it
    leans low to keep its relative error small. It is then the median.
    """

    value: float
    low: float | None
    high: float | None
    source: Source
    runs: int = 0
    scaled: bool = False  # corrected for a host's speed, or for the scale of an imported file
    expected: float | None = None

    @property
    def ranked_value(self) -> float:
        return self.value if self.expected is None else self.expected

    @classmethod
    def of_runs(cls, value: float, runs: Sequence[float], source: Source) -> "Estimate":
        low, high = (min(runs), max(runs)) if len(runs) > 1 else (None, None)
        return cls(value, low, high, source, len(runs))


def expected_values(results: Results, metric: str, configurations: Sequence[Configuration]) -> Floats:
    keys, expected = map(results.model.space.key, configurations), results.expected(metric)
    values = np.array([expected.get(key, np.nan) for key in keys], dtype=float)
    if len(unknown := np.flatnonzero(np.isnan(values))):
        unmeasured = [configurations[row] for row in unknown.tolist()]
        values[unknown] = results.model_of(metric).predict(unmeasured, metric, is_typical=True)
    return values


def estimates_of(results: Results, configurations: list[Configuration], metric: str) -> Iterator[Estimate]:
    keys = list(map(results.model.space.key, configurations))
    pairs = zip(keys, configurations, strict=True)
    unknown = [configuration for key, configuration in pairs if metric not in results.values.get(key, {})]
    predictions = iter(predictions_of(results.model_of(metric), unknown, metric) if unknown else [])
    for key in keys:
        value = results.values.get(key, {}).get(metric)
        if value is None:
            yield next(predictions)
        elif key in results.imported:
            yield Estimate(float(value), None, None, Source.IMPORTED, scaled=True, expected=float(value))
        else:
            measured = Estimate.of_runs(float(value), results.runs(key, metric), Source.MEASURED)
            expected = float(results.expected(metric)[key])
            yield replace(measured, scaled=results.is_scaled(key, metric), expected=expected)


def predictions_of(model: Model, configurations: list[Configuration], metric: str) -> list[Estimate]:
    found = [Estimate(*row, Source.PREDICTED) for row in model.predict_with_intervals(configurations, metric)]
    if not model.leans_low(metric):
        return found
    middles = model.predict(configurations, metric, is_typical=True).tolist()
    return [replace(own, expected=middle) for own, middle in zip(found, middles, strict=True)]


def typical_estimate(parts: Sequence[Estimate], workloads: Workloads) -> Estimate:
    """Folds an estimate for each workload into a single figure, which is predicted if any part is."""
    source = min((part.source for part in parts), key=list(Source).index)
    return Estimate(float(typical([part.ranked_value for part in parts], workloads)), None, None, source)


def remarks(results: Results, metric: str, found: Estimate) -> list[str]:
    """What a figure rests on, in words."""
    said = [counted(found.runs, "run")] if found.runs else []
    if found.low is not None and found.high is not None:
        low, high = results.text(metric, found.low), results.text(metric, found.high)
        spread = f"of {low} each" if low == high else f"from {low} to {high}"
        said = [f"{said[0]} {spread}" if said else f"90% interval {low} to {high}"]
    if found.scaled:
        said.append("scaled")
    expected = results.text(metric, found.ranked_value)
    return said + ([f"expected {expected}"] if expected != results.text(metric, found.value) else [])
