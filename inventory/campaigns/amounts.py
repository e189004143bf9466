"""Times, sizes and fractions, as people write them."""

import math
import re
from contextlib import suppress
from typing import Any

from perfcamp.inventory.errors import InputError
from perfcamp.inventory.quantities import QuantityError, read_quantity


def is_number(value: object) -> bool:
    return type(value) is int or (type(value) is float and math.isfinite(value))


def seconds(value: Any) -> float:
    if isinstance(value, str) and not re.search("[%:]", value):
        with suppress(QuantityError):
            value = read_quantity(value).to("s")
    if not is_number(value) or not 0 < value < 1e9:
        raise ValueError('Write seconds above zero, or a time such as "90s", "10m" or "1h30m".')
    return float(value)


def byte_count(value: Any) -> int:
    """As for `ulimit` and Slurm, the prefixes of a limit are powers of 1,024, in either case."""
    if isinstance(value, str) and (size := re.fullmatch(r"(.{1,30}?)([KMGT])i?B?\s*", value, re.IGNORECASE)):
        with suppress(QuantityError):
            if (count := int(read_quantity(f"{size[1]}{size[2].upper()}iB").to("B"))) >= 0:
                return count
    if type(value) is not int or not (value == 0 or 1 << 20 <= value < 1 << 62):
        raise ValueError('Write a size with its unit, such as "500MB" or "2GB".')
    return value


def fraction(value: Any) -> float:
    if isinstance(value, str) and (percent := re.fullmatch(r"\s*(\d*\.?\d+)\s*%\s*", value)):
        value = float(percent[1] + "e-2")
    if not is_number(value) or not 0 <= value < 1:
        raise ValueError('Write a fraction below 1 such as 0.1, or a percentage in quotes such as "10%".')
    return float(value)


def seconds_of(given: str | float, flag: str) -> float:
    """As `seconds`, for a flag or an argument. That may also be 0."""
    try:
        return 0.0 if given in ("0", 0) else seconds(given)
    except ValueError as error:
        raise InputError(flag, f"cannot be '{given}'", str(error)) from None


def fraction_of(given: str | float, flag: str, least: float = 0) -> float:
    """As `fraction`, for a flag or an argument."""
    with suppress(ValueError):
        if (value := fraction(given if "%" in str(given) else float(given))) >= least:
            return value
    raise InputError(
        flag, f"cannot be '{given}'", f"Write a percentage from {100 * least:g}% to 99%, such as 10%."
    )
