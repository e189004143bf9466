"""Which plots a report has, and the numbers that go into each."""

from collections.abc import Callable, Iterator, Sequence
from itertools import compress

import numpy as np
from matplotlib.figure import Figure

from perfcamp.inventory.spaces.options import Configuration, Option, Value
from perfcamp.inventory.spaces.space import Key
from perfcamp.learners.growth.extrapolation import Growth
from perfcamp.learners.progress import steps
from perfcamp.orchestrator.aims import describe_aim
from perfcamp.orchestrator.analysis.estimates import predictions_of
from perfcamp.orchestrator.plotting import plain_style
from perfcamp.orchestrator.report import plots
from perfcamp.orchestrator.report.contents import Contents
from perfcamp.orchestrator.report.plots import Metric
from perfcamp.orchestrator.report.refitting import held_out

FEWEST_AUDITED = 8  # draws, for the plot of predictions to show those

_CURVES, _NUMBERS, _CHOICES = 4, 40, 8
_BEYOND = 4  # times the largest measured value, up to which a growth law is drawn


def figure_of(contents: Contents, kind: str, metric: str) -> Figure | None:
    """None if there is nothing to show."""
    with plain_style():
        return KINDS[kind](contents, Metric(metric, contents.results.unit(metric)))


def named_figures(contents: Contents) -> Iterator[tuple[str, Figure]]:
    """The names for the second metric end in -2, and so on, since a metric's name may not suit a file."""
    for number, metric in enumerate(steps(contents.metrics, "metric"), 1):
        for kind in steps(list(KINDS) if number == 1 else _FOR_EACH_METRIC, "plot"):
            if figure := figure_of(contents, kind, metric):
                yield kind + (f"-{number}" if number > 1 else ""), figure


def _effects(contents: Contents, metric: Metric) -> Figure | None:
    return plots.effect_sizes(contents.explanation(metric.name).effects, metric)


def _interactions(contents: Contents, metric: Metric) -> Figure | None:
    return plots.interactions(contents.explanation(metric.name).interactions, metric)


def _workloads(contents: Contents, metric: Metric) -> Figure | None:
    effects = contents.explanation(metric.name).by_workload
    return plots.by_workload(effects, contents.results.goal(metric.name))


def _curves(contents: Contents, metric: Metric) -> Figure | None:
    options, center = contents.results.domain.choices.options, contents.results.shown(contents.center)
    names = [effect.option for effect in contents.explanation(metric.name).effects] or list(options)[:_CURVES]
    found = []
    for name in names:
        option, chosen = options[name], center.get(name)
        if chosen is None:
            continue
        count = _NUMBERS if option.kind == "number" else _CHOICES
        values = list(dict.fromkeys([*option.some_values(count), chosen]))
        curve = _curve(contents, metric.name, option, sorted(values) if option.kind == "number" else values)
        if len(curve.values) > 1:
            found.append(curve._replace(chosen=chosen))
        if len(found) == _CURVES:
            break
    return plots.curves(found, metric)


def _growth(contents: Contents, metric: Metric) -> Figure | None:
    """Draws a single law: that for the recommended configuration, if it has one."""
    if not (laws := contents.explanation(metric.name).growth):
        return None
    law = next((law for law in laws if law.where.items() <= contents.center.items()), laws[0])
    option = contents.space.options[law.options[0]]
    measured = _measured(contents, metric.name, option, law.where)
    if not (sizes := [float(size) for size, _ in measured if float(size) > 0]):
        return None
    values = np.geomspace(min(sizes), _BEYOND * max(sizes), _NUMBERS).tolist()
    asked = [contents.center | law.where | {option.name: value} for value in values]
    by_law = contents.results.model_of(metric.name).values_by_law(asked, metric.name)
    last = max(sizes + [value for name, value in by_law if name == option.name])
    curve = _curve(contents, metric.name, option, [value for value in values if value <= last], law)
    return plots.growth(curve, metric, law.where) if len(curve.values) > 1 else None


