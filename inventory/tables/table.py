"""A table of text, and its columns as numbers."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import NamedTuple

from perfcamp.inventory.errors import InputError, listing
from perfcamp.inventory.quantities import (
    AmbiguousNumberError,
    Quantity,
    QuantityError,
    read_number,
    read_quantity,
    unit_of,
)

_AMBIGUITY = "Save the file with commas between cells, a decimal point, and no thousands separators."
_OTHER_UNITS = ("J", "mJ", "kJ", "Wh", "kWh", "W", "mW", "kW", "Hz", "kHz", "MHz", "GHz", "dB", "fps", "qps")
_IN_BRACKETS = re.compile(r"[\[(]\s*([^\s\[\]()]+)\s*[\])]$")


class Role(Enum):
    """What a column of measurements holds."""

    OPTION = auto()
    CONTEXT = auto()  # an option if it varies, as the name of a benchmark does
    METRIC = auto()  # a result that is read without being asked for
    RESULT = auto()  # one that is read only if it is named
    UNREADABLE = auto()  # it may have been meant as a result, but holds no plain numbers
    LABEL = auto()  # neither: it numbers or describes the rows


class Reading(NamedTuple):
    """What a column is taken for, and why. `name` is what it is called here, if that is not its header."""

    role: Role
    why: str = ""
    name: str | None = None


class Timed(NamedTuple):
    """One result of a suite's benchmark, under the full name that its tool gives it."""

    name: str
    seconds: float | None  # None if it has failed


FURTHER_RESULT = Reading(Role.RESULT, "a further result")


