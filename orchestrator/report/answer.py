"""The opening of a report: which configuration to use, what it gains, and how far to trust that."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from perfcamp.inventory.errors import listing
from perfcamp.inventory.spaces.options import Configuration
from perfcamp.orchestrator.aims import describe_aim
from perfcamp.orchestrator.analysis.best import RISKY
from perfcamp.orchestrator.analysis.estimates import Estimate, Source, remarks
from perfcamp.orchestrator.analysis.recommendations import Recommendation, risk
from perfcamp.orchestrator.analysis.results import Results
from perfcamp.orchestrator.records import State
from perfcamp.orchestrator.report.contents import Contents
from perfcamp.orchestrator.status import Status
from perfcamp.orchestrator.wording import changes_text, counted, differences, percent, ranking_verdict

_HEADLINES = {
    State.EXHAUSTED: "Every configuration that can work was measured.",
    State.FOUND: "The search has confirmed its best configuration.",
    State.INFEASIBLE: "No configuration that the search measured keeps its limits.",
    State.NOISY: "The target of {target} was not met: the measurements are noisier than that.",
    State.FAILED: "No configuration could be measured.",
    State.RUNNING: "The campaign is still running, so all of this may change.",
    State.INTERRUPTED: "The campaign was stopped before its end, and can be resumed.",
}
_MOST_CHIPS = 12  # so that the opening fits a screen
_LIMITS = {"max_time": "time limit", "max_configurations": "limit of configurations"}


class Gain(NamedTuple):
    """One metric of the recommended configuration, against the baseline or a typical configuration."""

    metric: str
    value: str
    source: str
    remarks: str
    change: str  # such as "12% less"
    is_better: bool | None  # None if they are alike, or if the configuration may well fail
    against: str


class Answer(NamedTuple):
    """The opening of a report. It `is_assured` if its trust rests on a bound or on measurement."""

    title: str
    settings: Configuration  # the options that matter most come first
    minor_settings: Configuration  # of options that show less effect, or none
    gains: list[Gain]
    cautions: Sequence[str]
    sentences: list[str]
    matters: str
    trust: str
    is_assured: bool


def headline(status: Status | None) -> tuple[str, bool]:
    if status is None:
        return "This model's error is an estimate, with no bound.", False
    target, aim = percent(status.target), describe_aim(status)
    if status.state == State.MET:
        return aim.claim.format(target=target), aim.has_bound
    if status.state == State.BUDGET:
        unmet = f", before it had shown that the model meets the target of {target}" if aim.has_target else ""
        return f"The campaign reached its {_LIMITS.get(status.limit or '', 'limit')}{unmet}.", False
    return _HEADLINES[status.state].format(target=target), status.state in (State.EXHAUSTED, State.FOUND)


def answer_of(contents: Contents) -> Answer:
    best, baseline = contents.best, contents.baseline
    claim, is_assured = headline(contents.results.status)
    is_assured = is_assured and bool(best.configurations) and not risks_failing(best.configurations[0])
    trust = f"{claim} {_basis(contents)}"
    ending = best.cautions, list(_sentences(contents)), _matters(contents), trust, is_assured
    if not best.configurations:
        return Answer("No configuration can be recommended", {}, {}, [], *ending)
    first = best.configurations[0]
    shown = contents.results.shown(first.configuration)
    shown = differences(shown, contents.results.shown(baseline)) if baseline else shown
    order = {effect.option: place for place, effect in enumerate(contents.effects)}
    idle = set.intersection(*(set(contents.explanation(name).irrelevant) for name in contents.metrics))
    idle |= contents.results.domain.constants
    names = sorted(shown, key=lambda name: order.get(name, len(order)))
    settings: Configuration = {name: shown[name] for name in names if shown[name] is not None}
    is_reduced = baseline and contents.results.start  # a search has kept only the changes that count
    major = {name: value for name, value in settings.items() if is_reduced or name not in idle} or settings
    major = dict(list(major.items())[:_MOST_CHIPS])
    minor = {name: value for name, value in settings.items() if name not in major}
    title = "Use this configuration"
    if baseline and settings:
        title = f"Make {counted(len(settings), 'change')} to the baseline"
    elif baseline:
        title = "Keep the baseline"
    if first.workloads:
        title += " on every workload"
    gains = [
        _gain(contents, name, bool(baseline and settings))
        for name in first.metrics
        if name not in contents.further_metrics
    ]
    return Answer(title, major, minor, gains, *ending)


def caveats(contents: Contents) -> list[str]:
    """The caveats that the opening does not give."""
    results, status = contents.results, contents.results.status
    said = {results.caveat(name) for name in contents.metrics}
    said.update(describe_aim(status).shortfalls(status) if status and describe_aim(status).has_target else ())
    said.update(_sentences(contents), contents.best.cautions)
    notes = [*results.doubts(contents.metrics), *_earlier_confirmation(contents), *contents.best.notes]
    return [note for note in dict.fromkeys(notes) if note not in said]


def best_line(contents: Contents, flag: str) -> str:
    """The `perfcamp best` that asks the page's question."""
    words = ["perfcamp", "best", contents.place]
    if contents.metric != contents.results.metric(None) or len(contents.metrics) > 1:
        words.append(f"--metric={contents.metric}")
    words += [f"--where={text}" for text in contents.where if contents.is_narrowed]
    return shlex.join([*words, flag])


def risks_failing(recommendation: Recommendation) -> bool:
    return (recommendation.failure_chance or 0) >= RISKY


