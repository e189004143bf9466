"""Gathering a report's parts."""

from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from markupsafe import Markup

from inventory.errors import known
from learners.threads import one_thread
from orchestrator.answers.best import find_best, interval_text
from orchestrator.answers.explanation import explain, interaction_text, irrelevance
from orchestrator.answers.knowledge import Knowledge
from orchestrator.plotting import plain_style
from orchestrator.report import plots
from orchestrator.report.history import History, read_history
from orchestrator.report.refitting import held_out, readable
from orchestrator.report.template import filled_page
from orchestrator.report.verdict import Verdict, headline, verdict
from orchestrator.store.reader import StoreReader

_EFFORT = 6000  # predictions in search of the best
_BEST = 5
_FEWEST_AUDITED = 8
_LEAST_SPREAD = 1.1  # of a metric that nobody asked for, to be worth a plot


def make_page(path: Path, metric: str | None) -> tuple[str, dict[str, str]]:
    """The page, and its plots by name."""
    knowledge, history = _read(path, metric)
    with plain_style(), one_thread():
        parts, drawn = _answers(knowledge, metric, history) if knowledge else _no_answers(history)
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


def _read(path: Path, metric: str | None) -> tuple[Knowledge | None, History | None]:
    """Both as of one moment, though the campaign may be running."""
    if not path.is_dir():
        return Knowledge.load(path), None
    with StoreReader(path) as store:
        knowledge = None if store.get("model") is None else Knowledge.of_store(store)
        metrics = store.get("metrics")
        usual = knowledge.metric(None) if knowledge else (store.get("learned") or metrics)[0]
        return knowledge, read_history(store, known(metric or usual, metrics, "--metric"))


def _no_answers(history: History | None) -> tuple[dict[str, Any], dict[str, str | None]]:
    said = Verdict(*headline(history.status if history else None), ["There is no model yet."])
    return {"verdict": said, "knowledge": None}, {}


def _answers(
    knowledge: Knowledge, named: str | None, history: History | None
) -> tuple[dict[str, Any], dict[str, str | None]]:
    metric = knowledge.metric(named)
    model, measure = knowledge.model_of(metric), (metric, knowledge.unit(metric))
    explanation = explain(knowledge, metric)
    best = find_best(knowledge, {metric: knowledge.goal(metric)}, count=_BEST, effort=_EFFORT)
    audit = history.audit if history and len(history.audit) >= _FEWEST_AUDITED else []
    parts = {
        "verdict": verdict(knowledge, explanation, best),
        "knowledge": knowledge,
        "metric": metric,
        "explanation": explanation,
        "irrelevance": irrelevance(knowledge, explanation),
        "best": best,
        "is_audited": bool(audit),
        "formula": readable(model, metric, ("influence",)),
        "tree": readable(model, metric, ("cart", "decart")),
        "amount": partial(knowledge.text, metric),
        "interval": partial(interval_text, knowledge, metric),
        "interaction": partial(interaction_text, knowledge, metric),
    }
    drawn = {
        "predictions": plots.predicted_against_measured(audit or held_out(model, metric), measure),
        "effects": plots.effect_sizes(explanation.effects, measure),
        "trade-off": _trade_off(knowledge, metric),
    }
    return parts, drawn


def _trade_off(knowledge: Knowledge, metric: str) -> str | None:
    """With another metric that was learned, or else one that was declared, or else memory."""
    others = [
        name
        for name in knowledge.metrics
        if name != metric and (name != "cpu" or name in knowledge.model.learners)
    ]
    for other in sorted(
        others, key=lambda name: (name not in knowledge.model.learners, name in ("time", "memory"))
    ):
        pair = (metric, other)
        points = np.array(
            [[one[name] for name in pair] for one in knowledge.values.values() if set(pair) <= set(one)]
        )
        if len(points) > 1 and (
            other in knowledge.model.learners or points[:, 1].max() > _LEAST_SPREAD * points[:, 1].min()
        ):
            signs = [-1 if knowledge.goal(name) == "max" else 1 for name in pair]
            return plots.trade_off(points, signs, [(name, knowledge.unit(name)) for name in pair])
    return None
