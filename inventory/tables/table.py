"""A table of text, and its columns as numbers."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from pathlib import Path

from inventory.errors import InputError
from inventory.tables.cells import read_number


@dataclass(frozen=True)
class Table:
    """The cells of a file as text, by column, with the line of each row."""

    path: Path
    separator: str
    lines: list[int]  # where each row starts in the file
    columns: dict[str, list[str]]
    unit: str = "line"  # what `lines` count

    def where(self, row: int, column: str | None = None) -> str:
        return f"{self.path}, {self.unit} {self.lines[row]}" + (f", column '{column}'" if column else "")

    def status(self, row: int) -> str:
        return self.columns["status"][row].lower() if "status" in self.columns else "ok"

    def keeping(self, kept: Sequence[bool], without: str | None = None) -> "Table":
        """Some of its rows. `without` names a column to leave out."""
        columns = {
            name: list(compress(cells, kept)) for name, cells in self.columns.items() if name != without
        }
        return replace(self, lines=list(compress(self.lines, kept)), columns=columns)

    def refuse_if_empty(self) -> None:
        if not self.lines:
            raise InputError(self.path, "has a header and no rows", "Add a row for each configuration.")

    def numbers(self, column: str) -> list[int | float | None]:
        """The column as numbers, with None for a cell that is not one."""
        cells = self.columns[column]
        distinct = dict.fromkeys(cells)
        marks = _certain_marks(distinct) or self._marks_elsewhere
        mark = "," if marks == {","} else "."
        if len(marks) != 1 and (marks or self.separator != ","):
            self._refuse_ambiguity(column, distinct, mixed=bool(marks))
        numbers = {cell: read_number(cell, mark) for cell in distinct}
        if marks == {",", "."}:
            numbers |= {cell: read_number(cell, ",") for cell in distinct if numbers[cell] is None}
        return [numbers[cell] for cell in cells]

    def _refuse_ambiguity(self, column: str, cells: Collection[str], mixed: bool) -> None:
        for cell in cells:
            readings = {read_number(cell, mark) for mark in ".,"} - {None}
            if len(readings) == 2 and (mixed or "," in cell or self.separator == ";"):
                raise InputError(
                    self.where(self.columns[column].index(cell), column),
                    f"'{cell}' could be {' or '.join(sorted(map(str, readings)))}",
                    "Save the file with commas between cells, a decimal point, and no thousands separators.",
                )

    @cached_property
    def _marks_elsewhere(self) -> set[str]:
        return _certain_marks({cell for cells in self.columns.values() for cell in cells})


def _certain_marks(cells: Collection[str]) -> set[str]:
    """The decimal marks without which some cell could not be a number."""
    readable = ([mark for mark in ".," if read_number(cell, mark) is not None] for cell in cells)
    return {marks[0] for marks in readable if len(marks) == 1}


def plain_name(column: str) -> str:
    """Without the mark of an option or a metric."""
    return column.removeprefix("<$").removeprefix("$<").removeprefix("$")
