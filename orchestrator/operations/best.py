"""Answering `perfcamp best`: across workloads or for each, and by measuring if that is asked for."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from perfcamp.inventory.campaigns.function import Function
from perfcamp.inventory.errors import InputError, shorten, suggest
from perfcamp.inventory.goals import may_be_maximized, stated_goals
from perfcamp.inventory.names import AGGREGATIONS
from perfcamp.inventory.quantities import read_number
from perfcamp.inventory.spaces.options import Value
from perfcamp.inventory.spaces.space import Space
from perfcamp.inventory.spaces.workloads import Workloads
from perfcamp.inventory.tables.cells import read_switch
from perfcamp.inventory.tables.settings import pairs_in
from perfcamp.orchestrator.aims.confirm import CONFIRM_TURNS
from perfcamp.orchestrator.analysis.best import for_each, goals_of, recommend, with_fallback
from perfcamp.orchestrator.analysis.confirmed import with_ranking
from perfcamp.orchestrator.analysis.naming import named_configuration
from perfcamp.orchestrator.analysis.recommendations import Best
from perfcamp.orchestrator.analysis.results import Results
from perfcamp.orchestrator.clusters.spec import ClusterSpec
from perfcamp.orchestrator.events import Listener
from perfcamp.orchestrator.records import Ranking

_COUNT, _COUNT_ACROSS = 10, 3  # by default


@dataclass(frozen=True)
class Question:
    """What is to be best, and under which conditions. Each field is the flag of the same name."""

    metric: Sequence[str] = ()
    maximize: Sequence[str] = ()
    minimize: Sequence[str] = ()
    where: Sequence[str] = ()
    baseline: str | None = None  # as name=value words
    count: int | None = None
    per_workload: bool = False
    across: str | None = None
    weights: Mapping[str, object] = field(default_factory=dict)  # by a workload's value
    confirm: bool = False
    turns: int | None = None


class Answer(NamedTuple):
    """`parts` has one answer, or one for each workload. Each has a ranking if it has just been confirmed."""

    parts: list[Best]
    rankings: list[Ranking | None]
    where: Sequence[str]
    workloads: Workloads | None
    results: Results  # with the baseline that the question has named

    @property
    def whole(self) -> Best:
        """The parts as a single answer. The baselines of several workloads differ, and so are left out."""
        parts = self.parts
        if len(parts) == 1:
            return parts[0]
        configurations = [recommendation for part in parts for recommendation in part.configurations]
        notes = list(dict.fromkeys(note for part in parts for note in part.notes))
        effort = sum(part.looked_at for part in parts), all(part.exhaustive for part in parts)
        return Best(parts[0].goals, configurations, None, *effort, notes)


def answer_best(
    results: Results,
    question: Question,
    cluster: ClusterSpec,
    listener: Listener,
    function: Function | None = None,
) -> Answer:
    stated = stated_goals(question.maximize, question.minimize)
    goals, where = goals_of(results, question.metric, stated), question.where or results.require
    recorded = (name for name, goal in goals.items() if name not in results.model.learners and goal == "min")
    doubtful = [name for name in recorded if may_be_maximized(name, results.unit(name))]
    if doubtful or set(stated) & set(results.model.assumed):
        assumed = [name for name in (*results.model.assumed, *doubtful) if name not in stated]
        results = replace(results, model=replace(results.model, assumed=assumed))
    if question.baseline is not None:
        results = _with_baseline(results, question)
    workloads = _workloads(results, question, where)
    if question.confirm and len(goals) > 1:
        remedy = 'Name one metric, and limit the others with a condition: --where "size < 1e6".'
        raise InputError("--confirm", "ranks by one metric", remedy)
    if question.confirm:  # an earlier confirmation is no reason not to try again
        results = replace(results, rankings=[], dropouts={})
    is_across = bool(workloads and workloads.are_several)
    count = question.count or (_COUNT_ACROSS if is_across and len(goals) == 1 else _COUNT)
    if workloads and question.per_workload:
        shown = question.count or (1 if len(goals) == 1 else count)
        parts = for_each(results, goals, where, count if question.confirm else shown, workloads)
        each: list[Workloads | None] = [workloads.only([place]) for place in range(len(parts))]
    else:
        parts, each, shown = [recommend(results, goals, where, count, workloads)], [workloads], count
    rankings: list[Ranking | None] = [None] * len(parts)
    for place, own in enumerate(each):
        if question.confirm and parts[place].configurations:
            # This import is late, since it brings in all that a campaign needs.
            from perfcamp.orchestrator.operations.confirm import confirm_best

            found, turns = with_fallback(results, parts[place], where), question.turns or CONFIRM_TURNS
            rankings[place] = ranking = confirm_best(
                results, found, turns, where, cluster, listener, own, function
            )
            found = with_ranking(results, found, ranking)
            parts[place] = replace(found, configurations=found.configurations[:shown])
    return Answer(parts, rankings, where, workloads, results)


def _with_baseline(results: Results, question: Question) -> Results:
    """Earlier confirmations were made against another baseline, so they do not count."""
    flag = "--baseline"
    if question.confirm:
        raise InputError(
            flag, "cannot be used with --confirm", "Write it as [baseline] in the campaign file."
        )
    given = pairs_in(question.baseline or "", flag, results.model.space.options)
    origin = replace(results.origin, baseline=named_configuration(results, given, flag))
    return replace(results, origin=origin, rankings=[])


def _workloads(results: Results, question: Question, where: Sequence[str]) -> Workloads | None:
    space = results.model.space
    asked = {
        "--per-workload": question.per_workload,
        "--across": question.across,
        "--weight": question.weights,
    }
    for flag in (name for name, given in asked.items() if given and not space.workload_names):
        remedy = (
            "Mark an option with workload = true in the campaign file, or with `perfcamp learn --workload`."
        )
        raise InputError(flag, "is for workloads, and no option is a workload", remedy)
    if question.across not in (None, *AGGREGATIONS):
        raise InputError("--across", f"cannot be '{shorten(str(question.across))}'", "Write mean or worst.")
    weights = {
        key: _weight(weight) for text, weight in question.weights.items() for key in _values(space, text)
    }
    return results.workloads(where, question.across, weights)


def _values(space: Space, text: str) -> list[tuple[str, Value]]:
    """The workload options that have this value."""
    options, found = [space.options[name] for name in space.workload_names], []
    for option in options:
        read = {"choice": str, "number": read_number, "switch": read_switch}[option.kind]
        if (value := option.own(read(text))) is not None:  # type: ignore[operator]
            found.append((option.name, value))
    if not found:
        known = [str(value) for option in options for value in option.values[:1000]]
        raise InputError("--weight", f"no workload is '{shorten(text)}'", suggest(text, known))
    return found


def _weight(given: object) -> float:
    if (weight := read_number(str(given))) is None or not 0 <= weight < math.inf:
        remedy = "Write VALUE=NUMBER, such as logs=3."
        raise InputError("--weight", f"cannot be '{shorten(str(given))}'", remedy)
    return weight
