"""A sheet of an xlsx workbook, as rows of text."""

import io
import re
import warnings
import zipfile
from contextlib import closing
from pathlib import Path
from typing import IO, Any

from perfcamp.inventory.errors import InputError, listing, suggest
from perfcamp.inventory.tables.layout import Row
from perfcamp.inventory.text import MEGABYTE

_MAX_MEGABYTES = 128  # unpacked
_MAX_CELLS = 20_000_000
_SHEET_MARK = "#"
_STRICT, _USUAL = (
    re.compile(rb"http://purl\.oclc\.org/ooxml/(\w+)/"),
    rb"http://schemas.openxmlformats.org/\1/2006/",
)


def locate_sheet(path: Path) -> tuple[Path, str | None] | None:
    """The workbook and the sheet that `book.xlsx#Sheet` names. None for a file of another kind."""
    book, _, sheet = path.name.partition(f".xlsx{_SHEET_MARK}")
    file = path.with_name(f"{book}.xlsx") if sheet and not path.exists() else path
    if not (file.is_file() and zipfile.is_zipfile(file)):
        return None
    return file, None if file == path else sheet


def read_sheet(path: Path, name: str | None, strips: bool) -> list[Row]:
    """The rows that are not empty, each with its number."""
    sheets = _sheets(path, formulas=False)
    if name is None:
        tables = [title for title, rows in sheets.items() if sum(map(_is_tabular, rows)) > 1]
        if len(tables) > 1:
            remedy = f"Name one sheet, as in '{path}{_SHEET_MARK}{tables[0]}'."
            raise InputError(path, f"has several sheets with a table: {listing(tables)}", remedy)
        name = next(iter(tables or sheets), "")
    if name not in sheets:
        raise InputError(path, f"has no sheet '{name}'", suggest(name, sheets))
    rows = sheets[name]
    if any(None in row for row in rows):
        _refuse_uncalculated(path, rows, _sheets(path, formulas=True)[name])
    width = max(map(len, rows), default=0)
    texts = (
        [*(_text(value, strips) for value in row), *[""] * (width - len(row))] if row else [] for row in rows
    )
    return [(number, cells) for number, cells in enumerate(texts, 1) if any(cells)]


def _sheets(path: Path, formulas: bool) -> dict[str, list[tuple[Any, ...]]]:
    from openpyxl import load_workbook

    sheets: dict[str, list[tuple[Any, ...]]] = {}
    cells = 0
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > _MAX_MEGABYTES * MEGABYTE:
                raise InputError(path, f"unpacks to more than {_MAX_MEGABYTES} MB", "Save the sheet as CSV.")
        with (
            warnings.catch_warnings(action="ignore"),
            _transitional(path) as file,
            closing(load_workbook(file, read_only=True, data_only=not formulas)) as book,
        ):
            for sheet in book.worksheets:
                sheet.reset_dimensions()  # some programs state them wrongly
                for row in sheet.iter_rows(values_only=True):
                    sheets.setdefault(sheet.title, []).append(tuple(row))
                    if (cells := cells + max(len(row), 1)) > _MAX_CELLS:
                        raise InputError(
                            path, f"has more than {_MAX_CELLS:,} cells", "Save the sheet as CSV."
                        )
    except InputError:
        raise
    except Exception:  # the library has no error of its own for a damaged file
        raise InputError(path, "is not an xlsx workbook, or is damaged", "Save it as xlsx or CSV.") from None
    return sheets or {"": []}


def _transitional(path: Path) -> IO[bytes]:
    """Excel's "Strict Open XML" differs in its namespaces, of which openpyxl knows only the usual ones."""
    with zipfile.ZipFile(path) as archive:
        if not _STRICT.search(archive.read("_rels/.rels")):
            return path.open("rb")
        with zipfile.ZipFile(copy := io.BytesIO(), "w") as converted:
            for name in archive.namelist():
                converted.writestr(name, _STRICT.sub(_USUAL, archive.read(name)))
    return copy


def _refuse_uncalculated(path: Path, values: list[tuple[Any, ...]], written: list[tuple[Any, ...]]) -> None:
    """One formula may give empty text. If all do, no spreadsheet has saved the file."""
    formulas = [
        (number, value)
        for number, (row, cells) in enumerate(zip(values, written, strict=False), 1)
        for value, cell in zip(row, cells, strict=False)
        if isinstance(cell, str) and cell.startswith("=") and value != cell
    ]
    if formulas and all(value is None for _, value in formulas):
        remedy = "Open it in a spreadsheet and save it, which calculates them."
        raise InputError(f"{path}, line {formulas[0][0]}", "has formulas with no values", remedy)


def _is_tabular(row: tuple[Any, ...]) -> bool:
    return sum(cell is not None for cell in row) > 1


def _text(value: object, strips: bool) -> str:
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return str(int(value))
    return "" if value is None else str(value).strip() if strips else str(value)
