"""`perfcamp predict`."""

import os
import warnings
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from inventory.errors import listing
from inventory.spaces.options import Configuration
from inventory.spaces.space import Space
from inventory.tables.cells import unguarded, write_cell
from inventory.tables.configurations import read_configurations
from inventory.tables.formats import read_table
from inventory.tables.settings import read_pairs, read_settings
from learners.models.features import UnseenLevelWarning
from orchestrator.answers.knowledge import Knowledge
from orchestrator.cli.printing import print_table, say
from orchestrator.model import Model
from orchestrator.wording import counted, settings

_ADDED = ["predicted", "predicted_low", "predicted_high"]


def print_predictions(model_path: Path, given: list[str], metric: str | None, as_json: bool) -> None:
    warnings.simplefilter("ignore", UnseenLevelWarning)  # said below, for every kind of option
    model = Model.load(model_path)
    if metric is not None and metric not in model.learners:
        knowledge = Knowledge.load(model_path)
        model = replace(knowledge.model_of(knowledge.metric(metric)), failing=model.failing)
    columns, configurations = _read(given, model.space)
    predicted = model.predict_with_intervals(configurations, metric)
    if len(model.learners) > 1 and metric is None:
        say(f"Predicting {next(iter(model.learners))}. Name another metric with --metric.")
    for warning in (*_unmeasured(model, configurations), *_failing(model, configurations)):
        say(f"warning: {warning}")
    kept = {name: cells for name, cells in columns.items() if name not in _ADDED}
    rows = ([*row, *figures] for *row, figures in zip(*kept.values(), predicted, strict=True))
    print_table([*kept, *_ADDED], rows, as_json)


def _read(given: list[str], space: Space) -> tuple[dict[str, list[str]], list[Configuration]]:
    """A table's file, or one configuration as name=value. The columns are to be printed again."""
    if len(given) == 1 and ("=" not in given[0] or os.path.isfile(given[0])):
        table = read_table(Path(given[0]), expected=space.options)
        return table.columns, read_configurations(table, space)
    pairs = read_pairs(given, "the configuration")
    configuration = read_settings(pairs, space, "the configuration")
    if assumed := settings({name: value for name, value in configuration.items() if name not in pairs}):
        say(f"Assuming {assumed}")
    return {name: [unguarded(write_cell(value))] for name, value in configuration.items()}, [configuration]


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
