"""One trial, as a worker makes it: draw a sample, learn from it, and test on all the rest."""

import time
import warnings
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

import numpy as np

from perfcamp.inventory.errors import InputError
from perfcamp.learners.acquisition.active import active_order
from perfcamp.learners.errors import Indices, error_scales, has_relative_error
from perfcamp.learners.models import create
from perfcamp.learners.sampling.plan import ACTIVE
from perfcamp.learners.threads import one_thread
from perfcamp.orchestrator.study.design import WHOLE_DESIGN, Trial, plan_of
from perfcamp.orchestrator.study.population import KnownPopulation, PopulationSource


class TrialResult(NamedTuple):
    """The figures that one trial gives."""

    measurements: int
    validation_error: float | None
    true_error: float
    seconds: float  # to fit, with tuning and validation
    quality: float


class _Sample:
    """The rows that a strategy draws with one seed. A larger sample holds every smaller one."""

    def __init__(self, rows: Iterator[int]) -> None:
        self._rows = rows
        self._drawn: list[int] = []

    def first(self, size: int) -> Indices:
        self._drawn += islice(self._rows, None if size == WHOLE_DESIGN else max(size - len(self._drawn), 0))
        return np.array(self._drawn[: size or None], dtype=np.intp)


def run_trials(source: PopulationSource, digest: str, trials: list[Trial]) -> list[tuple[Trial, TrialResult]]:
    with one_thread(), warnings.catch_warnings(action="ignore"):
        return [(trial, _run(source, digest, trial)) for trial in trials]


def _run(source: PopulationSource, digest: str, trial: Trial) -> TrialResult:
    known = _population(source, digest)
    train = _sample(source, digest, trial.strategy, trial.seed).first(trial.size)
    test = np.setdiff1d(np.arange(len(known.values)), train)
    if not len(test) or not len(train):
        why = f"{trial.strategy} takes {len(train):,} of {len(known.values):,} configurations"
        remedy = "Choose a strategy that leaves configurations both to learn from and to test on."
        raise InputError("--strategy", why, remedy)
    learner, started = create(trial.learner, **trial.parameters), time.perf_counter()
    learner.fit(known.frame.iloc[train], known.values[train])
    seconds = time.perf_counter() - started
    misses = np.abs(learner.predict(known.frame.iloc[test]) - known.values[test])
    error = float((misses / error_scales(known.values)[test]).mean())
    # A sample that has no zero is validated by the relative error, which the population may not have.
    alike = has_relative_error(known.values[train]) == has_relative_error(known.values)
    validation_error = learner.validation_error_ if alike else None
    return TrialResult(len(train), validation_error, error, seconds, known.quality.distance(train))


@lru_cache(1)
def _population(source: PopulationSource, digest: str) -> KnownPopulation:
    known = source.read()
    if known.digest != digest:
        raise InputError(source.data, "changed while it was being studied", "Start again with another --dir.")
    return known


@lru_cache(16)
def _sample(source: PopulationSource, digest: str, strategy: str, seed: int) -> _Sample:
    known = _population(source, digest)
    if strategy == ACTIVE:
        return _Sample(active_order(known.frame, known.values, seed))
    plan = plan_of(strategy, known)
    configurations = plan.sample(None if plan.design else len(known.keys), seed)
    return _Sample(known.places[known.space.key(configuration)] for configuration in configurations)
