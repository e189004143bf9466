"""Numbers such as -1 that a program or a table gives in place of a result, to mark a failed run."""

import math
import re
from collections.abc import Collection
from fractions import Fraction
from itertools import pairwise

from perfcamp.inventory.quantities import unit_of

_NEGATIVE_MARKS = (-1, -99, -999, -9999, -99999, -999999)
_HUGE, _FAR = 1e18, 20  # a mark for infinity; and the factor by which a mark lies from all results
_AMOUNT = re.compile(
    r"time|sec(ond)?s|elapsed|duration|latency|throughput|perf|(?<![a-z])(p\d\d+|[mun]s)(?![a-z])",
    re.IGNORECASE,
)
_DIFFERENCE = re.compile(r"delta|diff|change|gain|saved|offset|skew|slack|error|log", re.IGNORECASE)


def is_always_positive(metric: str, unit: str = "") -> bool:
    """Whether its name or its unit says that it is a time or a rate."""
    is_timing = (found := unit_of(unit)) is not None and found.base != "B"
    return (is_timing or bool(_AMOUNT.search(metric))) and not _DIFFERENCE.search(metric)


def is_negative_mark(value: float) -> bool:
    return value in _NEGATIVE_MARKS


def negative_mark(values: Collection[float]) -> float | None:
    """A mark such as -1 among positive values, unless it begins their series, as in -1, 1, 3."""
    lowest, *rest = sorted(set(values)) or [0]
    if not is_negative_mark(lowest) or not rest or rest[0] <= 0:
        return None
    gap, *steps = (Fraction(str(high)) - Fraction(str(low)) for low, high in pairwise([lowest, *rest]))
    if not steps:
        return lowest if gap > _FAR else None
    grid = Fraction(
        math.gcd(*(step.numerator for step in steps)), math.lcm(*(step.denominator for step in steps))
    )
    return lowest if gap > min(steps) or gap % grid else None


def odd_value(values: Collection[float]) -> float | None:
    """A number far from all the others, of those that people write for a failure: 0, -1, 9999 or 1e20."""
    ordered = sorted(set(values))
    if len(ordered) < 4:
        return negative_mark(ordered)
    lowest, *rest = ordered
    finest = min(high - low for low, high in pairwise(rest))
    if is_negative_mark(lowest) and rest[0] > 0:
        return lowest
    if lowest == 0 and rest[0] > _FAR * finest / 4:
        return lowest
    *rest, highest = ordered
    is_odd = (
        highest >= _HUGE
        or highest in (2**31 - 1, 2**32 - 1)
        or re.fullmatch(r"9{3,}(\.[09]+)?", str(highest))
    )
    return highest if is_odd and highest > _FAR * rest[-1] > 0 else None
