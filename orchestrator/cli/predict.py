"""`perfcamp predict`."""

import os
import warnings
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from perfcamp.inventory.spaces.options import Configuration
from perfcamp.inventory.tables.cells import unguarded, write_cell
from perfcamp.orchestrator.cli.flags import Json, Metric, ModelPath
from perfcamp.orchestrator.cli.printing import print_table
from perfcamp.orchestrator.output import say
from perfcamp.orchestrator.wording import settings

if TYPE_CHECKING:
    from perfcamp.orchestrator.analysis.results import Results


def predict(
    model: ModelPath,
    configurations: Annotated[
        list[str],
        typer.Argument(
            metavar="CONFIGS.csv | NAME=VALUE...",
            help="A table with a column for each option, or one configuration.",
        ),
    ],
    metric: Metric = None,
    as_json: Json = False,
) -> None:
    """Predict the metric of configurations."""
    from perfcamp.orchestrator.analysis.predict import ADDED_COLUMNS, doubts, law_text, predicted_columns
    from perfcamp.orchestrator.analysis.results import Results

    warnings.simplefilter("ignore", UserWarning)  # `doubts` names the values that were never measured.
    results = Results.load(model, with_runs=False)
    name = results.metric(metric)
    columns, asked = _read(configurations, results)
    added = predicted_columns(results, name, asked)
    unit, laws = results.unit(name), results.model_of(name).laws_for(asked, name)
    if len(results.model.learners) > 1 and metric is None:
        say(f"Predicting {name}{unit and f', in {unit}'}. Name another metric with --metric.")
    elif unit:
        say(f"Predicting {name}, in {unit}.")
    for note in results.doubts([name]):
        say(note)
    for warning in doubts(results, name, asked):
        say(f"warning: {warning}")
    for text in dict.fromkeys(law_text(results, name, law) for law in laws):
        say(f"Growth law: {text}")
    shown = {**{name: cells for name, cells in columns.items() if name not in ADDED_COLUMNS}, **added}
    more = {"metric": name, "unit": unit, "growth": list(map(asdict, laws))}
    print_table(list(shown), map(list, zip(*shown.values(), strict=True)), as_json, **more)


def _read(given: list[str], results: "Results") -> tuple[dict[str, list[str]], list[Configuration]]:
    """A table's file, or one configuration as name=value. The columns are to be printed again."""
    from perfcamp.inventory.tables.configurations import read_configurations
    from perfcamp.inventory.tables.formats import read_table
    from perfcamp.inventory.tables.settings import read_pairs
    from perfcamp.orchestrator.analysis.naming import named_configuration

    space = results.model.space
    if len(given) == 1 and ("=" not in given[0] or os.path.isfile(given[0])):
        table = read_table(Path(given[0]), expected=space.options)
        return table.columns, read_configurations(table, space)
    pairs = read_pairs(given, "the configuration", space.options)
    configuration = named_configuration(results, pairs, "the configuration")
    rest = results.shown({name: value for name, value in configuration.items() if name not in pairs})
    if assumed := settings({name: value for name, value in rest.items() if name not in pairs}):
        say(f"Assuming {assumed}")
    return {name: [unguarded(write_cell(value))] for name, value in configuration.items()}, [configuration]
