"""The evidence of the confident rule: which results count towards the bound, and their errors."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from perfcamp.inventory.spaces.solving.population import Population
from perfcamp.inventory.spaces.space import Key
from perfcamp.learners.columns import metric_column
from perfcamp.learners.errors import error_scales
from perfcamp.learners.timings.typical import DEVIATIONS_PER_ERROR
from perfcamp.orchestrator.aims.rounds.candidates import UnmeasuredSpace
from perfcamp.orchestrator.aims.rounds.goal import worst
from perfcamp.orchestrator.aims.rounds.snapshot import Accuracy
from perfcamp.orchestrator.records import Role
from perfcamp.orchestrator.store.schema import AuditScope

if TYPE_CHECKING:
    from perfcamp.learners.stopping.audit import Audit
    from perfcamp.orchestrator.model import Model

_EXPECTING_ROWS = 400
_NEAR = 1.5  # times the target. Further off, it is not worth finding out what the chosen rows cover.


class Auditor:
    """Gathers an `Audit` for each metric."""

    def __init__(
        self,
        left: UnmeasuredSpace,
        scope: AuditScope,
        model: "Model",
        target: float,
    ) -> None:
        self._history, self._left, self._scope, self._model = left.history, left, scope, model
        self.surprises: set[Key] = set()  # rows whose values the model cannot explain
        self._pool = [model.space.key(configuration) for configuration in left.pool]
        self._values = {metric: metric_column(model.measured, metric) for metric in model.learners}
        self._expectations = {metric: self._expectation(metric) for metric in model.learners}
        is_near = all(expected <= _NEAR * target for expected, _ in self._expectations.values())
        self._coverage = self._coverage_of_chosen() if is_near else 0.0

    def audits(self, in_order: bool) -> "dict[str, Audit]":
        """In order, nothing counts that was drawn after a uniform draw that is still being measured.

        Fast configurations end first, so the results that are in would be no fair sample.
        """
        # This import is late, as are the others, since the first round needs no SciPy.
        from perfcamp.learners.stopping.audit import Audit

        history, rows = self._history, list(self._counting(in_order))
        uniform = [(place, key) for place, key in rows if history.drawn[key].role == Role.UNIFORM]
        audited = self.audited(in_order)
        predictions = [prediction for key in audited if (prediction := history.drawn[key].prediction)]
        draws, sizes = (
            max(len(uniform), self._coverage * len(rows)),
            [prediction.rows for prediction in predictions],
        )
        audits = {}
        for metric, values in self._values.items():
            measured = np.array([history.values[key][metric] for key in audited], dtype=float)
            scales = error_scales(np.concatenate([measured, values]))[: len(measured)]
            errors = (
                np.abs(
                    [prediction.value(metric, history.estimator.scale) for prediction in predictions]
                    - measured
                )
                / scales
            )
            own_errors = [history.estimator.own_error(metric, history.timings[key]) for key in audited]
            audits[metric] = Audit(
                errors.tolist(),
                sizes,
                draws,
                self._left.remaining,
                *self._expectations[metric],
                shown_noise=(np.array(own_errors) / scales).tolist(),
                pooled_noise=[value / DEVIATIONS_PER_ERROR for value in history.deviations(metric, audited)],
            )
        return audits

    def accuracy(self, validated: Accuracy) -> Accuracy:
        """With the bounds, and with the audit's errors once it has any."""
        audits = self.audits(in_order=True)
        bounds = {metric: audit.bound for metric, audit in audits.items()}
        estimates = {metric: audit.estimate for metric, audit in audits.items()}
        accuracy = replace(validated, bounds=bounds, error_bound=worst(bounds.values()))
        if (error := worst(estimates.values())) is None:
            return accuracy
        return replace(accuracy, errors=estimates, error=error, audited=next(iter(audits.values())).count)

    def audited(self, in_order: bool) -> list[Key]:
        """The configurations whose errors count."""
        drawn, since = self._history.drawn, self._scope.errors_since
        return [
            key
            for place, key in self._counting(in_order)
            if place >= since and drawn[key].role == Role.UNIFORM and drawn[key].prediction
        ]

    def _counting(self, in_order: bool) -> Iterator[tuple[int, Key]]:
        history = self._history
        for place, (key, draw) in islice(enumerate(history.drawn.items()), self._scope.draws_since, None):
            if key in history.values:
                yield place, key
            elif in_order and draw.role == Role.UNIFORM and key not in history.failures:
                return

    def _coverage_of_chosen(self) -> float:
        """The share of the sample's size that it is worth in uniform draws, if some of it was chosen."""
        from perfcamp.learners.acquisition.coverage import as_good_as_uniform
        from perfcamp.learners.frames import to_frame
        from perfcamp.learners.threads import one_thread

        keys = [key for _, key in self._counting(in_order=False)]
        if not self._pool or all(self._history.drawn[key].role == Role.UNIFORM for key in keys):
            return 0.0
        frame = to_frame(self._model.space, keys + self._pool)
        with one_thread():
            return as_good_as_uniform(frame, len(keys), self._left.numpy_rng("coverage"))

    def _expectation(self, metric: str) -> tuple[float, float]:
        """The error that a Gaussian process expects of the model, and the gross errors that it knows of.

        The first includes what a small fast region may still hide.
        """
        from perfcamp.learners.frames import to_frame
        from perfcamp.learners.models.gaussian.learner import Blend, GaussianProcess
        from perfcamp.learners.stopping.expectation import expected_error

        if not self._pool:
            return 0.0, 0
        space, learner = self._model.space, self._model.learners[metric]
        keys, values = list(self._model.measured), self._values[metric]
        pool = to_frame(space, self._pool[:_EXPECTING_ROWS])
        if isinstance(learner, GaussianProcess):
            process, (predicted, interval) = learner, learner.predict_with_interval(pool)
        else:
            deviations = self._history.deviations(metric, keys)
            process = Blend(validate=False).fit_uncertain(to_frame(space, keys), values, deviations)
            predicted, interval = learner.predict(pool), process.predict_interval(pool)
        assert interval  # an audited model has two rows or more
        self.surprises.update(keys[row] for row in process.surprises_)
        gross = process.gross_errors(lambda row: not self._stands_alone(keys[row]))
        doubts = self._left.doubts(self._model, metric)
        hidden = float(doubts.errors.mean()) if doubts else 0.0
        return expected_error(predicted, *interval, values) + hidden, gross

    def _stands_alone(self, key: Key) -> bool:
        """Whether no other configuration has one of its values. An error there says nothing of the rest."""
        space = self._history.space
        own = {
            name: value for name, value in space.configuration(key).items() if name in space.discrete_names
        }
        for other in (*self._history.drawn, *self._pool):
            if other != key:
                values = space.configuration(other)
                if not (own := {name: value for name, value in own.items() if values[name] != value}):
                    return False
        return any(Population(space.fixing({name: value})).size == 1 for name, value in own.items())
