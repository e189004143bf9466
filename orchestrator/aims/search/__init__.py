"""`mode = "search"`: finding the best configuration, and confirming it."""

from perfcamp.orchestrator.aims.description import Description
from perfcamp.orchestrator.records import State

DESCRIPTION = Description(
    headlines={State.BUDGET: "it reached {limit} before the best was confirmed"},
    shows_error=False,
    progress_plot="search",
    model_caveat="The model comes from a search, so it is good only near the best configurations.",
    starts_from_baseline=True,
)
