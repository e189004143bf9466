"""`perfcamp learn`."""

from pathlib import Path

from inventory.errors import InputError
from inventory.tables.cells import printable
from inventory.tables.measurements import read_measurements
from learners.models import check_name, create
from orchestrator.campaign.notes import sample_notes
from orchestrator.cli.printing import print_json
from orchestrator.cli.wording import counted, suspect_options, validation_error
from orchestrator.model import Model

_MOST_LINES = 60


def learn_model(
    data: Path, metrics: list[str], learner: str, seed: int, output: Path | None, as_json: bool
) -> None:
    check_name(learner, "--learner")
    if output and output.resolve() == data.resolve():
        raise InputError(output, "is the file of measurements", "Give -o another name, such as model.json.")
    table = read_measurements(data, metrics)
    if len(table.values) < 2:
        why = f"has {counted(len(table.values), 'measured configuration')}, which is too few to learn from"
        raise InputError(data, why, "Give at least two, and better ten for each option.")
    learned = table.metrics[: len(set(metrics)) or 1]
    model = Model.fit(table.space, table.values, dict.fromkeys(learned, "min"), create(learner, seed=seed))
    if output:
        try:
            output.write_text(model.to_json(), encoding="utf-8")
        except OSError as error:
            raise InputError(
                output, f"cannot be written: {error.strerror}", "Give -o another path."
            ) from None
    notes = [*suspect_options(table.space), *sample_notes(learned, table.values, len(table.failures))]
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
        f"Saved. Use it with: perfcamp predict {output} CONFIGS.csv"
        if output
        else "To keep it, add -o model.json."
    )
    print(printable("\n\n".join([*sections, *notes, saved])))
