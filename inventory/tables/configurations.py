"""Reading a table's rows as configurations of a known space."""

import unicodedata
from collections.abc import Iterable

from perfcamp.inventory.errors import InputError, listing, shorten, suggest
from perfcamp.inventory.quantities import read_number
from perfcamp.inventory.spaces.options import Configuration, Option, Value
from perfcamp.inventory.spaces.space import Key, Space
from perfcamp.inventory.tables.cells import EMPTY_TEXT, has_no_value, read_switch
from perfcamp.inventory.tables.table import Table


def read_configurations(table: Table, space: Space) -> list[Configuration]:
    """Refuses an invalid row. A number need not be among its option's values."""
    configurations = []
    for row, values in enumerate(read_values(table, space.options.values())):
        configuration = space.deactivate(values)
        for name, option in space.options.items():
            value = configuration[name]
            if value is None and not option.gaps and space.is_active(name, configuration):
                raise InputError(table.where(row, name), "has no value", f"Give '{name}' a value.")
            if isinstance(value, str) and option.position(value) is None:
                why = f"'{shorten(value)}' is not a value of this option"
                raise InputError(table.where(row, name), why, suggest(value, map(str, option.values)))
        if constraint := space.broken(configuration):
            why = f'breaks the constraint "{shorten(constraint.text)}"'
            raise InputError(table.where(row), why, "Change its values.")
        configurations.append(configuration)
    return configurations


def read_values(table: Table, options: Iterable[Option], strict: bool = True) -> list[Configuration]:
    """Each row's cells as values of the right kind, whether or not they make a valid configuration.

    A cell of the wrong kind is refused, or if not `strict`, left as text.
    """
    columns = {option.name: _column(table, option, strict) for option in options}
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def read_keys(table: Table, space: Space) -> list[Key | None]:
    """Each row's configuration with the options' own values, or None if it is not valid."""
    if space.conditions:
        configurations = map(space.deactivate, read_values(table, space.options.values()))
        return [space.canonical(values) if space.holds(values) else None for values in configurations]
    columns, invalid = [], set[int]()
    for option in space.options.values():
        cells = _column(table, option, strict=True)
        own = {value: option.own(value) for value in set(cells)}
        if wrong := {value for value in own if own[value] is None and not (value is None and option.gaps)}:
            invalid.update(row for row, value in enumerate(cells) if value in wrong)
        columns.append(map(own.__getitem__, cells))
    return [None if row in invalid else key for row, key in enumerate(zip(*columns, strict=True))]


def column_of(table: Table, option: Option) -> str | None:
    alike = table.by_folded_name.get(option.name.casefold(), [])
    exact = [column for column in alike if table.name(column) == option.name and column.startswith("$")]
    if exact or option.name in table.columns:
        return [*exact, option.name][0]
    return table.column(option.name) or (alike[0] if len(alike) == 1 else None)


def _column(table: Table, option: Option, strict: bool) -> list[Value | None]:
    if (name := column_of(table, option)) is None:
        if len(option.values) == 1:
            return [option.values[0]] * len(table.lines)
        remedy = f"Add the column, or rename one of these: {listing(table.columns)}."
        raise InputError(table.path, f"has no column for the option '{option.name}'", remedy)
    cells = table.columns[name]
    values: list[Value | None]
    if option.kind == "choice":
        choices = {cell: _choice(cell, option) for cell in set(cells)}
        return [choices[cell] for cell in cells]
    if option.kind == "switch":
        switches = {cell: _switch(cell, option) for cell in set(cells)}
        values = [switches[cell] for cell in cells]
    else:
        values = list(table.numbers(name))
    for row, (cell, value) in enumerate(zip(cells, values, strict=True) if None in values else ()):
        if value is None and not has_no_value(cell):
            values[row] = cell
            if not strict:
                continue
            wanted = "a number" if option.kind == "number" else "0 or 1, true or false, yes or no, on or off"
            why = f"'{shorten(cell)}' is not a value of this {option.kind}"
            raise InputError(table.where(row, name), why, f"Write {wanted}.")
    return values


def _switch(cell: str, option: Option) -> bool | None:
    if (value := read_switch(cell)) is not None:
        return value
    return cell == option.on if cell and cell in (option.on, option.off) else None


def _choice(cell: str, option: Option) -> str | None:
    """Spreadsheets change the case of some words and the spelling of numbers, which is undone here."""
    if not cell and option.gaps:
        return None
    if option.position(cell) is not None:
        return cell
    if cell == EMPTY_TEXT:
        return ""
    number = read_number(cell)
    alike = [
        value
        for value in map(str, option.values)
        if _folded(value) == _folded(cell) or (number is not None and read_number(value) == number)
    ]
    return alike[0] if len(alike) == 1 else cell or None


def _folded(text: str) -> str:
    return unicodedata.normalize("NFC", text).strip().lower()
