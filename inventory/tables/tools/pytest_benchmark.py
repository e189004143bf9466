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
    names = _object_names(data["benchmarks"])
    for place, result in enumerate(data["benchmarks"], 1):
        given = {
            name: names.get((name, str(value)), value) for name, value in (result.get("params") or {}).items()
        }
        figures = {name: result["stats"][name] for name in _STATISTICS if name in result["stats"]}
        records.append(
            (place, {"test": result["fullname"].partition("[")[0], **parameters(given), **figures})
        )
    table = table_of_records(path, records, _STATED)
    timings = [Timed(result["fullname"], float(result["stats"]["median"])) for result in data["benchmarks"]]
    units = dict.fromkeys(_STATISTICS[:-1], "s")
    return replace(table, maximized=lambda _: ["ops"], units=lambda _: units, timings=timings)


def _object_names(results: list[Any]) -> dict[tuple[str, str], str]:
    """A name for each object, by its parameter and its text. Objects that differ get different names.

    That is a function's own name, or else the object's part of the tests' ids, or else its text, which has
    its address.
    """
    ids: dict[str, dict[str, list[list[str]]]] = {}
    for result in results:
        for parameter, value in (result.get("params") or {}).items():
            if isinstance(value, str) and value.startswith(_NO_TEXT):
                parts = (result.get("param") or "").split("-")
                ids.setdefault(parameter, {}).setdefault(value, []).append(parts)
    names: dict[tuple[str, str], str] = {}
    for parameter, own in ids.items():
        texts = [value.removeprefix(_NO_TEXT).removesuffix("]") for value in own]
        choices = (list(map(_function_name, texts)), _telling_parts(list(own.values())), texts)
        chosen = next(labels for labels in choices if all(labels) and len(set(labels)) == len(labels))
        names |= {(parameter, value): label for value, label in zip(own, chosen, strict=True)}
    return names


def _function_name(text: str) -> str:
    return text.split()[1] if text.startswith("<function ") and "<" not in text[1:] else ""


def _telling_parts(ids: list[list[list[str]]]) -> list[str]:
    """For each object, the parts that all its tests' ids have, and that not all objects have."""
    steady = [[part for part in own[0] if all(part in other for other in own)] for own in ids]
    shared = set(steady[0]).intersection(*steady) if len(steady) > 1 else set()
    return ["-".join(part for part in own if part not in shared) for own in steady]
