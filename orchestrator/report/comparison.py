"""Gathering the parts of a comparison's page."""

import warnings
from collections.abc import Iterator
from itertools import islice

import numpy as np
from matplotlib.figure import Figure

from perfcamp.inventory.metrics import metric_named
from perfcamp.inventory.names import BENCHMARK
from perfcamp.inventory.spaces.options import Configuration
from perfcamp.inventory.spaces.regions import Regions
from perfcamp.inventory.tables.cells import printable
from perfcamp.learners.changes.differences import difference
from perfcamp.learners.direction import cost_sign
from perfcamp.orchestrator.changes import EVERYWHERE, Change, Findings, Pair, Side, corrected
from perfcamp.orchestrator.plotting import as_svg, plain_style
from perfcamp.orchestrator.records import State
from perfcamp.orchestrator.report import plots
from perfcamp.orchestrator.report.change_table import ChangeTable
from perfcamp.orchestrator.report.changes import Outcome, Wording, described_regions, example_lines
from perfcamp.orchestrator.report.template import Page, as_code, filled_page, marked_up
from perfcamp.orchestrator.report.timeline import timeline_figures, timeline_page
from perfcamp.orchestrator.store.reader import StoreReader


def comparison_page(store: StoreReader, outcome: Outcome, reloads: bool = False) -> Page:
    if timeline := outcome.findings.timeline:
        return timeline_page(outcome, timeline, reloads)
    wording, findings = Wording(outcome, as_code, printable), outcome.findings
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of letters that a font lacks
        svgs = {name: as_svg(figure) for name, figure in comparison_figures(store, outcome).items()}
    parts = {
        "findings": findings,
        "is_clean": outcome.status.state == State.CLEAN,
        "headline": marked_up(wording.headline[0].upper() + wording.headline[1:]),
        "summary": list(map(marked_up, wording.summary())),
        "notes": list(map(marked_up, wording.notes())),
        "regions": [
            (region, marked_up(wording.region(region)), example_lines(region))
            for region in described_regions(findings)
        ],
        "further": wording.further_regions,
        "table": ChangeTable(findings, outcome.status.units),
    }
    return filled_page("comparison.html", parts, svgs, reloads)


def comparison_figures(store: StoreReader, outcome: Outcome) -> dict[str, Figure]:
    """A figure's name ends in the number of its metric."""
    if timeline := outcome.findings.timeline:
        return timeline_figures(timeline)
    found = {}
    with plain_style():
        for number, (metric, goal) in enumerate(outcome.findings.goals.items(), 1):
            limit = outcome.findings.threshold * cost_sign(goal)
            found[f"regions-{number}"] = _regions(outcome.findings, metric, limit)
            found[f"change-{number}"] = _pairs(store, outcome, metric, limit)
    return {name: figure for name, figure in found.items() if figure}


def _regions(findings: Findings, metric: str, limit: float) -> Figure | None:
    rows: dict[str, Change] = {
        f"{n}. {region.where}": region
        for n, region in enumerate(described_regions(findings), 1)
        if region.metric == metric and region.where != EVERYWHERE
    }
    whole = {"The whole space": findings.changes[metric]} if metric in findings.changes else {}
    return plots.change_intervals(rows | whole, limit, metric) if rows else None


def _sides(pairs: list[Pair]) -> Iterator[tuple[Configuration, Side | None, Side | None]]:
    """Of each pair, and in a suite of each of its benchmarks."""
    for pair in pairs:
        for name in pair.benchmarks:
            own = pair.of_benchmark(name)
            yield pair.configuration | {BENCHMARK: name}, own.old, own.new
        if not pair.benchmarks:
            yield pair.configuration, pair.old, pair.new


def _pairs(store: StoreReader, outcome: Outcome, metric: str, limit: float) -> Figure | None:
    """Each pair's change against the old value, in the colour of the first region that holds it."""
    space, findings = store.space(), outcome.findings
    assert space  # only a store of format 1 has none
    numbers = {
        region.where: n for n, region in enumerate(described_regions(findings), 1) if region.metric == metric
    }
    regions = Regions(space, numbers)
    groups: dict[int, list[tuple[float, float]]] = {n: [] for n in (0, *numbers.values())}
    for configuration, old, new in _sides(corrected((pair for _, pair in store.pairs()), store.scale())):
        if old and new and not (old.failure or new.failure):
            change = float(np.expm1(difference(old.metrics[metric], new.metrics[metric])))
            groups[numbers.get(regions.holding(configuration) or "", 0)].append((old.metrics[metric], change))
    is_timed = any(run.result.started for run in islice(store.runs(), 1))  # an older store has no units
    unit = outcome.status.units.get(metric, metric_named(metric).unit if is_timed else "")
    named = {f"Region {n}" if n else "Others": points for n, points in groups.items() if points}
    return plots.changes(named, limit, plots.Metric(metric, unit))
