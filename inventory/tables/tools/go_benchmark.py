"""The text that `go test -bench` prints. The options are the `name=value` parts of a benchmark's name."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from perfcamp.inventory.tables.table import Reading, Role, Table, Timed
from perfcamp.inventory.tables.tools.building import CONTEXT, LABEL, Record, parameters, table_of_records

_NAME = r"Benchmark(?![a-z])\S*"
_RESULT = r"[ \t]*(\d+)((?:[ \t]+-?\d+(?:\.\d+)?(?:e[+-]?\d{1,2})?[ \t]+\S+)+)[ \t]*"
_TIME = "ns/op"
_STATED = {
    **dict.fromkeys(("benchmark", "package", "procs"), CONTEXT),
    _TIME: Reading(Role.METRIC, name="time"),
    "iterations": LABEL,
}


class _Result(NamedTuple):
    """One line of results."""

    line: int
    package: str
    name: str
    cells: dict[str, float]


def has_written(text: str) -> bool:
    return bool(re.search(rf"^{_NAME}", text, re.MULTILINE) and re.search(rf"\d[ \t]+{_TIME}\b", text))


def printed_in(events: Iterable[Mapping[str, object]]) -> str:
    """The text that the events of `go test -json` hold."""
    return "".join(str(event.get("Output", "")) for event in events if "Action" in event)


def from_text(path: Path, text: str) -> Table:
    results = list(_results(text))
    has_packages = len({result.package for result in results}) > 1
    records: list[Record] = [
        (line, {"package": package, **_options(name), **cells}) for line, package, name, cells in results
    ]
    timings = [
        Timed(f"{package}.{name}" if has_packages else name, cells[_TIME])
        for _, package, name, cells in results
        if _TIME in cells
    ]
    return replace(
        table_of_records(path, records, _STATED),
        unit="line",
        maximized=lambda table: [name for name in table.columns if name.endswith("/s")],
        units=lambda _: {_TIME: "s", "B/op": "B"},
        timings=timings,
    )


def _results(text: str) -> Iterator[_Result]:
    """What a benchmark prints comes between its name and its figures, which then have a line of their own."""
    package = name = ""
    for number, line in enumerate(text.split("\n"), 1):
        if line.startswith("pkg: "):
            package = line.removeprefix("pkg: ").strip()
        elif named := re.match(_NAME, line):
            name, line = named[0], line[named.end() :]
        if name and (found := re.fullmatch(_RESULT, line)):
            words = found[2].split()
            cells = {unit: float(value) for value, unit in zip(words[::2], words[1::2], strict=True)}
            if _TIME in cells:
                cells[_TIME] = float(f"{cells[_TIME] * 1e-9:.12g}")
            yield _Result(number, package, name, {"iterations": int(found[1]), **cells})
            name = ""


def _options(name: str) -> dict[str, object]:
    """`BenchmarkSum/fast/size=64-8` is the benchmark `BenchmarkSum/fast`, with a size, on 8 processors."""
    stem, _, procs = name.rpartition("-")
    stem, procs = (stem, procs) if stem and procs.isdigit() else (name, "1")
    parts = stem.split("/")
    values = dict(part.split("=", 1) for part in parts[1:] if "=" in part[1:])
    family = [parts[0], *(part for part in parts[1:] if "=" not in part[1:])]
    return {"benchmark": "/".join(family), "procs": procs, **parameters(values)}
