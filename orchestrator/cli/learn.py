"""`perfcamp learn`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from perfcamp.inventory.errors import InputError, listing
from perfcamp.inventory.tables.cells import printable
from perfcamp.orchestrator.cli.flags import (
    LEARNERS,
    AsOptions,
    Data,
    Failed,
    From,
    Ignored,
    Json,
    Maximize,
    Minimize,
    Rows,
    Seed,
)
from perfcamp.orchestrator.cli.printing import print_json
from perfcamp.orchestrator.output import check_writable, write_file
from perfcamp.orchestrator.wording import counted, validation_error

_MOST_LINES, _MOST_NAMES = 60, 60  # --json has all names


def learn(
    data: Data,
    metric: Annotated[list[str] | None, typer.Option(metavar="NAME", help="A column to learn.")] = None,
    maximize: Maximize = None,
    minimize: Minimize = None,
    where: Rows = None,
    as_options: AsOptions = None,
    workloads: Annotated[
        list[str] | None,
        typer.Option("--workload", metavar="NAME", help="A column that is a workload, such as the input."),
    ] = None,
    ignored: Ignored = None,
    failed: Failed = None,
    learner: Annotated[str, typer.Option(metavar="NAME", help=LEARNERS)] = "auto",
    output: Annotated[
        Path | None, typer.Option("-o", "--output", metavar="MODEL", help="Where to save the model.")
    ] = None,
    older: From = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Learn a model from existing measurements."""
    from perfcamp.inventory.tables.settings import read_pairs
    from perfcamp.inventory.tables.table import FURTHER_RESULT
    from perfcamp.orchestrator.operations.learn import Columns, learn_table
    from perfcamp.orchestrator.terminal import live_terminal

    if output and output.resolve() == data.resolve():
        raise InputError(output, "is the file of measurements", "Give -o another name, such as model.json.")
    if output:
        check_writable(output, "-o")
    named = (flag or () for flag in (metric, maximize, minimize, as_options, workloads, ignored, failed))
    roles = Columns(read_pairs(where or [], "--where"), *named)
    with live_terminal() as terminal, terminal.working("learning"):
        table, model, notes = learn_table(data, roles, learner, seed, older or (), terminal)
    if output:
        write_file(output, "-o", model.to_json())
    unlearned = dict.fromkeys(table.metrics[len(model.goals) :], FURTHER_RESULT.why)
    columns = {
        "options": list(table.space.options),
        **({"workloads": table.space.workload_names} if table.space.workload_names else {}),
        "metrics": model.goals,
        "neither": unlearned | table.neither,
    }
    if as_json:
        print_json(
            {
                "rows": len(table.values),
                "failed": len(table.failures),
                "options": len(table.space.options),
                "metric": table.metrics[0],
                "error": max(error or 0.0 for error in model.errors.values()),
                "errors": model.errors,
                "weights": model.weights,
                "columns": columns,
                "notes": list(dict.fromkeys([*table.notes, *notes])),
            }
        )
        return
    heading = (
        f"{counted(len(table.values), 'configuration')} of {counted(len(table.space.options), 'option')}"
    )
    if table.failures:
        heading += f", and {len(table.failures):,} that failed"
    sections = ["\n".join([heading, *_column_lines(columns), *table.skipped])]
    for name, fitted in model.learners.items():
        lines = fitted.describe().split("\n")
        rest = [f"... and {len(lines) - _MOST_LINES:,} more lines"] if len(lines) > _MOST_LINES else []
        heading = f"error {validation_error(name, fitted.validation_error_)}"
        sections.append("\n  ".join([heading, *lines[:_MOST_LINES], *rest]))
    saved = "To save the model, add -o model.json."
    if output:
        saved = f"Saved. Use it with `perfcamp report {output}`, or with best, explain or predict."
    print(printable("\n\n".join([*sections, *notes, saved])))


def _column_lines(columns: dict[str, Any]) -> Iterator[str]:
    aims = {"min": "less is better", "max": "more is better"}
    yield "  options  " + listing(columns["options"], _MOST_NAMES)
    if "workloads" in columns:
        yield "  given    " + ", ".join(columns["workloads"])
    yield "  metrics  " + ", ".join(f"{name} ({aims[goal]})" for name, goal in columns["metrics"].items())
    neither = listing((f"{name} ({why})" for name, why in columns["neither"].items()), _MOST_NAMES)
    yield f"  neither  {neither or 'no column'}"
    yield "To change a column's role, name it with --option, --workload, --metric, --maximize or --ignore."
