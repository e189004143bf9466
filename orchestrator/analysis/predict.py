"""Predictions for given configurations, and the reasons to doubt them."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from inventory.errors import listing
from inventory.spaces.options import Configuration
from inventory.tables.cells import write_cell
from orchestrator.analysis.results import Results
from orchestrator.model import Model
from orchestrator.wording import counted


def model_for(path: Path, metric: str | None) -> Model:
    """The model of a folder or file. A metric that was only recorded is learned now."""
    model = Model.load(path)
    if metric is None or metric in model.learners:
        return model
    results = Results.load(path, with_runs=False)
    return replace(results.model_of(results.metric(metric)), failing=model.failing)


def doubts(model: Model, configurations: list[Configuration]) -> list[str]:
    return [*_unmeasured(model, configurations), *_failing(model, configurations)]


def _unmeasured(model: Model, configurations: list[Configuration]) -> Iterator[str]:
    """Values of which the model can know nothing."""
    for option, column in zip(model.space.options.values(), zip(*model.measured, strict=True), strict=True):
        measured = set(column) - {None}
        unseen = {one[option.name] for one in configurations} - measured - {None}
        if option.kind == "number" and measured:
            low, high = min(measured), max(measured)
            unseen = {value for value in unseen if not low <= value <= high}
        if unseen:
            values = listing(sorted(map(write_cell, unseen)))
            yield f"{option.name} = {values} lies outside what was measured, so the prediction is a guess."


def _failing(model: Model, configurations: list[Configuration]) -> Iterator[str]:
    regions = Counter(filter(None, map(model.failing.holding, configurations if model.failing.texts else ())))
    for text, rows in regions.items():
        yield f"{counted(rows, 'row')} will probably fail, as all did that were tried where {text}."
