"""Drawing a report's plots. Each is narrow enough to be read on a phone."""

import math
import random
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import Formatter, LogLocator, MaxNLocator

from perfcamp.inventory.errors import shorten
from perfcamp.inventory.spaces.options import Configuration, Option, Value
from perfcamp.inventory.tables.cells import printable
from perfcamp.learners.analysis.effects import Effect, Interaction, WorkloadEffect
from perfcamp.learners.errors import Floats
from perfcamp.orchestrator.changes import Change, Culprit
from perfcamp.orchestrator.plotting import Plot, logarithmic_if_wide
from perfcamp.orchestrator.report.history import Deviation
from perfcamp.orchestrator.wording import quantity, settings, value_text

_T = TypeVar("_T")

_BLUE, _ORANGE, _GREEN, _GREY = "#2563a8", "#c8581b", "#1c6b3f", "#6b7280"
_WIDTH, _HEIGHT = 4.6, 3.4
_LABEL_BOX = {"facecolor": "white", "edgecolor": "none", "alpha": 0.8, "pad": 0.5}
_POINTS, _BARS, _HOSTS = 1200, 15, 6
_MOST_LINES = 3  # of a name
_PAIRS, _ROWS, _COLUMNS, _LABELS = 4, 16, 5, 12


class Metric(NamedTuple):
    """What an axis shows."""

    name: str
    unit: str


class Curve(NamedTuple):
    """Predictions along one option, each with the ends of its interval, and the measurements behind them."""

    option: Option
    values: Sequence[Value]
    predictions: Sequence[tuple[float, float | None, float | None]]
    measured: Sequence[tuple[Value, float]]
    chosen: Value | None = None  # the value to mark


class _ByteLocator(MaxNLocator):
    """Ticks at round numbers of KiB, MiB and so on."""

    def tick_values(self, vmin: float, vmax: float) -> Sequence[float]:
        unit = 1024 ** int(math.log(max(abs(vmax - vmin), 1), 1024))
        return [unit * tick for tick in super().tick_values(vmin / unit, vmax / unit)]


class _QuantityFormatter(Formatter):
    """Writes as many digits as it takes to tell the ticks apart."""

    def __init__(self, unit: str) -> None:
        self._unit = unit

    def __call__(self, x: float, pos: int | None = None, precision: int = 3) -> str:
        return quantity(x, self._unit, precision=precision) if x else "0"

    def format_ticks(self, values: list[float]) -> list[str]:
        for precision in range(3, 7):
            if len(set(labels := [self(value, precision=precision) for value in values])) == len(values):
                break
        return labels


def learning_curve(
    fits: Sequence[tuple[int, float | None, float | None]], target: float | None
) -> Figure | None:
    lines = {
        name: [(fit[0], figure) for fit in fits if (figure := fit[place]) is not None]
        for place, name in ((1, "Error"), (2, "Bound (95%)"))
    }
    if not lines["Error"]:
        return None
    axes = _axes()
    for (name, points), colour in zip(lines.items(), (_BLUE, _ORANGE), strict=True):
        if points:
            axes.plot(*zip(*points, strict=True), "o-", ms=3, color=colour, label=name)
    if target:
        axes.axhline(target, color=_GREY, ls="--", lw=1, label="Target")
    figures = [figure for points in lines.values() for _, figure in points] + ([target] if target else [])
    _scale(axes.yaxis, "%", figures)
    if axes.get_yscale() == "linear":
        axes.set_ylim(bottom=0)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    most = max(fit[0] for fit in fits)
    axes.set(xlabel="Configurations measured", ylabel="Mean error", xlim=(0, 1.05 * most))
    return _finished(axes, legend=True)


def predicted_against_measured(pairs: Sequence[tuple[float, float]], metric: Metric) -> Figure | None:
    if not pairs:
        return None
    axes, points = _axes(), np.array(_some(pairs))
    ends = [points.min(), points.max()]
    axes.plot(ends, ends, color=_GREY, lw=1)
    _dots(axes, list(points), alpha=0.6, color=_BLUE)
    for axis, word in ((axes.xaxis, "Measured"), (axes.yaxis, "Predicted")):
        _scale(axis, metric.unit, ends)
        axis.set_label_text(_label(f"{word} {metric.name}", 36))
    return _finished(axes)


