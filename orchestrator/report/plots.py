"""A report's plots, as SVG. Each is narrow enough to be read on a phone."""

import random
from collections.abc import Mapping, Sequence
from typing import TypeVar

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from inventory.errors import shorten
from inventory.tables.cells import printable
from learners.analysis.effects import Effect
from learners.errors import Floats
from learners.search.improvement import pareto_front
from orchestrator.plotting import as_svg, logarithmic_if_wide
from orchestrator.report.history import Deviation
from orchestrator.wording import quantity

_T = TypeVar("_T")
Metric = tuple[str, str]  # its name and unit

_BLUE, _ORANGE, _GREY = "#2563a8", "#c8581b", "#6b7280"
_WIDTH, _HEIGHT = 4.6, 3.4
_POINTS, _BARS, _HOSTS = 1200, 15, 6


def learning_curve(
    fits: Sequence[tuple[int, float | None, float | None]], target: float | None
) -> str | None:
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
    figures = [figure for points in lines.values() for _, figure in points] + [target] * bool(target)
    _scale(axes.yaxis, np.array(figures), "%", from_zero=True)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    most = max(fit[0] for fit in fits)
    axes.set(xlabel="Configurations measured", ylabel="Mean error", xlim=(0, 1.05 * most))
    return _finished(axes, legend=True)


def predicted_against_measured(pairs: Sequence[tuple[float, float]], metric: Metric) -> str | None:
    if not pairs:
        return None
    axes, points = _axes(), np.array(_some(pairs))
    ends = [points.min(), points.max()]
    axes.plot(ends, ends, color=_GREY, lw=1)
    axes.plot(*points.T, "o", ms=4, alpha=0.6, mew=0, color=_BLUE)
    for axis, word in ((axes.xaxis, "Measured"), (axes.yaxis, "Predicted")):
        _scale(axis, points, metric[1])
        axis.set_label_text(f"{word} {_label(metric[0])}")
    return _finished(axes)


def effect_sizes(effects: Sequence[Effect], metric: Metric) -> str | None:
    if not (shown := effects[:_BARS]):
        return None
    axes = _axes(height=0.9 + 0.28 * len(shown))
    axes.barh(range(len(shown)), [one.swing for one in shown], 0.6, color=_BLUE)
    axes.set_yticks(range(len(shown)), [_label(one.option, 22) for one in shown])
    axes.invert_yaxis()
    axes.grid(False, axis="y")
    _scale(axes.xaxis, np.zeros(1), metric[1])
    axes.set_xlabel(f"Swing in {_label(metric[0], 16)}")
    return _finished(axes)


def trade_off(points: Floats, signs: Sequence[int], metrics: Sequence[Metric]) -> str:
    axes, front = _axes(), points[pareto_front(points * signs)]
    axes.plot(*np.array(_some(list(points))).T, "o", ms=4, alpha=0.45, mew=0, color=_BLUE, label="Measured")
    axes.plot(
        *front[:_POINTS].T,
        "o-",
        ms=5,
        lw=1,
        drawstyle="steps-post",
        color=_ORANGE,
        label="Not beaten in both",
    )
    for axis, values, (name, unit) in zip((axes.xaxis, axes.yaxis), points.T, metrics, strict=True):
        _scale(axis, values, unit)
        axis.set_label_text(_label(name))
    return _finished(axes, legend=True)


def drift(deviations: Sequence[Deviation]) -> str | None:
    """Nothing without repeats."""
    if all(one.ratio == 1 for one in deviations):
        return None
    axes, shown = _axes(), _some(deviations)
    start, hosts = min(one.started for one in deviations), list(dict.fromkeys(one.host for one in deviations))
    for host in hosts if len(hosts) <= _HOSTS else [None]:
        runs = [((one.started - start) / 60, one.ratio - 1) for one in shown if host in (None, one.host)]
        if runs:
            axes.plot(*zip(*runs, strict=True), "o", ms=3, alpha=0.6, mew=0, label=" " + _label(host or ""))
    _scale(axes.yaxis, np.zeros(1), "%")
    axes.set(xlabel="Minutes since the first run", ylabel="Distance from its configuration")
    return _finished(axes, legend=1 < len(hosts) <= _HOSTS)


def changes(
    groups: Mapping[str, Sequence[tuple[float, float]]], threshold: float, metric: Metric
) -> str | None:
    """Each group has points of an old value and a relative change."""
    if not groups:
        return None
    axes = _axes()
    for name, points in groups.items():
        colour = _GREY if name == "Others" else None
        axes.plot(*np.array(_some(points)).T, "o", ms=4, alpha=0.6, mew=0, color=colour, label=name)
    axes.axhline(0, color=_GREY, lw=1)
    axes.axhline(threshold, color=_ORANGE, ls="--", lw=1, label="Threshold")
    _scale(axes.xaxis, np.array([old for points in groups.values() for old, _ in points]), metric[1])
    _scale(axes.yaxis, np.zeros(1), "%")
    axes.set(xlabel=f"{_label(metric[0])} of the old version", ylabel="Change in the new version")
    return _finished(axes, legend=True)


def _axes(height: float = _HEIGHT) -> Axes:
    axes = Figure((_WIDTH, height), layout="constrained").subplots()
    axes.grid(alpha=0.25)
    axes.set_axisbelow(True)
    return axes


def _scale(axis: Axis, values: Floats, unit: str, from_zero: bool = False) -> None:
    assert axis.axes is not None
    if not logarithmic_if_wide(axis, [values.min(), values.max()]):
        axis.set_major_locator(MaxNLocator(4 if axis is axis.axes.xaxis else 6, steps=[1, 2, 5, 10]))
        if from_zero:
            axis.axes.set_ylim(bottom=0)
    axis.set_major_formatter(
        FuncFormatter(lambda at, _: f"{100 * at:.4g}%" if unit == "%" else quantity(at, unit))
    )


def _finished(axes: Axes, legend: bool = False) -> str:
    figure = axes.figure
    assert isinstance(figure, Figure)
    if legend:
        figure.legend(loc="outside upper center", ncols=3, frameon=False, columnspacing=1)
    return as_svg(figure)


def _label(text: str, most: int = 28) -> str:
    return shorten(" ".join(printable(text).split()), most)


def _some(items: Sequence[_T]) -> Sequence[_T]:
    return items if len(items) <= _POINTS else random.Random(0).sample(items, _POINTS)
