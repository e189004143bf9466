"""JSON that no known tool has written: JSON Lines, a list of objects, or an object of columns."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from perfcamp.inventory.tables.cells import EMPTY_TEXT
from perfcamp.inventory.tables.table import Table
from perfcamp.inventory.tables.tools.building import table_of_records


def records_in(data: Any) -> list[dict[str, Any]] | None:
    """The rows, or None if the data is no table. An object may hold the list of rows beside other fields."""
    if _are_objects(data):
        return list(data)
    if not isinstance(data, dict) or not data:
        return None
    columns = [dict(enumerate(field)) if isinstance(field, list) else field for field in data.values()]
    is_aligned = _are_objects(columns) and all(column.keys() == columns[0].keys() for column in columns)
    if is_aligned and len(columns) > 1 and all(str(row).isdigit() for row in columns[0]):
        return [dict(zip(data, (column[row] for column in columns), strict=True)) for row in columns[0]]
    lists = [field for field in data.values() if _are_objects(field)]
    return lists[0] if len(lists) == 1 else None


def plain_table(path: Path, records: Sequence[tuple[int, Mapping[str, Any]]], unit: str) -> Table:
    """Nothing says what its columns are. A nested field is a column such as `config.threads`."""
    table = table_of_records(path, [(place, dict(_flattened(record))) for place, record in records], {})
    return replace(table, stated={}, unit=unit)


def _flattened(record: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, field in record.items():
        if isinstance(field, dict):
            yield from _flattened(field, f"{prefix}{name}.")
        elif prefix or name:
            yield prefix + name, EMPTY_TEXT if field == "" else field


def _are_objects(data: Any) -> bool:
    return (
        isinstance(data, list) and bool(data) and all(isinstance(item, dict) for item in data) and any(data)
    )