def effect_sizes(effects: Sequence[Effect], metric: Metric) -> Figure | None:
    if not (shown := effects[:_BARS]):
        return None
    names = [_label(effect.option, 26) for effect in shown]
    axes = _axes(height=0.9 + (0.11 + 0.17 * _lines_in(names)) * len(shown))
    axes.barh(range(len(shown)), [effect.swing for effect in shown], 0.6, color=_BLUE)
    axes.set_yticks(range(len(shown)), names)
    axes.invert_yaxis()
    axes.grid(False, axis="y")
    _scale(axes.xaxis, metric.unit)
    axes.set_xlabel(_label(f"Range of {metric.name}", 32))
    return _finished(axes)


def interactions(found: Sequence[Interaction], metric: Metric) -> Figure | None:
    """For each pair of options, what changing the first does at two values of the second."""
    if not (shown := found[:_PAIRS]):
        return None
    titles = [_label(_change(pair.options[0], *pair.values[0]), 34) for pair in shown]
    names = [
        [_label(f"{pair.options[1]} = {value_text(own)}", 24) for own in pair.values[1]] for pair in shown
    ]
    height = 0.34 + 0.17 * (_lines_in(titles) + 2 * max(map(_lines_in, names)))
    figure = Plot((_WIDTH, 0.6 + height * len(shown)), layout="constrained")
    panels = _panels(figure, len(shown), 1, sharex=True)
    for axes, pair, title, own in zip(panels, shown, titles, names, strict=True):
        axes.barh([0, 1], [pair.without, pair.within], 0.7, color=[_BLUE, _ORANGE])
        axes.set_yticks([0, 1], own)
        axes.set_title(title, loc="right" if len(title) > 26 else "left", fontsize=10, pad=3, weight="bold")
        axes.axvline(0, color=_GREY, lw=1)
        axes.invert_yaxis()
        axes.grid(False, axis="y")
        _scale(axes.xaxis, metric.unit)
    axes.set_xlabel(_label(f"Change in {metric.name}", 32))
    return figure


def curves(found: Sequence[Curve], metric: Metric) -> Figure | None:
    """Draws the curves side by side, on one scale."""
    if not found:
        return None
    rows, columns = (len(found) + 1) // 2, min(len(found), 2)
    words = (value_text(value) for curve in found if curve.option.kind == "choice" for value in curve.values)
    upright = 0.07 * max(min(max(map(len, words), default=0), 18) - 6, 0)  # the room that turned names take
    figure = Plot((_WIDTH, (_HEIGHT if rows == 1 else 4.6) + rows * upright), layout="constrained")
    panels = _panels(figure, rows, columns, sharey=True)
    for axes, curve in zip(panels, found, strict=False):
        _draw_curve(axes, curve, ticks=3 if columns > 1 else 5)
    for axes in panels[len(found) :]:
        axes.remove()
    figures = [row[0] for curve in found for row in curve.predictions]
    figures += [value for curve in found for _, value in curve.measured]
    _scale(panels[0].yaxis, metric.unit, figures)
    figure.supylabel(_label(metric.name), fontsize=10)
    return _finished(panels[0], legend=True)


def growth(curve: Curve, metric: Metric, where: Configuration) -> Figure:
    axes, last = _axes(), max(float(value) for value, _ in curve.measured)
    _draw_curve(axes, curve, ticks=5)
    axes.axvspan(
        last, float(curve.values[-1]), color=_GREY, alpha=0.12, lw=0, label="Beyond the measurements"
    )
    _scale(axes.yaxis, metric.unit, [row[0] for row in curve.predictions])
    axes.set_ylabel(_label(metric.name))
    axes.set_title(_label(f"With {settings(where)}") if where else "", loc="left", fontsize=10)
    return _finished(axes, legend=True)


def best_so_far(
    points: Sequence[tuple[int, float, bool]], goal: str, baseline: float | None, metric: Metric
) -> Figure | None:
    """Each point is a configuration's number, its value, and whether it keeps the limits."""
    if not (kept := np.array([point[:2] for point in points if point[2]])).size:
        return None
    axes, leading = _axes(), (np.maximum if goal == "max" else np.minimum).accumulate(kept[:, 1])
    _dots(axes, list(kept), alpha=0.45, color=_BLUE, label="Measured")
    if broken := [point[:2] for point in points if not point[2]]:
        axes.plot(*np.array(_some(broken)).T, "x", ms=4, alpha=0.6, color=_GREY, label="Breaks a limit")
    steps = np.append(kept[:, 0], points[-1][0]), np.append(leading, leading[-1])
    axes.step(*steps, where="post", color=_ORANGE, label="Best so far")
    if baseline is not None:
        axes.axhline(baseline, color=_GREY, ls="--", lw=1, label="Baseline")
    _scale(axes.yaxis, metric.unit, [point[1] for point in points])
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    axes.set(xlabel="Configurations tried", ylabel=_label(metric.name))
    return _finished(axes, legend=True)


