"""Bringing a saved model up to the present format."""

from typing import Any


def upgraded(data: dict[str, Any]) -> dict[str, Any]:
    if data["version"] == 1:
        data["failing"] = []
        for metric in data["metrics"].values():
            if metric["learner"] == "gp":
                _as_committees(metric["state"])
    return data


def _as_committees(state: dict[str, Any]) -> None:
    """Format 1 has one process for each leaf, and one scale for all."""
    state["logarithmic"], origin, spread = state.pop("warp")
    warp = {"power": 0, "origin": origin, "centre": 0, "spread": spread, "low": 0, "high": 0}
    state["committees"] = [[{"warp": warp, "process": one, "error": 1}] for one in state.pop("processes")]
    state |= {"cliff": None, "blunders": 0, "scales": ["rank"] * len(state["knots"])}
