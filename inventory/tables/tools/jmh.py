"""JMH's `-rf json`, `-rf csv` and `-rf scsv`. Secondary results, as of a profiler, become further columns."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from perfcamp.inventory.quantities import Quantity, QuantityError
from perfcamp.inventory.tables.table import Reading, Role, Table, Timed
from perfcamp.inventory.tables.tools.building import (
    CONTEXT,
    LABEL,
    METRIC,
    Record,
    parameters,
    table_of_records,
)

_HEADER = {"Benchmark", "Mode", "Threads", "Samples", "Score", "Unit"}
_PARAMETER = "Param: "
_STATED = {
    **dict.fromkeys(("Benchmark", "Threads", "JDK", "JVM arguments"), CONTEXT),
    **dict.fromkeys(("Mode", "Samples", "Unit"), LABEL),
    "Score": METRIC,
}


def has_written(data: Any) -> bool:
    return isinstance(data, list) and any(
        isinstance(result, dict) and "primaryMetric" in result for result in data[:1]
    )


def from_json(path: Path, data: Any) -> Table:
    records: list[Record] = []
    for place, result in enumerate(data, 1):
        primary, given = result["primaryMetric"], parameters(result.get("params", {}))
        secondary = result.get("secondaryMetrics", {})
        cells = {
            **{name: result[name.lower()] for name in ("Benchmark", "Mode", "Threads")},
            **({"JDK": result["jdkVersion"]} if "jdkVersion" in result else {}),
            **({"JVM arguments": " ".join(result["jvmArgs"])} if "jvmArgs" in result else {}),
            **{_PARAMETER + name[1:]: value for name, value in given.items()},
            "Score": primary["score"],
            "Unit": primary["scoreUnit"],
            **{name.lstrip("·"): metric["score"] for name, metric in secondary.items()},
        }
        records.append((place, cells))
    return _table(path, records)


def from_csv(table: Table) -> Table | None:
    if not table.columns.keys() >= _HEADER:
        return None
    records: list[tuple[int, dict[str, str]]] = []
    for line, cells in table.rows():
        benchmark, _, secondary = cells["Benchmark"].partition(":")
        if secondary and records and records[-1][1]["Benchmark"] == benchmark:
            records[-1][1][secondary.lstrip("·")] = cells["Score"]
        else:
            records.append((line, cells))
    return replace(_table(table.path, records, table.separator), unit=table.unit, notes=table.notes)


def _table(path: Path, records: Sequence[Record], separator: str = ",") -> Table:
    options = {
        name: Reading(Role.OPTION, name=name.removeprefix(_PARAMETER))
        for _, cells in records
        for name in cells
        if name.startswith(_PARAMETER)
    }
    table = replace(table_of_records(path, records, _STATED | options), separator=separator)
    timings = list(_timings(table)) if records else []
    return replace(table, maximized=_throughputs, uniform=("Mode", "Unit"), units=_units, timings=timings)


def _timings(table: Table) -> Iterator[Timed]:
    """A name has the parameters, and the mode and the threads where those differ."""
    kinds = {(row["Benchmark"], name, row[name]) for _, row in table.rows() for name in ("Mode", "Threads")}
    counts = Counter(kind[:2] for kind in kinds)
    for (_, row), score in zip(table.rows(), table.numbers("Score"), strict=True):
        parts = {
            name.removeprefix(_PARAMETER): cell
            for name, cell in row.items()
            if (name.startswith(_PARAMETER) and cell) or counts[row["Benchmark"], name] > 1
        }
        shown = ",".join(f"{name}={value}" for name, value in parts.items())
        yield Timed(row["Benchmark"] + (f"[{shown}]" if shown else ""), _seconds(score, row["Unit"]))


def _seconds(score: float | None, unit: str) -> float | None:
    """Of one operation, from a unit such as us/op or ops/ms."""
    over, _, under = unit.partition("/")
    try:
        return score and (Quantity(1 / score, under) if over == "ops" else Quantity(score, over)).to("s")
    except QuantityError:
        return None


def _units(table: Table) -> dict[str, str]:
    return {"Score": table.columns["Unit"][0][:30]}


def _throughputs(table: Table) -> list[str]:
    return ["Score"] if set(table.columns["Mode"]) == {"thrpt"} else []
