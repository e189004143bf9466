"""A table of measurements: its rows are a space, and its metric columns are their results."""

import re
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from inventory.errors import InputError, shorten, suggest
from inventory.names import BUILT_IN_METRICS, is_reserved
from inventory.spaces.expressions import Condition
from inventory.spaces.options import Option
from inventory.spaces.space import Key, Space
from inventory.tables.cells import has_no_value, read_number, read_switch
from inventory.tables.configurations import read_values
from inventory.tables.conqueror import read_results
from inventory.tables.table import MAX_MEGABYTES, Table, parse_table
from inventory.text import read_text


@dataclass(frozen=True)
class Measurements:
    """Repeated rows give their median. A configuration with no complete row is among the failures."""

    path: Path
    space: Space
    metrics: list[str]
    values: dict[Key, dict[str, float]]
    failures: dict[Key, str]  # its status


def read_measurements(
    path: Path,
    metrics: Sequence[str] = (),
    options: Sequence[Option] = (),
    constraints: Sequence[Condition] = (),
) -> Measurements:
    """Options are inferred unless given. Rows outside them or the constraints are left out."""
    table = read_any_table(path)
    columns = _metric_columns(table, metrics, {option.name for option in options})
    space = Space(options or _infer_options(table, list(columns.values())), constraints)
    results = _results(table, columns)
    statuses = table.columns.get("status")
    purposes = table.columns.get("purpose")
    rows: dict[Key, list[dict[str, float]]] = {}
    failures: dict[Key, str] = {}
    for row, values in enumerate(read_values(table, space.options.values())):
        configuration = space.deactivate(values)
        key = space.canonical(configuration)
        if not space.holds(configuration) or set(key) == {None} or (purposes and purposes[row] != "measure"):
            continue
        status = statuses[row].lower() if statuses else "ok"
        complete = rows.setdefault(key, [])
        if status == "ok" and (result := results[row]):
            complete.append(result)
        else:
            failures[key] = status if status not in ("ok", "") else "failed"
    if not rows:
        raise InputError(path, "has no row that fits the options and constraints", "Loosen or remove them.")
    medians = {
        key: {name: statistics.median(one[name] for one in found) for name in columns}
        for key, found in rows.items()
        if found
    }
    failures = {key: status for key, status in failures.items() if key not in medians}
    return Measurements(
        path, Space(space.options.values(), constraints, list(rows)), list(columns), medians, failures
    )


def read_any_table(path: Path) -> Table:
    text = read_text(path, MAX_MEGABYTES)
    table = read_results(path, text) if re.match(r"\s*<[?!\w]", text) else parse_table(path, text)
    if not table.lines:
        raise InputError(path, "has a header and no rows", "Add a row for each measured configuration.")
    return table


def plain_name(column: str) -> str:
    return column.removeprefix("<$").removeprefix("$<").removeprefix("$")


def _metric_columns(table: Table, wanted: Sequence[str], options: set[str]) -> dict[str, str]:
    """Each metric's column: those named, those marked, those of an export, or else the last."""
    columns = {plain_name(column): column for column in table.columns if not is_reserved(column)}
    for name in wanted:
        if plain_name(name) not in columns:
            raise InputError(table.path, f"has no column for the metric '{name}'", suggest(name, columns))
    names = list(columns)
    marked = [name for name, column in columns.items() if column.startswith(("$<", "<$"))]
    if "status" in table.columns and all(name in columns for name in BUILT_IN_METRICS):
        marked += names[names.index(BUILT_IN_METRICS[0]) :]
    found = [name for name in (*map(plain_name, wanted), *marked) if name not in options]
    if not found:
        found = names[-1:]
        if found and all(read_switch(cell) is not None for cell in table.columns[columns[found[0]]]):
            why = f"its last column, '{found[0]}', looks like a switch and not like the metric"
            raise InputError(table.path, why, "Name the metric, with --metric or under [learn].")
    if not set(names) - set(found):
        raise InputError(table.path, "has no option columns", "Give a column an option, and the metric last.")
    return {name: columns[name] for name in found}


def _results(table: Table, columns: dict[str, str]) -> list[dict[str, float] | None]:
    numbers = {name: table.numbers(column) for name, column in columns.items()}
    results: list[dict[str, float] | None] = []
    for row in range(len(table.lines)):
        result = {}
        for name, column in columns.items():
            if (number := numbers[name][row]) is not None:
                result[name] = float(number)
            elif not has_no_value(cell := table.columns[column][row]):
                remedy = (
                    "Write a plain number, or leave it empty if the run failed. Is this column the metric?"
                )
                raise InputError(table.where(row, column), f"'{shorten(cell)}' is not a number", remedy)
        results.append(result if len(result) == len(columns) else None)
    return results


def _infer_options(table: Table, metric_columns: list[str]) -> list[Option]:
    columns = [one for one in table.columns if one not in metric_columns and not is_reserved(one)]
    return [_infer_option(table, column) for column in columns]


def _infer_option(table: Table, column: str) -> Option:
    name, cells = plain_name(column), set(table.columns[column])
    filled = {cell for cell in cells if cell}
    # Words such as "none" are values of a choice, while NA among numbers is a gap.
    stated = {cell for cell in cells if not has_no_value(cell) or cell.lower() == "none"}
    gaps = stated != cells
    if all(read_number(cell, ".") is not None or read_number(cell, ",") is not None for cell in stated):
        numbers = {number for number in table.numbers(column) if number is not None}
        if not numbers <= {0, 1}:
            whole = all(number == int(number) for number in numbers)
            return Option(name, "number", tuple(sorted(map(int if whole else float, numbers))), gaps=gaps)
    if all(read_switch(cell) is not None for cell in stated):
        return Option(name, "switch", (False, True), gaps=gaps)
    return Option(name, "choice", tuple(sorted(filled)), gaps=filled != cells)
