"""Figures, configurations and failures in words."""

import shlex
import textwrap

from inventory.errors import shorten
from inventory.spaces.options import Configuration, Value
from inventory.tables.cells import unguarded, write_cell
from orchestrator.dispatch.runner import HostError
from orchestrator.records import Result, Status

NEARLY_UNIFORM = "These constraints allow only nearly uniform random sampling."

_OUTPUT_LINES = 15
_SCALES: dict[str, list[tuple[float, str]]] = {
    "s": [(1, "s"), (1e-3, "ms"), (1e-6, "µs")],
    "B": [(2**30, "GiB"), (2**20, "MiB"), (2**10, "KiB"), (1, "B")],
}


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


def forecast(status: Status) -> str | None:
    if status.forecast is None:
        lost = (
            status.state in ("running", "interrupted", "budget") and (status.error_bound or 0) > status.target
        )
        return "the target is not in sight" if lost else None
    rounded = int(float(f"{status.forecast:.2g}"))
    seconds = f", in {duration(status.forecast_seconds)}" if status.forecast_seconds else ""
    return f"about {rounded:,} more to measure{seconds}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def settings(configuration: Configuration, most: int = 400) -> str:
    """As `predict` and `explain` take them."""
    pairs = (f"{name}={unguarded(write_cell(one))}" for name, one in configuration.items() if one is not None)
    return shorten(shlex.join(pairs), most)


def value_text(value: Value | None) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    return "inactive" if value is None else str(value) or "''"


def quantity(value: float, unit: str = "", signed: bool = False) -> str:
    """To three digits. Seconds ("s") and bytes ("B") get the prefix that suits them."""
    scales = _SCALES.get(unit, [(1, "")])
    scale, name = next(
        (one for one in scales if abs(value) >= 0.9995 * one[0]), scales[-1] if value else (1, unit)
    )
    number = float(f"{value / scale:.3g}")
    digits = f"{abs(number):,.0f}" if 1000 <= abs(number) < 1e9 else f"{abs(number):g}"
    return f"{'-' if number < 0 else '+' * signed}{digits} {name}".rstrip()


def failure(result: Result) -> str:
    """The command, what went wrong, and the end of its output."""
    lines = [f"command: {shorten(result.command, 2000)}"] if result.command else []
    lines.append(f"{result.status}: it {result.reason}" if result.reason else result.status)
    for name, text in (("standard output", result.stdout), ("standard error", result.stderr)):
        if text.strip():
            lines.append(f"the end of its {name}:")
            lines += (f"  {shorten(line, 300)}" for line in text.rstrip().splitlines()[-_OUTPUT_LINES:])
    return textwrap.indent("\n".join(lines), "  ")


def error_text(error: Exception) -> str:
    """With the output of the step that failed, if there is one."""
    result = error.result if isinstance(error, HostError) else None
    return str(error) + (f"\n{failure(result)}" if result else "")
