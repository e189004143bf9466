"""Learn how fast every configuration of a program is from a few benchmark runs.

>>> import perfcamp
>>> result = perfcamp.run("app.toml")    # or a dictionary, with measure=function
>>> result.best(n=5)

The manual's page on Python lists every name.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

# First, since it notes the user's environment before a numerical library adds variables to it.
import orchestrator.clusters.environment  # noqa: F401
from inventory.errors import InputError

if TYPE_CHECKING:
    from inventory import load_space
    from learners import create
    from orchestrator import Campaign, Job, Status, results
    from orchestrator.api.comparison import ComparisonResult
    from orchestrator.api.measuring import check, clean, compare, run, try_configuration
    from orchestrator.api.reading import (
        import_measurements,
        init,
        learn,
        load,
        load_comparison,
        salvage,
        sample,
        space,
        study,
        systems,
    )
    from orchestrator.api.result import CampaignResult
    from orchestrator.errors import HostError, StoreError

__all__ = [
    "Campaign",
    "CampaignResult",
    "ComparisonResult",
    "HostError",
    "InputError",
    "Job",
    "Status",
    "StoreError",
    "check",
    "clean",
    "compare",
    "create",
    "import_measurements",
    "init",
    "learn",
    "load",
    "load_comparison",
    "load_space",
    "results",
    "run",
    "salvage",
    "sample",
    "space",
    "study",
    "systems",
    "try_configuration",
]

# Imported on first use, so that `python -m perfcamp status` does not wait for pandas.
_MODULES = {
    "orchestrator.api.measuring": ["check", "clean", "compare", "run", "try_configuration"],
    "orchestrator.api.reading": [
        "import_measurements",
        "init",
        "learn",
        "load",
        "load_comparison",
        "salvage",
        "sample",
        "space",
        "study",
        "systems",
    ],
    "orchestrator.api.result": ["CampaignResult"],
    "orchestrator.api.comparison": ["ComparisonResult"],
    "orchestrator": ["Campaign", "Job", "Status", "results"],
    "orchestrator.errors": ["HostError", "StoreError"],
    "inventory": ["load_space"],
    "learners": ["create"],
}

if not TYPE_CHECKING:  # so that a type checker still knows a misspelt name

    def __getattr__(name: str) -> Any:
        for module in (module for module, names in _MODULES.items() if name in names):
            return getattr(import_module(module), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
