"""`perfcamp export`."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from perfcamp.inventory.errors import InputError
from perfcamp.inventory.saving import replacing
from perfcamp.orchestrator.cli.flags import Folder, Json
from perfcamp.orchestrator.cli.printing import print_table
from perfcamp.orchestrator.output import writing_to
from perfcamp.orchestrator.store.reader import StoreReader


def export(
    folder: Folder,
    runs: Annotated[bool, typer.Option("--runs", help="One row per run, not per configuration.")] = False,
    output: Annotated[
        bool, typer.Option("--output", help="One row per run, with its command and the end of its output.")
    ] = False,
    xlsx: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a workbook instead.")] = None,
    salvage: Annotated[
        bool, typer.Option("--salvage", help="Export what can still be read of a damaged store.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Print a campaign's measurements as CSV."""
    from perfcamp.inventory.tables.writing import write_workbook
    from perfcamp.orchestrator.store.export import exported, for_a_file, salvaged

    if xlsx and xlsx.suffix != ".xlsx":
        raise InputError("--xlsx", f"cannot be '{xlsx}'", "Give a name that ends in .xlsx.")
    if salvage and (runs or output):
        raise InputError("--salvage", "saves configurations, not runs", "Leave out --runs and --output.")
    with ExitStack() as stack:
        if salvage:
            header, rows = salvaged(folder)
        else:
            read = exported if as_json and not xlsx else for_a_file
            header, rows = read(stack.enter_context(StoreReader(folder)), runs, output)
        if xlsx is None:
            print_table(header, rows, as_json)
            return
        with writing_to(xlsx, "--xlsx"), replacing(xlsx) as path:
            write_workbook(path, header, rows)