def described(results: Results, metric: str, found: Estimate) -> tuple[str, str, list[str]]:
    """The figure that a configuration is ranked by, its source, and what it rests on."""
    text, measured = results.text(metric, found.ranked_value), results.text(metric, found.value)
    notes = remarks(results, metric, replace(found, expected=None))
    if text == measured or found.source == Source.PREDICTED:
        return text, str(found.source), notes
    return text, "expected", [f"from the model and a measurement of {measured}", *notes]


def _gain(contents: Contents, metric: str, has_baseline: bool) -> Gain:
    results, best = contents.results, contents.best
    found, usual = best.configurations[0].metrics[metric], best.baseline and best.baseline.metrics.get(metric)
    value, (text, source, notes) = found.ranked_value, described(results, metric, found)
    notes = ([f"across the workloads, by the {best.across} loss"] if best.across else []) + notes
    figure = metric, text, source, ", ".join(notes)
    if usual and has_baseline:
        other = usual.ranked_value
        against = "the baseline's {} ({})".format(*described(results, metric, usual)[:2])
    elif metric in contents.metrics and (typical := contents.typical(metric)) is not None:
        other = typical
        against = f"a typical configuration's {results.text(metric, other)}"
    else:
        return Gain(*figure, "", None, "")
    if results.text(metric, other) == text:
        return Gain(*figure, "the same", None, f"as {against}")
    amount, is_less = results.text(metric, abs(value - other)), value < other
    if value * other > 0:
        share = abs(value / other - 1)
        ranking = contents.ranking if source == Source.CONFIRMED and has_baseline else None
        if ranking and ranking.metric == metric and ranking.change is not None:
            share, is_less = abs(ranking.change), ranking.change < 0  # so that it agrees with the verdict
        amount = percent(round(share, 2 if 0.1 <= share < 0.99 else 3 if share < 0.999 else 5))
    change = f"{amount} {'less' if is_less else 'more'}"
    is_better = is_less == (results.goal(metric) == "min")
    return Gain(
        *figure, change, None if risks_failing(best.configurations[0]) else is_better, f"than {against}"
    )


def _sentences(contents: Contents) -> Iterator[str]:
    results, status, best = contents.results, contents.results.status, contents.best
    if contents.where:
        yield f"Only configurations with {' and '.join(contents.where)} count."
    if status and (nearest := status.nearest):
        figures = listing(f"{name} {results.text(name, value)}" for name, value in nearest["metrics"].items())
        yield f"The nearest is {changes_text(nearest['configuration'], results.start)}, with {figures}."
    if not best.configurations:
        return
    first, ranking = best.configurations[0], contents.ranking
    source = first.metrics[contents.metric].source
    if source == Source.CONFIRMED and ranking and ranking.of_search:
        yield from results.standing(ranking)
    elif source == Source.CONFIRMED and ranking:
        yield f"Confirmed by measuring. {ranking_verdict(ranking)}"
        yield from ranking.notes
    else:
        if source == Source.PREDICTED and results.status:
            yield "This configuration has not been run yet."
        if results.origin.commands and source != Source.CONFIRMED:
            yield f"Run `{best_line(contents, '--confirm')}` before you rely on it."
    yield from risk(first, "Its chance of failing is {}.")
    if len(contents.metrics) > 1 and len(contents.front.members) > 1:
        others = listing(contents.metrics[1:])
        yield f"This is the best in {contents.metric}. For a better {others}, see the trade-off below."


def _earlier_confirmation(contents: Contents) -> list[str]:
    """Mentions a confirmation that answered another question, or was made before the latest runs."""
    ranking = contents.history and contents.history.confirmed
    if not ranking or ranking.entrants[0].failure or ranking == contents.ranking:
        return []
    among = f" with {' and '.join(ranking.where)}" if ranking.where else ""
    winner = changes_text(ranking.entrants[0].configuration, contents.baseline)
    said = f"An earlier `best --confirm` for {ranking.metric}{among} chose {winner}."
    return [" ".join([said, ranking_verdict(ranking), *ranking.notes])]


def _matters(contents: Contents) -> str:
    said = []
    for metric in contents.metrics:
        explanation = contents.explanation(metric)
        options = (effect.option for effect in explanation.effects)
        chosen = [name for name in options if name not in contents.space.workload_names]
        most = ", ".join(chosen[:3]) or f"no option changes it by over {percent(explanation.threshold)}"
        said.append(f"for {metric}, {most}" if len(contents.metrics) > 1 else most)
    return "; ".join(said) + "."


def _basis(contents: Contents) -> str:
    results = contents.results
    count = len(results.values) - len(results.imported)
    if results.model.complete and results.status and results.status.state == State.EXHAUSTED:
        return f"There are {count:,}."  # The headline has said that all were measured.
    if results.model.complete:
        return f"All {count:,} configurations that can work were measured."
    basis = f"{count:,}{_of_how_many(contents)} configurations were measured"
    if results.imported:
        basis += f", and {len(results.imported):,} imported"
    if results.status and not describe_aim(results.status).shows_error:
        return f"{basis}, so a better one may exist."
    return f"{results.caveat(contents.metric)} {basis}."


def _of_how_many(contents: Contents) -> str:
    """Empty if the space has no known size."""
    domain = contents.results.domain
    is_endless = any(option.is_continuous for option in contents.space.options.values())
    size = None if is_endless or (domain.is_tabular and domain.space.rows is None) else domain.population.size
    if size is None:
        return ""
    return f" of {size:,}" if size < 10**15 else f" of over 10^{size.bit_length() * 3 // 10 - 1}"
