"""Finding the separator, the header and the rows of a table, as people lay them out."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path

from perfcamp.inventory.errors import InputError, listing
from perfcamp.inventory.quantities import read_number
from perfcamp.inventory.tables.cells import has_no_value, is_number, unguarded
from perfcamp.inventory.tables.table import Table, is_unit, left_out
from perfcamp.inventory.tables.totals import summary_rows

_SEPARATORS = ",;\t|"
_SNIFFED_ROWS = 200
_NO_ROW = re.compile(r"^ *(#.*|--[- ]*|==[= ]*)$", re.MULTILINE)  # a comment, or a rule between spaces

Row = tuple[int, list[str]]  # its line, and its cells


def parse_table(path: Path, text: str, expected: Collection[str], strips: bool) -> Table:
    if declared := re.match(r"sep=(.)\n", text):
        separator, text = declared[1], text[declared.end() - 1 :]
    elif _is_aligned(text, expected):
        separator, text = "\t", re.sub(r"(?<=\S) +", "\t", _NO_ROW.sub("", text))
    else:
        separator = max(_SEPARATORS, key=lambda candidate: _regularity(text, candidate))
    return table_of(path, separator, list(_rows(path, text, separator, strips)), expected)


def table_of(path: Path, separator: str, rows: list[Row], expected: Collection[str]) -> Table:
    """Leaves out what is no row or column of data, with a note. `expected` are names that mark the header."""
    comments = [line for line, cells in rows if _is_comment(cells)]
    rows = [(line, cells) for line, cells in rows if not _is_comment(cells)]
    if not rows:
        raise InputError(path, "is empty", "Give a header row, then a row for each configuration.")
    start = _header_position(rows[:_SNIFFED_ROWS], expected)
    (line, header), body = rows[start], rows[start + 1 :]
    _check_header(f"{path}, line {line}", header, expected)
    repeated = [line for line, cells in body if cells == header]
    body = [(line, cells) for line, cells in body if cells != header]
    if units := _units_in(body[0][1], [cells for _, cells in body[1:_SNIFFED_ROWS]]) if body else {}:
        body = body[1:]
    width, summaries = _extent(header), summary_rows([cells for _, cells in body])
    if "status" in header:  # a row with a status is a run, and no total
        summaries = {place for place in summaries if not any(body[place][1][header.index("status") :][:1])}
    notes = (
        *left_out([line for line, _ in rows[:start]], "text above the header"),
        *left_out(comments, "comments"),
        *left_out(repeated, "the header once more"),
        *left_out([body[place][0] for place in sorted(summaries)], "totals of other rows"),
    )
    body = [row for place, row in enumerate(body) if place not in summaries]
    for line, cells in body:
        if len(cells) < width or any(cells[width:]):
            raise InputError(
                f"{path}, line {line}",
                f"has {len(cells)} cells where the header has {width}",
                "Give each row a cell for every column, and quote a cell that holds the separator.",
            )
    columns = {name: [cells[place] for _, cells in body] for place, name in enumerate(header) if name}
    unnamed = [
        place + 1 for place in range(width) if not header[place] and any(row[place] for _, row in body)
    ]
    if unnamed:
        notes += (f"Not read, for lack of a name: column {listing(unnamed)}.",)
    by_name = {header[place]: unit for place, unit in units.items() if place < width}
    return Table(path, separator, [line for line, _ in body], columns, notes=notes, units=lambda _: by_name)


def _units_in(row: list[str], below: list[list[str]]) -> dict[int, str]:
    """By place, if the row under the header gives units: it has one, and no value of any column."""
    units = {place: cell.strip("[]() ") for place, cell in enumerate(row) if not has_no_value(cell)}
    columns = {place: [cells[place] for cells in below if place < len(cells)] for place in units}
    if any(is_number(row[place]) or row[place] in columns[place] for place in units):
        return {}
    measured = {place: unit for place, unit in units.items() if any(map(is_number, columns[place]))}
    is_sure = any(is_unit(unit) or unit == "%" or unit != row[at] for at, unit in measured.items())
    return {place: unit[:30] for place, unit in measured.items()} if is_sure else {}


def _is_aligned(text: str, expected: Collection[str]) -> bool:
    """Whether only spaces cut the first rows into the same columns, of which one holds numbers."""
    lines = _NO_ROW.sub("", text[: 1 << 22]).split("\n", _SNIFFED_ROWS)[:_SNIFFED_ROWS]
    rows = list(filter(None, map(str.split, lines)))
    if len(rows) < 2 or len(set(map(len, rows))) > 1 or " ".join(rows[0]) in expected:
        return False
    has_separators = any(set(line) & set(_SEPARATORS) for line in lines)
    return len(rows[0]) > 1 and not has_separators and any(map(is_number, rows[-1]))


def _is_comment(cells: list[str]) -> bool:
    return cells[0].startswith("#") and not any(cells[1:])


def _rows(path: Path, text: str, separator: str, strips: bool = True) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=strips)
    line, has_guards = 1, "'" in text
    try:
        for row in reader:
            cells = list(map(str.strip, row)) if strips else row
            cells = list(map(unguarded, cells)) if has_guards else cells
            if any(cells):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {line}", f"is not valid CSV: {error}", "Close each quote.") from None


def _regularity(text: str, separator: str) -> tuple[int, int]:
    """How many of the first rows this separator cuts to one width, and that width."""
    try:
        rows = list(islice(_rows(Path(), text[: 1 << 22], separator), _SNIFFED_ROWS))
    except InputError:
        return 0, 0
    widths = Counter(len(cells) for _, cells in rows if len(cells) > 1 and not _is_comment(cells))
    return max(((count, width) for width, count in widths.items()), default=(0, 0))


def _header_position(rows: list[Row], expected: Collection[str]) -> int:
    known = [sum(cell.lstrip("$") in expected for cell in cells) for _, cells in rows]
    if any(known):
        return known.index(max(known))
    filled = [sum(map(bool, cells)) for _, cells in rows]
    several = [count for count in filled if count > 1]  # a preamble may be longer than the table
    usual = max(Counter(several if len(several) > 2 else filled).items(), key=lambda item: item[::-1])[0]
    for position, (_, cells) in enumerate(rows):
        has_unnamed_index = filled[position] > 1 and not cells[0]
        below = rows[position + 1][1] if position + 1 < len(rows) else []
        is_above_header = len(below) > len(cells) and all(below) and not any(map(is_number, below))
        if filled[position] >= (usual - 1 if has_unnamed_index else usual) and not is_above_header:
            return position
    return 0


def _check_header(where: str, header: list[str], expected: Collection[str]) -> None:
    names = [name for name in header if name]
    if all(read_number(name) is not None and name not in expected for name in names):
        raise InputError(where, "has numbers where the header should be", "Add a row that names the columns.")
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(
                where, f"the header names '{name}' {count} times", "Give each column its own name."
            )


def _extent(cells: list[str]) -> int:
    return max(place for place, cell in enumerate(cells) if cell) + 1
