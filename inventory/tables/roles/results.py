"""Telling results from options among columns of numbers, by adding up clues.

No one clue can be trusted: an option may be called `memory`, be drawn at random, or stand last. Each gives
points, positive for a result and negative for an option. A sum near zero decides nothing.
"""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from perfcamp.inventory.tables.cells import has_no_value
from perfcamp.inventory.tables.roles.dependence import follows
from perfcamp.inventory.tables.roles.profile import Look, Profile, combinations
from perfcamp.inventory.tables.table import Reading, Role

_RESULT_FROM, _OPTION_UP_TO = 2, -1  # points
_LOOKS = {
    Look.DESIGNED: -6,
    Look.CHOSEN: -3,
    Look.SERIES: -2,
    Look.ROUND: -1,
    Look.UNCLEAR: 0,
    Look.MEASURED: 1,
}

Clue = tuple[int, str]  # its points, and what speaks for a result


@dataclass
class _Neighbours:
    """The other columns, as far as they are known, and the order of all."""

    order: list[Profile]
    options: list[Profile]
    results: list[Profile]

    @cached_property
    def grid(self) -> list[Profile]:
        """The options that are plain at first sight, if the rows are each of their combinations, once."""
        rows, plain = len(self.order[0].cells), [one for one in self.options if one.is_plainly_chosen]
        is_full = len(plain) > 1 and math.prod(len(one.counts) for one in plain) == rows
        return plain if is_full and combinations(plain) == rows else []

    @property
    def first_result(self) -> Profile:
        return min(self.results, key=self.order.index)

    @property
    def is_laid_out_as_export(self) -> bool:
        """A campaign without a program exports its options, its metrics from `time` on, and `status`."""
        columns = list(self.order[0].table.columns)
        if "status" not in columns or self.first_result.column != "time":
            return False
        return columns[columns.index("status") + 1 :][:2] in ([], ["host", "purpose"])

    def before(self, one: Profile, others: Sequence[Profile]) -> bool:
        return any(self.order.index(other) < self.order.index(one) for other in others)

    def after(self, one: Profile, others: Sequence[Profile]) -> bool:
        return any(self.order.index(other) > self.order.index(one) for other in others)


def weigh(columns: list[Profile], known: Mapping[str, Role]) -> dict[str, Reading | None]:
    """The reading of each column that is not `known`, or None where the clues leave it open."""
    unknown = [one for one in columns if one.column not in known]
    found: dict[str, Reading | None] = {one.column: Reading(Role.OPTION) for one in unknown}
    doubtful = [one for one in unknown if one.is_quantity]
    results = [one for one in columns if known.get(one.column) in (Role.METRIC, Role.RESULT)]
    for one in _plain_results(doubtful, columns, has_one=bool(results)):
        found[one.column] = Reading(Role.RESULT, "it looks measured")
        results.append(one)
        doubtful.remove(one)
    options = [
        one
        for one in columns
        if one not in results and (one.is_plainly_chosen or (one not in doubtful and len(one.counts) > 1))
    ]
    around = _Neighbours(columns, options, results)
    if not results:  # nothing shows where they stand, so only a name can make the metric known
        return found | {
            one.column: Reading(Role.RESULT, "it is named like a result") if one.is_named_as_result else None
            for one in doubtful
            if one.looks_measured
            or (one.is_named_as_result and not one.is_plainly_chosen and not one.is_named_as_option)
        }
    for one in doubtful:  # from the left, since each that is an option helps to judge the next
        clues = list(_clues(one, around))
        points = sum(weight for weight, _ in clues)
        if points <= _OPTION_UP_TO or not (options or one is not doubtful[0]):
            if one not in options:
                options.append(one)
            continue
        options[:] = [other for other in options if other is not one]
        found[one.column] = Reading(Role.RESULT, max(clues)[1]) if points >= _RESULT_FROM else None
    return found


def _plain_results(doubtful: list[Profile], columns: list[Profile], has_one: bool) -> list[Profile]:
    """Those that both look and are named so. If the table has no other, its last column may be the metric."""
    named = [one for one in doubtful if one.is_named_as_result and not one.is_named_as_option]
    if (plain := [one for one in named if one.look == Look.MEASURED]) or has_one:
        return plain
    first, last = columns[0], columns[-1]
    if last not in doubtful or last.look == Look.DESIGNED or (last.look == Look.CHOSEN and last not in named):
        return []
    chosen = [one for one in columns[:-1] if one.is_plainly_chosen]
    has_rival = bool(chosen) and first in doubtful and first.looks_measured and last not in named
    return [last] if not has_rival or follows(last, chosen) else []


def _clues(one: Profile, around: _Neighbours) -> Iterator[Clue]:
    options = [other for other in around.options if other is not one]
    yield _LOOKS[one.look], "it looks measured"
    if one.is_named_as_result:
        yield 3, "it is named like a result"
    if one.is_named_as_option:
        yield -2, ""
    if any(_are_numbered_alike(one, other) for other in around.results):
        yield 4, "it is named like the metric"
    elif any(_are_numbered_alike(one, other) for other in options):
        yield -2, ""
    yield _place(one, options, around), "it stands after the metric"
    if one.look == Look.DESIGNED:
        if _place(one, options, around) > 0 and any(_goes_with(one, other) for other in options):
            yield 5, "it follows from an option"
        return
    if (gaps := _gaps(one, options)) and any(gaps == _gaps(other, options) for other in around.results):
        yield 3, "it is missing where the metric is"
    if around.grid and one not in around.grid:
        yield 3, "the options already tell the rows apart"
    if one.look != Look.CHOSEN:  # constraints tie chosen values to each other too
        yield {True: 3, False: -2, None: 0}[follows(one, options)], "it follows from the options"


def _place(one: Profile, options: list[Profile], around: _Neighbours) -> int:
    """The points for a column's place. Options usually stand together, and so do results."""
    options_come_first = around.before(around.first_result, options)
    if around.before(one, around.results):
        if around.after(one, options):
            return 0
        return 2 if options_come_first else -2
    if options and not options_come_first:
        return 2
    if around.is_laid_out_as_export or around.after(one, options):
        return -2
    return -1 if one.is_whole else 0


def _are_numbered_alike(one: Profile, other: Profile) -> bool:
    """As `q1` and `q2` are."""
    first, second = (re.sub(r"\d+", "0", profile.column) for profile in (one, other))
    return first == second


def _goes_with(one: Profile, other: Profile) -> bool:
    """Each value of the other has just one of its own, as the size of a file has with a compression level."""
    return combinations([one, other]) == len(other.counts)


def _gaps(one: Profile, options: Sequence[Profile]) -> list[int]:
    """The rows that have options and no number here, as a failed run has no results."""
    rows = (row for row, number in enumerate(one.table.numbers(one.column)) if number is None)
    return [row for row in rows if not all(has_no_value(other.cells[row]) for other in options)]
