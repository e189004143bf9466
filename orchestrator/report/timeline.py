"""Gathering the parts of a history's page."""

import warnings

from matplotlib.figure import Figure

from perfcamp.inventory.tables.cells import printable
from perfcamp.orchestrator.changes import EVERYWHERE, Timeline
from perfcamp.orchestrator.plotting import as_svg, plain_style
from perfcamp.orchestrator.records import State
from perfcamp.orchestrator.report import plots
from perfcamp.orchestrator.report.changes import Outcome, example_lines
from perfcamp.orchestrator.report.commits import HistoryWording
from perfcamp.orchestrator.report.template import Page, as_code, filled_page, marked_up


def timeline_page(outcome: Outcome, timeline: Timeline, reloads: bool) -> Page:
    wording = HistoryWording(outcome, timeline, as_code, printable)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of letters that a font lacks
        svgs = {name: as_svg(figure) for name, figure in timeline_figures(timeline).items()}
    parts = {
        "title": marked_up(wording.title),
        "timeline": timeline,
        "is_clean": outcome.status.state == State.CLEAN,
        "headline": marked_up(wording.headline[0].upper() + wording.headline[1:]),
        "summary": list(map(marked_up, wording.summary())),
        "notes": list(map(marked_up, wording.notes())),
        "changes": [
            (
                change,
                marked_up(wording.commits(change)),
                marked_up(wording.change(change)),
                marked_up(wording.origin(change)),
                example_lines(change),
            )
            for change in timeline.changes
        ],
        "everywhere": EVERYWHERE,
    }
    return filled_page("timeline.html", parts, svgs, reloads)


def timeline_figures(timeline: Timeline) -> dict[str, Figure]:
    """A figure's name ends in the number of its curve. The whole space shows every change of its metric."""
    found, changes = {}, list(enumerate(timeline.changes, 1))
    with plain_style():
        for place, curve in enumerate(timeline.curves, 1):
            own = {
                number: change
                for number, change in changes
                if change.metric in (curve.metric, None) and curve.where in (change.where, EVERYWHERE)
            }
            if len(curve.points) > 1:
                found[f"timeline-{place}"] = plots.timeline(curve.points, own, timeline.total, curve.metric)
    return found
