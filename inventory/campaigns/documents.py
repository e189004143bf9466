"""Finding a metric in the JSON or CSV that a run has printed or written, perhaps among other lines."""

import csv
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from perfcamp.inventory.campaigns.formulas import NoValueError
from perfcamp.inventory.errors import listing
from perfcamp.inventory.quantities import QuantityError, read_number, read_quantity

_OPENING = re.compile(r"^[ \t]*([\[{])", re.MULTILINE)
_END_OF_LINE = re.compile(r"[ \t\r]*$", re.MULTILINE)
_PREFIX_CHARACTERS = 4096  # enough to find out most lines that only look like JSON
_MOST_MISSES = 200  # pieces of broken JSON that are longer, each of which takes a pass over the text
_DELIMITERS = ",;\t"


@dataclass(frozen=True)
class JsonMetric:
    """The number at a JMESPath, in the last JSON document that has anything there."""

    name: str
    source: str  # stdout, stderr or a file
    path: str

    def __str__(self) -> str:
        return f"json {self.path} from {self.source}"

    def find(self, text: str) -> str:
        import jmespath  # late, since few campaigns need it

        documents = list(_json_documents(text))
        for document in reversed(documents):
            with suppress(jmespath.exceptions.JMESPathError, RecursionError):
                if (found := jmespath.search(self.path, document)) not in (None, []):
                    found = found[0] if isinstance(found, list) and len(found) == 1 else found
                    return found if isinstance(found, str) else json.dumps(found)
        if not documents:
            raise NoValueError(f"wrote no JSON to {self.source}, where '{self.name}' is sought")
        keys = f". Its keys are {listing(documents[-1])}" if isinstance(documents[-1], dict) else ""
        raise NoValueError(
            f"wrote JSON to {self.source} with nothing at {self.path}, the path of '{self.name}'{keys}"
        )


@dataclass(frozen=True)
class ColumnMetric:
    """The number in a CSV column: in the last row, or the last that has the cell `row`."""

    name: str
    source: str
    column: str
    row: str | None = None

    def __str__(self) -> str:
        return f"column {self.column}{f' of row {self.row}' if self.row else ''} from {self.source}"

    def find(self, text: str) -> str:
        lines = text.splitlines()
        headers = [
            (start, delimiter, header)
            for start, line in enumerate(lines)
            if self.column in line
            for delimiter in sorted(_DELIMITERS, key=line.count, reverse=True)[:1]
            if self.column in (header := _cells(line, delimiter))
        ]
        if not headers:
            raise NoValueError(
                f"wrote no CSV to {self.source} with '{self.column}', the column of '{self.name}'"
            )
        end = len(lines)
        for start, delimiter, header in reversed(headers):
            rows = (_cells(line, delimiter) for line in reversed(lines[start + 1 : end]))
            for cells in (row for row in rows if len(row) == len(header) and self.row in (None, *row)):
                cell = cells[header.index(self.column)]
                # Beside commas or semicolons, a comma in a number can have only one meaning.
                mark = {",": ".", ";": "." if "." in cell else ","}.get(delimiter)
                if mark and (number := read_number(cell, mark)) is not None and "," in cell:
                    return str(number)
                if len(header) > 1 or _is_quantity(cell):  # with one column, any line looks like a row
                    return cell
            end = start
        what = f"row '{self.row}'" if self.row else "row"
        raise NoValueError(f"wrote the column '{self.column}' to {self.source}, but no {what} under it")


DocumentMetric = JsonMetric | ColumnMetric


def _json_documents(text: str) -> Iterator[Any]:
    """The documents that begin a line. A list must end its line too, since "[1] starting" is no JSON."""
    decoder, position, misses = json.JSONDecoder(), 0, 0
    while opening := _OPENING.search(text, position):
        start, position = opening.start(1), opening.end()
        if not _may_be_json(text[start : start + _PREFIX_CHARACTERS]):
            continue
        try:
            document, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError):
            if (misses := misses + 1) > _MOST_MISSES:
                raise NoValueError(f"wrote over {_MOST_MISSES} long pieces of broken JSON") from None
            continue
        if isinstance(document, dict) or _END_OF_LINE.match(text, end):
            position = end
            yield document


def _may_be_json(beginning: str) -> bool:
    try:
        json.JSONDecoder().raw_decode(beginning)
    except json.JSONDecodeError as error:
        return error.pos > _PREFIX_CHARACTERS - 32 or (
            error.msg.startswith("Unterm") and len(beginning) == _PREFIX_CHARACTERS
        )
    except (ValueError, RecursionError):
        return False
    return True


def _cells(line: str, delimiter: str) -> list[str]:
    with suppress(csv.Error):
        return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]
    return []


def _is_quantity(cell: str) -> bool:
    with suppress(QuantityError):
        read_quantity(cell, ".")
        return True
    return False
