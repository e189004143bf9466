"""Recognizing the columns that only number, date or describe the rows."""

import re
from collections.abc import Sequence
from itertools import pairwise

from perfcamp.inventory.tables.failures import is_failure_word
from perfcamp.inventory.tables.roles.profile import MANY, Profile, combinations
from perfcamp.inventory.tables.table import Reading, Role

_COUNTER = re.compile(r"(run|rep|repeat|repetition|replicate|trial)( ?(id|no|nr|num|number|idx|index))?")
_REMARK = re.compile(r"notes?|comments?|remarks?|description|(error )?(message|msg)")
_IDENTIFIER = re.compile(r"(.* )?(\w*id|idx|index|no|nr|number|row|hash|key)|unnamed.*|")
_MOMENT = re.compile(
    r"(.* )?(date(time)?|timestamp|stamp|start(ed)?|end(ed)?|finished|created|when|ts)( .*)?"
)
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = re.compile(
    rf"\d{{4}}[-/.]\d\d?[-/.]\d\d?([T _].*)?|\d\d?[-/.]\d\d?[-/.](19|20)\d\d([, ].*)?|\d{{8}}[T_-]\d{{4}}.*"
    rf"|(\w+,? )?({_MONTH} +\d\d?|\d\d?[ -]{_MONTH})\b.*\d|\d\d?/\d\d?/\d\d( .*)?",
    re.IGNORECASE,
)
_CLOCK = re.compile(r"(\d+ days?,? |\d+-)?\d+(:\d\d){1,2}([.,]\d+)?( ?[AP]M)?|\d+m[\d.,]+s")
_WITH_UNIT = re.compile(r"([\d.,]+ ?[^\W\d]{0,4}(/\w+|%)?( ?± ?(?=\d)|$)){1,2}")
_YEARS_2001_TO_2096 = [(1e9 * unit, 4e9 * unit) for unit in (1, 1e3, 1e6, 1e9)]  # in s, ms, µs and ns
_LONGEST_CAMPAIGN = 0.1  # as a share of the time since 1970
_MOST_REPEATS = 5  # with more rows for each configuration, a row number is not left out unasked
_LEAST_ROWS, _SURE_ROWS = 6, 12  # the rows from which a pattern is a hint, and from which it is proof


def label_reading(profile: Profile, others: Sequence[Profile]) -> tuple[bool, Reading | None]:
    """Whether the column may be a label, and if so its reading, which is None if the user has to be asked.

    `others` are the other columns that may be options.
    """
    chosen = [other for other in others if other.is_plainly_chosen]
    role = Role.UNREADABLE if profile.is_named_as_result else Role.LABEL
    if why := _by_name(profile, chosen) or _by_time(profile):
        return True, Reading(role, why)
    if _holds_quantities(profile):
        return True, Reading(Role.RESULT, "it holds figures with units")
    varying = [other for other in others if len(other.counts) > 1 and not other.is_named_as_result]
    # The last may be the metric, and without another this is the option that was swept.
    is_small = len(profile.cells) < _LEAST_ROWS and len(chosen) < 2
    if is_small or not (chosen or len(varying) > 1) or profile.is_named_as_option:
        return False, None
    rows = len(profile.cells)
    if profile.is_numeric:
        is_suspect, is_sure, why = *_as_row_number(profile), "it numbers the rows"
        is_sure = is_sure and _MOST_REPEATS * combinations(chosen or varying) >= rows
    else:
        is_suspect, why = _is_unique(profile), "it names each row"
        is_sure = not chosen or combinations(varying) == rows
        if len(chosen) > 1 and len(profile.filled) >= _SURE_ROWS and _names_combinations(profile, chosen):
            return True, Reading(role, "it names each configuration")
    reading = Reading(role, why)
    if is_suspect and chosen and combinations(chosen) == rows:
        return True, reading
    if profile.is_numeric and rows < _SURE_ROWS and len(chosen) < 2:  # a short sweep
        return False, None
    return is_suspect, reading if is_suspect and is_sure and rows >= _SURE_ROWS else None


