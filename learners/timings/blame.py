"""Whether a host's failures are its own doing, or the bad luck of a flaky program."""

import math

_IN_A_ROW = 3
_CHANCE = 0.0005


def is_faulty(in_a_row: int, unconfirmed: int, runs: int, all_unconfirmed: int, all_runs: int) -> bool:
    """A failure is unconfirmed if its configuration then worked on another host."""
    others = (all_unconfirmed - unconfirmed + 1) / (all_runs - runs + 2)
    if in_a_row >= _IN_A_ROW and others**in_a_row * runs <= _CHANCE:
        return True
    share = runs / max(all_runs, 1)
    if (
        unconfirmed < _IN_A_ROW
        or not 0 < share < 1
        or unconfirmed <= 2 * share * all_unconfirmed / (1 + share)
    ):
        return False
    ways = (
        math.lgamma(all_unconfirmed + 1)
        - math.lgamma(count + 1)
        - math.lgamma(all_unconfirmed - count + 1)
        + count * math.log(share)
        + (all_unconfirmed - count) * math.log1p(-share)
        for count in range(unconfirmed, all_unconfirmed + 1)
    )
    return sum(map(math.exp, ways)) <= _CHANCE
