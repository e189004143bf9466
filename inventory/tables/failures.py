"""The ways in which a table says that a run has failed: a status, a word, or an impossible number."""

import re
from collections.abc import Collection, Sequence
from itertools import pairwise

from inventory.tables.cells import read_switch
from inventory.tables.table import Table

_WORKED = frozenset(
    (
        "ok",
        "success",
        "successful",
        "succeeded",
        "pass",
        "passed",
        "complete",
        "completed",
        "done",
        "finished",
    )
)
_FAILURE = re.compile(
    r"[^#\d]*(fail|err(or)?\b|error|time.?out|timed.?out|crash|oom\b|out.of.mem|invalid|killed|abort|segfault"
    r"|exception).*|dnf|t/?o|[-+]?inf(inity)?",
    re.IGNORECASE | re.DOTALL,
)
_STATUS = re.compile(r"(\w+[ _])?(status|state|outcome|result)")
_EXIT_CODE = re.compile(r"(exit|return)[ _]?(code|status)|rc|exit")
_SWITCHES = {
    "success": True,
    "succeeded": True,
    "ok": True,
    "passed": True,
    "failed": False,
    "timed_out": False,
}
_HUGE, _FAR = 1e18, 20  # a sentinel for infinity; and the factor by which a sentinel lies from all results


def is_failure_word(cell: str) -> bool:
    return len(cell) < 200 and bool(_FAILURE.fullmatch(cell))


def status_column(table: Table, columns: Sequence[str]) -> str | None:
    """The first of these that says of each row whether its run worked."""
    if "status" in columns:
        return "status"
    for column in columns:
        name, cells = column.lower(), {cell.lower() for cell in set(table.columns[column])}
        if _STATUS.fullmatch(name) and cells & _WORKED:
            return column
        if (
            _EXIT_CODE.fullmatch(name)
            and "0" in cells
            and (name != "rc" or table.columns[column].count("0") > len(table.lines) / 2)
        ):
            return column
        if name in _SWITCHES and all(read_switch(cell) is not None for cell in cells):
            return column
    return None


def statuses(table: Table, column: str | None) -> list[str]:
    """For each row "ok", or the kind of its failure."""
    if column is None:
        return ["ok"] * len(table.lines)
    cells, name = table.columns[column], column.lower()

    def status(cell: str) -> str:
        if name in _SWITCHES:
            return "ok" if read_switch(cell) == _SWITCHES[name] else "failed"
        return "ok" if cell in _WORKED or cell == "0" else cell if re.search("[a-z]", cell) else "failed"

    found = {cell: status(cell.lower()) for cell in set(cells)}
    return [found[cell] for cell in cells]


def sentinel(values: Collection[float]) -> float | None:
    """A number far from all the others, of those that people write for a failure: 0, -1, 9999 or 1e20."""
    ordered = sorted(set(values))
    if len(ordered) < 4:
        return None
    lowest, *rest = ordered
    finest = min(high - low for low, high in pairwise(rest))
    if lowest in (0, -1) and rest[0] > 0 and (lowest < 0 or rest[0] > _FAR * finest / 4):
        return lowest
    *rest, highest = ordered
    is_odd = (
        highest >= _HUGE
        or highest in (2**31 - 1, 2**32 - 1)
        or re.fullmatch(r"9{3,}(\.[09]+)?", str(highest))
    )
    return highest if is_odd and highest > _FAR * rest[-1] > 0 else None
