"""Gathering the evidence of the confident rule from a campaign's results."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np

from inventory.spaces.space import Key
from learners import create
from learners.acquisition.coverage import as_good_as_uniform
from learners.errors import Floats, error_scales
from learners.frames import to_frame
from learners.models.gaussian.learner import GaussianProcess
from learners.stopping.audit import Audit
from learners.stopping.expectation import expected_error
from learners.threads import one_thread
from orchestrator.campaign.drawing.survey import Survey
from orchestrator.campaign.judging.scope import Scope
from orchestrator.campaign.ledger import Ledger
from orchestrator.model import Model
from orchestrator.records import UNIFORM

_EXPECTING_ROWS = 400
_NEAR = 1.5  # times the target. Further off, it is not worth finding out what the chosen rows cover.


class Evidence:
    def __init__(
        self, ledger: Ledger, scope: Scope, survey: Survey, model: Model, target: float, misfit: float
    ) -> None:
        self._misfit = misfit
        self._ledger, self._scope, self._survey, self._model = ledger, scope, survey, model
        self._pool = [survey.space.key(one) for one in survey.pool]
        self._values = {
            metric: np.array([row[metric] for row in model.measured.values()], dtype=float)
            for metric in model.learners
        }
        self._outlooks = {metric: self._outlook(metric, values) for metric, values in self._values.items()}
        near = all(expected <= _NEAR * target for expected, _ in self._outlooks.values())
        self._worth = self._coverage() if near else 0.0

    def audits(self, in_order: bool = True) -> dict[str, Audit]:
        """In order, nothing counts that was drawn after a uniform draw that is still being measured.

        Fast configurations end first, so the results that are in would be no fair sample.
        """
        ledger, rows = self._ledger, list(self._counting(in_order))
        uniform = [(place, key) for place, key in rows if ledger.drawn[key].role == UNIFORM]
        audited = [
            (prediction, ledger.values[key])
            for place, key in uniform
            if place >= self._scope.errors_since and (prediction := ledger.drawn[key].prediction)
        ]
        draws = max(len(uniform), self._worth * len(rows))
        audits = {}
        for metric, values in self._values.items():
            measured = np.array([found[metric] for _, found in audited], dtype=float)
            scales = error_scales(np.concatenate([measured, values]))[: len(measured)]
            errors = np.abs([one.metrics[metric] for one, _ in audited] - measured) / scales
            sizes = [one.rows for one, _ in audited]
            audits[metric] = Audit(
                errors.tolist(), sizes, draws, self._survey.remaining, *self._outlooks[metric]
            )
        return audits

    def _counting(self, in_order: bool) -> Iterator[tuple[int, Key]]:
        ledger = self._ledger
        for place, (key, draw) in islice(enumerate(ledger.drawn.items()), self._scope.draws_since, None):
            if key in ledger.values:
                yield place, key
            elif in_order and draw.role == UNIFORM and key not in ledger.failures:
                return

    def _coverage(self) -> float:
        keys = [key for _, key in self._counting(in_order=False)]
        if not self._pool or all(self._ledger.drawn[key].role == UNIFORM for key in keys):
            return 0.0
        rng = np.random.default_rng(self._survey.rng("coverage").getrandbits(64))
        with one_thread():
            return as_good_as_uniform(to_frame(self._survey.space, keys + self._pool), len(keys), rng)

    def _outlook(self, metric: str, values: Floats) -> tuple[float, float]:
        """The error that a Gaussian process expects of the model, and the gross_errors that it knows of."""
        if not self._pool:
            return 0.0, 0
        space, learner = self._survey.space, self._model.learners[metric]
        process: Any = learner
        if not isinstance(learner, GaussianProcess):
            process = create("auto", validate=False).fit(to_frame(space, list(self._model.measured)), values)
        pool = to_frame(space, self._pool[:_EXPECTING_ROWS])
        low, high = process.predict_interval(pool)
        return max(
            expected_error(learner.predict(pool), low, high, values), self._misfit
        ), process.gross_errors_
