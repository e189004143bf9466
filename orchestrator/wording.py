"""Figures, configurations and failures in words."""

import shlex
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from perfcamp.inventory.errors import shorten
from perfcamp.inventory.metrics import metric_named
from perfcamp.inventory.spaces.options import Configuration, Value
from perfcamp.inventory.tables.cells import unguarded, write_cell
from perfcamp.orchestrator.errors import HostError
from perfcamp.orchestrator.records import Ranking, Result, State
from perfcamp.orchestrator.status import Status

NEARLY_UNIFORM = "These constraints allow only nearly uniform random sampling."

_OUTPUT_LINES, _MOST_SETTINGS = 15, 8
_WIDE_MARGIN = 0.2  # from which an interval is too lopsided to be written with ±
_SCALES: dict[str, list[tuple[float, str]]] = {
    "s": [(1, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns")],
    "B": [(2**30, "GiB"), (2**20, "MiB"), (2**10, "KiB"), (1, "B")],
}


def percent(fraction: float | None) -> str:
    if fraction is None:
        return "unknown"
    return f"{round(100 * fraction, 3):.3g}%" if fraction < 1 else f"{fraction:.0%}"


def validation_error(metric: str, error: float | None) -> str:
    method = "" if error is None else ", by cross-validation: an estimate, not a bound"
    return f"{percent(error)} in {metric}{method}"


def chance(fraction: float) -> str:
    return "under 1%" if fraction < 0.01 else f"{fraction:.0%}"


def duration(seconds: float) -> str:
    minutes, rest = divmod(int(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{rest:02}"


def forecast(status: Status) -> str | None:
    if status.forecast is None:
        is_unfinished = status.state in (State.RUNNING, State.INTERRUPTED, State.BUDGET)
        lost = is_unfinished and (status.error_bound or 0) > status.target
        return "the target is not in sight" if lost else None
    rounded = int(float(f"{status.forecast:.2g}"))
    seconds = f", in {duration(status.forecast_seconds)}" if status.forecast_seconds else ""
    if status.forecast_is_rest:
        return f"likely to measure all {status.forecast:,} that are left{seconds}"
    return f"about {rounded:,} more to measure{seconds}"


def metrics_text(metrics: Mapping[str, float], units: Mapping[str, str]) -> str:
    return ", ".join(f"{name} {quantity(value, units.get(name, ''))}" for name, value in metrics.items())


def short_hash(commit: str) -> str:
    return commit[:10]


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def settings(configuration: Configuration) -> str:
    """The configuration as the name=value words that `predict`, `explain` and `try` take."""
    return shlex.join(_pairs(configuration))


def some_settings(configuration: Configuration) -> str:
    """As `settings`, cut short if there are many."""
    pairs = _pairs(configuration)
    rest = f" and {len(pairs) - _MOST_SETTINGS:,} more" if len(pairs) > _MOST_SETTINGS else ""
    return shlex.join(pairs[:_MOST_SETTINGS]) + rest


def try_line(
    campaign: object, configuration: Configuration, host: str = "", flags: Sequence[str] = ()
) -> str:
    """The command that runs this configuration again, on that host if `flags` list it."""
    flags = [
        f"--hosts={host}"
        if flag.startswith("--hosts=") and host in flag.partition("=")[2].split(",")
        else flag
        for flag in flags
    ]
    words = [str(campaign), *_pairs(configuration)]
    if any(word.startswith("-") for word in words):
        words.insert(0, "--")
    return shlex.join(["perfcamp", "try", *flags, *words])


def _pairs(configuration: Configuration) -> list[str]:
    return [
        f"{name}={value_text(value) if isinstance(value, bool) else unguarded(write_cell(value))}"
        for name, value in configuration.items()
        if value is not None
    ]


def value_text(value: Value | None) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    return "inactive" if value is None else str(value) or "''"


def quantity(value: float, unit: str = "", signed: bool = False, precision: int = 3) -> str:
    """To three digits. Seconds ("s") and bytes ("B") get the prefix that suits them."""
    scales = _SCALES.get(unit, [(1, unit)])
    fitting = [(scale, name) for scale, name in scales if abs(value) >= 0.9995 * scale]
    scale, name = next(iter(fitting), scales[-1] if value else (1, unit))
    number = float(f"{value / scale:.{precision}g}")
    digits = f"{abs(number):,.0f}" if 1000 <= abs(number) < 1e9 else f"{abs(number):g}"
    return f"{'-' if number < 0 else '+' if signed else ''}{digits} {name}".rstrip()


def failure(result: Result, retry: str = "") -> str:
    """The command, what went wrong, and the end of its output. `retry` is its `try_line`."""
    lines = [f"command: {result.command}"] if result.command else []
    lines.append(f"{result.status}: it {result.reason}" if result.reason else result.status)
    for name, text in (("standard output", result.stdout), ("standard error", result.stderr)):
        if text.strip():
            lines.append(f"the end of its {name}:")
            lines += (f"  {shorten(line, 300)}" for line in text.rstrip().splitlines()[-_OUTPUT_LINES:])
    return textwrap.indent("\n".join(lines + ([f"to repeat it: {retry}"] if retry else [])), "  ")


def error_text(error: Exception) -> str:
    """With the output of the step that failed, if there is one."""
    result = error.result if isinstance(error, HostError) else None
    return str(error) + (f"\n{failure(result)}" if result else "")


def aligned(header: Sequence[str], rows: Iterable[Sequence[object]], remarks: Iterable[str] = ()) -> str:
    """A table whose first column is set left, and the others right. Each row may end in a remark."""
    lines = [list(map(str, row)) for row in (header, *rows)]
    first, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
    lines = [[line[0].ljust(first), *map(str.rjust, line[1:], widths)] for line in lines]
    for line, remark in zip(lines[1:], remarks, strict=False):
        line.append(remark)
    return "\n".join(map("  ".join, lines))


def ranking_verdict(ranking: Ranking) -> str:
    """How the winner of a confirmation stands to the baseline."""
    if ranking.entrants[0].failure:
        broke = " or broke a limit" if any(entrant.broke_limit for entrant in ranking.entrants) else ""
        return f"Every candidate failed{broke} when it was measured."
    if ranking.baseline is None:
        return "To compare it with what you use today, add [baseline] to the campaign file."
    if ranking.baseline.failure:
        return f"The baseline could not be compared: it {ranking.baseline.failure}."
    if ranking.change is None:
        return "The baseline itself is the first choice."
    return _against_baseline("The first choice", ranking.metric, ranking.change, ranking.margin)


def standing(best: Mapping[str, Any]) -> str | None:
    """How the winner of a search stands to the baseline, once that is known. `best` is the status's."""
    if not best["confirmed"] or not (usual := best.get("baseline")):
        return None
    if usual["value"] is None:
        return "The baseline failed, so the best could not be compared with it."
    said = [f"The baseline breaks the limit {' and '.join(usual['broken'])}."] if usual["broken"] else []
    if usual["is_kept"]:
        said.append("Nothing was shown to beat the baseline, so it stays.")
    if usual["change"] is not None:
        subject = "The best of the others" if usual["is_kept"] else "The best"
        said.append(_against_baseline(subject, best["metric"], usual["change"], usual["margin"]))
    return " ".join(said) or None


def loss_text(loss: float, across: str) -> str:
    """The loss of a configuration that is for several workloads."""
    how = "on average" if across == "mean" else "at worst"
    return f"{percent(round(loss, 3))} behind each workload's own best {how}"


def differences(configuration: Configuration, other: Configuration) -> Configuration:
    return {name: value for name, value in configuration.items() if value != other.get(name)}


def changes_text(configuration: Configuration, baseline: Configuration | None) -> str:
    """Only what differs from the baseline, if there is one."""
    if baseline is None:
        return settings(configuration)
    changes = differences(configuration, baseline)
    return f"the baseline with {settings(changes)}" if changes else "the baseline"


def _against_baseline(subject: str, metric: str, change: float, known_margin: float | None) -> str:
    size, margin, way = abs(change), known_margin or 0, "less" if change < 0 else "more"
    amount, is_wide = percent(round(size, 3)), margin >= _WIDE_MARGIN
    if known_margin is not None and not is_wide:
        amount += f" ± {percent(round(margin, 3))}"
    said = f"{amount} {way} {metric}"
    if size <= margin:
        why = "their runs vary too much" if is_wide else said
        return f"{subject} cannot be told from the baseline: {why}."
    verb = "takes" if metric_named(metric).is_duration else "has"
    least = f": with 95% confidence, at least {percent(round(size - margin, 3))} {way}" if is_wide else ""
    return f"{subject} {verb} {said} than the baseline{least}."
