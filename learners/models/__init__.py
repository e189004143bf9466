"""The learners, by name. Each is imported when it is first asked for, since that takes a second."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from perfcamp.inventory.errors import InputError, known, suggest

if TYPE_CHECKING:
    from perfcamp.learners.models.learner import Learner

_CLASSES = {
    "auto": "gaussian.learner.Blend",
    "decart": "decart.Decart",
    "cart": "decart.Cart",
    "influence": "influence.Influence",
    "gp": "gaussian.learner.GaussianProcess",
    "blend": "gaussian.learner.Blend",
}
NAMES = tuple(_CLASSES)
# A saved model may hold these too, but a user cannot ask for them by name.
_INTERNAL_CLASSES = {
    "own": "custom.CustomLearner",
    "separate": "gaussian.separate.SeparateBlends",
    "transfer": "transfer.learner.Transfer",
    "workloads": "gaussian.workloads.WorkloadBlend",
}


def check_name(name: str, where: str) -> None:
    """A name with a dot is that of a user's own class."""
    if name not in NAMES and "." not in name:
        raise InputError(where, f"no learner is called '{name}'", suggest(name, NAMES))


def create(name: Any = "auto", **parameters: Any) -> "Learner":
    """A scikit-learn regressor. Keywords, such as `seed`, set its parameters.

    `name` may also be a regressor of one's own, or the dotted name of its class.
    """
    if not isinstance(name, str) or "." in name:
        return _custom(name, parameters)
    check_name(name, "learner")
    return _named(name, parameters)


def from_data(data: dict[str, Any]) -> "Learner":
    """The fitted learner that `Learner.to_data` saved."""
    if data["learner"] not in _INTERNAL_CLASSES:
        known(data["learner"], NAMES, "learner")
    return _named(data["learner"], data["parameters"]).load(data)


def _named(name: str, parameters: dict[str, Any]) -> "Learner":
    module, _, kind = (_CLASSES | _INTERNAL_CLASSES)[name].rpartition(".")
    learner: Learner = _set(getattr(import_module(f"{__name__}.{module}"), kind)(), parameters, name)
    return learner


def _custom(regressor: Any, parameters: dict[str, Any]) -> "Learner":
    from sklearn.base import clone

    from perfcamp.learners.models.custom import CustomLearner
    from perfcamp.learners.models.estimators import build
    from perfcamp.learners.models.learner import Learner

    if isinstance(regressor, type):
        raise InputError("learner", "is a class", f"Give an instance: {regressor.__name__}().")
    if isinstance(regressor, Learner):
        return _set(clone(regressor), parameters, regressor.name)  # type: ignore[no-any-return]
    ours = {key: parameters.pop(key) for key in ("seed", "validate") if key in parameters}
    made = build(regressor, parameters) if isinstance(regressor, str) else regressor
    if not all(hasattr(made, method) for method in ("fit", "predict", "get_params")):
        raise InputError(
            "learner",
            f"{made!r} is not a scikit-learn regressor",
            "Give an estimator that has fit, predict and get_params.",
        )
    return CustomLearner(_set(clone(made), parameters, type(made).__name__), **ours)


def _set(estimator: Any, parameters: dict[str, Any], name: str) -> Any:
    accepted = estimator.get_params()
    for key in parameters:
        if key not in accepted:
            raise InputError(name, f"has no parameter '{key}'", suggest(key, accepted))
    return estimator.set_params(**parameters)
