"""The exports of benchmarking and tuning tools. Their formats say what each column is."""

import json
from pathlib import Path
from typing import Any

from perfcamp.inventory.errors import InputError
from perfcamp.inventory.tables.table import Table
from perfcamp.inventory.tables.tools import (
    google_benchmark,
    hyperfine,
    jmh,
    kernel_tuner,
    optuna,
    own,
    pytest_benchmark,
)

_JSON_READERS = {
    "hyperfine": hyperfine,
    "JMH": jmh,
    "pytest-benchmark": pytest_benchmark,
    "Google Benchmark": google_benchmark,
    "Kernel Tuner": kernel_tuner,
}
_CSV_READERS = (own.from_csv, hyperfine.from_csv, jmh.from_csv, google_benchmark.from_csv, optuna.from_csv)


def read_json(path: Path, text: str) -> Table:
    data = _parsed(path, kernel_tuner.closed(text))
    for tool, reader in _JSON_READERS.items():
        if reader.has_written(data):
            try:
                table: Table = reader.from_json(path, data)
            except (LookupError, TypeError, AttributeError, ValueError, ArithmeticError, RecursionError):
                raise InputError(path, f"is JSON, but not {tool}'s results", "Export it again.") from None
            return table
    remedy = f"Name a CSV file, or the results of one of these: {', '.join(_JSON_READERS)}."
    raise InputError(path, "is JSON, but of no tool that perfcamp knows", remedy)


def recognized(table: Table) -> Table:
    """Adds what the header shows of the tool that wrote the table. Any other table is left as it is."""
    return next(filter(None, (reader(table) for reader in _CSV_READERS)), table)


def _parsed(path: Path, text: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        where = f"{path}, line {error.lineno}"
        raise InputError(where, f"is not valid JSON: {error.msg}", "Export it again.") from None
    except (RecursionError, ValueError):
        raise InputError(path, "is nested too deeply, or has too long a number", "Export it again.") from None
