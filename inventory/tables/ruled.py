"""Tables that are drawn with bars and rules: Markdown, and what databases and job runners print."""

import html
import re
from collections.abc import Collection
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from perfcamp.inventory.errors import InputError, listing
from perfcamp.inventory.tables.layout import Row, table_of
from perfcamp.inventory.tables.table import Table, left_out

_BAR = re.compile(r"(?<!\\)[|│┃║]")
_RULE = re.compile(r"[-=+|: \t\u2500-\u257f]+")
_DASH = re.compile(r"[-=─━═]")
_JUNCTION = re.compile(r"[^-=: \t─━═]")
_COLOUR = re.compile(r"\x1b\[[\d;]*[mK]")
_MARKUP = re.compile(r"(\*\*|`)(.+)\1")
_SNIFFED_CHARACTERS = 100_000

Line = tuple[int, str]


def is_ruled(text: str) -> bool:
    return bool(_tables(text[:_SNIFFED_CHARACTERS]))


def read_ruled(path: Path, text: str, expected: Collection[str]) -> Table:
    """Several tables are read as one if they have one header."""
    tables = _tables(text)
    rows = list(map(_rows, tables))
    if any(own[0][1] != rows[0][0][1] for own in rows):
        why = f"has several tables, which begin at lines {listing(own[0][0] for own in rows)}"
        raise InputError(path, why, "Put the table to read into a file of its own.")
    filled: list[Row] = [row for own in rows for row in own if any(row[1])]
    inside = {number for lines in tables for number, _ in lines}
    outside = [n for n, line in enumerate(text.split("\n"), 1) if line.strip() and n not in inside]
    table = table_of(path, "|", filled, expected)
    return replace(table, notes=left_out(outside, "text outside the table") + table.notes)


def _tables(text: str) -> list[list[Line]]:
    lines = enumerate(_COLOUR.sub("", text).split("\n"), 1)
    runs = groupby(lines, key=lambda line: _is_rule(line[1]) or bool(_BAR.search(line[1])))
    return list(filter(_is_table, (list(run) for is_drawn, run in runs if is_drawn)))


def _is_table(lines: list[Line]) -> bool:
    """It has a header of several columns, and beside that a rule that marks its columns."""
    rules, rows = [line for _, line in lines[:3] if _is_rule(line)], _rows(lines[:3])
    return any(map(_JUNCTION.search, rules)) and bool(rows) and len(rows[0][1]) > 1


def _is_rule(line: str) -> bool:
    return bool(_RULE.fullmatch(line) and _DASH.search(line))


def _rows(lines: list[Line]) -> list[Row]:
    """A row may lack the header's outer bars. If the header has none, an empty end of a row is a cell."""
    rows = [(n, [cell.strip() for cell in _BAR.split(line)]) for n, line in lines if not _is_rule(line)]
    header = rows[0][1] if rows else []
    width = len(header) - (header[:1] == [""]) - (header[-1:] == [""])
    for _, cells in rows:
        if len(cells) > width and not cells[0] and (not header[0] or len(cells) > width + 1):
            del cells[0]
        if len(cells) > width and not cells[-1]:
            del cells[-1]
    return [(number, list(map(_plain, cells))) for number, cells in rows]


def _plain(cell: str) -> str:
    while marked := _MARKUP.fullmatch(cell):
        cell = marked[2].strip()
    return re.sub(r"&#?\w+;", lambda entity: html.unescape(entity[0]), cell.replace("\\|", "|"))
