"""A user's own scikit-learn regressor as a learner.

It is saved as its class's name, its parameters and its training rows, and fitted again when it is opened.
"""

from typing import Any

import numpy as np
from sklearn.base import clone

from perfcamp.inventory.errors import InputError, shorten
from perfcamp.learners.errors import Floats, Indices
from perfcamp.learners.models.estimators import decoded, encoded
from perfcamp.learners.models.learner import Learner
from perfcamp.learners.resampling import validation_error

_ALL_FOLDS_UP_TO = 2000


class CustomLearner(Learner):
    """Makes a learner of a user's own scikit-learn regressor.

    `regressor` sees a matrix with a column for each switch, number, and value of a choice.
    """

    name = "own"

    def __init__(self, regressor: Any = None, seed: int | None = 0, validate: bool = True) -> None:
        self.regressor, self.seed, self.validate = regressor, seed, validate

    def describe(self) -> str:
        return f"{self.regressor_!r} on {len(self._values):,} rows."

    def _fit(self, features: Floats, values: Floats) -> None:
        def held_out(train: Indices, test: Indices) -> Floats:
            return self._answers(self._fitted(features[train], values[train]), features[test])

        self._train(features, values)
        self.validation_error_ = None
        if self.validate:
            rng = np.random.default_rng(self.seed)
            self.validation_error_ = validation_error(values, held_out, rng, _ALL_FOLDS_UP_TO)

    def _train(self, features: Floats, values: Floats) -> None:
        self._rows, self._values, self.regressor_ = features, values, self._fitted(features, values)

    def _fitted(self, features: Floats, values: Floats) -> Any:
        regressor = clone(self.regressor)
        parameters = regressor.get_params()
        unseeded = (key for key in parameters if key.endswith("random_state") and parameters[key] is None)
        try:
            return regressor.set_params(**dict.fromkeys(unseeded, self.seed)).fit(features, values)
        except (ValueError, TypeError) as error:
            raise self._refusal(f"cannot be fitted to {len(values)} rows", error) from error

    def _predict(self, features: Floats) -> Floats:
        return self._answers(self.regressor_, features)

    def _answers(self, regressor: Any, features: Floats) -> Floats:
        try:
            return np.asarray_chkfinite(regressor.predict(features), dtype=float).reshape(len(features))
        except (ValueError, TypeError) as error:
            raise self._refusal("cannot predict", error) from error

    def _refusal(self, what: str, error: Exception) -> InputError:
        why = f"{what}: {shorten(str(error), 300)}"
        return InputError(type(self.regressor).__name__, why, "Change its parameters, or the learner.")

    def saved_parameters(self) -> dict[str, Any]:
        return {**super().saved_parameters(), "regressor": encoded(self.regressor)}

    def _state(self) -> dict[str, Any]:
        return {"features": self._rows.tolist(), "values": self._values.tolist()}

    def _restore(self, state: dict[str, Any]) -> None:
        self.regressor = decoded(self.regressor)
        self._train(np.array(state["features"], dtype=float), np.array(state["values"], dtype=float))
