"""`perfcamp report`."""

import warnings
from pathlib import Path
from typing import Annotated

import typer

from inventory.errors import InputError
from inventory.names import LOCK_NAME, STORE_NAME
from orchestrator.cli.flags import (
    Json,
    Metric,
    ModelPath,
)
from orchestrator.cli.printing import print_json, write_file, writing_to
from orchestrator.store.schema import MODEL_NAME


def report(
    model: ModelPath,
    output: Annotated[
        Path | None, typer.Option("-o", "--output", metavar="FILE", help="[default: ./NAME.html]")
    ] = None,
    svg: Annotated[Path | None, typer.Option(metavar="DIR", help="Also write each plot there.")] = None,
    metric: Metric = None,
    as_json: Json = False,
) -> None:
    """Write one HTML page on a campaign, a model or a comparison. It works offline."""
    from orchestrator.report.page import make_page

    warnings.simplefilter("ignore", UserWarning)  # of values never measured, and letters that a font lacks
    output = output or Path(f"{model.resolve().stem}.html")
    if output.resolve() in (
        one.resolve() for one in (model, *(model / name for name in (STORE_NAME, LOCK_NAME, MODEL_NAME)))
    ):
        raise InputError(output, "holds the results themselves", "Give -o another name, such as report.html.")
    page, plots = make_page(model, metric)
    write_file(output, "-o", page)
    files = {svg / f"{name}.svg": plot for name, plot in plots.items()} if svg else {}
    for file, plot in files.items():
        with writing_to(file, "--svg"):
            file.parent.mkdir(parents=True, exist_ok=True)
        write_file(file, "--svg", plot)
    if as_json:
        print_json({"report": str(output), "plots": list(map(str, files))})
    else:
        print(
            f"Wrote {output}"
            + (f", and {len(files)} plots in {svg}" if svg else "")
            + ". Open it in a browser."
        )
