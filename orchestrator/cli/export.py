"""`perfcamp export`."""

from pathlib import Path
from typing import Annotated

import typer

from inventory.errors import InputError
from orchestrator.cli.flags import (
    Folder,
    Json,
)
from orchestrator.cli.printing import print_table, writing_to
from orchestrator.store.reader import StoreReader


def export(
    folder: Folder,
    runs: Annotated[bool, typer.Option("--runs", help="A row a run, not a row a configuration.")] = False,
    output: Annotated[
        bool, typer.Option("--output", help="A row a run, with its command and the end of its output.")
    ] = False,
    xlsx: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a workbook instead.")] = None,
    as_json: Json = False,
) -> None:
    """Print a campaign's measurements as CSV."""
    from inventory.tables.writing import write_workbook
    from orchestrator.store.export import exported

    with StoreReader(folder) as store:
        header, rows = exported(store, runs, output)
        if xlsx is None:
            print_table(header, rows, as_json)
            return
        if xlsx.suffix != ".xlsx":
            raise InputError("--xlsx", f"cannot be '{xlsx}'", "Give a name that ends in .xlsx.")
        with writing_to(xlsx, "--xlsx"):
            write_workbook(xlsx, header, rows)
