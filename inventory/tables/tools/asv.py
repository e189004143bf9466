"""A results file of airspeed velocity (asv), in its formats 1 and 2.

The parameters' names and the units are in `benchmarks.json`, which lies beside the machine's folder.
"""

import json
import math
import re
from contextlib import suppress
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

from perfcamp.inventory.errors import InputError
from perfcamp.inventory.tables.table import Reading, Role, Table, Timed, left_out
from perfcamp.inventory.tables.tools.building import CONTEXT, LABEL, Record, parameters, table_of_records
from perfcamp.inventory.text import read_text

_TYPES = {"time": "time", "timeraw": "time", "mem": "memory", "peakmem": "peakmemory"}  # by a name's prefix
_UNITS = {"time": "s", "memory": "B", "peakmemory": "B"}
_MAX_MEGABYTES = 64


def has_written(data: Any) -> bool:
    return isinstance(data, dict) and "commit_hash" in data and isinstance(data.get("results"), dict)


def from_json(path: Path, data: Any) -> Table:
    """A result of null has failed, and one of NaN was skipped."""
    described, records, skipped, timings = _descriptions(path), list[Record](), [], []
    for place, (name, entry) in enumerate(data["results"].items(), 1):
        if "result_columns" in data:
            entry = dict(zip(data["result_columns"], entry, strict=False))
        elif not isinstance(entry, dict):
            entry = {"result": [entry]}
        lists, results = entry.get("params") or [], entry["result"]
        names = described.get(name, {}).get("param_names") or []
        names = names if len(names) == len(lists) else [f"param{n + 1}" for n in range(len(lists))]
        if results is None:
            skipped.append(place)
            continue
        for values, result in zip(product(*lists), results, strict=True):
            if result is not None and math.isnan(result):
                skipped.append(place)
                continue
            given = parameters(dict(zip(names, map(_unquoted, values), strict=True)))
            records.append((place, {"benchmark": name, **given, "type": _type(name), "result": result}))
            if _type(name) == "time":
                timings.append(Timed(f"{name}({', '.join(values)})" if values else name, result))
    metric = Reading(Role.METRIC, name="time" if len(timings) == len(records) else None)
    table = table_of_records(path, records, {"benchmark": CONTEXT, "type": LABEL, "result": metric})
    notes = left_out(skipped, "skipped or without any result", table.unit)
    return replace(table, notes=notes, uniform=("type",), units=_units, timings=timings)


def _descriptions(path: Path) -> dict[str, Any]:
    with suppress(InputError, ValueError):
        return dict(json.loads(read_text(path.absolute().parent.parent / "benchmarks.json", _MAX_MEGABYTES)))
    return {}


def _type(name: str) -> str:
    """A benchmark that tracks a figure of its own is a type of its own."""
    prefix = re.match("[A-Z]?[a-z]*", name.rpartition(".")[2])
    return _TYPES.get(prefix[0].lower() if prefix else "", name)


def _units(table: Table) -> dict[str, str]:
    return {"result": _UNITS.get(table.columns["type"][0], "")}


def _unquoted(value: str) -> str:
    """A parameter is stored as Python prints it."""
    return quoted[1] if (quoted := re.fullmatch(r"u?'([^']*)'", value)) else value
