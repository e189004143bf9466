"""The text of one cell: switches, numbers in either decimal style, and text that must stay text."""

import re
import unicodedata
from collections.abc import Collection

from perfcamp.inventory.quantities import read_number

# A spreadsheet would calculate these. Plain numbers and flags such as -O2 or --mode=fast are left out.
_OPERAND = r"(?:\$?[A-Za-z]{1,3}\$?\d+|\d*\.?\d+)"
_FORMULA = re.compile(
    r"'*(?:[\t\r]|\s*[=@]|\s*(?![-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?\Z)"
    rf"""(?:\+.|-.*[(|!&"]|-+\s*{_OPERAND}(?:%|(?:-|\s+-\s|\s*[+*/^=<>:])[-+=>\s]*{_OPERAND})))""",
    re.DOTALL,
)
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")

_SWITCH_WORDS = {
    **dict.fromkeys(("true", "yes", "on", "y"), True),
    **dict.fromkeys(("false", "no", "off", "n"), False),
}
_NO_VALUE = frozenset({"", "-", "na", "n/a", "#n/a", "nan", "null", "none"})

# Stands for the empty text, where an empty cell would mean that the option has no value.
EMPTY_TEXT = "''"

_SPREADSHEET_ERROR = re.compile(r"#[¡¿]?[^\W\d][\w/]*[!?]|Err:\d{3}|#{3,}")
_VERSION = re.compile(r"([1-9]\d*)\.(\d{1,2})")


def read_switch(cell: str) -> bool | None:
    word = cell.lower()
    if word in _SWITCH_WORDS:
        return _SWITCH_WORDS[word]
    number = read_number(word.replace(",", "."))
    return number == 1 if number in (0, 1) else None


def either_number(cell: str) -> int | float | None:
    """The cell's number with a decimal point, or failing that with a decimal comma."""
    number = read_number(cell)
    return read_number(cell, ",") if number is None else number


def is_number(cell: str) -> bool:
    return either_number(cell) is not None


def meaning(cell: str) -> object:
    """A value that is equal for two spellings of one switch, number or word."""
    readings = read_switch(cell), either_number(cell), unicodedata.normalize("NFKC", cell).strip().casefold()
    return next(reading for reading in readings if reading is not None)


def are_versions(cells: Collection[str]) -> bool:
    """3.10 beside 3.9: nobody writes numbers like that."""
    parts = [found.groups() for cell in cells if (found := _VERSION.fullmatch(cell))]
    short = {major for major, minor in parts if len(minor) == 1}
    return len(parts) == len(cells) and any(
        len(minor) > 1 and minor[-1] == "0" and major in short for major, minor in parts
    )


def has_no_value(cell: str) -> bool:
    return cell.lower() in _NO_VALUE


def is_spreadsheet_error(cell: str) -> bool:
    """What a formula leaves where it has no result, such as #DIV/0!."""
    return bool(_SPREADSHEET_ERROR.fullmatch(cell))


def write_cell(value: object) -> str:
    if value is True or value is False:
        return "1" if value else "0"
    if value is None:
        return ""
    if isinstance(value, str):
        text = printable(value)
        return "'" + text if _FORMULA.match(text) else text
    return str(value)


def unguarded(cell: str) -> str:
    """The cell without the apostrophe that `write_cell` puts before what looks like a formula."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def printable(text: str) -> str:
    """The text without control characters, which a terminal would obey."""
    return _UNPRINTABLE.sub("\ufffd", text.replace("\r\n", "\n"))
