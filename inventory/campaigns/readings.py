"""Turning what a run has printed into its metrics, each in one unit for the whole campaign."""

from collections.abc import Callable, Mapping
from functools import partial

from perfcamp.inventory.campaigns.formulas import NoValueError
from perfcamp.inventory.campaigns.matches import Match, Reading, read_match
from perfcamp.inventory.campaigns.program import Program
from perfcamp.inventory.errors import shorten
from perfcamp.inventory.marks import is_always_positive, is_negative_mark
from perfcamp.inventory.quantities import (
    AmbiguousNumberError,
    QuantityError,
    is_prefix,
    read_quantity,
    unit_of,
)


def read_metrics(
    program: Program, matches: Mapping[str, Match], documents: Mapping[str, str], units: dict[str, str]
) -> dict[str, float]:
    """Raises NoValueError.

    A metric is in its declared unit, or else in the one that `units` has. A metric that is printed with a
    unit for the first time is added to `units`.
    """
    readers: dict[str, tuple[str, Callable[[str | None], Reading]]] = {
        name: (match.group, partial(read_match, match, program.patterns[name][0]))
        for name, match in matches.items()
    }
    for metric in program.documents:
        text = metric.find(documents[metric.source])
        readers[metric.name] = text, partial(_read_text, text)
    values = {}
    for name, (text, read) in readers.items():
        declared = program.metrics[name]
        try:
            text = (reading := read(declared.decimal)).text
            _refuse_mark(name, reading, declared.failed)
            values[name] = float(_converted(name, reading, declared.unit, units))
        except QuantityError as error:
            raise NoValueError(
                f"wrote '{shorten(text, 60)}' for '{name}', which {error}{_remedy(name, error)}"
            ) from None
    return values


def _refuse_mark(name: str, reading: Reading, marks: list[float] | None) -> None:
    """A mark with a unit, such as -1 ms, would be no mark once it is converted."""
    number, unit = reading.quantity
    is_mark = (
        is_negative_mark(number) and is_always_positive(name, unit) if marks is None else number in marks
    )
    if unit and is_mark:
        raise QuantityError("marks a failure")


def _read_text(text: str, mark: str | None) -> Reading:
    """JSON's own numbers have a decimal point, whatever the program prints elsewhere."""
    return Reading(text, read_quantity(text, mark if "," in text else "."))


def _converted(name: str, reading: Reading, declared: str, units: dict[str, str]) -> int | float:
    """A unit beside the pattern's group has not been asked for, so the first one stays the metric's."""
    quantity = reading.quantity
    target = declared or units.get(name, "")
    if not quantity.unit or is_prefix(quantity.unit):
        return quantity.to(target)
    if declared and not unit_of(declared) and not reading.has_own_unit:
        return quantity.number
    if quantity.unit == "m" and not (target and (known := unit_of(target)) and known.base == "s"):
        raise QuantityError("could be minutes, thousandths or millions")
    target = target or (quantity.base if reading.has_own_unit else quantity.unit)
    value = quantity.to(target)
    units.setdefault(name, target)
    return value


def _remedy(name: str, error: QuantityError) -> str:
    if isinstance(error, AmbiguousNumberError):
        return f""". Say which mark is the decimal one: decimal = "." or "," under [metrics.{name}]"""
    if "a part of" in str(error):
        return ". Have the pattern's group match all of the number, or the pattern match the separator too"
    if "marks a failure" in str(error):
        return f". If it is a result, set `failed` under [metrics.{name}], such as failed = []"
    if "unknown unit" in str(error):
        return ". Leave the unit out of the pattern's group"
    if "converted" in str(error) or "minutes" in str(error):
        return f". Check the pattern, and `unit` under [metrics.{name}]"
    return ""
