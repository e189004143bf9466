"""Learning a model from a table of measurements, with no campaign."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from inventory.errors import InputError
from inventory.tables.inference import suspect_options
from inventory.tables.measurements import Measurements, read_measurements
from learners.models import check_name, create
from orchestrator.campaign.notes import sample_notes
from orchestrator.model import Model
from orchestrator.wording import counted


class Learned(NamedTuple):
    """A model, the table that it was learned from, and what its user should know."""

    model: Model
    table: Measurements
    notes: list[str]


def learn_table(
    data: Path,
    goals: Mapping[str, str],
    where: Mapping[str, str],
    as_options: Sequence[str] = (),
    learner: str = "auto",
    seed: int = 0,
) -> Learned:
    """`goals` has "min" or "max" for each metric. If it is empty, the table shows which column to learn."""
    check_name(learner, "--learner")
    table = read_measurements(data, list(goals), where=where, as_options=as_options)
    if len(table.values) < 2:
        why = f"has {counted(len(table.values), 'measured configuration')}, which is too few to learn from"
        raise InputError(data, why, "Give at least two, and better ten for each option.")
    learned = dict(zip(table.metrics, list(goals.values()) or ["min"], strict=False))
    model = Model.fit(table.space, table.values, learned, create(learner, seed=seed))
    notes = [
        *table.notes,
        *suspect_options(table.space),
        *sample_notes(learned, table.values, len(table.failures)),
    ]
    return Learned(model, table, notes)
