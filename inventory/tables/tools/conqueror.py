"""SPL Conqueror's measurements in XML, as a table."""

import statistics
from pathlib import Path

from perfcamp.inventory.markup import read_markup
from perfcamp.inventory.quantities import read_number
from perfcamp.inventory.tables.table import Table

_NAME_ATTRIBUTES = ("column", "columname", "columnname")
_SETTINGS = ("configuration", "variable features", "binaryoptions", "numericoptions")


def read_results(path: Path, text: str) -> Table:
    """A row names the switches that are on, and gives numbers as `name;value`. Its other data are metrics."""
    root = read_markup(path, text)
    if root.tag != "results":
        raise root.error(
            f"<{root.tag}> does not start measurements", "Name a CSV file, or XML that has <results>."
        )
    absent: dict[str, str] = {}  # each column, and its cell in a row that does not mention it
    rows: list[dict[str, str]] = []
    for element in root.all("row"):
        rows.append(row := {})
        for data in element.all("data"):
            name = next((data.attributes[key] for key in _NAME_ATTRIBUTES if key in data.attributes), "")
            if not name:
                raise data.error("<data> has no name", 'Add column="NAME".')
            if name.lower() not in _SETTINGS:
                row[f"$<{name}"], absent[f"$<{name}"] = data.text, ""
                continue
            for entry in filter(None, map(str.strip, data.text.split(","))):
                option, is_number, value = map(str.strip, entry.partition(";"))
                row[option], absent[option] = (value, "") if is_number else ("1", "0")
    columns = {name: [row.get(name, otherwise) for row in rows] for name, otherwise in absent.items()}
    mark, separator = root.attributes.get("decimalDelimiter"), root.attributes.get("separator")
    notes = []
    for name in (column for column in columns if column.startswith("$<")):
        cells = columns[name]
        if not (mark or separator) and _has_decimal_commas(cells):
            notes.append(
                f"A comma in '{name[2:]}' is read as a decimal mark, and not as a separator between repeats."
            )
            columns[name] = [cell.replace(",", ".") for cell in cells]
        else:
            between = separator or (";" if mark == "," else ",")
            columns[name] = [_median(cell, between, mark or ".") for cell in cells]
    return Table(path, ",", [element.line for element in root.all("row")], columns, notes=tuple(notes))


def _median(cell: str, separator: str, mark: str) -> str:
    """A cell may list repeats. One that is not all numbers is left as it is."""
    parts = [part.strip().replace(mark, ".") for part in cell.split(separator) if part.strip()]
    numbers = [number for part in parts if (number := read_number(part)) is not None]
    return repr(statistics.median(numbers)) if parts and len(numbers) == len(parts) else cell


def _has_decimal_commas(cells: list[str]) -> bool:
    """In a file that declares nothing, `21,173` could be two repeats. Those would be close to each other."""
    pairs = [cell.split(",") for cell in cells if "," in cell]
    if not pairs or not all(len(pair) == 2 and "".join(pair).isdecimal() for pair in pairs):
        return False
    sizes = [sorted(map(float, pair)) for pair in pairs]
    return sum(high > 2 * low for low, high in sizes) > len(sizes) / 4
