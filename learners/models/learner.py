"""What all learners share: scikit-learn's interface, checks of the input, and saving as JSON data."""

from abc import ABC, abstractmethod
from dataclasses import asdict
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy.special import ndtri
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_array, check_consistent_length, check_is_fitted, column_or_1d

from perfcamp.learners.errors import Floats
from perfcamp.learners.models.features import Column, encode, learn_columns

COVERAGE = 0.9
INTERVAL_Z = float(ndtri((1 + COVERAGE) / 2))  # half of a normal value's interval, in standard deviations

Interval = tuple[Floats, Floats]  # the low and the high ends


class Learner(RegressorMixin, BaseEstimator, ABC):  # type: ignore[misc]
    """The base of all learners: a scikit-learn regressor that can be saved as JSON data.

    After `fit`, `validation_error_` estimates the mean relative error. It is None for a single row.
    """

    name: ClassVar[str]
    validation_error_: float | None
    _deviations: Floats | float = 0.0  # during `fit_uncertain`

    def fit(self, X: Any, y: Any) -> Self:
        if y is None:
            raise ValueError("A learner requires y to be passed, but the target y is None.")
        frame = _frame(X)
        values = check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=float, input_name="y")
        check_consistent_length(frame, values)
        self._set_columns(learn_columns(frame), named=all(isinstance(name, str) for name in frame.columns))
        self._fit(self._encode(frame), values)
        return self

    def fit_uncertain(self, X: Any, y: Any, deviations: Any) -> Self:
        """`deviations` say how sure each value is: the standard deviation of its noise, as a share of it.

        Only Gaussian processes use them. Their intervals are then for the value without that noise.
        """
        self._deviations = np.asarray(deviations, dtype=float)
        try:
            return self.fit(X, y)
        finally:
            del self._deviations

    def predict(self, X: Any) -> Floats:
        return self._predict(self._features(X))

    def predict_typical(self, X: Any) -> Floats:
        """What to rank configurations by. It differs from `predict` where that leans far to the low side."""
        return self.predict(X)

    def widen(self, values: Floats, interval: Interval) -> None:
        """Makes its intervals as much wider as these must be to cover 90% of the values, if it can."""

    def predict_interval(self, X: Any) -> Interval | None:
        """The low and high ends of a 90% interval, or None from a learner that has none."""
        return self.predict_with_interval(X)[1]

    def predict_with_interval(self, X: Any) -> tuple[Floats, Interval | None]:
        """`predict` and `predict_interval` for the price of one."""
        return self._predict_with_interval(self._features(X))

    @abstractmethod
    def describe(self) -> str:
        """The fitted model, for a person to read."""

    def validating(self, validate: bool) -> Self:
        """Sets `validate`, unless it is a learner that always validates."""
        if "validate" in self.get_params():
            self.set_params(validate=validate)
        return self

    def saved_parameters(self) -> dict[str, Any]:
        return dict(self.get_params(deep=False))

    def to_data(self) -> dict[str, Any]:
        check_is_fitted(self)
        return {
            "learner": self.name,
            "parameters": self.saved_parameters(),
            "columns": [asdict(column) for column in self.columns_],
            "named": hasattr(self, "feature_names_in_"),
            "validation_error": self.validation_error_,
            "state": self._state(),
        }

    def load(self, data: dict[str, Any]) -> Self:
        """Takes on the fitted state that `to_data` gave."""
        self._set_columns([Column(**column) for column in data["columns"]], data["named"])
        self.validation_error_ = data["validation_error"]
        self._restore(data["state"])
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    @abstractmethod
    def _fit(self, features: Floats, values: Floats) -> None: ...

    @abstractmethod
    def _predict(self, features: Floats) -> Floats: ...

    @abstractmethod
    def _state(self) -> dict[str, Any]: ...

    @abstractmethod
    def _restore(self, state: dict[str, Any]) -> None: ...

    def _predict_with_interval(self, features: Floats) -> tuple[Floats, Interval | None]:
        return self._predict(features), None

    def _set_columns(self, columns: list[Column], named: bool) -> None:
        self.columns_, self.n_features_in_ = columns, len(columns)
        self.features_ = [feature for column in columns for feature in column.features]
        if named:
            self.feature_names_in_ = np.array([column.name for column in columns], dtype=object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_

    def _features(self, X: Any) -> Floats:
        """Named columns are matched by name, in any order."""
        check_is_fitted(self)
        frame = _frame(X)
        if hasattr(self, "feature_names_in_") and isinstance(X, pd.DataFrame):
            if missing := [name for name in self.feature_names_in_ if name not in frame.columns]:
                raise ValueError(f"The configurations lack a column for: {', '.join(missing)}.")
            frame = frame[list(self.feature_names_in_)]
        if frame.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {frame.shape[1]} features, but {type(self).__name__} "
                f"is expecting {self.n_features_in_} features as input."
            )
        return self._encode(frame)

    def _encode(self, frame: pd.DataFrame) -> Floats:
        return encode(self.columns_, frame)


def _frame(X: Any) -> pd.DataFrame:
    if isinstance(X, list) and X and isinstance(X[0], dict):
        X = pd.DataFrame(X)
    if isinstance(X, pd.DataFrame) and not X.empty:
        return X
    kind = object if isinstance(X, list | tuple) else None  # so that numbers beside text stay numbers
    return pd.DataFrame(check_array(X, dtype=kind, ensure_all_finite=False))
