"""What hyperfine exports, as a table whose options are its parameters."""

import json
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

from inventory.errors import InputError
from inventory.tables.table import Table

_SUMMARY = ["command", "mean", "stddev", "median", "user", "system", "min", "max"]
_PARAMETER = "parameter_"


def read_json(path: Path, text: str) -> Table:
    """A row for each run. Its lines are the places of the results."""
    try:
        data = json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path}, line {error.lineno}", f"is not valid JSON: {error.msg}", "Export it again."
        ) from None
    except (RecursionError, ValueError):
        raise InputError(path, "is nested too deeply, or has too long a number", "Export it again.") from None
    try:
        results = data["results"]
        options = _options(
            [one["command"] for one in results], [one.get("parameters", {}) for one in results]
        )
        rows = [
            (place, {**values, **run})
            for place, (values, result) in enumerate(zip(options, results, strict=True), 1)
            for run in _runs(result)
        ]
    except (LookupError, TypeError, AttributeError, ValueError):
        remedy = "Name the file of `hyperfine --export-json`, or a CSV file."
        raise InputError(path, "is JSON, but not hyperfine's results", remedy) from None
    columns = dict.fromkeys(name for _, row in rows for name in row)
    cells = {name: [str(row.get(name, "")) for _, row in rows] for name in columns}
    return Table(path, ",", [place for place, _ in rows], cells, "result")


def from_summary(table: Table) -> Table:
    """Of `--export-csv`. Any other table is left as it is."""
    if list(table.columns)[: len(_SUMMARY)] != _SUMMARY:
        return table
    names = [name for name in table.columns if name.startswith(_PARAMETER)]
    parameters = [
        {name.removeprefix(_PARAMETER): table.columns[name][row] for name in names}
        for row in range(len(table.lines))
    ]
    options = _options(table.columns["command"], parameters)
    columns = {name: [row[name] for row in options] for row in options[:1] for name in row}
    return replace(table, columns={**columns, "$<time": table.columns["median"]})


def _options(commands: list[str], parameters: list[dict[str, str]]) -> list[dict[str, str]]:
    """Where the parameters do not tell results apart, there are several commands.

    Each goes by its first form.
    """
    seen: Counter[str] = Counter()
    names: dict[int, str] = {}
    rows = []
    for command, values in zip(commands, parameters, strict=True):
        seen[key := repr(sorted(values.items()))] += 1
        rows.append((names.setdefault(seen[key], command), {f"${name}": one for name, one in values.items()}))
    return [{"$command": command, **row} if len(names) > 1 else row for command, row in rows]


def _runs(result: dict[str, Any]) -> list[dict[str, object]]:
    times = result.get("times") or [result["median"]]
    codes = result.get("exit_codes") or [0] * len(times)
    return [
        {
            "$<time": time,
            "$<cpu": float(result["user"]) + float(result["system"]),
            "status": "ok" if code == 0 else "failed",
        }
        for time, code in zip(times, codes, strict=False)
    ]
