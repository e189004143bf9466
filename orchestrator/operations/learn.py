"""Learning a model from a table of measurements, with no campaign."""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from perfcamp.inventory.errors import InputError, listing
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

_MORE_IS_BETTER = re.compile(
    r"throughput|bandwidth|accuracy|speed.?up|flops|per.?sec|/s\b|\b[qrtf]ps\b", re.IGNORECASE
)


class Columns(NamedTuple):
    """What a user says of a table's columns. Each field is the flag of `perfcamp learn` with that name."""

    where: Mapping[str, str]
    metric: Sequence[str] = ()
    maximize: Sequence[str] = ()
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
    metrics, maximized = columns.metric, columns.maximize
    roles = columns.option, columns.ignore, columns.failed, known, columns.workload
    table = read_measurements(data, [*metrics, *maximized], (), (), columns.where, *roles)
    if len(table.values) < 2:
        why = f"has {counted(len(table.values), 'measured configuration')}, which is too few to learn from"
        raise InputError(table.path, why, "Give at least two configurations, and better ten for each option.")
    given = list(dict.fromkeys([*metrics, *maximized])) or [""]
    goals = {
        name: "max" if flag in maximized or name in table.maximized else "min"
        for name, flag in zip(table.metrics, given, strict=False)
    }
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
    said = [*doubts, *_on_goals(goals), *sample_notes(goals, table.values, len(table.failures))]
    return table, replace(model, notes=doubts, units=table.units), said


def _on_goals(goals: Mapping[str, str]) -> Iterator[str]:
    for name, goal in goals.items():
        if goal == "min" and _MORE_IS_BETTER.search(name):
            yield f"The lowest {name} counts as the best. For the highest: --maximize {shlex.quote(name)}"
