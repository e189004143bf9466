"""The strategies: the multigrid paper's sample sizes, pair coverage, and D-optimality.

The sizes are those of the paper's Table I, except that the paper used 50 points where its labels say 49.
Another SAT solver must refute, on the DIMACS file itself, every pair that is not covered.
"""

import random
import time
from collections.abc import Iterator
from itertools import combinations_with_replacement, islice

import numpy as np
from pysat.formula import CNF
from pysat.solvers import Solver

from benchmarks.common import SHARED, print_table, rows
from perfcamp.inventory.campaigns.definition import load_space
from perfcamp.inventory.spaces.options import Configuration
from perfcamp.inventory.spaces.solving.population import Population
from perfcamp.learners.sampling.plan import sample

MULTIGRID = load_space("multigrid")
HEURISTICS = ("option-wise", "pair-wise", "negative-option-wise")


def sizes() -> Iterator[list[object]]:
    seeds = [f"plackett-burman:{seed}" for seed in ("9,3", "49,7", "125,5")]
    for design in (None, "central-composite", *seeds, "random:125", "d-optimal:49", "d-optimal:125"):
        samples = [sample(MULTIGRID, strategy, design) for strategy in HEURISTICS]
        valid = [{MULTIGRID.key(one) for one in found if not MULTIGRID.broken(one)} for found in samples]
        assert list(map(len, valid)) == list(map(len, samples))
        yield [design or "none", *map(len, samples)]


def coverage(name: str) -> list[object]:
    """Checked on the DIMACS file itself, with another solver and none of perfcamp's code."""
    path = SHARED / "models" / "large" / f"{name}.dimacs"
    started = time.perf_counter()
    table = rows("sample", path, "--strategy", "t-wise:2")
    seconds = time.perf_counter() - started
    on = np.array([[int(cell) for cell in row.values()] for row in table])
    literals = [sign * variable for sign in (1, -1) for variable in range(1, on.shape[1] + 1)]
    holds = np.hstack([on, 1 - on]).astype(float)
    covered = holds.T @ holds > 0
    with Solver(name="glucose4", bootstrap_with=CNF(from_file=str(path))) as solver:
        invalid = sum(not solver.solve([literals[n] for n in np.flatnonzero(row)]) for row in holds)
        missed = sum(solver.solve([literals[i], literals[j]]) for i, j in np.argwhere(np.triu(~covered)))
    return [name, len(table), f"{seconds:.1f}", f"{np.triu(covered, 1).sum():,}", missed, invalid]


def log_determinant(configurations: list[Configuration], order: int) -> float:
    points = np.array(
        [[one[name] for name in ("pre", "post", "alpha", "beta")] for one in configurations], float
    )
    products = (
        [one * other for one, other in combinations_with_replacement(points.T, 2)] if order == 2 else []
    )
    terms = np.column_stack([np.ones(len(points)), points, *products])
    return float(np.linalg.slogdet(terms.T @ terms)[1])


def optimality(size: int) -> list[object]:
    ours = sample(MULTIGRID, "option-wise", f"d-optimal:{size}", n=size)
    population = Population(MULTIGRID)
    rivals = [list(islice(population.fresh(random.Random(seed)), size)) for seed in range(100)]
    gains = [
        log_determinant(ours, order) - max(log_determinant(one, order) for one in rivals) for order in (1, 2)
    ]
    return [size, *(f"{np.exp(gain):,.0f}" for gain in gains)]


def main() -> None:
    print_table(["Numeric design", *HEURISTICS], sizes())
    header = ["Model", "Configurations", "Seconds", "Pairs covered", "Valid pairs missed", "Invalid rows"]
    print_table(header, map(coverage, ("berkeleydb", "axTLS", "busybox-1.18.0")))
    print_table(["Points", "Linear model", "Second-order model"], map(optimality, (20, 49, 125)))


if __name__ == "__main__":
    main()
