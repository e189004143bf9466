"""The first lines of a report: what was found, and how far to trust it."""

from collections.abc import Iterator
from typing import NamedTuple

from inventory.errors import listing
from orchestrator.answers.best import Best
from orchestrator.answers.explanation import Explanation, irrelevance
from orchestrator.answers.knowledge import Knowledge
from orchestrator.records import Status
from orchestrator.wording import counted, percent

_HEADLINES = {
    "exhausted": "Every configuration that can work was measured.",
    "found": "The search has confirmed its best configuration.",
    "noisy": "The target of {target} was not met: the measurements are noisier than that.",
    "failed": "No configuration could be measured.",
    "running": "The campaign is still running, so all of this may change.",
    "interrupted": "The campaign was stopped before its end, and can be resumed.",
}


class Verdict(NamedTuple):
    headline: str
    is_assured: bool
    sentences: list[str]


def headline(status: Status | None) -> tuple[str, bool]:
    if status is None:
        return "This model's error is an estimate, with no bound.", False
    target = percent(status.target)
    if status.state == "met" and status.rule == "confident":
        return f"The model is within its target of {target} on average, with 95% confidence.", True
    if status.state == "met":
        return f"The validation error meets the target of {target}. That is an estimate, not a bound.", False
    if status.state == "budget":
        unmet = f", before it had shown that the model meets the target of {target}" * status.has_target
        return f"The campaign reached its limit{unmet}.", False
    return _HEADLINES[status.state].format(target=target), status.state in ("exhausted", "found")


def verdict(knowledge: Knowledge, explanation: Explanation, best: Best) -> Verdict:
    return Verdict(*headline(knowledge.status), list(_sentences(knowledge, explanation, best)))


def _sentences(knowledge: Knowledge, explanation: Explanation, best: Best) -> Iterator[str]:
    metric, domain = explanation.metric, knowledge.domain
    size = None if domain.is_tabular and domain.space.rows is None else domain.population.size
    among = (
        ""
        if size is None
        else f", of {size:,}"
        if size < 10**15
        else f", of more than 10^{len(str(size)) - 1}"
    )
    imported = f", and {len(knowledge.imported):,} imported" * bool(knowledge.imported)
    measured = counted(len(knowledge.values) - len(knowledge.imported), "measured configuration")
    yield f"It rests on {measured}{among}{imported}. {knowledge.caveat(metric)}"
    first = best.configurations[0].metrics[metric]
    other, what = explanation.typical, "a typical one"
    if best.baseline:
        other, what = (
            best.baseline.metrics[metric].value,
            f"the baseline ({best.baseline.metrics[metric].source})",
        )
    yield (
        f"The best configuration has {metric} {knowledge.text(metric, first.value)} ({first.source}), "
        f"against {knowledge.text(metric, other)} for {what}."
    )
    if explanation.effects:
        most = listing([effect.option for effect in explanation.effects[:3]])
        idle = f" {irrelevance(knowledge, explanation)}: {listing(explanation.irrelevant, 8)}."
        yield f"What matters most: {most}.{idle * bool(explanation.irrelevant)}"
    else:
        yield f"No option was seen to change {metric} by over {percent(explanation.threshold)} on average."
    for name in knowledge.model.learners:
        if name != metric:
            yield f"For {name}, make a report with --metric {name}. {knowledge.caveat(name)}"
