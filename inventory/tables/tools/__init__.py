"""The exports of benchmarking and tuning tools. Their formats say what each column is."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from perfcamp.inventory.errors import InputError
from perfcamp.inventory.tables.table import Table
from perfcamp.inventory.tables.tools import (
    asv,
    benchmark_dotnet,
    go_benchmark,
    google_benchmark,
    hyperfine,
    jmh,
    kernel_tuner,
    mlflow,
    optuna,
    own,
    pytest_benchmark,
    scikit_learn,
)
from perfcamp.inventory.tables.tools.plain_json import plain_table, records_in

_JSON_READERS = {
    "asv": asv,
    "hyperfine": hyperfine,
    "JMH": jmh,
    "pytest-benchmark": pytest_benchmark,
    "Google Benchmark": google_benchmark,
    "BenchmarkDotNet": benchmark_dotnet,
    "Kernel Tuner": kernel_tuner,
}
_CSV_READERS = (own, hyperfine, jmh, google_benchmark, benchmark_dotnet, scikit_learn, mlflow, optuna)
_NO_SPACE = re.compile(r"\S")
_TOO_DEEP = "is nested too deeply, or has too long a number"


def read_json(path: Path, text: str) -> Table:
    values = list(_parsed(path, kernel_tuner.closed(text)))
    try:
        return _of_one(path, values[0][1]) if len(values) == 1 else _of_lines(path, values)
    except RecursionError:
        raise InputError(path, _TOO_DEEP, "Export it again.") from None


def recognized(table: Table) -> Table:
    """Adds what the header shows of the tool that wrote the table. Any other table is left as it is."""
    return next(filter(None, (reader.from_csv(table) for reader in _CSV_READERS)), table)


def _of_one(path: Path, data: Any) -> Table:
    for tool, reader in _JSON_READERS.items():
        if reader.has_written(data):
            try:
                table: Table = reader.from_json(path, data)
            except (LookupError, TypeError, AttributeError, ValueError, ArithmeticError, RecursionError):
                raise InputError(path, f"is JSON, but not {tool}'s results", "Export it again.") from None
            return table
    if records := records_in(data):
        return recognized(plain_table(path, list(enumerate(records, 1)), "result"))
    remedy = f"Give an object for each row, or the results of one of these: {', '.join(_JSON_READERS)}."
    raise InputError(path, "is JSON, but neither a list of rows nor of a tool that perfcamp knows", remedy)


def _of_lines(path: Path, values: list[tuple[int, Any]]) -> Table:
    for line, data in values:
        if not isinstance(data, dict):
            raise InputError(f"{path}, line {line}", "is no JSON object", "Give an object for each row.")
        if tool := next((tool for tool, reader in _JSON_READERS.items() if reader.has_written(data)), None):
            why = f"has {len(values)} JSON documents, and line {line} begins one of {tool}'s"
            raise InputError(path, why, "Give each its own file.")
    if go_benchmark.has_written(printed := go_benchmark.printed_in(data for _, data in values)):
        return go_benchmark.from_text(path, printed)
    return recognized(plain_table(path, values, "line"))


def _parsed(path: Path, text: str) -> Iterator[tuple[int, Any]]:
    """Each JSON value of the text, with its line."""
    decoder, line, counted, end = json.JSONDecoder(), 1, 0, 0
    while following := _NO_SPACE.search(text, end):
        line, counted = line + text.count("\n", counted, following.start()), following.start()
        try:
            data, end = decoder.raw_decode(text, counted)
        except json.JSONDecodeError as error:
            where = f"{path}, line {error.lineno}"
            raise InputError(where, f"is not valid JSON: {error.msg}", "Export it again.") from None
        except (RecursionError, ValueError):
            raise InputError(path, _TOO_DEEP, "Export it again.") from None
        yield line, data
