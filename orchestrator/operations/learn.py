"""Learning a model from a table of measurements, with no campaign."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from perfcamp.inventory.errors import InputError, listing
from perfcamp.inventory.goals import assumption, stated_goals
from perfcamp.inventory.tables.measurements import Measurements, read_measurements
from perfcamp.inventory.tables.table import Table
from perfcamp.learners.models import check_name, create
from perfcamp.orchestrator.aims.rounds.notes import sample_notes
from perfcamp.orchestrator.aims.rounds.older_models import check_overlap, read_priors
from perfcamp.orchestrator.events import Listener, Notice
from perfcamp.orchestrator.model import Model
from perfcamp.orchestrator.priors import Priors
from perfcamp.orchestrator.records import NO_FAULT
from perfcamp.orchestrator.wording import counted


class Columns(NamedTuple):
    """What a user says of a table's columns. Each field is the flag of `perfcamp learn` with that name."""

    where: Mapping[str, str]
    metric: Sequence[str] = ()
    maximize: Sequence[str] = ()
    minimize: Sequence[str] = ()
    option: Sequence[str] = ()
    workload: Sequence[str] = ()
    ignore: Sequence[str] = ()
    failed: Sequence[str] = ()


def learn_table(
    data: Path | Table, columns: Columns, learner: Any, seed: int, start_from: Sequence[Path], emit: Listener
) -> tuple[Measurements, Model, list[str]]:
    """Learns the named metrics, or else the table's first. The list has notes on the model."""
    if isinstance(learner, str):
        check_name(learner, "--learner")
    older = read_priors({str(path): path for path in start_from})
    known = [option for prior in older for option in prior.space.options.values()]
    stated = stated_goals(columns.maximize, columns.minimize)
    given = list(dict.fromkeys([*columns.metric, *stated]))
    roles = columns.option, columns.ignore, columns.failed, known, columns.workload
    table = read_measurements(data, given, (), (), columns.where, *roles)
    if len(table.values) < 2:
        why = f"has {counted(len(table.values), 'measured configuration')}, which is too few to learn from"
        raise InputError(table.path, why, "Give at least two configurations, and better ten for each option.")
    goals, assumed = _goals(table, [stated.get(flag) for flag in given] or [None])
    failed = [*(key for key, status in table.failures.items() if status not in NO_FAULT), *table.unreliable]
    for prior in older:
        check_overlap(prior, table.space, goals)
    priors = Priors(table.space, list(goals), older)
    emit(Notice(f"Learning {listing(goals)} from {counted(len(table.values), 'configuration')}."))
    model = Model.fit(
        table.space, table.values, goals, create(learner, seed=seed), failed=failed, priors=priors
    )
    doubts = [*table.doubts, *priors.notes(model.weights)]
    if table.unreliable:
        doubts.append(
            f"{counted(len(table.unreliable), 'configuration')} failed in only some runs. "
            "The model learns from the other runs, but does not recommend these configurations."
        )
    said = [
        *doubts,
        *(assumption(name, goals[name]) for name in assumed),
        *sample_notes(goals, table.values, len(table.failures)),
    ]
    return table, replace(model, notes=doubts, units=table.units, assumed=assumed), said


def _goals(table: Measurements, stated: Sequence[str | None]) -> tuple[dict[str, str], list[str]]:
    """The goal of each metric to learn, and the metrics whose goal is only assumed."""
    goals, assumed = {}, []
    for name, goal in zip(table.metrics, stated, strict=False):
        if not goal and table.assumes_goal(name):
            if table.hides_goals:
                why = f"does not say whether more or less '{name}' is better"
                flags = f"--maximize {shlex.quote(name)} or --minimize {shlex.quote(name)}"
                raise InputError(table.path, why, f"Add {flags}.")
            assumed.append(name)
        goals[name] = goal or table.usual_goal(name)
    return goals, assumed
