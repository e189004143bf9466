"""hyperfine's `--export-json` and `--export-csv`. Its parameters are the options."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, product
from pathlib import Path
from typing import Any

from perfcamp.inventory.metrics import BUILT_IN_METRICS, UNITS
from perfcamp.inventory.tables.table import Table, Timed
from perfcamp.inventory.tables.tools.building import METRIC, parameters, table_of_records

_SUMMARY = ["command", "mean", "stddev", "median", "user", "system", "min", "max"]
_PARAMETER = "parameter_"
_METRICS = dict.fromkeys(BUILT_IN_METRICS, METRIC)
_CUMULATIVE = "hyperfine 1 records the peak of all runs so far, and not each command's own"
_MOST_TEMPLATES = 4096  # the templates that are tried for one command


def has_written(data: Any) -> bool:
    results = data.get("results") if isinstance(data, dict) else None
    return isinstance(results, list) and all(
        isinstance(own, dict) and "command" in own for own in results[:1]
    )


def from_json(path: Path, data: Any) -> Table:
    """A row for each run."""
    results = data["results"]
    given = [
        {name: str(_value(field)) for name, field in result.get("parameters", {}).items()}
        for result in results
    ]
    options = _options([result["command"] for result in results], given)
    records = [
        (place, {**values, **run})
        for place, (values, result) in enumerate(zip(options, results, strict=True), 1)
        for run in _runs(result)
    ]
    known = {name: METRIC for name in _METRICS if all(run.get(name) is not None for _, run in records)}
    timings = [
        Timed(result["command"], run["time"] if run["status"] == "ok" else None)
        for result in results
        for run in _runs(result)
    ]
    withheld = {"memory": _CUMULATIVE} if any("memory_usage_byte" in result for result in results) else {}
    return replace(table_of_records(path, records, known), units=_units, timings=timings, withheld=withheld)


def from_csv(table: Table) -> Table | None:
    if list(table.columns)[: len(_SUMMARY)] != _SUMMARY:
        return None
    names = [name for name in table.columns if name.startswith(_PARAMETER)]
    given = [{name.removeprefix(_PARAMETER): row[name] for name in names} for _, row in table.rows()]
    further = [name for name in _SUMMARY[1:] if name != "median"]
    records = [
        (line, {**values, "time": row["median"], **{name: row[name] for name in further}})
        for (line, row), values in zip(table.rows(), _options(table.columns["command"], given), strict=True)
    ]
    made = table_of_records(table.path, records, _METRICS)
    return replace(made, separator=table.separator, unit=table.unit, notes=table.notes, units=_units)


def _units(table: Table) -> dict[str, str]:
    return UNITS | dict.fromkeys(_SUMMARY[1:], "s")


def _options(commands: list[str], given: list[dict[str, str]]) -> list[dict[str, object]]:
    """Where the parameters do not tell results apart, there are several commands, which come in one order."""
    seen: Counter[str] = Counter()
    numbers, forms = [], defaultdict[int, list[tuple[str, dict[str, str]]]](list)
    for command, values in zip(commands, given, strict=True):
        seen[key := repr(sorted(values.items()))] += 1
        numbers.append(seen[key])
        forms[seen[key]].append((command, values))
    if len(forms) < 2:
        return list(map(parameters, given))
    names = {number: _template(own) or f"command {number}" for number, own in forms.items()}
    return [
        parameters({"command": names[number], **values})
        for number, values in zip(numbers, given, strict=True)
    ]


def _template(forms: list[tuple[str, dict[str, str]]]) -> str | None:
    """The command as it was typed, with `{name}` for a parameter. The export has only the filled forms."""
    command, values = max(forms, key=lambda form: (all(form[1].values()), len(form[0])))
    for template in islice(_templates(command, values), _MOST_TEMPLATES):
        if all(filled(template, own).split() == text.split() for text, own in forms):
            return template
    return None


def _templates(command: str, values: dict[str, str]) -> Iterator[str]:
    """Each place that has a parameter's value may be a placeholder, or a coincidence."""
    texts = sorted(filter(None, values.values()), key=len, reverse=True)
    pieces = re.split(f"({'|'.join(map(re.escape, texts))})", command) if texts else [command]
    choices = [
        [*(f"{{{name}}}" for name, text in values.items() if text == piece != ""), piece] for piece in pieces
    ]
    return map("".join, product(*choices))


def filled(template: str, values: dict[str, str]) -> str:
    return re.sub(r"\{([^{}]*)\}", lambda found: values.get(found[1], found[0]), template)


def _runs(result: dict[str, Any]) -> list[dict[str, Any]]:
    if "measurements" in result:  # since hyperfine 2
        return [
            {
                "time": _value(run["time_wall_clock"]),
                "cpu": _value(run["time_user"]) + _value(run["time_system"]) if "time_user" in run else None,
                "memory": _value(run.get("memory_peak_resident")),
                "status": _status(run.get("exit_code", 0)),
            }
            for run in result["measurements"]
        ]
    times = result.get("times") or [result["median"]]
    codes = result.get("exit_codes") or [0] * len(times)
    cpu = float(result["user"]) + float(result["system"])
    return [{"time": time, "cpu": cpu, "status": _status(codes[place])} for place, time in enumerate(times)]


def _value(field: Any) -> Any:
    return field["value"] if isinstance(field, dict) else field


def _status(code: int | None) -> str:
    return "ok" if str(code) == "0" else "failed"
