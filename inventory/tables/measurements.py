"""A table of measurements: its rows are a space, and its metric columns are their results."""

import statistics
import unicodedata
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from inventory.errors import InputError, known, listing, shorten, suggest
from inventory.names import BUILT_IN_METRICS, UNCOUNTED, is_reserved
from inventory.spaces.expressions import Condition
from inventory.spaces.options import Option
from inventory.spaces.space import Key, Space
from inventory.tables import roles
from inventory.tables.cells import has_no_value, read_number, read_switch
from inventory.tables.configurations import read_values
from inventory.tables.formats import read_rows
from inventory.tables.table import Table, plain_name


@dataclass(frozen=True)
class Measurements:
    """Repeated rows give their median. A configuration with no complete row is among the failures."""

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
    declared = {*as_options, *(option.name for option in options)}
    measured, labels = _unmarked(table, {*declared, *metrics})
    columns = _metric_columns(table, metrics, measured, labels, declared)
    unread = [] if options else [one for one in (*measured, *labels) if one not in columns.values()]
    space = Space(options or _infer_options(table, [*columns.values(), *unread]), constraints)
    results = _results(table, columns)
    statuses = table.columns.get("status")
    purposes = table.columns.get("purpose")
    rows: dict[Key, list[dict[str, float]]] = {}
    failures: dict[Key, str] = {}
    for row, values in enumerate(read_values(table, space.options.values())):
        configuration = space.deactivate(values)
        key = space.canonical(configuration)
        if not space.holds(configuration) or set(key) == {None} or (purposes and purposes[row] in UNCOUNTED):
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
    notes = [
        f"These columns look like results or labels, and are left out: {listing(unread)}. If one is an "
        f"option, name it with --option, or put $ before its name."
    ]
    space = Space(space.options.values(), constraints, list(rows))
    notes = [*(notes if unread else []), *_near_twins(space)]
    return Measurements(path, space, list(columns), medians, failures, notes)


def _unmarked(table: Table, taken: Collection[str]) -> tuple[list[str], list[str]]:
    """The results and the labels among the other columns. A table that marks its metrics has none."""
    if _marked(table):
        return [], []
    columns = [one for one in table.columns if not is_reserved(one)]
    labels = [one for one in roles.labels(table, columns) if one not in taken]
    results = roles.results(table, [one for one in columns if one not in labels])
    return [one for one in results if one not in taken and not one.startswith("$")], labels


def _marked(table: Table) -> list[str]:
    """The metrics that are marked, or those of an export."""
    columns = [one for one in table.columns if not is_reserved(one)]
    if "status" in table.columns and all(name in columns for name in BUILT_IN_METRICS):
        return columns[columns.index(BUILT_IN_METRICS[0]) :]
    return [one for one in columns if one.startswith(("$<", "<$"))]


def _metric_columns(
    table: Table, wanted: Sequence[str], results: list[str], labels: list[str], options: Collection[str]
) -> dict[str, str]:
    """Each metric's column: those named, those marked, the one that looks like a result, or else the last."""
    columns = {plain_name(column): column for column in table.columns if not is_reserved(column)}
    for name in wanted:
        if plain_name(name) not in columns:
            raise InputError(table.path, f"has no column for the metric '{name}'", suggest(name, columns))
    names, marked = [name for name in columns if name not in labels], list(map(plain_name, _marked(table)))
    remedy = "Name the metric, with --metric or under [learn]."
    unclear = results if marked[:1] == ["time"] else results or marked
    if not wanted and len(unclear) > 1:
        raise InputError(
            table.path, f"has several columns that could be the metric: {listing(unclear)}", remedy
        )
    found = [name for name in (*map(plain_name, wanted), *marked) if name not in options] or results
    if not found:
        found = names[-1:]
        if found and all(read_switch(cell) is not None for cell in table.columns[columns[found[0]]]):
            why = f"its last column, '{found[0]}', looks like a switch and not like the metric"
            raise InputError(table.path, why, remedy)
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


def _infer_options(table: Table, others: list[str]) -> list[Option]:
    columns = [one for one in table.columns if one not in others and not is_reserved(one)]
    if not columns:
        remedy = "Give a column an option, and the metric last. --option names one that looks like a result."
        raise InputError(table.path, "has no option columns", remedy)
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


def _near_twins(space: Space) -> Iterator[str]:
    """They may be one value typed in two ways, or two flags such as -o and -O."""
    for option in (one for one in space.options.values() if one.kind == "choice"):
        spellings: dict[str, str] = {}
        for value in map(str, option.values):
            if (
                other := spellings.setdefault(unicodedata.normalize("NFKC", value).casefold(), value)
            ) != value:
                yield (
                    f"'{other}' and '{value}' are read as two values of '{option.name}'. If they are one, "
                    f"spell it one way."
                )
                break
