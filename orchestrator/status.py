"""The summary of a campaign that `run` and `status` print, and that the store keeps current."""

from dataclasses import dataclass, field
from typing import Any

from perfcamp.orchestrator.records import State


@dataclass(frozen=True)
class Status:
    """Where a campaign stands. Errors are fractions, and None until they are known."""

    name: str
    state: State
    target: float
    rule: str
    measured: int = 0  # configurations, as is `failed`
    failed: int = 0
    runs: int = 0
    error: float | None = None  # of the worst metric: from the audit, or without one by validation
    error_bound: float | None = None
    errors: dict[str, float | None] = field(default_factory=dict)  # for each learned metric
    noise: float | None = None
    seed: int = 0
    elapsed: float = 0.0  # seconds, summed over resumes
    notes: list[str] = field(default_factory=list)  # what a reader of these figures should know
    bounds: dict[str, float | None] = field(default_factory=dict)
    audited: int = 0  # the configurations that `error` and its bound rest on
    imported: int = 0
    forecast: int | None = None  # about how many more configurations
    forecast_seconds: float | None = None
    forecast_is_rest: bool = False  # the target would take more than is left of the space
    failing: list[str] = field(default_factory=list)  # conditions under which every configuration has failed
    failing_share: float = 0.0
    best: dict[str, Any] | None = None  # of a search
    hosts: dict[str, dict[str, Any]] = field(default_factory=dict)  # the state and work of each
    limit: str | None = None  # the key under [stop] that ended it
    spreads_runs: bool = False  # over time. `noise` is then that of a single run, and not of a median.
    weights: dict[str, dict[str, float]] = field(default_factory=dict)  # of each older model, by metric
    cut_short: int = 0  # configurations that a search stopped, since they had lost
    require: list[str] = field(default_factory=list)  # a search's limits
    front: list[dict[str, Any]] = field(default_factory=list)  # of a search with several metrics
    nearest: dict[str, Any] | None = None  # to the limits, if nothing keeps them
    units: dict[str, str] = field(default_factory=dict)  # of the metrics that have one
    host_flags: list[str] = field(default_factory=list)  # that named its hosts when it was last run
