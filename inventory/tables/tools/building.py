"""Making a table of the records in a tool's export."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from perfcamp.inventory.tables.cells import EMPTY_TEXT
from perfcamp.inventory.tables.table import FURTHER_RESULT, Reading, Role, Table

OPTION = Reading(Role.OPTION)
CONTEXT = Reading(Role.CONTEXT)
METRIC = Reading(Role.METRIC)
LABEL = Reading(Role.LABEL, "it describes the measurement")

Record = tuple[int, Mapping[str, object]]  # its place in the file, and its cells


def table_of_records(path: Path, records: Sequence[Record], stated: Mapping[str, Reading]) -> Table:
    """A column marked with $ is an option. Any other that is not `stated`, except `status`, is a result."""
    names = dict.fromkeys(name for _, cells in records for name in cells)
    columns = {name: [_text(cells.get(name)) for _, cells in records] for name in names}
    readings = {name: stated.get(name, FURTHER_RESULT) for name in names if name != "status"}
    readings |= {name: OPTION for name in names if name.startswith("$")}
    return Table(path, ",", [place for place, _ in records], columns, "result", stated=readings)


def parameters(values: Mapping[str, object]) -> dict[str, object]:
    """Marks the names as options with $, so that a parameter can have any name."""
    return {
        f"${name}": EMPTY_TEXT if value == "" else "None" if value is None else value
        for name, value in values.items()
    }


def _text(value: object) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