def by_workload(effects: Sequence[WorkloadEffect], goal: str) -> Figure | None:
    """A row for each workload, and a column for each option's change."""
    if not (shown := effects[:_COLUMNS]):
        return None
    shares = [
        {_workload_name(change.workload): change.share for change in effect.changes} for effect in shown
    ]
    names = list(dict.fromkeys(name for own in shares for name in own))[:_ROWS]
    table = np.array([[own.get(name, np.nan) for own in shares] for name in names])
    rows = [_label(name, 26) for name in names]
    labels = [_label(_change(effect.option, effect.reference, effect.value), 20) for effect in shown]
    axes, ratios = _axes(height=2 + (0.13 + 0.17 * _lines_in(rows)) * len(rows)), np.log1p(table.clip(-0.99))
    most = 1.6 * np.nanmax(np.abs(ratios))  # so that no cell is too dark for its text
    colours = "RdBu" if goal == "max" else "RdBu_r"
    axes.pcolormesh(ratios, cmap=colours, vmin=-most, vmax=most, edgecolors="white", lw=2)
    for (row, column), share in np.ndenumerate(table):
        if not np.isnan(share):
            axes.text(column + 0.5, row + 0.5, f"{share:+.0%}", ha="center", va="center")
    axes.set_xticks(np.arange(len(shown)) + 0.5, labels, rotation=90 if len(shown) > 1 else 0)
    axes.set_yticks(np.arange(len(names)) + 0.5, rows)
    axes.tick_params(length=0, labeltop=True, labelbottom=False)
    axes.spines[:].set_visible(False)
    axes.invert_yaxis()
    axes.grid(False)
    return _finished(axes)


def trade_off(
    front: Floats,
    measured: Floats,
    baseline: Sequence[float],
    metrics: Sequence[Metric],
    goals: Sequence[str],
) -> Figure:
    """The members of the front are numbered from 1. A number that would cover another is left out."""
    axes = _axes()
    _dots(axes, list(measured), alpha=0.35, color=_BLUE, label="Measured")
    axes.plot(*front[np.argsort(front[:, 0])].T, "o-", ms=6, lw=1, color=_ORANGE, label="Pareto front")
    if baseline:
        axes.plot(*baseline, "D", ms=6, color="black", label="Baseline")
    everything = np.vstack([front, *measured])
    both = zip((axes.xaxis, axes.yaxis), everything.T, metrics, goals, strict=True)
    for axis, values, (name, unit), goal in both:
        _scale(axis, unit, values)
        axis.set_label_text(_label(f"{name} ({'higher' if goal == 'max' else 'lower'} is better)", 36))
    axes.margins(0.08)
    axes.autoscale_view()
    places, taken = (axes.transScale + axes.transLimits).transform(front), list[Floats]()
    for row in dict.fromkeys([0, len(front) - 1, *range(len(front))]):
        if len(taken) < _LABELS and all(np.abs(places[row] - other).max() > 0.05 for other in taken):
            taken.append(places[row])
            label, point = str(row + 1), tuple(front[row])
            axes.annotate(label, point, (5, 5), textcoords="offset points", weight="bold", bbox=_LABEL_BOX)
    return _finished(axes, legend=True)


def change_intervals(rows: Mapping[str, Change], threshold: float, metric: str) -> Figure:
    """`threshold` has the sign of a change for the worse."""
    axes = _axes(height=1.3 + max(0.4, 0.18 * _lines_in(_label(name, 24) for name in rows)) * len(rows))
    for place, row in enumerate(rows.values()):
        colour = _ORANGE if row.change / threshold >= 1 else _BLUE
        axes.plot([row.low, row.high], [place, place], color=colour, lw=2)
        axes.plot(row.change, place, "o", color=colour)
    axes.axvline(0, color=_GREY, lw=1)
    axes.axvline(threshold, color=_ORANGE, ls="--", lw=1, label="Threshold")
    axes.set_yticks(range(len(rows)), [_label(name, 24) for name in rows])
    axes.set(ylim=(len(rows) - 0.4, -0.6), xlabel=_label(f"Change in {metric}", 32))
    axes.grid(False, axis="y")
    _scale(axes.xaxis, "%")
    return _finished(axes, legend=True)