@dataclass(frozen=True)
class Table:
    """The cells of a file as text, by column, with the line of each row."""

    path: Path
    separator: str
    lines: list[int]  # where each row starts in the file
    columns: dict[str, list[str]]
    unit: str = "line"  # what `lines` count
    notes: tuple[str, ...] = ()  # on what the file has that is not in the table
    # The rest is what the tool that wrote the file has made known.
    stated: Mapping[str, Reading] = field(default_factory=dict)
    maximized: Callable[["Table"], Collection[str]] = lambda _: ()  # the columns in which more is better
    units: Callable[["Table"], Mapping[str, str]] = lambda _: {}  # by column
    uniform: tuple[str, ...] = ()  # columns in which rows must agree, or their results cannot be compared
    hides_goals: bool = False  # its results are as likely to be maximized as minimized
    withheld: Mapping[str, str] = field(default_factory=dict)  # results that would mislead, and why
    is_exact: bool = False  # perfcamp wrote it, so each value has one spelling
    timings: Sequence["Timed"] = ()  # if it holds the results of a benchmark suite
    _numbers: dict[str, list[int | float | None]] = field(default_factory=dict, init=False, compare=False)

    def name(self, column: str) -> str:
        return (column in self.stated and self.stated[column].name) or plain_name(column)

    @cached_property
    def by_folded_name(self) -> dict[str, list[str]]:
        """The columns, by their names in lower case."""
        found: dict[str, list[str]] = {}
        for column in self.columns:
            found.setdefault(self.name(column).casefold(), []).append(column)
        return found

    def column(self, name: str) -> str | None:
        """The column that has this name or header."""
        wanted = plain_name(name)
        named = (column for column in self.columns if wanted in (self.name(column), plain_name(column)))
        return name if name in self.columns else next(named, None)

    def where(self, row: int, column: str | None = None) -> str:
        return f"{self.path}, {self.unit} {self.lines[row]}" + (f", column '{column}'" if column else "")

    def rows(self) -> Iterator[tuple[int, dict[str, str]]]:
        """Each row's line, and its cells by column."""
        for row, line in enumerate(self.lines):
            yield line, {name: cells[row] for name, cells in self.columns.items()}

    def leaving_out(self, dropped: Sequence[bool], why: str | None) -> "Table":
        """The table without some rows. If `why` is given, it completes a note on them."""
        kept = [not is_dropped for is_dropped in dropped]
        columns = {name: list(compress(cells, kept)) for name, cells in self.columns.items()}
        notes = left_out(list(compress(self.lines, dropped)), why, self.unit) if why else ()
        return replace(
            self, lines=list(compress(self.lines, kept)), columns=columns, notes=self.notes + notes
        )

    def refuse_if_empty(self) -> None:
        if not self.lines:
            raise InputError(self.path, "has a header and no rows", "Add a row for each configuration.")

    def numbers(self, column: str) -> list[int | float | None]:
        """The column as numbers, with None for a cell that is not one."""
        if column not in self._numbers:
            self._numbers[column] = self._read_numbers(column)
        return self._numbers[column]

    def stated_unit(self, column: str) -> str:
        """The unit of its plain numbers, by the tool, a row of units, or a header such as `time [ms]`."""
        named = _IN_BRACKETS.search(column)
        return self.units(self).get(column) or (named[1] if named and is_unit(named[1]) else "")

    def quantities(self, column: str, unit: str = "") -> tuple[list[int | float | None], str]:
        """As `numbers`, for results, whose cells may have units. Also gives the unit that all are in then."""
        cells, numbers, stated = self.columns[column], self.numbers(column), self.stated_unit(column)
        if own := self._only_other_unit(column):
            bare = replace(self, columns={column: [cell.removesuffix(own).strip() for cell in cells]})
            return bare.quantities(column)[0] if unit in ("", own) else numbers, unit or own
        unit = unit or stated
        is_scaled = stated != unit and bool(unit_of(stated))
        if None not in numbers and not is_scaled:
            return numbers, unit
        marks = _certain_marks(set(map(_digits_of, set(cells))))
        mark = marks.pop() if len(marks) == 1 else "." if self.separator == "," else self._mark_of_quantities
        converted: dict[str, int | float] = {}
        has_plain_numbers = not unit and any(numbers)
        for cell, number in dict(zip(cells, numbers, strict=True)).items():
            if number is not None and not is_scaled:
                continue
            try:
                quantity = read_quantity(_central(cell), mark) if number is None else Quantity(number)
                if quantity.base and has_plain_numbers:
                    why = f"'{cell}' has a unit, and other cells of the column have none"
                    raise InputError(
                        self.where(cells.index(cell), column), why, "Give all of them a unit, or none."
                    )
                quantity = Quantity(quantity.number, quantity.unit or (stated if is_scaled else ""))
                converted[cell] = quantity.to(unit := unit or quantity.base)
            except AmbiguousNumberError as error:
                raise InputError(
                    self.where(cells.index(cell), column), f"'{cell}' {error}", _AMBIGUITY
                ) from None
            except QuantityError as error:
                if number is not None:
                    where = f"{self.path}, column '{column}'"
                    raise InputError(where, f"is in {stated}, and {error}", "Check the column.") from None
        return [converted.get(cell, number) for cell, number in zip(cells, numbers, strict=True)], unit

    def _only_other_unit(self, column: str) -> str:
        """The unit that all its numbers have, if that is one which perfcamp does not convert."""
        if any(number is not None for number in self.numbers(column)):
            return ""
        units = {
            cell[len(_digits_of(cell)) :].strip() for cell in set(self.columns[column]) if _digits_of(cell)
        }
        return units.pop() if len(units) == 1 and units <= set(_OTHER_UNITS) else ""

    @cached_property
    def _mark_of_quantities(self) -> str | None:
        marks = _certain_marks({_digits_of(cell) for cells in self.columns.values() for cell in set(cells)})
        return marks.pop() if len(marks) == 1 else None

    def _read_numbers(self, column: str) -> list[int | float | None]:
        cells = self.columns[column]
        distinct = dict.fromkeys(cells)
        is_plain = self.is_exact or all(map(str.isdigit, distinct))
        marks = {"."} if is_plain else _certain_marks(distinct) or self._marks_elsewhere
        mark = "," if marks == {","} else "."
        if len(marks) != 1 and (marks or self.separator != ","):
            self._refuse_ambiguity(column, distinct, mixed=bool(marks))
        numbers = {cell: read_number(cell, mark) for cell in distinct}
        if marks == {",", "."}:
            numbers |= {cell: read_number(cell, ",") for cell in distinct if numbers[cell] is None}
        return list(map(numbers.__getitem__, cells))

    def _refuse_ambiguity(self, column: str, cells: Collection[str], mixed: bool) -> None:
        for cell in cells:
            readings = {read_number(cell, mark) for mark in ".,"} - {None}
            if len(readings) == 2 and (mixed or "," in cell or self.separator == ";"):
                raise InputError(
                    self.where(self.columns[column].index(cell), column),
                    f"'{cell}' could be {' or '.join(sorted(map(str, readings)))}",
                    _AMBIGUITY,
                )

    @cached_property
    def _marks_elsewhere(self) -> set[str]:
        return _certain_marks({cell for cells in self.columns.values() for cell in cells})


def left_out(lines: Sequence[int], why: str, unit: str = "line") -> tuple[str, ...]:
    """A note on rows that are not read, if there are any."""
    places = list(dict.fromkeys(lines))
    units = f"{unit}s" if len(places) > 1 else unit
    return (f"Not read, as {why}: {units} {listing(places, 5)}.",) if places else ()


def is_unit(text: str) -> bool:
    return text in _OTHER_UNITS or bool(unit_of(text))


def _central(cell: str) -> str:
    """The cell without its spread, so that `12.3 ± 0.4 ms` is `12.3 ms`."""
    value, _, spread = cell.replace("+/-", "±").partition("±")
    unit = spread.strip().lstrip("0123456789.,").strip().removesuffix("%")
    return value.strip() + (unit if value.strip()[-1:].isdigit() else "")


def _digits_of(cell: str) -> str:
    return re.sub(r"[^\d]+$", "", _central(cell)[:400])


def _certain_marks(cells: Collection[str]) -> set[str]:
    """The decimal marks without which some cell could not be a number."""
    return {
        mark
        for mark, other in ((".", ","), (",", "."))
        if any(
            read_number(cell, other) is None and read_number(cell, mark) is not None
            for cell in cells
            if mark in cell or cell.count(other) > 1
        )
    }


def plain_name(column: str) -> str:
    """The column's name without the mark of an option or a metric."""
    return column.removeprefix("<$").removeprefix("$<").removeprefix("$")
