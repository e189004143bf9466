"""The mathematics: sampling, models, validation and stop rules."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from learners.models import create
    from learners.sampling.plan import sample

__all__ = ["create", "sample"]

# Imported on first use, so that `perfcamp status` does not wait for NumPy.
_MODULES = {"create": "models", "sample": "sampling.plan"}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
