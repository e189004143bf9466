"""A user's own scikit-learn regressor as a learner.

It is saved as its class's name, its parameters and its training rows, and fitted again when it is opened.
"""

from collections.abc import Collection, Iterator
from importlib import import_module
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone

from inventory.errors import InputError, shorten
from learners.errors import Floats, Indices
from learners.models.learner import Learner
from learners.resampling import validation_error

_ALL_FOLDS_UP_TO = 2000
_CLASS = "__class__"


class Own(Learner):
    """`regressor` sees a matrix with a column for each switch, number, and value of a choice."""

    name = "own"

    def __init__(self, regressor: Any = None, seed: int | None = 0, validate: bool = True) -> None:
        self.regressor, self.seed, self.validate = regressor, seed, validate

    def describe(self) -> str:
        return f"{self.regressor_!r} on {len(self._values):,} rows."

    def _fit(self, features: Floats, values: Floats) -> None:
        def held_out(train: Indices, test: Indices) -> Floats:
            return self._answers(self._fitted(features[train], values[train]), features[test])

        self._train(features, values)
        rng = np.random.default_rng(self.seed)
        self.validation_error_ = (
            validation_error(values, held_out, rng, _ALL_FOLDS_UP_TO)
            if self.validate and len(values) > 1
            else None
        )

    def _train(self, features: Floats, values: Floats) -> None:
        self._rows, self._values, self.regressor_ = features, values, self._fitted(features, values)

    def _fitted(self, features: Floats, values: Floats) -> Any:
        regressor = clone(self.regressor)
        unseeded = (
            key for key, one in regressor.get_params().items() if key.endswith("random_state") and one is None
        )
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
        self.regressor = _decoded(self.regressor)
        self._train(np.array(state["features"], dtype=float), np.array(state["values"], dtype=float))


def build(name: str, parameters: dict[str, Any]) -> Any:
    """The estimator whose class has this dotted name."""
    module, _, attribute = name.rpartition(".")
    try:
        kind = getattr(import_module(module), attribute)
    except (ImportError, AttributeError, ValueError, TypeError) as error:
        remedy = "Write it like sklearn.svm.SVR. Install its package, or put its folder on PYTHONPATH."
        raise InputError(name, f"cannot be imported: {error}", remedy) from None
    if not (isinstance(kind, type) and issubclass(kind, BaseEstimator)):
        raise InputError(name, "is not a scikit-learn estimator", "Name a subclass of BaseEstimator.")
    try:
        return kind(**parameters)
    except TypeError as error:
        raise InputError(name, str(error), "Correct its parameters.") from None


def untrusted(data: Any, trusted: Collection[str]) -> Iterator[str]:
    """The packages that opening saved parameters would import, beside scikit-learn and those trusted."""
    if isinstance(data, dict) and _CLASS in data:
        package = data[_CLASS].partition(".")[0]
        yield from [] if package == "sklearn" or package in trusted else [package]
    for part in data.values() if isinstance(data, dict) else data if isinstance(data, list) else ():
        yield from untrusted(part, trusted)


def encoded(value: Any) -> Any:
    if isinstance(value, BaseEstimator):
        name = f"{type(value).__module__}.{type(value).__qualname__}"
        return {_CLASS: name, "parameters": encoded(value.get_params(deep=False))}
    if isinstance(value, dict):
        return {"items": [[key, encoded(one)] for key, one in value.items()]}
    if isinstance(value, list | tuple):
        return {"list" if isinstance(value, list) else "tuple": list(map(encoded, value))}
    if isinstance(value, float) and not np.isfinite(value):
        return {"float": str(value)}
    if value is None or isinstance(value, str | int | float | np.number | np.bool_):
        return value.item() if isinstance(value, np.generic) else value
    remedy = "Give the regressor only numbers, text, lists and other estimators, or wrap it in a class."
    raise InputError("learner", f"its parameter {shorten(repr(value))} cannot be saved as JSON", remedy)


def _decoded(data: Any) -> Any:
    match data:
        case {"__class__": name, "parameters": {"items": _} as parameters}:
            return build(name, _decoded(parameters))
        case {"items": items}:
            # A pipeline's `memory` names a folder to read and write pickles in, which a model file may not.
            return {key: _decoded(one) for key, one in items if not str(key).endswith("memory")}
        case {"list": items}:
            return list(map(_decoded, items))
        case {"tuple": items}:
            return tuple(map(_decoded, items))
        case {"float": text}:
            return float(text)
        case dict() | list():
            raise ValueError("parameters that were not saved by perfcamp")
    return data
