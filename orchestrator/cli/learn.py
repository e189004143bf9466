"""`perfcamp learn`."""

from pathlib import Path

from inventory.errors import InputError
from inventory.tables.cells import printable
from inventory.tables.inference import suspect_options
from inventory.tables.measurements import read_measurements
from inventory.tables.settings import read_pairs
from learners.models import check_name, create
from orchestrator.campaign.notes import sample_notes
from orchestrator.cli.printing import print_json, writing_to
from orchestrator.model import Model
from orchestrator.wording import counted, validation_error

_MOST_LINES = 60


def learn_model(
    data: Path,
    goals: dict[str, str],
    where: list[str],
    as_options: list[str],
    learner: str,
    seed: int,
    output: Path | None,
    as_json: bool,
) -> None:
    check_name(learner, "--learner")
    if output and output.resolve() == data.resolve():
        raise InputError(output, "is the file of measurements", "Give -o another name, such as model.json.")
    table = read_measurements(data, list(goals), where=read_pairs(where, "--where"), as_options=as_options)
    if len(table.values) < 2:
        why = f"has {counted(len(table.values), 'measured configuration')}, which is too few to learn from"
        raise InputError(data, why, "Give at least two, and better ten for each option.")
    goals = dict(zip(table.metrics, list(goals.values()) or ["min"], strict=False))
    learned, model = list(goals), Model.fit(table.space, table.values, goals, create(learner, seed=seed))
    if output:
        with writing_to(output, "-o"):
            output.write_text(model.to_json(), encoding="utf-8")
    notes = [
        *table.notes,
        *suspect_options(table.space),
        *sample_notes(learned, table.values, len(table.failures)),
    ]
    if as_json:
        worst = max(one or 0.0 for one in model.errors.values())
        counts = {
            "rows": len(table.values),
            "failed": len(table.failures),
            "options": len(table.space.options),
        }
        print_json({**counts, "metric": learned[0], "error": worst, "errors": model.errors, "notes": notes})
        return
    sections = [
        f"{counted(len(table.values), 'configuration')} of {counted(len(table.space.options), 'option')}"
    ]
    for metric, fitted in model.learners.items():
        lines = fitted.describe().split("\n")
        rest = [f"... and {len(lines) - _MOST_LINES:,} more lines"] if len(lines) > _MOST_LINES else []
        heading = f"error {validation_error(metric, fitted.validation_error_)}"
        sections.append("\n  ".join([heading, *lines[:_MOST_LINES], *rest]))
    saved = (
        f"Saved. Use it with `perfcamp report {output}`, or with best, explain or predict."
        if output
        else "To keep it, add -o model.json."
    )
    print(printable("\n\n".join([*sections, *notes, saved])))
