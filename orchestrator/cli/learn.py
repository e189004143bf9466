"""`perfcamp learn`."""

from pathlib import Path
from typing import Annotated

import typer

from inventory.errors import InputError
from inventory.tables.cells import printable
from orchestrator.cli.flags import LEARNERS, AsOptions, Data, Json, Maximize, Rows, Seed
from orchestrator.cli.printing import print_json, writing_to
from orchestrator.wording import counted, validation_error

_MOST_LINES = 60


def learn(
    data: Data,
    metric: Annotated[list[str] | None, typer.Option(metavar="NAME", help="A column to learn.")] = None,
    maximize: Maximize = None,
    where: Rows = None,
    as_options: AsOptions = None,
    learner: Annotated[str, typer.Option(metavar="NAME", help=LEARNERS)] = "auto",
    output: Annotated[
        Path | None, typer.Option("-o", "--output", metavar="MODEL", help="Where to save the model.")
    ] = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Learn a model from existing measurements."""
    from inventory.tables.settings import read_pairs
    from orchestrator.operations.learn import learn_table

    if output and output.resolve() == data.resolve():
        raise InputError(output, "is the file of measurements", "Give -o another name, such as model.json.")
    goals = dict.fromkeys(metric or (), "min") | dict.fromkeys(maximize or (), "max")
    model, table, notes = learn_table(
        data, goals, read_pairs(where or [], "--where"), as_options or [], learner, seed
    )
    if output:
        with writing_to(output, "-o"):
            output.write_text(model.to_json(), encoding="utf-8")
    if as_json:
        worst = max(one or 0.0 for one in model.errors.values())
        counts = {
            "rows": len(table.values),
            "failed": len(table.failures),
            "options": len(table.space.options),
        }
        print_json(
            {**counts, "metric": table.metrics[0], "error": worst, "errors": model.errors, "notes": notes}
        )
        return
    sections = [
        f"{counted(len(table.values), 'configuration')} of {counted(len(table.space.options), 'option')}"
    ]
    for name, fitted in model.learners.items():
        lines = fitted.describe().split("\n")
        rest = [f"... and {len(lines) - _MOST_LINES:,} more lines"] if len(lines) > _MOST_LINES else []
        heading = f"error {validation_error(name, fitted.validation_error_)}"
        sections.append("\n  ".join([heading, *lines[:_MOST_LINES], *rest]))
    saved = (
        f"Saved. Use it with `perfcamp report {output}`, or with best, explain or predict."
        if output
        else "To keep it, add -o model.json."
    )
    print(printable("\n\n".join([*sections, *notes, saved])))
