"""`perfcamp report`."""

from pathlib import Path
from typing import Annotated

import typer

from perfcamp.orchestrator.cli.flags import Conditions, Json, ModelPath
from perfcamp.orchestrator.cli.printing import print_json
from perfcamp.orchestrator.output import say


def report(
    model: ModelPath,
    output: Annotated[
        Path | None, typer.Option("-o", "--output", metavar="FILE", help="[default: ./NAME.html]")
    ] = None,
    svg: Annotated[Path | None, typer.Option(metavar="DIR", help="Also write each plot there.")] = None,
    metric: Annotated[
        str | None, typer.Option(metavar="NAME", help="The metric to lead with. [default: the first learned]")
    ] = None,
    where: Conditions = None,
    watch: Annotated[bool, typer.Option("--watch", help="Keep updating until the campaign ends.")] = False,
    as_json: Json = False,
) -> None:
    """Write one HTML page on a campaign, a model or a comparison. It works offline."""
    from perfcamp.orchestrator.report.files import keep_current, report_path, write_page
    from perfcamp.orchestrator.report.page import make_page
    from perfcamp.orchestrator.terminal import working

    output = report_path(model, output)
    if watch:
        say(f"Keeping {output} current until the campaign ends. Open it in a browser.")
        keep_current(model, output, metric, where or ())
    with working("writing the report"):
        files = write_page(make_page(model, metric, where or ()), output, svg)
    if as_json:
        print_json({"report": str(output), "plots": list(map(str, files))})
    else:
        plots = f", and {len(files)} plots in {svg}" if svg else ""
        print(f"Wrote {output}{plots}. Open it in a browser.")
