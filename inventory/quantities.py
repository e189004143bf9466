"""Numbers with units, as programs print them and as people write them in tables and campaign files."""

import math
import re
from fractions import Fraction
from typing import NamedTuple

from perfcamp.inventory.errors import shorten

_GROUPING = {".": ",'\u2019 \u00a0\u202f", ",": ".'\u2019 \u00a0\u202f"}
_NUMBERS = {
    mark: re.compile(
        rf"[-+]?(?:(?:[1-9]\d{{0,2}}(?:[{groups}]\d{{3}})+|\d{{1,300}})(?:[{mark}]\d*)?|[{mark}]\d+)"
        r"(?:[eE][-+]?\d+)?",
        re.ASCII,
    )
    for mark, groups in _GROUPING.items()
}
_NUMBER_AND_UNIT = re.compile(
    r"\s*([-+\u2212]?[.,]?\d(?:[\d.,'_\u2019 \u00a0\u202f]*\d)?\.?(?:[eE][-+]?\d+)?)\s*([^\d\s]*)\s*"
)
_CLOCK = re.compile(r"(?:(\d+):(?=\d\d:))?(\d+):([0-5]\d(?:\.\d+)?)")

_SECONDS = {
    name: Fraction(seconds)
    for names, seconds in {
        "ps": "1e-12",
        "ns nsec nsecs nanosecond nanoseconds": "1e-9",
        "us µs μs usec usecs microsecond microseconds": "1e-6",
        "ms msec msecs millisecond milliseconds": "1e-3",
        "s sec secs second seconds": "1",
        "m min mins minute minutes": "60",
        "h hr hrs hour hours": "3600",
        "d day days": "86400",
    }.items()
    for name in names.split()
}
_POWERS = {"": 0, "k": 1, "K": 1, "M": 2, "G": 3, "T": 4}
_SIZE = re.compile(r"(?:([kKMGT])(i)?)?(?:(B|[Bb]ytes?)|(bits?))|([kmgt])(i)?b")
_COUNTED = re.compile(r"1|([kKMGT](?=ops|[Ff][Ll][Oo][Pp]|req|items|rows|msg|$))?[A-Za-z]*")
_NO_UNIT = ("", "%", "x", "\u00d7")


class QuantityError(ValueError):
    """A text is no number, or not one of the kind that is needed. The message follows the text."""


class AmbiguousNumberError(QuantityError):
    """A text is one number with a decimal point, and another with a decimal comma."""


class Unit(NamedTuple):
    """`base` is "s", "B", "B/s" or "1/s", and `size` is how many of those the unit has."""

    base: str
    size: Fraction


class Quantity(NamedTuple):
    """A number with its unit as it was written: one that `unit_of` knows, a prefix such as "k", or ""."""

    number: int | float
    unit: str = ""

    @property
    def base(self) -> str:
        """Empty for a plain number, which is in whatever unit its metric has."""
        return found.base if (found := unit_of(self.unit)) else ""

    def to(self, target: str) -> int | float:
        """The number in that unit. A lone prefix of a size is binary, unless the target is decimal."""
        wanted, unit = unit_of(target), self.unit
        if unit in (target, ""):
            return self.number
        if unit in _POWERS and not (wanted and wanted.base == "B"):
            return _scaled(self.number, Fraction(1000 ** _POWERS[unit]))
        if unit in _POWERS:
            unit += "iB" if target == "B" or "i" in target else "B"
        if not wanted or not (own := unit_of(unit)) or own.base != wanted.base:
            raise QuantityError(f"cannot be converted to {target}")
        return _scaled(self.number, own.size / wanted.size)


def unit_of(text: str) -> Unit | None:
    """A unit of time or size, also for each operation or second, such as "ns/op", "MB/s" or "kops/s"."""
    text = re.sub(r"^([kKMGT]?)bps$", r"\1bit/s", text)
    top, slash, bottom = text.partition("/")
    if slash and not bottom.isalpha():
        return None
    period = _SECONDS.get(bottom)
    if top in _SECONDS:
        return None if period or (slash and _SIZE.fullmatch(bottom)) else Unit("s", _SECONDS[top])
    if size := _SIZE.fullmatch(top):
        prefix, is_binary = size[1] or (size[5] or "").upper(), size[2] or size[6]
        amount = Fraction((1024 if is_binary else 1000) ** _POWERS[prefix], 8 if size[4] else 1)
        return Unit("B/s", amount / period) if period else Unit("B", amount)
    if period and (counted := _COUNTED.fullmatch(top)):
        return Unit("1/s", 1000 ** _POWERS[counted[1] or ""] / period)
    return None


def is_prefix(text: str) -> bool:
    return bool(text) and text in _POWERS


def read_number(text: str, mark: str = ".") -> int | float | None:
    """The number when `mark` is the decimal mark, or None. Thousands may be grouped."""
    text = text.replace("\u2212", "-")
    if not _NUMBERS[mark].fullmatch(text):
        return None
    plain = text.translate(dict.fromkeys(map(ord, _GROUPING[mark]))).replace(mark, ".")
    if plain.lstrip("+-").isdigit():
        return int(plain)
    return number if math.isfinite(number := float(plain)) else None


def read_quantity(text: str, mark: str | None = None) -> Quantity:
    """Reads a text such as 18,794.12, 12.5k, 1.2 ms, 1m2.5s, 1:02.5 or 99%. Raises QuantityError.

    Without the decimal `mark`, a lone point is taken for that, and 1,234 is ambiguous.
    """
    if clock := _CLOCK.fullmatch(text.strip()):
        hours, minutes, seconds = (float(part or 0) for part in clock.groups())
        return Quantity(3600 * hours + 60 * minutes + seconds, "s")
    parts = list(_NUMBER_AND_UNIT.finditer(text)) if len(text) < 400 else []
    if not parts or "".join(part[0] for part in parts) != text:
        raise QuantityError("is not a finite number")
    found = [Quantity(_number(part[1], mark), "" if part[2] in _NO_UNIT else part[2]) for part in parts]
    if len(found) > 1:
        if not all(part.unit in _SECONDS and part.number >= 0 for part in found):
            raise QuantityError("is not a finite number")
        return Quantity(sum(part.to("s") for part in found), "s")
    if (unit := found[0].unit) not in _POWERS and not unit_of(unit):
        raise QuantityError(f"has the unknown unit '{shorten(unit, 20)}'")
    return found[0]


def _number(text: str, mark: str | None) -> int | float:
    text = re.sub(r"_(?=\d{3}(?!\d))", "'", text)  # as Python and Rust group digits
    point, comma = (read_number(text, sign) if mark in (None, sign) else None for sign in ".,")
    if point is not None and comma is not None and "," in text:
        raise AmbiguousNumberError(f"could be {point} or {comma}")
    if (number := comma if point is None else point) is None:
        raise QuantityError("is not a finite number" + (f" with the decimal mark '{mark}'" if mark else ""))
    return number


def _scaled(number: int | float, factor: Fraction) -> int | float:
    """Multiplies exactly, so that 1.8 us is 1800 ns."""
    try:
        scaled = Fraction(str(number)) * factor
        return int(scaled) if scaled.denominator == 1 and abs(scaled) < 1 << 53 else float(scaled)
    except OverflowError:
        raise QuantityError("is not a finite number") from None