def _curve(
    contents: Contents, metric: str, option: Option, values: Sequence[Value], law: Growth | None = None
) -> plots.Curve:
    """The other options stay as recommended. Without a law, values that are not possible are left out."""
    where = law.where if law else {}
    domain, base = contents.results.domain, contents.center | where
    spare: Configuration = {name: option.values[0] for name, option in contents.space.options.items()}
    moved = {
        value: base | {option.name: value} if law else domain.changed(base, {option.name: value}, spare)
        for value in values
    }
    valid = {value: changed for value, changed in moved.items() if changed}
    if not law:
        valid = dict(compress(valid.items(), domain.admits(list(valid.values()))))
    found = predictions_of(contents.results.model_of(metric), list(valid.values()), metric)
    predictions = [(own.ranked_value, own.low, own.high) for own in found]
    return plots.Curve(option, list(valid), predictions, _measured(contents, metric, option, where))


def _measured(
    contents: Contents, metric: str, option: Option, where: Configuration
) -> list[tuple[Value, float]]:
    places = {name: place for place, name in enumerate(contents.space.options)}
    members = contents.results.domain.choices.members.get(option.name)

    def value_in(key: Key) -> Value | None:
        return next(name for name in members if key[places[name]]) if members else key[places[option.name]]

    return [
        (value, row[metric])
        for key, row in contents.results.values.items()
        if (value := value_in(key)) is not None
        and metric in row
        and all(key[places[name]] == wanted for name, wanted in where.items())
    ]


def _search(contents: Contents, metric: Metric) -> Figure | None:
    """None with workloads, since values on different workloads do not compare."""
    history, name = contents.history, metric.name
    if not history or describe_aim(history.status).progress_plot != "search" or contents.workloads:
        return None
    points = [
        (number, row.metrics[name], contents.keeps_limits(contents.space.key(row.options)))
        for number, row in enumerate(history.configurations, 1)
        if name in row.metrics
    ]
    usual = contents.best.baseline and contents.best.baseline.metrics.get(name)
    return plots.best_so_far(
        points, contents.results.goal(name), usual.ranked_value if usual else None, metric
    )


def _trade_off(contents: Contents, _: Metric) -> Figure | None:
    if len(front := contents.front.members) < 2:
        return None
    results, pair = contents.results, list(front[0].metrics)[:2]
    rows = () if contents.workloads else results.values.values()  # which are of single workloads
    measured = np.array([[row[name] for name in pair] for row in rows if set(pair) <= set(row)])
    usual = contents.best.baseline.metrics if contents.best.baseline else {}
    return plots.trade_off(
        np.array([[member.metrics[name] for name in pair] for member in front]),
        measured,
        [usual[name].ranked_value for name in pair] if set(pair) <= set(usual) else [],
        [Metric(name, results.unit(name)) for name in pair],
        list(map(results.goal, pair)),
    )


def _predictions(contents: Contents, metric: Metric) -> Figure | None:
    pairs = contents.history.audit(metric.name) if contents.history else []
    if len(pairs) < FEWEST_AUDITED:
        pairs = held_out(contents.results.model_of(metric.name), metric.name)
    return plots.predicted_against_measured(pairs, metric)


def _learning(contents: Contents, metric: Metric) -> Figure | None:
    """None for a search, which checks its model only at its start and end."""
    if not (history := contents.history) or describe_aim(history.status).progress_plot != "learning":
        return None
    target = history.status.target if describe_aim(history.status).has_target else None
    return plots.learning_curve(history.fits.get(metric.name, []), target)


def _drift(contents: Contents, _: Metric) -> Figure | None:
    return plots.drift(contents.history.deviations) if contents.history else None


KINDS: dict[str, Callable[[Contents, Metric], Figure | None]] = {
    "curves": _curves,
    "effects": _effects,
    "interactions": _interactions,
    "search": _search,
    "trade-off": _trade_off,
    "workloads": _workloads,
    "growth": _growth,
    "predictions": _predictions,
    "learning": _learning,
    "drift": _drift,
}
_FOR_EACH_METRIC = [kind for kind in KINDS if kind not in ("search", "trade-off", "drift")]
