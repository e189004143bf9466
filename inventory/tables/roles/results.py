"""Telling results from options among columns of numbers, by adding up clues.

No one clue can be trusted: an option may be called `memory`, be drawn at random, or stand last. Each gives
points, positive for a result and negative for an option. A sum near zero decides nothing.
"""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from perfcamp.inventory.names import EXPORT_ENDINGS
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
        rows = len(self.order[0].cells)
        plain = [option for option in self.options if option.is_plainly_chosen]
        is_full = len(plain) > 1 and math.prod(len(option.counts) for option in plain) == rows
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
        return columns[columns.index("status") :][:3] in EXPORT_ENDINGS

    def before(self, profile: Profile, others: Sequence[Profile]) -> bool:
        return any(self.order.index(other) < self.order.index(profile) for other in others)

    def after(self, profile: Profile, others: Sequence[Profile]) -> bool:
        return any(self.order.index(other) > self.order.index(profile) for other in others)


def weigh(columns: list[Profile], known: Mapping[str, Role]) -> dict[str, Reading | None]:
    """The reading of each column that is not `known`, or None where the clues leave it open."""
    unknown = [profile for profile in columns if profile.column not in known]
    found: dict[str, Reading | None] = {profile.column: Reading(Role.OPTION) for profile in unknown}
    doubtful = [profile for profile in unknown if profile.is_quantity]
    results = [profile for profile in columns if known.get(profile.column) in (Role.METRIC, Role.RESULT)]
    for profile in _plain_results(doubtful, columns, has_result=bool(results)):
        found[profile.column] = Reading(Role.RESULT, "it looks measured")
        results.append(profile)
        doubtful.remove(profile)
    if not results:  # nothing shows where they stand, so only a name can make the metric known
        for profile in doubtful:
            seems_chosen = profile.is_plainly_chosen or profile.is_named_as_option
            if profile.is_named_as_result and (profile.looks_measured or not seems_chosen):
                found[profile.column] = Reading(Role.RESULT, "it is named like a result")
            elif profile.looks_measured:
                found[profile.column] = None
        return found
    varying = [profile for profile in columns if profile not in results and len(profile.counts) > 1]
    options = [profile for profile in varying if profile.is_plainly_chosen or profile not in doubtful]
    around = _Neighbours(columns, options, results)
    for profile in doubtful:  # from the left, since each that is an option helps to judge the next
        clues = list(_clues(profile, around))
        points = sum(weight for weight, _ in clues)
        if points <= _OPTION_UP_TO or not (options or profile is not doubtful[0]):
            if profile not in options:
                options.append(profile)
            continue
        options[:] = [other for other in options if other is not profile]
        found[profile.column] = Reading(Role.RESULT, max(clues)[1]) if points >= _RESULT_FROM else None
    return found


def _plain_results(doubtful: list[Profile], columns: list[Profile], has_result: bool) -> list[Profile]:
    """The columns that look and are named like results. Failing any result, the last may be the metric."""
    named = [profile for profile in doubtful if profile.is_named_as_result and not profile.is_named_as_option]
    plain = [profile for profile in named if profile.look == Look.MEASURED]
    if plain or has_result or not doubtful:
        return plain
    first, last = columns[0], columns[-1]
    if last not in doubtful or last.look == Look.DESIGNED or (last.look == Look.CHOSEN and last not in named):
        return []
    chosen = [profile for profile in columns[:-1] if profile.is_plainly_chosen]
    has_rival = bool(chosen) and first in doubtful and first.looks_measured and last not in named
    return [last] if not has_rival or follows(last, chosen) else []


def _clues(profile: Profile, around: _Neighbours) -> Iterator[Clue]:
    options = [other for other in around.options if other is not profile]
    yield _LOOKS[profile.look], "it looks measured"
    if profile.is_named_as_result:
        yield 3, "it is named like a result"
    if profile.is_named_as_option:
        yield -2, ""
    if any(_are_numbered_alike(profile, other) for other in around.results):
        yield 4, "it is named like the metric"
    elif any(_are_numbered_alike(profile, other) for other in options):
        yield -2, ""
    yield _place(profile, options, around), "it stands after the metric"
    if profile.look == Look.DESIGNED:
        if _place(profile, options, around) > 0 and any(_goes_with(profile, other) for other in options):
            yield 5, "it follows from an option"
        return
    if (gaps := _gaps(profile, options)) and any(gaps == _gaps(other, options) for other in around.results):
        yield 3, "it is missing where the metric is"
    if around.grid and profile not in around.grid:
        yield 3, "the options already tell the rows apart"
    if profile.look != Look.CHOSEN:  # constraints tie chosen values to each other too
        yield {True: 3, False: -2, None: 0}[follows(profile, options)], "it follows from the options"


def _place(profile: Profile, options: list[Profile], around: _Neighbours) -> int:
    """The points for a column's place. Options usually stand together, and so do results."""
    options_come_first = around.before(around.first_result, options)
    if around.before(profile, around.results):
        if around.after(profile, options):
            return 0
        return 2 if options_come_first else -2
    if options and not options_come_first:
        return 2
    if around.is_laid_out_as_export or around.after(profile, options):
        return -2
    return -1 if profile.is_whole else 0


def _are_numbered_alike(profile: Profile, other: Profile) -> bool:
    """Whether the names differ only in their numbers, as `q1` and `q2` do."""
    return re.sub(r"\d+", "0", profile.column) == re.sub(r"\d+", "0", other.column)


def _goes_with(profile: Profile, other: Profile) -> bool:
    """Whether the other column decides this one, as a compression level decides the size of a file."""
    return combinations([profile, other]) == len(other.counts)


def _gaps(profile: Profile, options: Sequence[Profile]) -> list[int]:
    """The rows that have options and no number here, as a failed run has no results."""
    rows = (row for row, number in enumerate(profile.table.numbers(profile.column)) if number is None)
    return [row for row in rows if not all(has_no_value(other.cells[row]) for other in options)]
