"""Learning a model from a table of measurements, with no campaign."""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from inventory.errors import InputError
from inventory.tables.measurements import Measurements
from learners.models import create
from orchestrator.campaign.carrying import check_overlap
from orchestrator.campaign.notes import sample_notes
from orchestrator.model import Model
from orchestrator.priors import Prior, Priors
from orchestrator.records import NO_FAULT
from orchestrator.wording import counted

_MORE_IS_BETTER = re.compile(
    r"throughput|bandwidth|accuracy|speed.?up|flops|per.?sec|/s\b|\b[qrtf]ps\b", re.IGNORECASE
)


class Learned(NamedTuple):
    """A model, and the reasons to trust it less."""

    model: Model
    notes: list[str]


def learn_table(
    table: Measurements,
    metrics: Sequence[str],
    maximized: Sequence[str],
    learner: str,
    seed: int,
    older: Sequence[Prior] = (),
) -> Learned:
    """Learns these metrics, which come first in the table's, or else the table's first."""
    if len(table.values) < 2:
        why = f"has {counted(len(table.values), 'measured configuration')}, which is too few to learn from"
        raise InputError(table.path, why, "Give at least two, and better ten for each option.")
    given = list(dict.fromkeys([*metrics, *maximized])) or [""]
    goals = {
        name: "max" if flag in maximized or name in table.maximized else "min"
        for name, flag in zip(table.metrics, given, strict=False)
    }
    failed = [*(key for key, status in table.failures.items() if status not in NO_FAULT), *table.unreliable]
    for prior in older:
        check_overlap(prior, table.space, goals)
    priors = Priors(table.space, list(goals), older)
    model = Model.fit(
        table.space, table.values, goals, create(learner, seed=seed), failed=failed, priors=priors
    )
    doubts = [*table.doubts, *priors.notes(model.weights)]
    if table.unreliable:
        doubts.append(
            f"{counted(len(table.unreliable), 'configuration')} failed in only some runs. "
            "The model learns from the other runs, but does not recommend what has failed."
        )
    said = [*doubts, *_on_goals(goals), *sample_notes(goals, table.values, len(table.failures))]
    return Learned(replace(model, notes=doubts), said)


def _on_goals(goals: Mapping[str, str]) -> Iterator[str]:
    for name, goal in goals.items():
        if goal == "min" and _MORE_IS_BETTER.search(name):
            yield f"The lowest {name} counts as the best. For the highest: --maximize {shlex.quote(name)}"
