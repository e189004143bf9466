"""Reading a table from a file of any supported kind, and keeping some of its rows."""

import re
from collections.abc import Collection, Mapping
from pathlib import Path

from inventory.errors import InputError, listing, shorten, suggest
from inventory.names import UNCOUNTED
from inventory.tables import hyperfine
from inventory.tables.cells import read_number, read_switch
from inventory.tables.conqueror import read_results
from inventory.tables.layout import parse_table, table_of
from inventory.tables.table import Table, plain_name
from inventory.tables.workbook import locate_sheet, read_sheet
from inventory.text import read_text

_MAX_MEGABYTES = 512


def read_table(path: Path, expected: Collection[str] = ()) -> Table:
    """The kind is told by the content. `expected` are names that mark the header."""
    if sheet := locate_sheet(path):
        return table_of(path, ",", read_sheet(*sheet), expected)
    text = read_text(path, _MAX_MEGABYTES)
    if re.match(r"\s*<[?!\w]", text):
        return read_results(path, text)
    if re.match(r'\s*(\[\s*)?\{\s*"', text):
        return hyperfine.read_json(path, text)
    return hyperfine.from_summary(parse_table(path, text, expected))


def read_rows(path: Path, where: Mapping[str, str]) -> Table:
    """The rows that count and have these values, without the columns that select them. At least one."""
    table = read_table(path)
    table.refuse_if_empty()
    for name, wanted in where.items():
        names = {plain_name(column): column for column in table.columns}
        if name not in names:
            raise InputError(path, f"has no column '{name}' to select rows by", suggest(name, names))
        cells = table.columns[names[name]]
        alike = {cell for cell in set(cells) if _reading(cell) == _reading(wanted)}
        if not alike:
            raise InputError(
                path, f"has no row in which '{name}' is '{shorten(wanted)}'", suggest(wanted, set(cells))
            )
        table = table.keeping([cell in alike for cell in cells], without=names[name])
    if purposes := table.columns.get("purpose"):
        table = table.keeping([purpose not in UNCOUNTED for purpose in purposes])
    if not table.lines:
        remedy = "Export the campaign once it has measured something."
        raise InputError(path, f"has only runs that do not count: {listing(UNCOUNTED)}", remedy)
    return table


def _reading(cell: str) -> object:
    readings = (read_switch(cell), read_number(cell), read_number(cell, ","), cell.casefold())
    return next(one for one in readings if one is not None)
