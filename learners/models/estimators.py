"""scikit-learn estimators by name, and their parameters as JSON data."""

from collections.abc import Collection, Iterator
from importlib import import_module
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from perfcamp.inventory.errors import InputError, shorten

_CLASS = "__class__"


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
        if package != "sklearn" and package not in trusted:
            yield package
    if isinstance(data, dict | list):
        for part in data.values() if isinstance(data, dict) else data:
            yield from untrusted(part, trusted)


def encoded(value: Any) -> Any:
    if isinstance(value, BaseEstimator):
        name = f"{type(value).__module__}.{type(value).__qualname__}"
        return {_CLASS: name, "parameters": encoded(value.get_params(deep=False))}
    if isinstance(value, dict):
        return {"items": [[key, encoded(item)] for key, item in value.items()]}
    if isinstance(value, list | tuple):
        return {"list" if isinstance(value, list) else "tuple": list(map(encoded, value))}
    if isinstance(value, float) and not np.isfinite(value):
        return {"float": str(value)}
    if value is None or isinstance(value, str | int | float | np.number | np.bool_):
        return value.item() if isinstance(value, np.generic) else value
    remedy = "Give the regressor only numbers, text, lists and other estimators, or wrap it in a class."
    raise InputError("learner", f"its parameter {shorten(repr(value))} cannot be saved as JSON", remedy)


def decoded(data: Any) -> Any:
    match data:
        case {"__class__": name, "parameters": {"items": _} as parameters}:
            return build(name, decoded(parameters))
        case {"items": items}:
            # A pipeline's `memory` names a folder to read and write pickles in, which a model file may not.
            return {key: decoded(item) for key, item in items if not str(key).endswith("memory")}
        case {"list": items}:
            return list(map(decoded, items))
        case {"tuple": items}:
            return tuple(map(decoded, items))
        case {"float": text}:
            return float(text)
        case dict() | list():
            raise ValueError("parameters that were not saved by perfcamp")
    return data
