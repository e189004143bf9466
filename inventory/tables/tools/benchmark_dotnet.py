"""BenchmarkDotNet's reports, as CSV, Markdown or JSON. All that stands before `Mean` describes the case."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from perfcamp.inventory.tables.table import FURTHER_RESULT, Reading, Role, Table, Timed
from perfcamp.inventory.tables.tools.building import CONTEXT, METRIC, Record, parameters, table_of_records

_MEAN = "Mean"
_TIMES = ("Mean", "Median", "StdDev", "Min", "Max")
_TIME = re.compile(r"[\d.,]+ [nuμµm]?s")
_NOT_APPLICABLE, _ZERO = "?", "-"


def has_written(data: Any) -> bool:
    return isinstance(data, dict) and {"Benchmarks", "HostEnvironmentInfo"} <= data.keys()


def from_json(path: Path, data: Any) -> Table:
    """Its times are in nanoseconds. A case that has failed has no statistics."""
    records: list[Record] = []
    timings = []
    for place, case in enumerate(data["Benchmarks"], 1):
        statistics, memory = case.get("Statistics") or {}, case.get("Memory") or {}
        nanoseconds = {name: statistics.get(name.replace("StdDev", "StandardDeviation")) for name in _TIMES}
        times = {name: value and float(f"{value * 1e-9:.12g}") for name, value in nanoseconds.items()}
        given = dict(re.findall(r"(\w+)=(.*?)(?=&\w+=|$)", case.get("Parameters") or ""))
        job = re.search(r": (.*?)(?: \[|$)", case.get("DisplayInfo") or "")
        cells = {"Type": case["Type"], "Method": case["Method"], "Job": job and job[1], **parameters(given)}
        allocated = {"Allocated": memory["BytesAllocatedPerOperation"]} if memory else {}
        records.append((place, {**cells, **times, **allocated}))
        timings.append(Timed(case.get("DisplayInfo") or case["FullName"], times[_MEAN]))
    table = table_of_records(
        path, records, dict.fromkeys(("Type", "Method", "Job"), CONTEXT) | {_MEAN: METRIC}
    )
    return replace(table, units=lambda _: dict.fromkeys(_TIMES, "s") | {"Allocated": "B"}, timings=timings)


def from_csv(table: Table) -> Table | None:
    names = list(table.columns)
    mean = next((name for name in names if re.fullmatch(rf"{_MEAN}( \[[nuμµm]?s\])?", name)), None)
    if not mean or "Method" not in names[: (first := names.index(mean))]:
        return None
    if not any(name.startswith(("Error", "StdDev")) for name in names[first:]):
        return None
    if mean == _MEAN and not any(map(_TIME.fullmatch, table.columns[mean])):
        return None
    columns = {name: list(map(_setting, table.columns[name])) for name in names[:first]}
    columns |= {name: [_result(cell, name) for cell in table.columns[name]] for name in names[first:]}
    stated = dict.fromkeys(names[:first], CONTEXT) | dict.fromkeys(names[first:], FURTHER_RESULT)
    return replace(table, columns=columns, stated=stated | {mean: Reading(Role.METRIC, name=_MEAN)})


def _setting(cell: str) -> str:
    return "" if cell == _NOT_APPLICABLE else cell


def _result(cell: str, column: str) -> str:
    """Its kilobyte has 1,024 bytes. A dash stands for no allocations or collections."""
    if cell == _ZERO and column.startswith(("Allocated", "Gen")):
        return "0"
    return _setting(re.sub(r" ([KMGT])B$", r" \1iB", cell))
