"""Figures, configurations and failures in words."""

import textwrap
from collections.abc import Iterator
from typing import TYPE_CHECKING

from inventory.errors import shorten
from inventory.spaces.options import Configuration
from inventory.tables.cells import write_cell
from orchestrator.records import Result, Status

if TYPE_CHECKING:
    from inventory.spaces.space import Space

NEARLY_UNIFORM = "These constraints allow only nearly uniform random sampling."

_OUTPUT_LINES = 15
_ENOUGH_ROWS = 20


def percent(fraction: float | None) -> str:
    if fraction is None:
        return "unknown"
    return f"{round(100 * fraction, 3):.3g}%" if fraction < 1 else f"{fraction:.0%}"


def validation_error(metric: str, error: float | None) -> str:
    method = "" if error is None else ", by cross-validation: an estimate, not a bound"
    return f"{percent(error)} in {metric}{method}"


def duration(seconds: float) -> str:
    minutes, rest = divmod(int(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{rest:02}"


def size(count: int) -> str:
    return f"{count / 2**30:,.1f} GB" if count >= 2**30 else f"{count / 2**20:,.1f} MB"


def forecast(status: Status) -> str | None:
    if status.forecast is None:
        lost = (
            status.state in ("running", "interrupted", "budget") and (status.error_bound or 0) > status.target
        )
        return "the target is not in sight" if lost else None
    rounded = int(float(f"{status.forecast:.2g}"))
    seconds = f", in {duration(status.forecast_seconds)}" if status.forecast_seconds else ""
    return f"about {rounded:,} more{seconds}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def settings(configuration: Configuration, most: int = 400) -> str:
    pairs = (f"{name}={write_cell(value)}" for name, value in configuration.items() if value is not None)
    return shorten(" ".join(pairs), most)


def suspect_options(space: "Space") -> Iterator[str]:
    """Columns of a table that were read as options, and look like metrics."""
    rows = len(space.rows or ())
    for option in space.numeric_options if rows >= _ENOUGH_ROWS and len(space.options) > 1 else ():
        if len(option.values) > 0.9 * rows and isinstance(option.values[0], float):
            yield (
                f"'{option.name}' is read as an option, but differs in nearly every row. If it is a result, "
                f"the error is far too low: remove the column, or head it $<{option.name}."
            )


def failure(result: Result) -> str:
    """The command, what went wrong, and the end of its output."""
    lines = [f"command: {shorten(result.command, 2000)}"] if result.command else []
    lines.append(f"{result.status}: it {result.reason}" if result.reason else result.status)
    for name, text in (("standard output", result.stdout), ("standard error", result.stderr)):
        if text.strip():
            lines.append(f"the end of its {name}:")
            lines += (f"  {shorten(line, 300)}" for line in text.rstrip().splitlines()[-_OUTPUT_LINES:])
    return textwrap.indent("\n".join(lines), "  ")
