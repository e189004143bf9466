"""Writing a table as CSV or as a workbook."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TextIO

from perfcamp.inventory.tables.cells import printable, write_cell


def write_csv(file: TextIO, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(map(write_cell, header))
    writer.writerows(map(write_cell, row) for row in rows)


def write_workbook(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Text is marked as text, so that nothing is taken for a formula, a date or a number."""
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    def cell(value: object) -> object:
        if not isinstance(value, str):
            return int(value) if isinstance(value, bool) else value
        text = WriteOnlyCell(sheet, printable(value))
        text.data_type, text.number_format = "s", "@"
        return text

    with path.open("wb") as file:
        book = Workbook(write_only=True)
        sheet = book.create_sheet("measurements")
        for row in (header, *rows):
            sheet.append(list(map(cell, row)))
        book.save(file)
