"""Reading the number that a metric's pattern has matched: all of it, and its unit."""

import re
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from perfcamp.inventory.quantities import (
    Quantity,
    QuantityError,
    is_prefix,
    read_number,
    read_quantity,
    unit_of,
)

_DIGITS = r"\d+(?:[.,'_\u2019\u00a0\u202f]\d+)*"
# Whatever may be one number in a line of output: a time such as 1m2.5s or 1:02.5, or digits with their marks.
_NUMBER = re.compile(
    r"(?P<parts>(?<![A-Za-z])(?:(?:\d+(?:h|m| ?min| ?hours?| ?minutes?) ?)+"
    r"\d+(?:[.,]\d+)?(?:m| ?s| ?sec| ?seconds?| ?min| ?minutes?)\b"
    r"|\d+:[0-5]\d(?::[0-5]\d(?:\.\d+)?|\.\d+)))"
    rf"|(?:(?<![\w.)\]-])[-\u2212])?(?:{_DIGITS}|(?<![\w.])\.\d+)(?:[eE][-+]?\d+)?"
)
_COLOURS = re.compile(r"\x1b\[[\d;]*m")
_UNIT = re.compile(
    r"(?P<gap>[ \t\u00a0\u202f]{0,2}[\[(]?)(?P<unit>[^\W\d_]+(?:(?:/| per )[A-Za-z]+)?|/s)\b(?!\s*[:=])"
)
_ALSO_WORDS = ("m", "h", "d", "ps", "min", "day", "second", "bit", "bits")


class Match(NamedTuple):
    """Group 1 of a pattern's match, with the text around it."""

    before: str
    matched_before: str  # between the start of the match and the group
    group: str
    matched_after: str
    after: str


@dataclass(frozen=True)
class Reading:
    """A number from a run's output. `has_own_unit` is false if the unit follows the pattern's group."""

    text: str
    quantity: Quantity
    has_own_unit: bool = True


def whole_number(match: Match, mark: str | None) -> tuple[str, str]:
    """The group, widened to all of the number that it has a part of, and the text that follows that.

    A comma or a minus that the pattern matches outside its group is a separator. Raises QuantityError.
    """
    group = match.group.strip()
    inside = [re.sub("[,-]", ";", text) for text in (match.matched_before, match.matched_after)]
    if re.search(r"\d[eE]-$", match.matched_before):  # unless it is an exponent's
        inside[0] = match.matched_before
    text = "".join([match.before, inside[0], match.group, inside[1], match.after])
    start = len(match.before) + len(inside[0]) + match.group.find(group)
    first, last = start, (end := start + len(group.rstrip(".,;")))
    for number in _NUMBER.finditer(re.sub(_DIGITS, _with_separators, text)):
        if (
            number.start() < end
            and start < number.end()
            and not start <= number.start() <= number.end() <= end
        ):
            first, last = min(first, number.start()), max(last, number.end())
            others = text[first:start] + text[end:last]
            is_spanned = first >= len(match.before) and last <= len(text) - len(match.after)
            if number["parts"] and is_spanned and re.search("[1-9]", others):
                raise QuantityError(f"is only a part of {number[0]}")
            if number["parts"] and is_spanned:  # the other parts are zero, as in 0m2.5s
                first, last = start, end
            elif "," in others and not mark:  # 1,234,567 may as well be three cells
                raise QuantityError(f"may be only a part of {number[0]}")
    return text[first:last], text[last:]


def read_match(match: Match, pattern: str, mark: str | None) -> Reading:
    """Raises QuantityError."""
    text, rest = whole_number(match, mark)
    quantity = read_quantity(text, mark)
    if quantity.unit or not text[-1].isdigit() or not (found := _UNIT.match(rest := _COLOURS.sub("", rest))):
        return Reading(
            text, quantity, has_own_unit=text in match.group or ":" in text or not text[-1].isdigit()
        )
    unit, is_attached = found["unit"].replace(" per ", "/"), not found["gap"]
    if is_prefix(unit):  # one that the pattern spells out is the unit that the user counts in
        is_part = is_attached and f"){unit}" not in pattern
        return Reading(text + unit, Quantity(quantity.number, unit)) if is_part else Reading(text, quantity)
    is_a_word = unit in _ALSO_WORDS and (len(unit) < 3 or re.match(r"\s*\d", rest[found.end() :]))
    if not unit_of(unit) or is_a_word:
        return Reading(text, quantity)
    return Reading(f"{text} {unit}", Quantity(quantity.number, unit), has_own_unit=False)


def last_match(pattern: str, text: str) -> Match | None:
    """The pattern's last match in a stored output, as an agent would have found it."""
    found = next(reversed(list(re.finditer(pattern, text, re.MULTILINE))), None)
    if not found or found[1] is None:
        return None
    cuts = (0, min(found.start(), found.start(1)), *found.span(1), max(found.end(), found.end(1)), len(text))
    return Match(*(text[start:end] for start, end in pairwise(cuts)))


def _with_separators(digits: re.Match[str]) -> str:
    """Commas and underscores with which the digits could be no number stand between numbers."""
    is_number = any(read_number(digits[0].replace("_", "'"), mark) is not None for mark in ".,")
    return digits[0] if is_number else re.sub("[,_]", ";", digits[0])
