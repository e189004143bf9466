"""The results of a benchmark suite: a time for each benchmark, under its tool's full name for it."""

import json
import math
import re
import statistics
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from perfcamp.inventory.errors import InputError
from perfcamp.inventory.metrics import WALL_TIME
from perfcamp.inventory.names import BENCHMARK
from perfcamp.inventory.spaces.options import Option
from perfcamp.inventory.spaces.space import Key, Space
from perfcamp.inventory.tables.formats import table_in
from perfcamp.inventory.tables.measurements import Measurements
from perfcamp.inventory.tables.table import Timed

MOST_BENCHMARKS = 10_000

Times = Mapping[str, float | None]  # the seconds of each benchmark, or None if it has failed

_MOST_STARTS = 20  # lines at which JSON may begin, in output that has other text too
_FLAGS = (
    "Use pytest --benchmark-json=FILE, Google Benchmark's --benchmark_out=FILE, JMH's -rf json -rff FILE, "
    "or the output of go test -bench"
)


def benchmark_option(names: Iterable[str]) -> Option:
    return Option(BENCHMARK, "choice", tuple(names), is_workload=True)


def read_suite(text: str, source: str) -> Times:
    """`source` names the text in messages."""
    timings, cause = [], ""
    try:
        timings = list(table_in(_json_in(text) or text, Path(source)).timings)
    except InputError as error:
        cause = f" (it {error.why})" if error.why.startswith("is ") and text.strip() else ""
    if not timings:
        raise InputError(source, f"has no results of benchmarks{cause}", _FLAGS)
    return _typical(timings, source)


def as_measurements(timings: Iterable[Timed], path: Path) -> Measurements:
    """A table whose only option is the benchmark."""
    times = _typical(timings, str(path))
    space = Space([benchmark_option(times)], rows=[(name,) for name in times])
    values: dict[Key, dict[str, float]] = {
        (name,): {WALL_TIME.name: seconds} for name, seconds in times.items() if seconds is not None
    }
    failures: dict[Key, str] = {(name,): "failed" for name, seconds in times.items() if seconds is None}
    return Measurements(
        path, space, [WALL_TIME.name], values, failures, units={WALL_TIME.name: WALL_TIME.unit}
    )


def _typical(timings: Iterable[Timed], source: str) -> Times:
    """Repetitions of a benchmark give their median, and fail it if any of them has failed."""
    repetitions: dict[str, list[float]] = {}
    for name, seconds in timings:
        is_time = isinstance(seconds, int | float) and 0 <= seconds < math.inf
        repetitions.setdefault(str(name), []).append(seconds or 0.0 if is_time else math.inf)
    if len(repetitions) > MOST_BENCHMARKS:
        raise InputError(source, f"has over {MOST_BENCHMARKS:,} benchmarks", "Run only a part of the suite")
    return {name: None if math.inf in own else statistics.median(own) for name, own in repetitions.items()}


def _json_in(text: str) -> str | None:
    """The longest piece of JSON, as in the output of a tool that also prints its progress."""
    starts = [found.start() for found in re.finditer(r'(?:^|(?<=\.))(?:\[\s*)?\{\s*"', text, re.MULTILINE)]
    pieces, end = [], 0
    for start in starts[:_MOST_STARTS]:
        with suppress(ValueError, RecursionError):
            if start >= end:
                end = json.JSONDecoder().raw_decode(text, start)[1]
                pieces.append(text[start:end])
    longest = max(pieces, key=len, default="")
    return longest if re.search('"(benchmarks|primaryMetric|results)"', longest) else None
