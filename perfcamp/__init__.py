"""Learn how fast every configuration of a program is from a few benchmark runs.

>>> import perfcamp
>>> result = perfcamp.run("app.toml")    # or a dictionary, with measure=function
>>> result.best(n=5)

The manual's page on Python lists every name.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from perfcamp.inventory.errors import InputError

# First, since it notes the user's environment before a numerical library adds variables to it.
from perfcamp.orchestrator.clusters import environment as _environment  # noqa: F401

if TYPE_CHECKING:
    from perfcamp.inventory.campaigns.definition import load_space
    from perfcamp.learners.models import create
    from perfcamp.orchestrator.api.comparison import ComparisonResult, HistoryResult
    from perfcamp.orchestrator.api.measuring import check, clean, compare, history, run, try_configuration
    from perfcamp.orchestrator.api.reading import (
        import_measurements,
        init,
        learn,
        load,
        load_comparison,
        load_history,
        salvage,
        sample,
        space,
        study,
        systems,
    )
    from perfcamp.orchestrator.api.result import CampaignResult
    from perfcamp.orchestrator.campaign import Campaign
    from perfcamp.orchestrator.errors import HostError, StoreError
    from perfcamp.orchestrator.records import Job
    from perfcamp.orchestrator.status import Status
    from perfcamp.orchestrator.store.export import results

__all__ = [
    "Campaign",
    "CampaignResult",
    "ComparisonResult",
    "HistoryResult",
    "HostError",
    "InputError",
    "Job",
    "Status",
    "StoreError",
    "check",
    "clean",
    "compare",
    "create",
    "history",
    "import_measurements",
    "init",
    "learn",
    "load",
    "load_comparison",
    "load_history",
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
    "perfcamp.orchestrator.api.measuring": [
        "check",
        "clean",
        "compare",
        "history",
        "run",
        "try_configuration",
    ],
    "perfcamp.orchestrator.api.reading": [
        "import_measurements",
        "init",
        "learn",
        "load",
        "load_comparison",
        "load_history",
        "salvage",
        "sample",
        "space",
        "study",
        "systems",
    ],
    "perfcamp.orchestrator.api.result": ["CampaignResult"],
    "perfcamp.orchestrator.api.comparison": ["ComparisonResult", "HistoryResult"],
    "perfcamp.orchestrator.campaign": ["Campaign"],
    "perfcamp.orchestrator.records": ["Job"],
    "perfcamp.orchestrator.status": ["Status"],
    "perfcamp.orchestrator.store.export": ["results"],
    "perfcamp.orchestrator.errors": ["HostError", "StoreError"],
    "perfcamp.inventory.campaigns.definition": ["load_space"],
    "perfcamp.learners.models": ["create"],
}

if not TYPE_CHECKING:  # so that a type checker still knows a misspelt name

    def __getattr__(name: str) -> Any:
        for module in (module for module, names in _MODULES.items() if name in names):
            return getattr(import_module(module), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
