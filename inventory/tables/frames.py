"""A DataFrame as a table, so that it is read as a file is."""

from pathlib import Path
from typing import TYPE_CHECKING

from perfcamp.inventory.errors import InputError
from perfcamp.inventory.tables.cells import EMPTY_TEXT
from perfcamp.inventory.tables.table import Table

if TYPE_CHECKING:
    import pandas as pd

_NAME = Path("the DataFrame")


def table_of_frame(frame: "pd.DataFrame") -> Table:
    """Messages count the rows from 0, whatever the DataFrame's index."""
    names = list(map(str, frame.columns))
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(_NAME, f"has two columns named '{repeated[0]}'", "Rename or drop one of them.")
    rows = frame.astype(object).where(frame.notna(), None)
    columns = {name: list(map(_cell, rows.iloc[:, place].tolist())) for place, name in enumerate(names)}
    return Table(_NAME, ",", list(range(len(frame))), columns, "row")


def _cell(value: object) -> str:
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return str(int(value))  # pandas makes floats of whole numbers in a column that has a gap
    return "" if value is None else str(value) or EMPTY_TEXT
