"""A table of measurements: its rows are a space, and its metric columns are their results."""

import json
import statistics
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from pathlib import Path
from typing import Self

from perfcamp.inventory.errors import InputError, listing, shorten
from perfcamp.inventory.goals import guessed_goal, implied_goal
from perfcamp.inventory.marks import is_always_positive, negative_mark, odd_value
from perfcamp.inventory.quantities import read_number
from perfcamp.inventory.spaces.expressions import Condition
from perfcamp.inventory.spaces.options import Option
from perfcamp.inventory.spaces.space import Key, Space
from perfcamp.inventory.system_interface import REPLAY_TABLE, Fingerprint, System, digest
from perfcamp.inventory.tables.cells import has_no_value, is_spreadsheet_error
from perfcamp.inventory.tables.configurations import column_of, read_keys
from perfcamp.inventory.tables.failures import is_failure_word, statuses
from perfcamp.inventory.tables.formats import read_rows
from perfcamp.inventory.tables.inference import infer_options, similar_values
from perfcamp.inventory.tables.roles import Columns, assign_roles
from perfcamp.inventory.tables.table import Table, left_out

NO_MARKER = "none"  # `--failed=none` says that no value marks a failure

_UNKNOWN = ("lost", "")  # statuses that say nothing of a configuration. The second is that of a gap.

Outcome = dict[str, float] | str  # a row's metrics, or else its status


@dataclass(frozen=True)
class Measurements(System):
    """A table of measurements, read as a space and the metrics of each configuration.

    Repeated rows give their median. A configuration with no complete row is among the failures.
    """

    is_told, is_exact, is_in_file = False, True, True

    path: Path
    space: Space
    metrics: list[str]
    values: dict[Key, dict[str, float]]
    failures: dict[Key, str]  # its status
    unreliable: list[Key] = field(default_factory=list)  # have a value, and have also failed
    goals: dict[str, str] = field(default_factory=dict)  # of the metrics whose goal the table makes plain
    hides_goals: bool = False  # of the others, either goal is as likely, so the user is asked
    neither: dict[str, str] = field(default_factory=dict)  # the other columns, each with the reason
    skipped: list[str] = field(default_factory=list)  # notes on the rows that are not read
    doubts: list[str] = field(default_factory=list)  # on what may have been misread
    units: dict[str, str] = field(default_factory=dict)  # of the metrics for which the table states one

    @property
    def notes(self) -> list[str]:
        unread = (
            f"These columns are neither options nor metrics: {listing(self.neither, 30)}. If one of them is "
            "an option, name it with --option, or put $ before its name."
        )
        return [*([unread] if self.neither else []), *self.skipped, *self.doubts]

    def own_units(self) -> dict[str, str]:
        return self.units

    def usual_goal(self, metric: str) -> str:
        return self.goals.get(metric) or implied_goal(metric) or guessed_goal(metric)

    def assumes_goal(self, metric: str) -> bool:
        return metric not in self.goals and not implied_goal(metric)

    def may_mark_failure(self, metric: str) -> bool:
        return False  # the table has been looked at as a whole

    def described(self, space: Space) -> Fingerprint:
        results = [*self.values.items(), *self.failures.items()]
        rows = [json.dumps([space.configuration(key), result], sort_keys=True) for key, result in results]
        return {REPLAY_TABLE: digest("\n".join(sorted(rows)))}

    def cut_down(self, space: Space, narrow: Space, old: Space) -> Self:
        kept = {key for key in space.rows or () if narrow.holds(space.configuration(key))}
        values = {key: row for key, row in self.values.items() if key in kept}
        failures = {key: status for key, status in self.failures.items() if key in kept}
        return replace(self, values=values, failures=failures)


def read_measurements(
    source: Path | Table,
    metrics: Sequence[str] = (),
    options: Sequence[Option] = (),
    constraints: Sequence[Condition] = (),
    where: Mapping[str, str] | None = None,
    as_options: Sequence[str] = (),
    ignored: Sequence[str] = (),
    failed: Sequence[str] = (),
    known: Sequence[Option] = (),
    workloads: Sequence[str] = (),
) -> Measurements:
    """Options are inferred unless given. Rows outside them, the constraints or `where` are left out.

    The columns `as_options` are options and those `ignored` are not, whatever they look like. `failed` are
    the cells that stand for a failure in a metric's column. `known` are the options of older models: a
    column of such a name is an option, and may take their values too. The columns `workloads` are options
    that are given, and not chosen.
    """
    table = read_rows(source, where or {})
    path = table.path
    declared = list(filter(None, (column_of(table, option) for option in options)))
    named = {table.column(name) for name in (*metrics, *ignored)}
    declared += (column for option in known if (column := column_of(table, option)) and column not in named)
    stated = [*as_options, *workloads, *declared]
    columns = assign_roles(table, metrics, stated, ignored, has_all_options=bool(options))
    table, errors = _without_spreadsheet_errors(table, columns.options)
    given = [column for column in map(table.column, workloads) if column]
    undeclared = [column for column in given if column not in declared] if options else columns.options
    inferred = infer_options(table, undeclared, known) if undeclared or not options else []
    space = Space([*options, *inferred], constraints)
    space = space.with_workloads(
        [*workloads, *map(table.name, given), *(option.name for option in known if option.is_workload)]
    )
    names = _metric_names(table, columns.metrics, metrics)
    units = {column: table.quantities(column)[1] for column in names}
    goals = {
        name: columns.goals.get(column) or implied_goal(name, units[column]) for column, name in names.items()
    }
    outcomes = list(_outcomes(table, columns, names, units, failed))
    rows: dict[Key, list[Outcome]] = {}
    outside, blank = [], []
    for line, outcome, key in zip(table.lines, outcomes, read_keys(table, space), strict=True):
        if key is None:
            outside.append(line)
        elif outcome == "" and set(key) == {None}:
            blank.append(line)
        else:
            rows.setdefault(key, []).append(outcome)
    if not rows:
        raise InputError(path, "has no row that fits the options and constraints", "Loosen or remove them.")
    medians, failures, unreliable = _summarized(rows, is_log="purpose" in table.columns)
    space = Space(space.options.values(), constraints, list(rows))
    sentinels = () if failed or table.stated else _on_sentinels(path, medians)
    doubts = [*errors, *similar_values(space), *sentinels]
    unused = set(columns.options) - {*declared, *given} if options else set()
    neither = columns.neither | dict.fromkeys(unused, "no declared option")
    return Measurements(
        path,
        space,
        list(names.values()),
        medians,
        failures,
        unreliable,
        {name: goal for name, goal in goals.items() if goal},
        table.hides_goals,
        {table.name(column): why for column, why in neither.items()},
        [
            *table.notes,
            *left_out(outside, "outside the options or constraints", table.unit),
            *left_out(blank, "holding no value", table.unit),
        ],
        doubts,
        {name: units[column] for column, name in names.items() if units[column]},
    )


