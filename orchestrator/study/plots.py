"""A study's plots, as SVG files."""

from itertools import cycle
from pathlib import Path

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from perfcamp.inventory.saving import replacing
from perfcamp.orchestrator.plotting import as_svg, logarithmic_if_wide, plain_style
from perfcamp.orchestrator.study.tables import label, methods

PLOTS = ("curves.svg", "pareto.svg")

_TITLES = {
    "true_error": "True error",
    "validation_error": "Validation error",
    "seconds": "Seconds to learn",
    "quality": "Sample's distance from the population",
}


def draw(tables: dict[str, pd.DataFrame], title: str, target: float, folder: Path) -> None:
    curves, front = tables["curves"], tables["pareto"]
    with plain_style():
        figure = Figure((10, 7.5), layout="constrained")
        for axes, name in zip(figure.subplots(2, 2).flat, _TITLES, strict=True):
            _plot(axes, curves, name, target, joined=True)
        _save(figure, f"{title}: means, with 95% intervals", folder / PLOTS[0])
        figure = Figure((8, 5.5), layout="constrained")
        axes = figure.subplots()
        _plot(axes, curves, "true_error", target, joined=False)
        axes.step(front["measurements"], front["true_error"], "k", where="post", lw=1, label="Pareto front")
        _save(figure, f"{title}: error against measurements", folder / PLOTS[1])


def _plot(axes: Axes, curves: pd.DataFrame, name: str, target: float, joined: bool) -> None:
    for (method, curve), marker in zip(methods(curves), cycle("osD^vPX"), strict=False):
        style = f"{marker}-" if joined else marker
        margins, text = curve[f"{name}_margin"].fillna(0), label(method, curves)
        axes.errorbar(curve["measurements"], curve[name], margins, fmt=style, ms=4, capsize=2, label=text)
    axes.set(xlabel="Measurements", ylabel=_TITLES[name])
    axes.grid(alpha=0.25)
    if logarithmic_if_wide(axes.yaxis, curves[name].dropna()):
        axes.set_ylim(bottom=curves[name].min() * 0.7)
    is_error = name.endswith("error")
    axes.yaxis.set_major_formatter(FuncFormatter(lambda y, _: f"{100 * y:g}%" if is_error else f"{y:g}"))
    if is_error:
        axes.axhline(target, color="grey", ls="--", lw=1, label="Target")


def _save(figure: Figure, title: str, path: Path) -> None:
    figure.suptitle(title)
    figure.legend(
        *figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False
    )
    with replacing(path) as unfinished:
        unfinished.write_text(as_svg(figure), encoding="utf-8")
