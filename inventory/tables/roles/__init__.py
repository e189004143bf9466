"""Deciding what each column of a table of measurements is: an option, a result, or neither.

A result or a row number that is taken for an option makes a model look far better than it is. So the first
of these that knows decides: the user, the file (its tool's format or marks in its header), the signs of
bookkeeping in `labels`, and the weighed clues in `results`. If none does, the user is asked.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from perfcamp.inventory.errors import InputError, listing, suggest
from perfcamp.inventory.names import is_reserved
from perfcamp.inventory.tables.cells import read_switch
from perfcamp.inventory.tables.failures import status_column
from perfcamp.inventory.tables.roles.labels import label_reading
from perfcamp.inventory.tables.roles.profile import Profile
from perfcamp.inventory.tables.roles.results import weigh
from perfcamp.inventory.tables.table import FURTHER_RESULT, Reading, Role, Table

_GOAL_SUFFIX = re.compile(r".*[^-+\s]\s*([-+])")
_NAME_THE_METRIC = "Name the metric, with --metric or under [learn]."


@dataclass(frozen=True)
class Columns:
    """What a table's columns are taken for."""

    options: list[str]
    metrics: list[str]  # those that were named come first
    neither: dict[str, str]  # with the reason
    status: str | None
    goals: dict[str, str]  # "min" or "max", for the metrics of which the tool or a mark says it


def assign_roles(
    table: Table,
    as_metrics: Sequence[str],
    as_options: Sequence[str],
    ignored: Sequence[str],
    has_all_options: bool,
) -> Columns:
    """The user has named the roles of some columns. With `has_all_options`, no other column is an option."""
    named = [_find(table, name, "the metric") for name in as_metrics]
    readings = _stated(table) | dict.fromkeys(named, Reading(Role.METRIC))
    readings |= {_find(table, name, "the option"): Reading(Role.OPTION) for name in as_options}
    for name in ignored:
        readings[_find(table, name, "--ignore")] = Reading(Role.LABEL, "as you said")
    if clash := [column for column in named if readings[column].role != Role.METRIC]:
        raise InputError(
            table.path, f"'{clash[0]}' is named as a metric, and as something else", "Name it once."
        )
    if status := status_column(table, [column for column in table.columns if column not in readings]):
        readings[status] = Reading(Role.LABEL, "it says which runs failed")
    for column in filter(is_reserved, table.columns):
        readings.setdefault(column, Reading(Role.LABEL, "perfcamp keeps this name for details of a run"))
    if not (has_all_options and named):
        readings |= _inferred(table, readings, may_ask=not has_all_options)
    readings = dict.fromkeys(table.columns, FURTHER_RESULT) | readings
    roles = {column: reading.role for column, reading in readings.items()}
    metrics = _metrics(table, named, roles)
    options = [column for column, role in roles.items() if role == Role.OPTION and column not in metrics]
    neither = {column: readings[column].why for column in roles if column not in (*options, *metrics)}
    goals = {column: "max" if mark == "+" else "min" for column in metrics if (mark := _goal_mark(column))}
    return Columns(options, metrics, neither, status, dict.fromkeys(table.maximized(table), "max") | goals)


def _find(table: Table, name: str, what: str) -> str:
    if why := table.withheld.get(name):
        raise InputError(table.path, f"has no usable '{name}': {why}", "Learn another metric.")
    if (column := table.column(name)) is None:
        remedy = suggest(name, map(table.name, table.columns))
        raise InputError(table.path, f"has no column for {what} '{name}'", remedy)
    return column


def _stated(table: Table) -> dict[str, Reading]:
    readings = {}
    for column, cells in table.columns.items():
        if reading := table.stated.get(column):
            if reading.role == Role.CONTEXT:
                is_same = len(set(cells)) == 1
                reading = Reading(Role.LABEL, "the same in every row") if is_same else Reading(Role.OPTION)
            readings[column] = reading
        elif column.startswith(("$<", "<$")):
            readings[column] = Reading(Role.METRIC)
        elif column.startswith("$"):
            readings[column] = Reading(Role.OPTION)
        elif _goal_mark(column) and Profile(table, column).is_quantity:
            readings[column] = FURTHER_RESULT
    return readings


def _goal_mark(column: str) -> str | None:
    """`Throughput+` is a result to maximize, and `Latency-` one to minimize."""
    return found[1] if (found := _GOAL_SUFFIX.fullmatch(column)) else None


def _inferred(table: Table, known: Mapping[str, Reading], may_ask: bool) -> dict[str, Reading]:
    profiles = {
        column: Profile(table, column)
        for column in table.columns
        if column not in known or known[column].role != Role.LABEL
    }
    if profiles.keys() <= known.keys():
        return {}
    roles = {column: reading.role for column, reading in known.items()}
    possible = [profile for name, profile in profiles.items() if roles.get(name, Role.OPTION) == Role.OPTION]
    found: dict[str, Reading | None] = {}
    for column in (name for name in profiles if name not in known):
        others = [other for other in possible if other.column != column]
        is_label, reading = label_reading(profiles[column], others)
        if is_label:
            found[column] = reading
    roles |= {name: Role.RESULT for name, reading in found.items() if reading and reading.role == Role.RESULT}
    found |= weigh(
        [profile for name, profile in profiles.items() if name in roles or name not in found], roles
    )
    if (unclear := [column for column, reading in found.items() if reading is None]) and may_ask:
        name = table.name(unclear[0])
        raise InputError(
            table.path,
            f"does not show which of these columns are options: {listing(map(table.name, unclear))}",
            f"Give each column a role: --option {name}, --metric {name} or --ignore {name}. "
            f'In a campaign file: columns = {{ "{name}" = "option" }} under [system], or "ignore".',
        )
    return {column: reading or FURTHER_RESULT for column, reading in found.items()}


def _metrics(table: Table, named: list[str], roles: Mapping[str, Role]) -> list[str]:
    """The columns named or marked as metrics, or else the only result, or else the last column."""
    marked = [column for column, role in roles.items() if role == Role.METRIC]
    if named:
        return list(dict.fromkeys([*named, *marked]))
    results = [column for column, role in roles.items() if role == Role.RESULT]
    if len(candidates := marked or results) > 1 and not (marked and table.name(marked[0]) == "time"):
        why = f"has several columns that could be the metric: {listing(map(table.name, candidates))}"
        raise InputError(table.path, why, _NAME_THE_METRIC)
    if candidates := candidates or [column for column, role in roles.items() if role == Role.UNREADABLE][-1:]:
        return candidates
    if not (last := [column for column, role in roles.items() if role == Role.OPTION][-1:]):
        raise InputError(table.path, "has no column that looks like a metric", _NAME_THE_METRIC)
    if all(read_switch(cell) is not None for cell in set(table.columns[last[0]])):
        why = f"its last column, '{last[0]}', looks like a switch and not like the metric"
        raise InputError(table.path, why, _NAME_THE_METRIC)
    return last
