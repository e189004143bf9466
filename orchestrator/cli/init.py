"""`perfcamp init`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from perfcamp.inventory.errors import listing
from perfcamp.orchestrator.cli.flags import Json
from perfcamp.orchestrator.cli.printing import print_json


def init(
    name: Annotated[
        str | None, typer.Argument(metavar="[SYSTEM]", help="A built-in to copy. [default: a short example]")
    ] = None,
    folder: Annotated[
        Path, typer.Option("--dir", metavar="DIR", help="Where to write the campaign file.")
    ] = Path(),
    as_json: Json = False,
) -> None:
    """Write a campaign file to edit."""
    from perfcamp.orchestrator.operations.built_ins import write_campaign

    paths = write_campaign(name, folder)
    campaign = str(paths[0])
    if as_json:
        print_json({"campaign": campaign, "files": list(map(str, paths))})
    else:
        print(f"Wrote {listing(paths)}.\nEdit it, and then: perfcamp run {shlex.quote(campaign)}")
