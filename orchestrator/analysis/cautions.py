"""What a reader must know before the first recommendation: what was assumed, and what was never measured."""

from collections.abc import Iterator

from perfcamp.inventory.goals import assumption
from perfcamp.inventory.spaces.options import Configuration
from perfcamp.learners.direction import cost_sign
from perfcamp.orchestrator.analysis.recommendations import Best
from perfcamp.orchestrator.analysis.results import Results
from perfcamp.orchestrator.wording import differences, settings, some_settings

_MOST_VALUES, _MOST_GAPS = 32, 2


def cautions(results: Results, best: Best, case: Configuration) -> Iterator[str]:
    """`case` is a workload that the answer is for."""
    for name in filter(results.model.assumed.__contains__, best.goals):
        yield assumption(name, best.goals[name], is_campaign=bool(results.status))
    if not (best.configurations and results.model.tabular and results.domain.implied):
        return
    first, metric = best.configurations[0], next(iter(best.goals))
    configuration = first.configuration | case
    if results.domain.space.rows is not None:  # a replay, which recommends only rows
        return
    if first.is_predicted:
        pair = results.domain.implied.unseen_pair(results.model.space.key(configuration))
        lacking = "the table lacks it on some workload" if first.workloads else "it is no row of the table"
        yield f"The first choice is a prediction: {unseen_text(pair) or lacking}."
    if first.is_predicted and (row := best.measured):
        changes = some_settings(
            differences(results.shown(row.configuration), results.shown(first.configuration))
        )
        figure = results.text(metric, row.metrics[metric].ranked_value)
        yield f"The best measured row has {metric} {figure}, and differs in {changes}."
    if gaps := _tempting_gaps(results, configuration, metric, best.goals[metric]):
        yield f"{', and '.join(gaps).replace('no', 'No', 1)}, so that is taken to be impossible."
        if not first.is_predicted:
            yield "The first choice is the best measured row."


def unseen_text(pair: Configuration) -> str:
    """Empty for no pair."""
    words = [settings({name: value}) or f"{name} inactive" for name, value in pair.items()]
    return f"no row has {' with '.join(words)}" if pair else ""


def _tempting_gaps(results: Results, configuration: Configuration, metric: str, goal: str) -> list[str]:
    """The clashes that forbid single changes which the model would prefer."""
    domain, key_of = results.domain, results.model.space.key
    if not (domain.implied and domain.implied.are_any):
        return []
    moved = [
        configuration | domain.choices.unfolded({name: value})
        for name, option in domain.choices.options.items()
        if not option.is_workload and configuration.get(name, True) is not None
        for value in option.some_values(_MOST_VALUES)
    ]
    verdicts = domain.are_possible(list(map(key_of, moved)))
    barred = [other for other, is_possible in zip(moved, verdicts, strict=True) if not is_possible]
    own, *costs = results.model_of(metric).predict([configuration, *barred], metric) * cost_sign(goal)
    least = own - (results.error(metric) or 0) * abs(own)
    better = sorted((cost, place) for place, cost in enumerate(costs) if cost < least)
    pairs = (domain.implied.unseen_pair(key_of(barred[place]), is_clash=True) for _, place in better)
    return list(dict.fromkeys(unseen_text(pair) for pair in pairs if pair))[:_MOST_GAPS]
