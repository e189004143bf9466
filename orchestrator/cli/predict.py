"""`perfcamp predict`."""

import warnings
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from inventory.errors import listing
from inventory.spaces.options import Configuration
from inventory.tables.cells import write_cell
from inventory.tables.configurations import read_configurations
from inventory.tables.table import read_table
from learners.models.features import UnseenLevelWarning
from orchestrator.cli.printing import print_table, say
from orchestrator.cli.wording import counted
from orchestrator.model import Model

_ADDED = ["predicted", "predicted_low", "predicted_high"]


def print_predictions(model_path: Path, table_path: Path, metric: str | None, as_json: bool) -> None:
    warnings.simplefilter("ignore", UnseenLevelWarning)  # said below, for every kind of option
    model = Model.load(model_path)
    table = read_table(table_path, expected=model.space.options)
    configurations = read_configurations(table, model.space)
    predicted = model.predict(configurations, metric).tolist()
    for warning in (*_unmeasured(model, configurations), *_failing(model, configurations)):
        say(f"warning: {warning}")
    kept = {name: cells for name, cells in table.columns.items() if name not in _ADDED}
    intervals = model.intervals(configurations, metric)
    rows = ([*row, *ends] for *row, ends in zip(*kept.values(), predicted, intervals, strict=True))
    print_table([*kept, *_ADDED], rows, as_json)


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
