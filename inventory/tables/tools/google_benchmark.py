"""Google Benchmark's `--benchmark_format=json` and `csv`. The options are the parts of a benchmark's name."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from perfcamp.inventory.errors import InputError
from perfcamp.inventory.quantities import Quantity, read_number
from perfcamp.inventory.tables.table import Reading, Role, Table, Timed, left_out
from perfcamp.inventory.tables.tools.building import CONTEXT, LABEL, Record, parameters, table_of_records

_HEADER = ["name", "iterations", "real_time", "cpu_time", "time_unit"]
_UNITS = {"real_time": "s", "cpu_time": "s", "bytes_per_second": "B/s"}
_AGGREGATE = re.compile(r"(.*)_(mean|median|stddev|cv|BigO|RMS)")
_HOW_IT_RAN = re.compile(r"(min_time|min_warmup_time|iterations|repeats):.*|(real|process|manual)_time")
_BOOKKEEPING = re.compile(
    r"(run_)?name|run_type|(per_)?family(_instance)?_index|repetitions?(_index)?|threads|time_unit"
    r"|aggregate_(name|unit)|error_(occurred|message)|skip(ped|_message)"
)
_STATED = {
    "benchmark": CONTEXT,
    "real_time": Reading(Role.METRIC, name="time"),
    "cpu_time": Reading(Role.METRIC, name="cpu"),
    "iterations": LABEL,
    "label": LABEL,
}

Run = tuple[int, Mapping[str, Any]]


def has_written(data: Any) -> bool:
    return isinstance(data, dict) and "benchmarks" in data


def from_json(path: Path, data: Any) -> Table:
    return _table(path, list(enumerate(data["benchmarks"], 1)), "result")


def from_csv(table: Table) -> Table | None:
    if list(table.columns)[: len(_HEADER)] != _HEADER:
        return None
    runs = [(line, {name: cell for name, cell in row.items() if cell}) for line, row in table.rows()]
    try:
        made = _table(table.path, runs, table.unit)
    except (LookupError, TypeError):
        why = "has Google Benchmark's header, but a row without a name, a time or a unit"
        raise InputError(table.path, why, "Export it again.") from None
    return replace(made, notes=table.notes + made.notes)


def _table(path: Path, runs: Sequence[Run], unit: str) -> Table:
    """Single runs count. Where only statistics of them were reported, the median does, or else the mean."""
    kinds: dict[str, set[str]] = {}
    for _, run in runs:
        kinds.setdefault(_identity(run)[0], set()).add(_identity(run)[1])
    records: list[Record] = []
    statistics, skipped, timings = [], [], []
    for place, run in runs:
        name, kind = _identity(run)
        if _is_skipped(run):
            skipped.append(place)
        elif kind == next((wanted for wanted in ("", "median", "mean") if wanted in kinds[name]), None):
            results = _results(run)
            records.append((place, {**_options(name), **results}))
            timings.append(Timed(name, results["real_time"]))
        else:
            statistics.append(place)
    table = table_of_records(path, records, _STATED)
    notes = (*left_out(statistics, "statistics of other rows", unit), *left_out(skipped, "skipped", unit))
    return replace(table, unit=unit, notes=notes, maximized=_rates, units=lambda _: _UNITS, timings=timings)


def _is_skipped(run: Mapping[str, Any]) -> bool:
    """In CSV, such a run has a message and no error."""
    return bool(run.get("skipped")) or (run.get("error_occurred") == "false" and "real_time" not in run)


def _identity(run: Mapping[str, Any]) -> tuple[str, str]:
    """Its benchmark's name, and which statistic it is. That is empty for a single run."""
    if "run_name" in run:
        return run["run_name"], run.get("aggregate_name", "")
    found = _AGGREGATE.fullmatch(run["name"])
    return (found[1], found[2]) if found else (run["name"], "")


def _options(name: str) -> dict[str, object]:
    """`BM_Copy/fast/8/size:64/threads:2` is the benchmark `BM_Copy/fast`, with arg0, size and threads."""
    first, *parts = name.split("/")
    family, values = [first], dict[str, object]()
    for part in (part for part in parts if not _HOW_IT_RAN.fullmatch(part)):
        if argument := re.fullmatch(r"(?:(.+):)?(-?\d+)", part):
            values[argument[1] or f"arg{len(values)}"] = argument[2]
        else:
            family.append(part)
    return {"benchmark": "/".join(family), **parameters(values)}


def _results(run: Mapping[str, Any]) -> dict[str, Any]:
    if run.get("error_occurred") in (True, "true"):
        return {"real_time": None, "cpu_time": None, "status": "failed"}
    scale = Quantity(1, run.get("time_unit", "ns")).to("s")
    times = {name: float(f"{_number(run[name]) * scale:.12g}") for name in ("real_time", "cpu_time")}
    counters = {
        name: value for name, value in run.items() if not _BOOKKEEPING.fullmatch(name) and name not in times
    }
    return {**times, **counters, "status": "ok"}


def _number(value: Any) -> Any:
    return read_number(value) if isinstance(value, str) else value


def _rates(table: Table) -> list[str]:
    return [name for name in table.columns if name.endswith("_per_second")]
