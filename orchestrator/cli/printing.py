"""Printing a command's result as JSON or as CSV."""

import json
import sys
from collections.abc import Iterable, Sequence

from perfcamp.inventory.tables.writing import write_csv


def print_json(data: object) -> None:
    print(json.dumps(data, allow_nan=False))


def print_table(
    header: Sequence[str], rows: Iterable[Sequence[object]], as_json: bool, **more: object
) -> None:
    """`more` are further fields of the JSON."""
    if as_json:
        print_json({"columns": header, "rows": list(rows), **more})
    else:
        write_csv(sys.stdout, header, rows)
