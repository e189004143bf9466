"""Whether a host's failures are its own doing, or the bad luck of a flaky program."""

import math

_IN_A_ROW = 3
_CHANCE = 0.0005


def is_faulty(in_a_row: int, strikes: int, runs: int, all_strikes: int, all_runs: int) -> bool:
    """A strike is a failure of a configuration that then worked on another host."""
    others = (all_strikes - strikes + 1) / (all_runs - runs + 2)
    if in_a_row >= _IN_A_ROW and others**in_a_row * runs <= _CHANCE:
        return True
    share = runs / max(all_runs, 1)
    if strikes < _IN_A_ROW or not 0 < share < 1 or strikes <= 2 * share * all_strikes / (1 + share):
        return False
    ways = (
        math.lgamma(all_strikes + 1)
        - math.lgamma(count + 1)
        - math.lgamma(all_strikes - count + 1)
        + count * math.log(share)
        + (all_strikes - count) * math.log1p(-share)
        for count in range(strikes, all_strikes + 1)
    )
    return sum(map(math.exp, ways)) <= _CHANCE
