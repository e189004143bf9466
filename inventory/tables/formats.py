"""Reading a table from a file of any supported kind, and keeping some of its rows."""

import re
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from perfcamp.inventory.errors import InputError, listing, shorten, suggest
from perfcamp.inventory.names import UNCOUNTED
from perfcamp.inventory.tables import tools
from perfcamp.inventory.tables.cells import is_number, meaning
from perfcamp.inventory.tables.layout import parse_table, table_of
from perfcamp.inventory.tables.ruled import is_ruled, read_ruled
from perfcamp.inventory.tables.table import Reading, Role, Table
from perfcamp.inventory.tables.tools import go_benchmark
from perfcamp.inventory.tables.tools.conqueror import read_results
from perfcamp.inventory.tables.workbook import locate_sheet, read_sheet
from perfcamp.inventory.text import read_text

_MAX_MEGABYTES = 512
_SNIFFED_CHARACTERS = 10_000
_FENCED = re.compile(r"(\s*)```\w*(\n[^`]*\n)```\s*")  # as it is copied from a Markdown page
_COMMENT = re.compile(r"^[ \t]*(//|#).*", re.MULTILINE)
# The header of a CSV file may begin with a bracket too, as in `<size>` or `[ms]`.
_XML = re.compile(r"\s*<([?!]|results\b|\w.{0,10000}?(</|/>))", re.DOTALL)
_JSON = re.compile(r'\s*((\[\s*)?\{\s*["}]|\[\s*\[|\[[-+.,eE\d\s]*\]\s*\Z)')


def read_table(path: Path, expected: Collection[str] = ()) -> Table:
    """The kind is told by the content. `expected` are names that mark the header."""
    if sheet := locate_sheet(path):
        return _recognized(lambda strips: table_of(path, ",", read_sheet(*sheet, strips), expected))
    return table_in(read_text(path, _MAX_MEGABYTES), path, expected)


def table_in(text: str, path: Path, expected: Collection[str] = ()) -> Table:
    """`path` names the text in messages."""
    if fenced := _FENCED.fullmatch(text):
        text = fenced[1] + fenced[2]
    if _XML.match(text):
        return read_results(path, text)
    if _JSON.match(_COMMENT.sub("", text[:_SNIFFED_CHARACTERS])):
        return tools.read_json(path, _COMMENT.sub("", text))
    if go_benchmark.has_written(text):
        return go_benchmark.from_text(path, text)
    if is_ruled(text):
        return tools.recognized(read_ruled(path, text, expected))
    return _recognized(lambda strips: parse_table(path, text, expected, strips))


def _recognized(parse: Callable[[bool], Table]) -> Table:
    """Spaces around a cell are padding, except around a word in perfcamp's own export."""
    table = tools.recognized(parse(True))
    options = (name for name, reading in table.stated.items() if reading.role == Role.OPTION)
    words = [name for name in options if not all(map(is_number, filter(None, set(table.columns[name]))))]
    if not (table.is_exact and words):
        return table
    with suppress(InputError):
        if (raw := parse(False)).lines == table.lines and raw.columns.keys() == table.columns.keys():
            return replace(table, columns=table.columns | {name: raw.columns[name] for name in words})
    return table


def read_rows(source: Path | Table, where: Mapping[str, str]) -> Table:
    """The rows of measurements that count and have these values. At least one."""
    table = _counted_runs(tools.recognized(source) if isinstance(source, Table) else read_table(source))
    path = table.path
    for name, wanted in where.items():
        if (column := table.column(name)) is None:
            remedy = suggest(name, map(table.name, table.columns))
            raise InputError(path, f"has no column '{name}' to select rows by", remedy)
        cells = table.columns[column]
        spellings = set(cells)
        alike = {wanted} & spellings or {cell for cell in spellings if meaning(cell) == meaning(wanted)}
        if not alike:
            why = f"has no row in which '{name}' is '{shorten(wanted)}'"
            raise InputError(path, why, suggest(wanted, spellings))
        stated = {**table.stated, column: Reading(Role.LABEL, "it selects the rows", table.name(column))}
        table = replace(table.leaving_out([cell not in alike for cell in cells], None), stated=stated)
    for column in table.uniform:
        if len(values := sorted(set(table.columns[column]))) > 1:
            why = f"has results that cannot be compared, since '{column}' is {listing(values)}"
            raise InputError(path, why, f"Select one value, as with --where {column}={values[0]}")
    return table


def _counted_runs(table: Table) -> Table:
    """The table without the runs of an export that are no part of a configuration's value."""
    table.refuse_if_empty()
    if purposes := table.columns.get("purpose"):
        table = table.leaving_out([purpose in UNCOUNTED for purpose in purposes], "runs that do not count")
    if not table.lines:
        remedy = "Export the campaign once it has measured something."
        raise InputError(table.path, f"has only runs that do not count: {listing(UNCOUNTED)}", remedy)
    return table
