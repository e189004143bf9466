"""An order of variables in which deciding them splits a formula into independent parts early."""

import heapq
from collections.abc import Callable, Iterator, Sequence

from perfcamp.inventory.spaces.solving.circuit import Clause

_CHEAP_TO_RECOUNT = 30


def bits_of(mask: int) -> Iterator[int]:
    """The places of the mask's set bits, highest first."""
    while mask:
        place = mask.bit_length() - 1
        mask ^= 1 << place
        yield place


def elimination_order(variables: int, clauses: Sequence[Clause], spend: Callable[[int], None]) -> list[int]:
    """Variables by the min-fill rule. Those that hold the formula together come last."""
    neighbours = [0] * (variables + 1)
    for clause in clauses:
        mask = sum(1 << abs(literal) for literal in clause)
        for literal in clause:
            neighbours[abs(literal)] |= mask

    def cost(variable: int) -> tuple[int, int, int]:
        around = neighbours[variable]
        spend(around.bit_count())
        missing = sum((around & ~neighbours[other]).bit_count() for other in bits_of(around))
        return missing, around.bit_count(), variable

    queue = [cost(variable) for variable in range(1, variables + 1)]
    heapq.heapify(queue)
    order: dict[int, None] = {}
    while queue:
        entry = heapq.heappop(queue)
        variable = entry[-1]
        if variable in order:
            continue
        if (now := cost(variable)) > entry:
            heapq.heappush(queue, now)
            continue
        order[variable] = None
        around = neighbours[variable] & ~(1 << variable)
        for other in bits_of(around):
            neighbours[other] = (neighbours[other] | around) & ~(1 << variable)
        for other in bits_of(around):
            if neighbours[other].bit_count() < _CHEAP_TO_RECOUNT:
                heapq.heappush(queue, cost(other))
    return list(order)
