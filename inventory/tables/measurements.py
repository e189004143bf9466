"""A table of measurements: its rows are a space, and its metric columns are their results."""

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from inventory.errors import InputError, known, listing, shorten
from inventory.spaces.expressions import Condition
from inventory.spaces.options import Option
from inventory.spaces.space import Key, Space
from inventory.tables.cells import has_no_value
from inventory.tables.columns import metric_columns
from inventory.tables.configurations import read_values
from inventory.tables.formats import read_rows
from inventory.tables.inference import infer_options, near_twins
from inventory.tables.table import Table, plain_name


@dataclass(frozen=True)
class Measurements:
    """A table of measurements, read as a space and the metrics of each configuration.

    Repeated rows give their median. A configuration with no complete row is among the failures.
    """

    path: Path
    space: Space
    metrics: list[str]
    values: dict[Key, dict[str, float]]
    failures: dict[Key, str]  # its status
    notes: list[str] = field(default_factory=list)  # on what may have been misread


def read_measurements(
    path: Path,
    metrics: Sequence[str] = (),
    options: Sequence[Option] = (),
    constraints: Sequence[Condition] = (),
    where: Mapping[str, str] | None = None,
    as_options: Sequence[str] = (),
) -> Measurements:
    """Options are inferred unless given. Rows outside them, the constraints or `where` are left out.

    `as_options` are columns that are options, whatever they look like.
    """
    table = read_rows(path, where or {})
    for name in as_options:
        known(name, list(map(plain_name, table.columns)), "--option")
    columns, unread = metric_columns(table, metrics, {*as_options, *(option.name for option in options)})
    space = Space(options or infer_options(table, [*columns.values(), *unread]), constraints)
    results = _results(table, columns)
    rows: dict[Key, list[dict[str, float]]] = {}
    failures: dict[Key, str] = {}
    for row, values in enumerate(read_values(table, space.options.values())):
        configuration = space.deactivate(values)
        key = space.canonical(configuration)
        if not space.holds(configuration) or set(key) == {None}:
            continue
        status = table.status(row)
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
    space = Space(space.options.values(), constraints, list(rows))
    notes = [_on_unread(unread)] if unread and not options else []
    notes += near_twins(space)
    return Measurements(path, space, list(columns), medians, failures, notes)


def _on_unread(columns: list[str]) -> str:
    return (
        f"These columns look like results or labels, and are left out: {listing(columns)}. If one is an "
        f"option, name it with --option, or put $ before its name."
    )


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
