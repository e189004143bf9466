"""The first lines of a report: what was found, and how far to trust it."""

from collections.abc import Iterator
from typing import NamedTuple

from inventory.errors import listing
from orchestrator.analysis.best import Best
from orchestrator.analysis.explain import Explanation, irrelevance
from orchestrator.analysis.results import Results
from orchestrator.goals import goal_type
from orchestrator.records import State
from orchestrator.status import Status
from orchestrator.wording import changes_text, counted, percent, standing

_HEADLINES = {
    State.EXHAUSTED: "Every configuration that can work was measured.",
    State.FOUND: "The search has confirmed its best configuration.",
    State.INFEASIBLE: "No configuration that the search measured keeps its limits.",
    State.NOISY: "The target of {target} was not met: the measurements are noisier than that.",
    State.FAILED: "No configuration could be measured.",
    State.RUNNING: "The campaign is still running, so all of this may change.",
    State.INTERRUPTED: "The campaign was stopped before its end, and can be resumed.",
}


class Verdict(NamedTuple):
    """The opening of a report. It `is_assured` if its headline rests on a bound or on measurement."""

    headline: str
    is_assured: bool
    sentences: list[str]


def headline(status: Status | None) -> tuple[str, bool]:
    if status is None:
        return "This model's error is an estimate, with no bound.", False
    target = percent(status.target)
    if status.state == State.MET:
        goal = goal_type(status.rule)
        return goal.claim.format(target=target), goal.audits
    if status.state == State.BUDGET:
        unmet = f", before it had shown that the model meets the target of {target}" * status.has_target
        limit = {"max_time": "time limit", "max_configurations": "limit of configurations"}.get(
            status.limit or ""
        )
        return f"The campaign reached its {limit or 'limit'}{unmet}.", False
    return _HEADLINES[status.state].format(target=target), status.state in (State.EXHAUSTED, State.FOUND)


def verdict(results: Results, explanation: Explanation, best: Best) -> Verdict:
    return Verdict(*headline(results.status), list(_sentences(results, explanation, best)))


def _sentences(results: Results, explanation: Explanation, best: Best) -> Iterator[str]:
    metric, domain = explanation.metric, results.domain
    size = None if domain.is_tabular and domain.space.rows is None else domain.population.size
    among = (
        ""
        if size is None
        else f", of {size:,}"
        if size < 10**15
        else f", of more than 10^{len(str(size)) - 1}"
    )
    imported = f", and {len(results.imported):,} imported" * bool(results.imported)
    measured = counted(len(results.values) - len(results.imported), "measured configuration")
    yield f"It rests on {measured}{among}{imported}. {results.caveat(metric)}"
    other, what = explanation.typical, "a typical one"
    if best.baseline:
        usual = best.baseline.metrics[metric]
        other, what = usual.value, f"the baseline ({usual.source})"
    for first in (one.metrics[metric] for one in best.configurations[:1]):
        yield (
            f"The best configuration has {metric} {results.text(metric, first.value)} ({first.source}), "
            f"against {results.text(metric, other)} for {what}."
        )
    yield from _on_search(results)
    if explanation.effects:
        most = listing([effect.option for effect in explanation.effects[:3]])
        idle = f" {irrelevance(results, explanation)}: {listing(explanation.irrelevant, 8)}."
        yield f"What matters most: {most}.{idle * bool(explanation.irrelevant)}"
    else:
        yield f"No option was seen to change {metric} by over {percent(explanation.threshold)} on average."
    for name in results.model.learners:
        if name != metric:
            yield f"For {name}, make a report with --metric {name}. {results.caveat(name)}"


def _on_search(results: Results) -> Iterator[str]:
    if not (status := results.status):
        return
    if status.require:
        yield f"The search requires {listing(status.require)}."
    if said := status.best and standing(status.best):
        yield said
    if nearest := status.nearest:
        figures = listing(
            [f"{name} {results.text(name, value)}" for name, value in nearest["metrics"].items()]
        )
        yield f"The nearest is {changes_text(nearest['configuration'], results.start)}, with {figures}."
