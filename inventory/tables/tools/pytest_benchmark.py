"""pytest-benchmark's `--benchmark-json` and `--benchmark-save`. A test's parameters are the options."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from perfcamp.inventory.tables.table import Reading, Role, Table, Timed
from perfcamp.inventory.tables.tools.building import CONTEXT, Record, parameters, table_of_records

_STATED = {"test": CONTEXT, "median": Reading(Role.METRIC, name="time")}
_STATISTICS = ("median", "mean", "min", "max", "stddev", "ops")
_NO_TEXT = "UNSERIALIZABLE["  # begins what is written for an object


def has_written(data: Any) -> bool:
    return isinstance(data, dict) and {"benchmarks", "machine_info"} <= data.keys()


def from_json(path: Path, data: Any) -> Table:
    records: list[Record] = []
    for place, result in enumerate(data["benchmarks"], 1):
        given = {name: _without_address(value) for name, value in (result.get("params") or {}).items()}
        figures = {name: result["stats"][name] for name in _STATISTICS if name in result["stats"]}
        records.append(
            (place, {"test": result["fullname"].partition("[")[0], **parameters(given), **figures})
        )
    table = table_of_records(path, records, _STATED)
    timings = [Timed(result["fullname"], float(result["stats"]["median"])) for result in data["benchmarks"]]
    units = dict.fromkeys(_STATISTICS[:-1], "s")
    return replace(table, maximized=lambda _: ["ops"], units=lambda _: units, timings=timings)


def _without_address(value: object) -> object:
    """A function is known by its name. Other objects differ only in their addresses, which must stay."""
    if not (isinstance(value, str) and value.startswith(_NO_TEXT)):
        return value
    text = value.removeprefix(_NO_TEXT).removesuffix("]")
    is_named = text.startswith("<function ") and "<" not in text[1:]
    return text.split()[1] if is_named else text
