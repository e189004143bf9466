"""Performance-influence models (Grebhahn et al.): a short formula, found by forward selection.

Terms are added one at a time, each a new factor or an earlier term with one more factor. They are fitted by
least squares on the relative error. Rows that a first formula misses by over three times the median error get
less weight (Huber weights), and the terms are then chosen again.
"""

from typing import Any

import numpy as np

from perfcamp.learners.errors import Floats, Indices, error_scales, has_relative_error
from perfcamp.learners.models.learner import Learner
from perfcamp.learners.models.selection import Selection
from perfcamp.learners.models.terms import Factor, Term, factors_of, term_matrix
from perfcamp.learners.resampling import validation_error

_SELECTION_ROWS = 1000  # terms are chosen on at most so many, and their coefficients fitted on all
_ALL_FOLDS_UP_TO = 500
_FAR = 3  # median errors, which is two standard deviations of normal noise
_ROUNDING = 1e-9
_REWEIGHTINGS = 8


class Influence(Learner):
    """The learner `influence`: a formula of a few terms.

    `terms_` and `coefficients_` are the formula, and `describe` prints it.

    Terms are chosen anew in each fold of `validation_error_`, so it does not flatter the selection.
    """

    name = "influence"

    def __init__(self, seed: int | None = 0, validate: bool = True) -> None:
        self.seed, self.validate = seed, validate

    def describe(self) -> str:
        lines = [f"{self.coefficients_[0]:.4g}"]
        for term, coefficient in zip(self.terms_[1:], self.coefficients_[1:], strict=True):
            factors = " * ".join(factor.text(self.features_) for factor in term)
            lines.append(f"{'-' if coefficient < 0 else '+'} {abs(coefficient):.4g} * {factors}")
        return "\n".join(lines)

    def _fit(self, features: Floats, values: Floats) -> None:
        rng, scales = np.random.default_rng(self.seed), error_scales(values)
        self._floor = float(values.min()) / 10 if has_relative_error(values) else None

        def held_out(train: Indices, test: Indices) -> Floats:
            self._solve(features, values, scales, train)
            return self._predict(features[test])

        self.validation_error_ = None
        if self.validate:
            self.validation_error_ = validation_error(values, held_out, rng, _ALL_FOLDS_UP_TO)
        self._solve(features, values, scales, np.arange(len(values)))

    def _solve(self, features: Floats, values: Floats, scales: Floats, rows: Indices) -> None:
        """A first formula shows which of these rows are outliers. They weigh less in the final formula."""
        factors = factors_of(features, self.features_)
        features, values, scales = features[rows], values[rows], scales[rows]
        some = np.random.default_rng(self.seed).permutation(len(rows))[:_SELECTION_ROWS]
        columns = {factor: factor.values(features[some], self.features_) for factor in factors}
        widened = scales
        for search in (Selection.quick, Selection.thorough):
            self.terms_: list[Term] = search(Selection(columns, self.features_, values[some], widened[some]))
            matrix = term_matrix(self.terms_, features, self.features_)
            self.coefficients_, widened = _huber_fit(matrix, values, scales)

    def _predict(self, features: Floats) -> Floats:
        """A metric that was always positive is not predicted below a tenth of its lowest value."""
        predicted: Floats = term_matrix(self.terms_, features, self.features_) @ self.coefficients_
        return predicted if self._floor is None else np.maximum(predicted, self._floor)

    def _state(self) -> dict[str, Any]:
        return {"terms": self.terms_, "coefficients": self.coefficients_.tolist(), "floor": self._floor}

    def _restore(self, state: dict[str, Any]) -> None:
        self.terms_ = [tuple(Factor(*factor) for factor in term) for term in state["terms"]]
        self.coefficients_, self._floor = np.array(state["coefficients"]), state["floor"]


def _huber_fit(matrix: Floats, values: Floats, scales: Floats) -> tuple[Floats, Floats]:
    """The coefficients, and the scales widened for the rows that lie far off, such as a disturbed run."""
    widened = scales
    for _ in range(_REWEIGHTINGS):
        columns = matrix / widened[:, None]
        sizes = np.linalg.norm(columns, axis=0)
        coefficients = np.linalg.lstsq(columns / sizes, values / widened, rcond=None)[0] / sizes
        errors = np.abs(matrix @ coefficients - values) / scales
        widened = scales * np.sqrt(np.maximum(1, errors / max(_FAR * np.median(errors), _ROUNDING)))
    return coefficients, widened
