"""Reading measurements that were made elsewhere, for a space that is already known."""

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from perfcamp.inventory.errors import InputError, listing, shorten
from perfcamp.inventory.names import is_reserved
from perfcamp.inventory.spaces.options import Configuration
from perfcamp.inventory.spaces.space import Key, Space
from perfcamp.inventory.tables.cells import write_cell
from perfcamp.inventory.tables.configurations import column_of, read_values
from perfcamp.inventory.tables.failures import status_column, statuses
from perfcamp.inventory.tables.formats import read_rows
from perfcamp.inventory.tables.table import Table


@dataclass
class ImportedTable:
    """The rows of a table that fit a campaign's space, and the reason for each that does not."""

    values: dict[Key, dict[str, float]] = field(default_factory=dict)  # repeated rows give their median
    rejected: list[tuple[int, str]] = field(default_factory=list)  # a line, and why
    notices: list[str] = field(default_factory=list)
    unit: str = "line"  # what the lines count


def read_imports(
    source: Path | Table,
    space: Space,
    metrics: Sequence[str],
    column: str | None,
    inputs: Mapping[str, Sequence[str]],
    units: Mapping[str, str],
) -> ImportedTable:
    """`column` holds the first metric, if that has another name in the table.

    A metric that has `inputs` and no column is left out, and those are read in its place. Cells that have a
    unit are converted to the metric's in `units`.
    """
    table = read_rows(source, {})
    own = {table.name(header).casefold() for header in table.columns}
    if column:
        own.add(metrics[0].casefold())
    wanted = ([name] if name.casefold() in own else inputs.get(name, [name]) for name in metrics)
    metrics = list(dict.fromkeys(name for some in wanted for name in some))
    found = ImportedTable(notices=list(table.notes), unit=table.unit)
    configurations = read_values(table, space.options.values(), strict=False)
    taken = {column_of(table, option) for option in space.options.values()}
    outcome = status_column(table, [header for header in table.columns if header not in taken])
    columns = _metric_columns(table, {*taken, outcome}, metrics, column, found.notices)
    numbers = {metric: table.quantities(name, units.get(metric, ""))[0] for metric, name in columns.items()}
    runs: dict[Key, list[int]] = {}
    for row, (values, status) in enumerate(zip(configurations, statuses(table, outcome), strict=True)):
        missing = [name for metric, name in columns.items() if numbers[metric][row] is None]
        if problem := _problem(space, values, status, missing):
            found.rejected.append((table.lines[row], problem))
        else:
            runs.setdefault(space.canonical(space.deactivate(values)), []).append(row)
    for key, rows in runs.items():
        found.values[key] = {
            metric: float(statistics.median(cells[row] or 0 for row in rows))
            for metric, cells in numbers.items()
        }
    return found


def _problem(space: Space, values: Configuration, status: str, missing: list[str]) -> str | None:
    """Why a row is rejected, if it is. `missing` are the metrics' columns in which it has no number."""
    if status != "ok":
        return f"its status is '{shorten(status)}'"
    for name, value in values.items():
        if isinstance(value, str) and space.options[name].kind != "choice":
            return f"'{shorten(value)}' is not a value of '{name}'"
    configuration = space.deactivate(values)
    if option := space.invalid_option(configuration):
        if (value := configuration[option]) is None:
            return f"'{option}' has no value"
        return f"'{shorten(write_cell(value))}' is not a value of '{option}'"
    if broken := space.broken(configuration):
        return f'it breaks the constraint "{shorten(broken.text)}"'
    return f"'{missing[0]}' holds no number" if missing else None


def _metric_columns(
    table: Table, taken: set[str | None], metrics: Sequence[str], named: str | None, notices: list[str]
) -> dict[str, str]:
    spare = {
        table.name(header).casefold(): header
        for header in table.columns
        if header not in taken and not is_reserved(header)
    }
    columns = {}
    for metric in metrics:
        name = named if named and metric == metrics[0] else metric
        name = table.name(table.column(name) or name)
        if name.casefold() in spare:
            columns[metric] = spare.pop(name.casefold())
        elif len(spare) == 1 == len(metrics) and not named:
            columns[metric] = spare.popitem()[1]
            notices.append(f"Reading '{metric}' from the column '{columns[metric]}'.")
        else:
            remedy = (
                f"Name its column with --metric: {listing(spare.values())}." if spare else "Add the column."
            )
            raise InputError(table.path, f"has no column '{name}' for the metric '{metric}'", remedy)
    if spare:
        notices.append(f"These columns are not read: {listing(spare.values())}.")
    return columns
