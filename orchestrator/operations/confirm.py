"""Measuring the best configurations of a campaign side by side, with its baseline."""

from collections.abc import Sequence
from dataclasses import replace

from perfcamp.inventory.campaigns.function import Function
from perfcamp.inventory.errors import InputError
from perfcamp.inventory.spaces.requirements import Requirements
from perfcamp.inventory.spaces.workloads import Workloads
from perfcamp.orchestrator.aims.confirm.aim import ConfirmAim
from perfcamp.orchestrator.aims.confirm.confirmation import Contest
from perfcamp.orchestrator.aims.confirm.turns import Turns
from perfcamp.orchestrator.analysis.recommendations import Best
from perfcamp.orchestrator.analysis.results import Results
from perfcamp.orchestrator.clusters.spec import ClusterSpec
from perfcamp.orchestrator.dispatch.driving import drive
from perfcamp.orchestrator.events import Listener, Notice, ignore
from perfcamp.orchestrator.limits import Limits
from perfcamp.orchestrator.loop.loop import Loop
from perfcamp.orchestrator.operations.folders import show_if_foreign
from perfcamp.orchestrator.records import Ranking
from perfcamp.orchestrator.wording import counted


def confirm_best(
    results: Results,
    best: Best,
    turns: int,
    where: Sequence[str] = (),
    cluster: ClusterSpec | None = None,
    listener: Listener = ignore,
    workloads: Workloads | None = None,
    function: Function | None = None,
) -> Ranking:
    """Ranks by the first metric of `best`. The new runs must meet its conditions, `where`, too.

    `workloads` are those that `best` is for.
    """
    (metric, direction), configurations = (
        next(iter(best.goals.items())),
        [candidate.configuration for candidate in best.configurations],
    )
    if not results.path.is_dir():
        raise InputError(
            results.path, "is a model file, which has no program to run", "Name a campaign's folder."
        )
    cluster, definition = cluster or ClusterSpec(), results.definition(function).runnable()
    show_if_foreign(definition, results.path, listener)
    baseline, warmups = definition.baseline, definition.settings.measure.warmup
    if workloads:
        configurations = list(map(workloads.on_first, configurations))
        baseline = baseline and workloads.on_first(baseline)
    if table := definition.table:  # which answers the same every time
        turns, warmups = 1, 0
        each = (workloads.on_each(baseline) if workloads else [baseline]) if baseline else []
        if not set(map(table.space.key, each)) <= set(table.space.rows or ()):
            raise InputError(
                definition.path,
                "its baseline is not a row of the table",
                "Set [baseline] to a row of the table.",
            )
    required = Requirements(where, results.model.space, results.metrics)
    limits = Limits(required, definition.units)
    contest = Contest(metric, direction, baseline, limits)
    each_time = ""
    if workloads and best.across:
        contest, each_time = replace(contest, workloads=workloads), f" on {len(workloads.cases)} workloads"
    plan = Turns(contest, configurations, turns, best.own_bests)
    opener = cluster.opener_for(definition)
    with Loop(ConfirmAim(definition, plan, warmups, where), results.path) as confirmation:
        confirmation.listen(listener)
        what = counted(len(configurations), "configuration") + each_time
        confirmation.emit(Notice(f"Measuring {what} in {counted(turns, 'turn')}."))
        drive(confirmation, opener, cluster.wait)
    assert confirmation.aim.ranking  # without a time limit, the loop ends only when the confirmation has
    return confirmation.aim.ranking
