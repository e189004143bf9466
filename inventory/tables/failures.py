"""The ways in which a table says that a run has failed: a status or a word."""

import re
from collections.abc import Sequence

from perfcamp.inventory.tables.cells import read_switch
from perfcamp.inventory.tables.table import Table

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
