"""The records that pass between a campaign, its store and whoever measures."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from inventory.spaces.options import Configuration

# How a configuration came to be drawn. Only uniform ones audit the model.
UNIFORM, CHOSEN = "uniform", "chosen"

# The purposes of the runs that make up a configuration's value.
COUNTED = ("measure", "remeasure")


class Prediction(NamedTuple):
    rows: int  # that the model had
    metrics: dict[str, float]


class Draw(NamedTuple):
    configuration: Configuration
    role: str
    prediction: Prediction | None = None  # made before it was measured


@dataclass(frozen=True)
class Job:
    """One run to be made. Its `purpose` is "measure", "warmup", or "confirm" for the best once more.

    A campaign that knows its hosts also asks for "reference" and "remeasure" runs, and says where.
    """

    id: int
    configuration: Configuration
    purpose: str
    host: str | None = None  # the only one that may run it
    avoid: frozenset[str] = frozenset()  # hosts to use only if there is no other
    alone: bool = False  # with nothing else running on its host


@dataclass(frozen=True)
class HostState:
    state: str  # starting, ready, down, refused, set-aside, or absent
    slots: int = 0
    reason: str = ""


@dataclass(frozen=True)
class Result:
    """How a run ended. Only the status "ok" has metrics."""

    status: str
    metrics: dict[str, float] = field(default_factory=dict)
    host: str = ""
    reason: str = ""
    command: str = ""
    exit_code: int | None = None
    stdout: str = ""
    stderr: str = ""
    started: float | None = None  # by its host's clock, in seconds since 1970
    seconds: float | None = None  # that it held its slot, with its build and untimed steps
    load: float | None = None  # its host's load average when it began
    busy: float | None = None  # cores' worth of other work on its cores
    machine: dict[str, Any] = field(default_factory=dict)  # the processor, kernel, governor and tools


@dataclass(frozen=True)
class Status:
    """Where a campaign stands. Errors are fractions, and None until they are known."""

    name: str
    state: str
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
    failing: list[str] = field(default_factory=list)  # conditions under which every configuration has failed
    failing_share: float = 0.0
    best: dict[str, Any] | None = None  # of a search
    hosts: dict[str, dict[str, Any]] = field(default_factory=dict)  # the state and work of each

    @property
    def has_target(self) -> bool:
        return self.rule in ("confident", "validation")


class StoreError(Exception):
    """The store could not be written to. What it held before is safe."""

    @classmethod
    def of(cls, path: object, error: Exception) -> "StoreError":
        remedy = "What was stored is safe. Free some space or fix the disk, then run the same command."
        return cls(f"{path}: cannot be written to: {error}\n{remedy}")
