"""`perfcamp import`."""

from typing import Annotated

import typer

from perfcamp.inventory.tables.cells import printable
from perfcamp.orchestrator.cli.flags import Data, Folder, Json
from perfcamp.orchestrator.cli.printing import print_json
from perfcamp.orchestrator.output import say
from perfcamp.orchestrator.wording import counted


def import_(
    folder: Folder,
    data: Data,
    campaign: Annotated[
        str | None, typer.Option(metavar="FILE", help="The campaign of DIR, if it has not been run yet.")
    ] = None,
    metric: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="The metric's column, if DATA has another name for it."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Add measurements made elsewhere to a campaign, to learn from."""
    from perfcamp.orchestrator.operations.importing import import_measurements, rejections

    done = import_measurements(folder, data, campaign, metric)
    for notice in done.table.notices:
        say(notice)
    if as_json:
        print_json(done.to_data())
        return
    before = f" {done.repeated:,} had been imported before." if done.repeated else ""
    lines = [f"Imported {counted(done.new, 'configuration')}.{before}"]
    if done.table.rejected:
        lines.append(f"Rejected {counted(len(done.table.rejected), 'row')}:")
        lines += (f"  {line}" for line in rejections(done.table))
    if done.new:
        lines.append(
            "Run the campaign to use them. The campaign's own measurements decide how much weight they get."
        )
    print(printable("\n".join(lines)))