def timeline(
    points: Sequence[tuple[int, float, float, float]],
    marked: Mapping[int, Culprit],
    commits: int,
    metric: str,
) -> Figure:
    """Each point has a commit's number, the change since the first, and its interval. Marks are links."""
    axes, (numbers, values, lows, highs) = _axes(height=2.8), np.array(points, dtype=float).T
    axes.axhline(0, color=_GREY, lw=1)
    axes.fill_between(numbers, lows, highs, color=_BLUE, alpha=0.18, lw=0)
    axes.plot(numbers, values, "o-", color=_BLUE, ms=3, lw=1.2)
    for number, change in marked.items():
        colour, (since, commit) = _ORANGE if change.is_worse else _GREEN, change.numbers
        if change.commits > 1:
            axes.axvspan(since, commit, color=colour, alpha=0.15, lw=0)
        axes.axvline(commit, color=colour, ls="--", lw=1)
        place = {"xycoords": ("data", "axes fraction"), "ha": "center", "va": "bottom"}
        label = axes.annotate(str(number), (commit, 1.01), color=colour, weight="bold", **place)  # type: ignore[arg-type]
        label.set_url(f"#change-{number}")
    axes.set(
        xlim=(-0.02 * commits, 1.02 * commits),
        xlabel="Commits since the start",
        ylabel=_label(f"Change in {metric}", 28),
    )
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    _scale(axes.yaxis, "%")
    return _finished(axes)


def drift(deviations: Sequence[Deviation]) -> Figure | None:
    """There is nothing to draw without repeats."""
    if all(run.ratio == 1 for run in deviations):
        return None
    axes, shown = _axes(), _some(deviations)
    start, hosts = min(run.started for run in deviations), list(dict.fromkeys(run.host for run in deviations))
    span = max(run.started for run in deviations) - start
    unit, seconds = ("Seconds", 1) if span < 180 else ("Minutes", 60) if span < 3 * 3600 else ("Hours", 3600)
    for host in hosts if len(hosts) <= _HOSTS else [None]:
        runs = [((run.started - start) / seconds, run.ratio - 1) for run in shown if host in (None, run.host)]
        if runs:
            axes.plot(*zip(*runs, strict=True), "o", ms=3, alpha=0.6, mew=0, label=" " + _label(host or ""))
    _scale(axes.yaxis, "%")
    axes.set(xlabel=f"{unit} into the campaign", ylabel="Deviation from the typical value")
    return _finished(axes, legend=1 < len(hosts) <= _HOSTS)


def changes(
    groups: Mapping[str, Sequence[tuple[float, float]]], threshold: float, metric: Metric
) -> Figure | None:
    """Each group has points of an old value and a relative change."""
    if not groups:
        return None
    axes = _axes()
    for name, points in groups.items():
        _dots(axes, points, alpha=0.6, color=_GREY if name == "Others" else None, label=name)
    axes.axhline(0, color=_GREY, lw=1)
    axes.axhline(threshold, color=_ORANGE, ls="--", lw=1, label="Threshold")
    _scale(axes.xaxis, metric.unit, [old for points in groups.values() for old, _ in points])
    _scale(axes.yaxis, "%")
    axes.set(xlabel=_label(f"{metric.name} of the old version"), ylabel="Change in the new version")
    return _finished(axes, legend=True)


