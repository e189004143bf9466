"""What one column shows by itself: the words of its name, and whether its values look chosen or measured."""

import re
from collections import Counter
from collections.abc import Sequence
from enum import Enum, auto
from functools import cached_property
from itertools import pairwise

from perfcamp.inventory.tables.cells import are_versions, has_no_value, is_number, is_spreadsheet_error
from perfcamp.inventory.tables.failures import is_failure_word
from perfcamp.inventory.tables.table import Table

_RESULT_WORDS = re.compile(
    r"(run|wall|cpu|elapsed|exec)?time|sec(ond)?s?|[mnu]s|elapsed|duration|wall|cpu|user|sys|mem(ory)?|(max)?rss|bytes"
    r"|energy|joules?|watts?|latency|throughput|bandwidth|perf(ormance)?|score|value|objective|result|cost|loss"
    r"|accuracy|speedup|cycles|instructions|misses|faults|errors?|[gmt]?flops|ops|[qrtf]ps|p\d\d\d?"
    r"|mean|median|avg|average|std(d?ev)?|variance"
)
_OPTION_WORDS = re.compile(
    r"threads?|workers?|jobs|cores|nodes|level|steps?|tol(erance)?|lr|learning|alpha|beta|gamma|lambda|epsilon"
    r"|momentum|decay|dropout|depth|batch|block|tile|chunk|buffer|seed|limit|timeout|threshold|interval|params?"
)
_MOSTLY = 0.8
MANY = 8  # distinct values


class Look(Enum):
    """How a column's numbers look. People choose few values, or round ones, and use each again and again."""

    DESIGNED = auto()  # round values that are used equally often, or powers of two
    CHOSEN = auto()  # round values that are used several times
    SERIES = auto()  # evenly spaced or very round values, hardly repeated
    ROUND = auto()  # a few short whole numbers
    UNCLEAR = auto()
    MEASURED = auto()  # many values, or long ones


class Profile:
    """The facts about one column from which its role is judged."""

    def __init__(self, table: Table, column: str) -> None:
        self.table, self.column, self.cells = table, column, table.columns[column]
        self.counts = Counter(self.cells)
        self.filled = [cell for cell in self.counts if not has_no_value(cell)]  # each once
        spaced = re.sub("(?<=[a-z])(?=[A-Z])", " ", table.name(column)).lower()
        self.words = re.findall(r"[a-z]+\d*", spaced)

    @cached_property
    def is_named_as_result(self) -> bool:
        return any(
            _RESULT_WORDS.fullmatch(word) or _RESULT_WORDS.fullmatch(word.rstrip("0123456789"))
            for word in self.words
        )

    @property
    def is_named_as_option(self) -> bool:
        return any(map(_OPTION_WORDS.fullmatch, self.words))

    @cached_property
    def is_numeric(self) -> bool:
        """Whether the cells are numbers, apart from gaps, words for a failed run, and a few stray cells."""
        rest = [cell for cell in self.filled if not (is_failure_word(cell) or is_spreadsheet_error(cell))]
        return bool(rest) and sum(map(is_number, rest)) >= _MOSTLY * len(rest)

    @cached_property
    def values(self) -> Counter[float]:
        """How often each number comes. Empty for text."""
        numbers = self.table.numbers(self.column) if self.is_numeric else []
        return Counter(number for number in numbers if number is not None)

    @property
    def is_whole(self) -> bool:
        return self.is_numeric and all(value == int(value) for value in self.values)

    @cached_property
    def is_quantity(self) -> bool:
        """Numbers, and not those of a switch or of versions."""
        is_version = 2 * len(self.filled) <= len(self.cells) and are_versions(self.filled)
        return len(self.values) > 1 and not self.values.keys() <= {0, 1} and not is_version

    @property
    def is_mostly_distinct(self) -> bool:
        return len(self.filled) > len(self.cells) / 2

    @cached_property
    def is_plainly_chosen(self) -> bool:
        """It varies, and is an option beyond reasonable doubt."""
        if len(self.counts) < 2 or self.is_mostly_distinct:
            return False
        if not self.is_quantity or self.look == Look.DESIGNED:
            return True
        return self.look == Look.CHOSEN and (self.is_named_as_option or not self.is_named_as_result)

    @property
    def looks_measured(self) -> bool:
        """Whether the numbers look measured, or at least do not look chosen."""
        return self.look in (Look.UNCLEAR, Look.MEASURED)

    @cached_property
    def look(self) -> Look:
        values, uses = sorted(self.values), set(self.values.values())
        is_reused, is_balanced = 2 * len(values) <= self.values.total(), len(uses) == 1
        is_even = len(values) > 2 and len({f"{high - low:.9g}" for low, high in pairwise(values)}) == 1
        is_round = all(map(_is_round, values)) or (is_even and is_balanced)
        if is_reused and is_round:
            return Look.DESIGNED if is_balanced or all(map(_is_binary, values)) else Look.CHOSEN
        is_very_round = all(_digits(value) == 1 or _is_binary(value) for value in values)
        if is_even or (is_very_round and len(values) > 2):
            return Look.SERIES if is_round else Look.UNCLEAR
        if is_round:
            return Look.ROUND if len(values) < MANY else Look.UNCLEAR
        is_long = sum(_digits(value) > 3 for value in values) > len(values) / 2
        return Look.MEASURED if not is_reused or (is_long and not is_balanced) else Look.UNCLEAR


def combinations(columns: Sequence[Profile]) -> int:
    """The number of distinct rows that these columns have."""
    return len(set(zip(*(column.cells for column in columns), strict=True)))


def _digits(value: float) -> int:
    """The number of significant digits."""
    return len(f"{abs(value):.11e}".partition("e")[0].replace(".", "").rstrip("0")) or 1


def _is_round(value: float) -> bool:
    """Whether a person would pick the number, as with 250, 4096, 65535, 0.75 or 0.001."""
    if value != int(value):
        return _digits(value) == 1 or any(
            abs(value * parts - round(value * parts)) < 1e-9 for parts in (20, 16)
        )
    return _digits(value) <= 3 or int(value) % 128 in (0, 127)


def _is_binary(value: float) -> bool:
    return value == int(value) and abs(int(value)).bit_count() <= 1
