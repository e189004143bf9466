"""Telling a table's results from its options, where its header does not say.

A result that is taken for an option makes a model look far better than it is, and useless.
"""

import re
from collections.abc import Sequence
from itertools import pairwise

from inventory.tables.cells import has_no_value, read_number
from inventory.tables.table import Table

_LABELS = re.compile(
    r"#|id|index|row|date|timestamp|notes?|comments?|remarks?"
    r"|(run|rep|repeat|repetition|replicate|trial)([ _]?(id|no|number))?"
)
_RESULT_WORDS = re.compile(
    r"(run)?time|sec(ond)?s|ms|elapsed|duration|wall|cpu|user|sys|mem(ory)?|rss|energy|joules|latency"
    r"|throughput|perf(ormance)?|score|mean|median|avg|std(d?ev)?"
)
_SIGNIFICANT = 0.01
_MANY, _ROWS_A_COLUMN, _MOST_ROWS, _MOST_LEVELS = 8, 4, 2000, 20


def labels(table: Table, columns: Sequence[str]) -> list[str]:
    """Those that only count or describe the rows."""
    return [column for column in columns if _LABELS.fullmatch(column.lower())]


def results(table: Table, columns: Sequence[str]) -> list[str]:
    """Those that look measured, and are named like a result, come last, or follow the options."""
    measured = [column for column in columns if _looks_measured(table, column)]
    options = [column for column in columns if column not in measured]
    found = []
    for column in measured:
        is_late = bool(options) and columns.index(column) > columns.index(options[-1])
        if column == columns[-1] or _is_named_as_result(column):
            found.append(column)
        elif options:
            follows = _follows(table, column, options)
            found += [column] if (is_late if follows is None else follows) else []
    return found


def _is_named_as_result(column: str) -> bool:
    words = re.findall("[a-z]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", column).lower())
    return any(map(_RESULT_WORDS.fullmatch, words))


def _looks_measured(table: Table, column: str) -> bool:
    """People choose few values, or round ones, or evenly spaced ones."""
    cells = {cell for cell in table.columns[column] if not has_no_value(cell)}
    if any(read_number(cell) is None and read_number(cell, ",") is None for cell in cells):
        return False
    values = sorted({number for number in table.numbers(column) if number is not None})
    if len(values) < 3 or len({round(high - low, 9) for low, high in pairwise(values)}) == 1:
        return False
    digits = 2 if _is_named_as_result(column) else 3
    odd = sum(not _is_round(value, digits) for value in values)
    many = len(values) >= max(_MANY, len(table.lines) / 2) and not all(_is_round(one, 1) for one in values)
    return many or odd > len(values) / 2


def _is_round(value: float, digits: int) -> bool:
    if float(f"{value:.{digits}g}") == value:
        return True
    whole = int(value)
    return whole == value and any(one % 128 == 0 for one in (whole, whole + 1))


def _follows(table: Table, column: str, options: Sequence[str]) -> bool | None:
    """Whether the options explain its ranks, as they would not an option that was drawn at random.

    None if there are too few rows to tell.
    """
    import numpy as np
    from scipy import stats

    numbers = table.numbers(column)
    rows = [row for row, number in enumerate(numbers) if number is not None]
    rows = rows[:: -(-len(rows) // _MOST_ROWS)]
    features = [np.ones((len(rows), 1))]
    for option in options:
        levels, codes = np.unique([table.columns[option][row] for row in rows], return_inverse=True)
        if len(levels) <= _MOST_LEVELS:
            features.append(np.eye(len(levels))[codes][:, 1:])
    matrix, ranks = np.hstack(features), stats.rankdata([numbers[row] for row in rows])
    weights, _, rank, _ = np.linalg.lstsq(matrix, ranks, rcond=None)
    if not 1 < rank < len(rows) or not ranks.var():
        return None
    left = max(float(np.sum((ranks - matrix @ weights) ** 2)), 1e-9)
    ratio = (ranks.var() * len(rows) - left) / (rank - 1) / (left / (len(rows) - rank))
    if stats.f.sf(ratio, rank - 1, len(rows) - rank) < _SIGNIFICANT:
        return True
    return False if len(rows) >= _ROWS_A_COLUMN * rank + _MANY else None