def _without_spreadsheet_errors(table: Table, options: Sequence[str]) -> tuple[Table, list[str]]:
    """A row with such an error for an option is of no known configuration. The list has notes on those."""
    notes: list[str] = []
    for column in () if table.is_exact else options:
        for error in sorted(filter(is_spreadsheet_error, set(table.columns[column]))):
            marks = [cell == error for cell in table.columns[column]]
            why = f"'{table.name(column)}' holds the error {error}"
            notes += left_out(list(compress(table.lines, marks)), why, table.unit)
            table = table.leaving_out(marks, None)
    if not table.lines:
        raise InputError(table.path, "has a spreadsheet's error in every row", "Mend its formulas.")
    return table, notes


def _metric_names(table: Table, columns: list[str], given: Sequence[str]) -> dict[str, str]:
    """The name of each metric's column. A metric that the user named by its header keeps that name."""
    as_given = {table.column(name): name for name in given if name in table.stated}
    return {column: as_given.get(column) or table.name(column) for column in columns}


def _outcomes(
    table: Table, columns: Columns, names: dict[str, str], units: Mapping[str, str], markers: Sequence[str]
) -> Iterator[Outcome]:
    marked = {*markers, *(number for marker in markers if (number := read_number(marker)) is not None)}
    marked.discard(NO_MARKER)
    numbers = {column: table.quantities(column, units[column])[0] for column in names}
    for row, status in enumerate(statuses(table, columns.status)):
        result = {}
        for column, name in names.items() if status == "ok" else ():
            cell, number = table.columns[column][row], numbers[column][row]
            if cell in marked or number in marked or (number is None and is_failure_word(cell)):
                status = "failed"
            elif number is not None:
                result[name] = float(number)
            elif not has_no_value(cell):
                remedy = (
                    "Write a plain number, or name this value with --failed. Also check that this column "
                    "is the metric."
                )
                raise InputError(table.where(row, column), f"'{shorten(cell)}' is not a number", remedy)
        yield status if status != "ok" else result if len(result) == len(names) else ""


def _summarized(
    rows: Mapping[Key, list[Outcome]], is_log: bool
) -> tuple[dict[Key, dict[str, float]], dict[Key, str], list[Key]]:
    """In the log of a campaign's runs, a failure is overruled by a later run on another host."""
    medians, failures, unreliable = {}, {}, []
    for key, outcomes in rows.items():
        worked = [outcome for outcome in outcomes if isinstance(outcome, dict)]
        informative = [outcome for outcome in outcomes if outcome not in _UNKNOWN]
        decisive = informative[-1:] if is_log else informative
        failed = [outcome for outcome in decisive if isinstance(outcome, str)]
        if worked and not (is_log and failed):
            medians[key] = {name: statistics.median(row[name] for row in worked) for name in worked[0]}
            if failed:
                unreliable.append(key)
        else:
            failures[key] = str([*outcomes, *failed][-1] or "failed")
    return medians, failures, unreliable


def _on_sentinels(path: Path, values: Mapping[Key, Mapping[str, float]]) -> Iterator[str]:
    """The user is asked about a lone -1, and about a time of 0. Another metric can be 0, and gets a note."""
    for metric in next(iter(values.values()), ()):
        column = [row[metric] for row in values.values()]
        if (odd := odd_value(column)) is None:
            continue
        shown = f"{odd:.15g}"
        why = f"'{metric}' is {shown} in {column.count(odd):,} configurations, far from all its other values"
        remedy = (
            f"If that marks a failed run, add --failed={shown}. If it is a result, add --failed={NO_MARKER}. "
            f"In a campaign file, that is `failed` under [system]."
        )
        if is_always_positive(metric) or odd == negative_mark(column):
            raise InputError(path, why, remedy)
        yield f"{why}. {remedy}"
