"""`perfcamp export`."""

from pathlib import Path

from inventory.errors import InputError
from inventory.tables.writing import write_workbook
from orchestrator.cli import printing
from orchestrator.store.export import exported
from orchestrator.store.reader import StoreReader


def export_measurements(folder: Path, runs: bool, output: bool, xlsx: Path | None, as_json: bool) -> None:
    with StoreReader(folder) as store:
        header, rows = exported(store, runs, output)
        if xlsx is None:
            printing.print_table(header, rows, as_json)
            return
        if xlsx.suffix != ".xlsx":
            raise InputError("--xlsx", f"cannot be '{xlsx}'", "Give a name that ends in .xlsx.")
        with printing.writing_to(xlsx, "--xlsx"):
            write_workbook(xlsx, header, rows)
