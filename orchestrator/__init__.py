"""The campaign loop, dispatch, the store, and the command line."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from inventory.errors import InputError

if TYPE_CHECKING:
    from orchestrator.campaign.campaign import Campaign
    from orchestrator.records import Job
    from orchestrator.status import Status
    from orchestrator.store.export import results

__all__ = ["Campaign", "InputError", "Job", "Status", "results"]

# Imported on first use, so that `perfcamp status` does not wait for what only a campaign needs.
_MODULES = {"Campaign": "campaign.campaign", "Job": "records", "Status": "status", "results": "store.export"}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
