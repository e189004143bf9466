"""Gathering a report's parts."""

from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from markupsafe import Markup

from inventory.errors import known
from learners.threads import one_thread
from orchestrator.analysis.across import recommend
from orchestrator.analysis.best import remarks, risk
from orchestrator.analysis.explain import explain, interaction_text, irrelevance
from orchestrator.analysis.predict import law_text
from orchestrator.analysis.results import Results
from orchestrator.plotting import plain_style
from orchestrator.report import plots
from orchestrator.report.changes import Outcome
from orchestrator.report.comparison import comparison_page
from orchestrator.report.history import ReportHistory, read_history
from orchestrator.report.refitting import held_out, readable
from orchestrator.report.template import filled_page
from orchestrator.report.verdict import Verdict, headline, verdict
from orchestrator.store.reader import StoreReader

_BEST = 5
_FEWEST_AUDITED = 8
_LEAST_SPREAD = 1.1  # of a metric that nobody asked for, to be worth a plot


def make_page(path: Path, metric: str | None) -> tuple[str, dict[str, str]]:
    """The page, and its plots by name."""
    if path.is_dir():
        with StoreReader(path) as store:
            if comparison := Outcome.of(store):
                return comparison_page(store, comparison)
    results, history = _read(path, metric)
    with plain_style(), one_thread():
        parts, drawn = _answers(results, metric, history) if results else _no_answers(history)
        if history:
            target = history.status.target if history.status.has_target else None
            drawn |= {
                "learning": plots.learning_curve(history.fits, target),
                "drift": plots.drift(history.deviations),
            }
    svgs = {name: svg for name, svg in drawn.items() if svg}
    parts |= {
        "name": history.status.name if history else path.name,
        "history": history,
        "plots": {name: Markup(svg) for name, svg in svgs.items()},
        "version": version("perfcamp"),
    }
    return filled_page(parts), svgs


def _read(path: Path, metric: str | None) -> tuple[Results | None, ReportHistory | None]:
    """Both as of one moment, though the campaign may be running."""
    if not path.is_dir():
        return Results.load(path), None
    with StoreReader(path) as store:
        runs, layout = list(store.outcomes()), store.layout()
        results = None if store.model() is None else Results.of_store(store, runs)
        usual = results.metric(None) if results else (layout.learned or layout.metrics)[0]
        return results, read_history(store, runs, known(metric or usual, layout.metrics, "--metric"))


def _no_answers(history: ReportHistory | None) -> tuple[dict[str, Any], dict[str, str | None]]:
    said = Verdict(*headline(history.status if history else None), ["There is no model yet."])
    return {"verdict": said, "results": None, "doubts": history.status.notes if history else []}, {}


def _answers(
    results: Results, named: str | None, history: ReportHistory | None
) -> tuple[dict[str, Any], dict[str, str | None]]:
    metric = results.metric(named)
    model, measure = results.model_of(metric), (metric, results.unit(metric))
    explanation = explain(results, metric)
    best = recommend(results, {metric: results.goal(metric)}, results.require, _BEST)
    audit = history.audit if history and len(history.audit) >= _FEWEST_AUDITED else []
    parts = {
        "verdict": verdict(results, explanation, best),
        "results": results,
        "metric": metric,
        "explanation": explanation,
        "irrelevance": irrelevance(results, explanation),
        "best": best,
        "is_audited": bool(audit),
        "formula": readable(model, metric, ("influence",)),
        "tree": readable(model, metric, ("cart", "decart")),
        "amount": partial(results.text, metric),
        "remarks": partial(remarks, results, metric),
        "risk": risk,
        "law": partial(law_text, results, metric),
        "doubts": results.doubts([metric]),
        "interaction": partial(interaction_text, results, metric),
    }
    drawn = {
        "predictions": plots.predicted_against_measured(audit or held_out(model, metric), measure),
        "effects": plots.effect_sizes(explanation.effects, measure),
        "trade-off": _trade_off(results, metric),
    }
    return parts, drawn


def _trade_off(results: Results, metric: str) -> str | None:
    """With another metric that was learned, or else one that was declared, or else memory."""
    others = [
        name
        for name in results.metrics
        if name != metric and (name != "cpu" or name in results.model.learners)
    ]
    for other in sorted(
        others, key=lambda name: (name not in results.model.learners, name in ("time", "memory"))
    ):
        pair = (metric, other)
        points = np.array(
            [[one[name] for name in pair] for one in results.values.values() if set(pair) <= set(one)]
        )
        if len(points) > 1 and (
            other in results.model.learners or points[:, 1].max() > _LEAST_SPREAD * points[:, 1].min()
        ):
            signs = [-1 if results.goal(name) == "max" else 1 for name in pair]
            return plots.trade_off(points, signs, [(name, results.unit(name)) for name in pair])
    return None
