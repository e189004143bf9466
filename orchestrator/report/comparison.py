"""Gathering the parts of a comparison's page."""

from importlib.metadata import version
from itertools import islice

import numpy as np
from markupsafe import Markup, escape

from inventory.spaces.regions import Regions
from inventory.tables.cells import printable
from learners.changes.differences import difference
from orchestrator.plotting import plain_style
from orchestrator.records import State
from orchestrator.report import plots
from orchestrator.report.changes import Outcome, Wording, example_lines
from orchestrator.report.template import filled_page
from orchestrator.store.reader import StoreReader

# They enclose users' text while a sentence is put together. `printable` leaves neither in that text.
_OPEN, _CLOSE = "\x01", "\x02"


def comparison_page(store: StoreReader, outcome: Outcome) -> tuple[str, dict[str, str]]:
    """The page, and its plots by name."""
    wording, findings = Wording(outcome, lambda text: _OPEN + printable(text) + _CLOSE), outcome.findings
    with plain_style():
        drawn = {metric: _plot(store, outcome, metric) for metric in findings.goals}
    svgs = {metric: svg for metric, svg in drawn.items() if svg}
    parts = {
        "findings": findings,
        "is_clean": outcome.status.state == State.CLEAN,
        "headline": wording.headline,
        "summary": list(map(_marked_up, wording.summary())),
        "notes": [_marked_up(one) if one not in findings.notes else one for one in wording.notes()],
        "regions": [(one, _marked_up(wording.region(one)), example_lines(one)) for one in findings.regions],
        "plots": {metric: Markup(svg) for metric, svg in svgs.items()},
        "version": version("perfcamp"),
    }
    return filled_page(parts, "comparison.html"), {
        f"change-{n}": svg for n, svg in enumerate(svgs.values(), 1)
    }


def _marked_up(sentence: str) -> Markup:
    return Markup(str(escape(sentence)).replace(_OPEN, "<code>").replace(_CLOSE, "</code>"))


def _plot(store: StoreReader, outcome: Outcome, metric: str) -> str | None:
    """Each pair's change against the old value, in the colour of the first region that holds it."""
    space, findings = store.space(), outcome.findings
    assert space  # only a store of format 1 has none
    numbers = {one.where: n for n, one in enumerate(findings.regions, 1) if one.metric == metric}
    regions, groups = (
        Regions(space, numbers),
        {n: list[tuple[float, float]]() for n in (0, *numbers.values())},
    )
    for _, (configuration, _, _, old, new) in store.pairs():
        if old and new and not (old.failure or new.failure):
            change = float(np.expm1(difference(old.metrics[metric], new.metrics[metric])))
            groups[numbers.get(regions.holding(configuration) or "", 0)].append((old.metrics[metric], change))
    is_timed = any(one.result.started for one in islice(store.runs(), 1))
    unit = {"time": "s", "cpu": "s", "memory": "B"}.get(metric, "") * is_timed
    limit = findings.threshold if findings.goals[metric] == "min" else -findings.threshold
    named = {f"Region {n}" if n else "Others": points for n, points in groups.items() if points}
    return plots.changes(named, limit, (metric, unit))
