"""The options that a table's columns stand for, where nobody has declared them."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from perfcamp.inventory.errors import InputError
from perfcamp.inventory.quantities import read_number
from perfcamp.inventory.spaces.options import Option
from perfcamp.inventory.spaces.space import Space
from perfcamp.inventory.tables.cells import (
    EMPTY_TEXT,
    are_versions,
    has_no_value,
    is_number,
    meaning,
    read_switch,
)
from perfcamp.inventory.tables.configurations import column_of
from perfcamp.inventory.tables.table import Table

_MOST_KNOWN = 10_000  # values


def infer_options(table: Table, columns: Sequence[str], known: Sequence[Option] = ()) -> list[Option]:
    """A few rows show only some of an option's values, so those of a `known` one of its name are added."""
    if not columns:
        remedy = (
            "Give each option a column, and put the metric last. If an option looks like a result, name it "
            "with --option."
        )
        raise InputError(table.path, "has no option columns", remedy)
    options = {column: _infer_option(table, column) for column in columns}
    for other in known:
        if (column := column_of(table, other)) in options and len(other.values) <= _MOST_KNOWN:
            options[column] = _widened(options[column], other, set(table.columns[column]))
    return list(options.values())


def _widened(option: Option, other: Option, cells: set[str]) -> Option:
    values: set[Any]
    if other.kind == "choice" and not (option.gaps and option.kind != "choice"):
        values = {*other.values, *(option.values if option.kind == "choice" else cells)}
    elif other.kind == "number" and option.kind != "choice" and any(map(is_number, cells)):
        numbers = option.values if option.kind == "number" else map(read_number, cells)
        values = {*other.values, *numbers} - {None}
    else:
        return option
    return Option(option.name, other.kind, tuple(sorted(values)), gaps=option.gaps or other.conditional)


def _infer_option(table: Table, column: str) -> Option:
    """Cells that differ are different values. Where numbers or switches would merge some, they stay text."""
    name, cells = table.name(column), set(table.columns[column])
    filled = {cell for cell in cells if cell}
    # Words such as "none" are values of a choice, while NA among numbers is a gap.
    stated = {cell for cell in cells if not has_no_value(cell) or cell.lower() == "none"}
    if table.is_exact or len(cells - stated) > 1:
        stated = filled
    gaps = stated != cells
    is_numeric = all(map(_is_written_as_number if table.is_exact else is_number, stated))
    if is_numeric and not (are_versions(stated) or _are_codes(stated)):
        numbers = {number for number in table.numbers(column) if number is not None}
        if len(numbers) == len(stated) and not numbers <= {0, 1}:
            whole = all(number == int(number) for number in numbers)
            return Option(name, "number", tuple(sorted(map(int if whole else float, numbers))), gaps=gaps)
    switches = set(map(read_switch, stated))
    is_switch = None not in switches and len(switches) == len({cell.lower() for cell in stated})
    if is_switch and (is_numeric or not table.is_exact):
        return Option(name, "switch", (False, True), gaps=gaps)
    values = sorted("" if cell == EMPTY_TEXT else cell for cell in filled)
    return Option(name, "choice", tuple(values), gaps=filled != cells)


def _is_written_as_number(cell: str) -> bool:
    return str(read_number(cell)) == cell != "None"


def _are_codes(cells: set[str]) -> bool:
    """007 beside 12 is not padded to line up, so its zeros mean something."""
    return len(set(map(len, cells))) > 1 and any(re.match(r"0\d", cell) for cell in cells)


def similar_values(space: Space) -> Iterator[str]:
    """Notes on similar values, such as -o and -O, which may be one value typed in two ways."""
    for option in (option for option in space.options.values() if option.kind == "choice"):
        spellings: dict[object, str] = {}
        for value in map(str, option.values):
            if (other := spellings.setdefault(meaning(value), value)) != value:
                yield (
                    f"'{other}' and '{value}' are read as two values of '{option.name}'. If they are the "
                    "same value, spell it one way."
                )
                break
