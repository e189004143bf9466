"""Finding the rows that a spreadsheet's user has added to sum up the others."""

import math
import re
import statistics
from collections.abc import Callable, Sequence

from perfcamp.inventory.tables.cells import either_number

_TOTAL = re.compile(r"(.* )?(sub)?totals?:?|(sum|average|mean):?", re.IGNORECASE)
_STATISTIC = re.compile(
    r"(.* )?totals?:?|(sum|average|avg|mean|geomean|median|min(imum)?|max(imum)?|st(d| ?dev)\w*|count):?",
    re.IGNORECASE,
)
_AGGREGATES: tuple[Callable[[list[float]], float], ...] = (
    math.fsum,
    statistics.fmean,
    statistics.median,
    min,
    max,
)
_SURE_NAMES = ("total", "totals", "grand total")
_MOST_SUMMARIES = 8  # rows at a table's end
_LEAST_ROWS = 4  # above a sum without a name, so that it is no coincidence


def summary_rows(rows: Sequence[list[str]]) -> set[int]:
    """The places of the summary rows. An option may have the value `mean`, so a name is not enough."""
    found = {place for place, cells in enumerate(rows) if _is_named(cells, _TOTAL) and _has_gaps(rows, place)}
    labels = [next(filter(None, cells)).lower().rstrip(":") for cells in rows]
    if len(rows) > 2 and labels[-1] in _SURE_NAMES and labels.count(labels[-1]) == 1:
        found.add(len(rows) - 1)  # even if its sums are out of date
    for start in range(max(len(rows) - _MOST_SUMMARIES, 2), len(rows)):
        ending = range(start, len(rows))
        if not all(_is_named(rows[place], _STATISTIC) for place in ending[1:]):
            continue
        above = [cells for place, cells in enumerate(rows[:start]) if place not in found]
        if _sums_up(rows[start], above):
            return found | set(ending)
    return found


def _is_named(cells: list[str], names: re.Pattern[str]) -> bool:
    return bool(names.fullmatch(next(filter(None, cells), "")))


def _has_gaps(rows: Sequence[list[str]], place: int) -> bool:
    """Whether the row has an empty cell before its last figure, where no ordinary row has one."""
    cells = rows[place]
    end = max(column for column, cell in enumerate(cells) if cell)
    ordinary = [row for row in rows[:200] if not _is_named(row, _TOTAL)]
    return any(
        not cells[column] and all(any(row[column : column + 1]) for row in ordinary) for column in range(end)
    )


def _sums_up(cells: list[str], above: list[list[str]]) -> bool:
    """Whether the row is unlike those above, and one function of their columns gives all its numbers."""
    is_named = _is_named(cells, _STATISTIC)
    columns = [[row[place] for row in above if place < len(row)] for place in range(len(cells))]
    is_apart = any(
        either_number(cell) is None and cell not in column
        for cell, column in zip(cells, columns, strict=True)
    )
    if not (is_apart and (is_named or len(above) >= _LEAST_ROWS)):
        return False
    figures = [
        (cell, [number for text in column if (number := either_number(text)) is not None])
        for cell, column in zip(cells, columns, strict=True)
        if either_number(cell) is not None
    ]
    if not any(len(set(numbers)) > 1 for _, numbers in figures):
        return False
    return any(
        all(numbers and _is_rounding(cell, aggregate(numbers), len(numbers)) for cell, numbers in figures)
        for aggregate in (_AGGREGATES if is_named else _AGGREGATES[:1])
    )


def _is_rounding(cell: str, value: float, rows: int) -> bool:
    """The rows may be shown with fewer digits than they were added with."""
    decimals = len(found[1]) if (found := re.search(r"[.,](\d+)$", cell)) else 0
    slack = min(0.5 * 10.0**-decimals * math.sqrt(rows), 0.01 * abs(value))
    return abs((either_number(cell) or 0) - value) <= max(slack, 0.5 * 10.0**-decimals)
