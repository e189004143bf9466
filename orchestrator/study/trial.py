"""One trial, as a worker makes it: draw a sample, learn from it, and test on all the rest."""

import time
import warnings
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

import numpy as np

from inventory.errors import InputError
from learners import create
from learners.acquisition.active import active_order
from learners.errors import Indices, error_scales, has_relative_error
from learners.sampling.plan import ACTIVE
from learners.threads import one_thread
from orchestrator.study.design import WHOLE_DESIGN, Trial, plan_of
from orchestrator.study.subject import Subject, SubjectSource


class Figures(NamedTuple):
    measurements: int
    validation_error: float | None
    true_error: float
    seconds: float  # to fit, with tuning and validation
    quality: float


class _Sample:
    """Drawn as far as it is asked for, so that a larger sample of one seed holds every smaller one."""

    def __init__(self, rows: Iterator[int]) -> None:
        self._rows = rows
        self._drawn: list[int] = []

    def first(self, size: int) -> Indices:
        self._drawn += islice(self._rows, None if size == WHOLE_DESIGN else max(size - len(self._drawn), 0))
        return np.array(self._drawn[: size or None], dtype=np.intp)


def run_trials(source: SubjectSource, digest: str, trials: list[Trial]) -> list[tuple[Trial, Figures]]:
    with one_thread(), warnings.catch_warnings(action="ignore"):
        return [(trial, _run(source, digest, trial)) for trial in trials]


def _run(source: SubjectSource, digest: str, trial: Trial) -> Figures:
    subject = _subject(source, digest)
    train = _sample(source, digest, trial.strategy, trial.seed).first(trial.size)
    test = np.setdiff1d(np.arange(len(subject.values)), train)
    if not len(test) or not len(train):
        why = f"{trial.strategy} takes {len(train):,} of {len(subject.values):,} configurations"
        raise InputError("--strategy", why, "Choose one that leaves some to learn from and some to test on.")
    learner, started = create(trial.learner, **trial.parameters), time.perf_counter()
    learner.fit(subject.frame.iloc[train], subject.values[train])
    seconds = time.perf_counter() - started
    misses = np.abs(learner.predict(subject.frame.iloc[test]) - subject.values[test])
    error = float((misses / error_scales(subject.values)[test]).mean())
    # A sample that has no zero is validated by the relative error, which the population may not have.
    alike = has_relative_error(subject.values[train]) == has_relative_error(subject.values)
    return Figures(
        len(train),
        learner.validation_error_ if alike else None,
        error,
        seconds,
        subject.quality.distance(train),
    )


@lru_cache(1)
def _subject(source: SubjectSource, digest: str) -> Subject:
    subject = source.read()
    if subject.digest != digest:
        raise InputError(source.data, "changed while it was being studied", "Start again with another --dir.")
    return subject


@lru_cache(16)
def _sample(source: SubjectSource, digest: str, strategy: str, seed: int) -> _Sample:
    subject = _subject(source, digest)
    if strategy == ACTIVE:
        return _Sample(active_order(subject.frame, subject.values, seed))
    plan = plan_of(strategy, subject)
    configurations = plan.sample(None if plan.design else len(subject.keys), seed)
    return _Sample(subject.places[subject.space.key(one)] for one in configurations)