def _by_name(profile: Profile, chosen: Sequence[Profile]) -> str | None:
    """The values must fit the name: `index` may be btree or hash, and `gpu_id` 0 or 1."""
    name = " ".join(profile.words)
    if not profile.filled:
        return None if profile.counts.keys() - {""} else "it is empty"
    if _REMARK.fullmatch(name) and not profile.is_quantity and not _is_switch(profile):
        return "it holds remarks"
    if _COUNTER.fullmatch(name) and profile.is_whole:
        return "it counts repeats"
    has_fractions = profile.is_numeric and not profile.is_whole
    if _IDENTIFIER.fullmatch(name) and not has_fractions and not profile.is_named_as_result:
        is_plain = name in ("", "id", "row", "index") or profile.words[-1] in ("id", "uuid", "guid")
        is_unique = len(profile.counts) == len(profile.cells) and (is_plain or bool(chosen))
        if is_unique or (is_plain and len(chosen) > 1 and _names_combinations(profile, chosen)):
            return "it identifies the rows"
    return None


def _is_switch(profile: Profile) -> bool:
    return {cell.lower() for cell in profile.counts} in (
        {"0", "1"},
        {"false", "true"},
        {"no", "yes"},
        {"off", "on"},
    )


def _by_time(profile: Profile) -> str | None:
    """A few dates that come again and again may be versions, unless the name says otherwise."""
    is_named = bool(_MOMENT.fullmatch(" ".join(profile.words)))
    if not profile.filled or not (is_named or profile.is_named_as_result or profile.is_mostly_distinct):
        return None
    if profile.is_numeric:
        low, high = min(profile.values), max(profile.values)
        is_epoch = any(first <= low and high <= last for first, last in _YEARS_2001_TO_2096)
        is_brief = high - low < _LONGEST_CAMPAIGN * low and (
            is_named or (_rises(profile) and len(profile.values) >= _LEAST_ROWS)
        )
        is_stamp = profile.words in (["timestamp"], ["date"]) or (
            is_named and profile.is_mostly_distinct and _rises(profile)
        )
        return "it holds time stamps" if (is_epoch and is_brief) or is_stamp else None
    is_varied = profile.is_mostly_distinct and len(profile.filled) >= MANY
    if is_named or profile.is_named_as_result or is_varied:
        if all(map(_DATE.fullmatch, profile.filled)):
            return "it holds time stamps"
        if all(map(_CLOCK.fullmatch, profile.filled)):
            return "it holds times, and not as plain numbers"
    return None


def _holds_quantities(profile: Profile) -> bool:
    """Sizes such as 64 KB may be an option's values. Those repeat, or are whole numbers."""
    filled = [cell for cell in profile.filled if not is_failure_word(cell)]
    if profile.is_numeric or not profile.is_mostly_distinct or not all(map(_WITH_UNIT.fullmatch, filled)):
        return False
    has_decimals = any(re.search(r"\d[.,]\d", cell) for cell in filled)
    if len(filled) < MANY:
        return has_decimals and profile.is_named_as_result and not profile.is_named_as_option
    return has_decimals or profile.is_named_as_result


def _is_unique(profile: Profile) -> bool:
    """Whether no cell comes twice, apart from a few gaps."""
    is_once = all(profile.counts[cell] == 1 for cell in profile.filled)
    return len(profile.counts) == len(profile.cells) or (
        is_once and len(profile.filled) >= MANY and profile.is_mostly_distinct
    )


def _as_row_number(profile: Profile) -> tuple[bool, bool]:
    """Whether it may be one, and whether it surely is."""
    rows = len(profile.cells)
    if len(profile.values) < rows or not profile.is_whole or profile.is_named_as_result:
        return False, False
    is_dense = max(profile.values) - min(profile.values) + 1 == rows
    return is_dense or (_rises(profile) and rows >= _SURE_ROWS), is_dense


def _rises(profile: Profile) -> bool:
    numbers = [number for number in profile.table.numbers(profile.column) if number is not None]
    return all(earlier <= later for earlier, later in pairwise(numbers))


def _names_combinations(profile: Profile, options: Sequence[Profile]) -> bool:
    """Each of its values stands for one combination of the options, and the other way round."""
    return len(profile.counts) == combinations(options) == combinations([profile, *options])