def _draw_curve(axes: Axes, curve: Curve, ticks: int) -> None:
    is_number = curve.option.kind == "number"
    places = {value: float(value) if is_number else place for place, value in enumerate(curve.values)}
    points = [
        (float(level) if is_number else places.get(level), value) for level, value in _some(curve.measured)
    ]
    if points := [point for point in points if point[0] is not None]:
        axes.plot(*zip(*points, strict=True), "o", ms=3, alpha=0.3, mew=0, color=_GREY, label="Measured")
    at, (values, lows, highs) = list(places.values()), np.array(curve.predictions, dtype=float).T
    if is_number:
        axes.fill_between(at, lows, highs, color=_BLUE, alpha=0.18, lw=0)
        axes.plot(at, values, color=_BLUE, label="Predicted")
        is_geometric = _is_geometric(at)
        if is_geometric and 2 < len(at) <= ticks + 1:
            axes.set_xscale("log")
        elif (is_geometric or curve.option.is_logarithmic) and logarithmic_if_wide(axes.xaxis, at):
            axes.xaxis.set_major_locator(LogLocator(numticks=ticks + 1))
        else:
            axes.xaxis.set_major_locator(MaxNLocator(ticks, integer=all(map(float.is_integer, at))))
        if len(at) <= ticks + 1:
            axes.set_xticks(at)
            axes.minorticks_off()
        axes.xaxis.set_major_formatter(lambda number, _: f"{number:.4g}")
    else:
        axes.vlines(at, lows, highs, color=_BLUE, alpha=0.5, lw=3)
        axes.plot(at, values, "o", color=_BLUE, label="Predicted")
        labels = [_label(value_text(value), 18) for value in curve.values]
        is_crowded = len(labels) * max(map(len, labels)) > 6 * ticks
        axes.set_xticks(at, labels, rotation=90 if is_crowded else 0)
        axes.set_xlim(-0.5, len(at) - 0.5)
    if curve.chosen in places:
        row = list(places).index(curve.chosen)
        axes.plot(at[row], values[row], "o", ms=7, color=_ORANGE, label="Recommended")
    axes.set_xlabel(_label(curve.option.name, 8 * ticks))


def _change(option: str, start: Value, end: Value) -> str:
    return f"{option}: {value_text(start)} → {value_text(end)}"


def _workload_name(case: Configuration) -> str:
    return settings(case) if len(case) > 1 else value_text(next(iter(case.values())))


def _is_geometric(numbers: Sequence[float]) -> bool:
    """Whether the median lies nearer the ends' geometric mean than their arithmetic one."""
    low, middle, high = numbers[0], float(np.median(numbers)), numbers[-1]
    return low > 0 and abs(middle - (low * high) ** 0.5) < abs(middle - (low + high) / 2)


def _axes(height: float = _HEIGHT) -> Axes:
    return _panels(Plot((_WIDTH, height), layout="constrained"), 1, 1)[0]


def _panels(
    figure: Figure, rows: int, columns: int, sharex: bool = False, sharey: bool = False
) -> list[Axes]:
    panels = list(figure.subplots(rows, columns, sharex=sharex, sharey=sharey, squeeze=False).flat)
    for axes in panels:
        axes.grid(alpha=0.25)
        axes.set_axisbelow(True)
    return panels


def _scale(axis: Axis, unit: str, values: Collection[float] = ()) -> None:
    """Sets the ticks and their labels. The axis is logarithmic if the values span a wide range."""
    assert axis.axes is not None
    if not logarithmic_if_wide(axis, values):
        locator = _ByteLocator if unit == "B" else MaxNLocator
        axis.set_major_locator(locator(4 if axis is axis.axes.xaxis else 6, steps=[1, 2, 5, 10]))
    if unit == "%":
        axis.set_major_formatter(lambda at, _: f"{100 * at:.4g}%")
    else:
        axis.set_major_formatter(_QuantityFormatter(unit))


def _dots(axes: Axes, points: Sequence[Any], **style: Any) -> None:
    """Draws (x, y) pairs, or a sample of them if there are too many."""
    if points:
        axes.plot(*np.array(_some(points)).T, "o", ms=4, mew=0, **style)


def _finished(axes: Axes, legend: bool = False) -> Figure:
    figure = axes.figure
    assert isinstance(figure, Figure)
    if legend:
        handles, labels = axes.get_legend_handles_labels()
        ncols = 3 if len("".join(labels)) < 36 else 2
        figure.legend(
            handles, labels, loc="outside upper center", ncols=ncols, frameon=False, columnspacing=1
        )
    return figure


def _label(text: str, width: int = 40) -> str:
    """In lines of that width, which end at a space or a sign if they can."""
    text = shorten(" ".join(printable(text).split()), _MOST_LINES * width)
    words = re.findall(rf"[^\s_./=-]{{1,{width - 1}}}[\s_./=-]?|.", text)
    lines = [""]
    for word in words:
        if len(lines[-1] + word.rstrip()) > width:
            lines.append("")
        lines[-1] += word
    return "\n".join(map(str.rstrip, lines))


def _lines_in(labels: Iterable[str]) -> int:
    return 1 + max((label.count("\n") for label in labels), default=0)


def _some(items: Sequence[_T]) -> Sequence[_T]:
    return items if len(items) <= _POINTS else random.Random(0).sample(items, _POINTS)
