"""Kernel Tuner's cache file. Its tunable parameters are the options, and its objective is the metric."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from perfcamp.inventory.tables.table import Table
from perfcamp.inventory.tables.tools.building import METRIC, Record, parameters, table_of_records

_FAILURES = {"CompilationFailedConfig": "build-failed", "InvalidConfig": "invalid"}
_OLD_FAILURE = 1e20  # the time that early versions gave a failure
_RATE = re.compile(r"[GT](FLOPS?|B)/[sWJ]")  # the objectives that Kernel Tuner maximizes by default


def has_written(data: Any) -> bool:
    return isinstance(data, dict) and {"tune_params_keys", "cache"} <= data.keys()


def closed(text: str) -> str:
    """While it tunes, or after it was killed, the file lacks its last two braces."""
    end = text.rstrip()
    is_open = '"tune_params_keys"' in text[:10_000] and end.endswith((",", "{"))
    return end.removesuffix(",") + "}}" if is_open else text


def from_json(path: Path, data: Any) -> Table:
    names, objective = data["tune_params_keys"], data.get("objective") or "time"
    records: list[Record] = []
    for place, entry in enumerate(data["cache"].values(), 1):
        figures = {
            name: value for name, value in entry.items() if name not in names and type(value) in (int, float)
        }
        cells = parameters({name: entry[name] for name in names})
        status = _status(entry, objective)
        records.append(
            (place, {**cells, objective: None, **(figures if status == "ok" else {}), "status": status})
        )
    table = table_of_records(path, records, {objective: METRIC})
    return replace(table, maximized=lambda found: list(filter(_RATE.fullmatch, found.columns)))


def _status(entry: dict[str, Any], objective: str) -> str:
    for value in map(entry.get, ("__error__", objective, "time")):
        if isinstance(value, str) or value == _OLD_FAILURE:
            return _FAILURES.get(str(value), "failed")
    return "ok"
