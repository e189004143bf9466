"""The options that a table's columns stand for, where nobody has declared them."""

import unicodedata
from collections.abc import Iterator

from inventory.errors import InputError
from inventory.names import is_reserved
from inventory.spaces.options import Option
from inventory.spaces.space import Space
from inventory.tables.cells import has_no_value, read_number, read_switch
from inventory.tables.table import Table, plain_name

_ENOUGH_ROWS = 20


def infer_options(table: Table, others: list[str]) -> list[Option]:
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


def near_twins(space: Space) -> Iterator[str]:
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


def suspect_options(space: Space) -> Iterator[str]:
    """Columns of a table that were read as options, and look like metrics."""
    rows = len(space.rows or ())
    for option in space.numeric_options if rows >= _ENOUGH_ROWS and len(space.options) > 1 else ():
        if len(option.values) > 0.9 * rows and isinstance(option.values[0], float):
            yield (
                f"'{option.name}' is read as an option, but differs in nearly every row. If it is a result, "
                f"the error is far too low: remove the column, or head it $<{option.name}."
            )
