"""Counting and drawing: every public model, beside Ganak and CMSGen on the same clauses.

For uniformity, it draws 30 times as many configurations as a space has, and gives the p-value of a
chi-squared test. A small p-value means that the draws are not uniform.
"""

import random
import time
from collections import Counter
from collections.abc import Iterator
from decimal import Decimal
from itertools import islice
from pathlib import Path

from pycmsgen import Solver as CmsGen
from scipy.stats import chisquare

from benchmarks.common import SHARED, answer, measured, print_table
from perfcamp.inventory.campaigns.definition import load_space
from perfcamp.inventory.spaces.solving.counter import count_solutions
from perfcamp.inventory.spaces.solving.formula import Formula
from perfcamp.inventory.spaces.solving.population import Population

DRAWS_EACH = 30


def counts() -> Iterator[list[object]]:
    for path in sorted(SHARED.glob("models/*/*")):
        started = time.perf_counter()
        found = answer("space", path)
        ours = time.perf_counter() - started
        circuit = Formula(load_space(path)).circuit
        started = time.perf_counter()
        agrees = count_solutions(circuit, 120) == found["configurations"]
        count = found["configurations"]
        shown = f"{count:,}" if count < 10**15 else f"{Decimal(count):.2e}"
        yield [
            path.name,
            found["options"],
            shown,
            f"{ours:.1f}",
            f"{time.perf_counter() - started:.1f}",
            agrees,
        ]


def uniformity(path: Path) -> list[object]:
    space = load_space(path)
    population, formula = Population(space), Formula(space)
    peer = CmsGen(seed=0)
    peer.add_clauses(formula.circuit.clauses)
    size = population.size or 0
    ours = Counter(map(space.key, islice(population.draws(random.Random(0)), DRAWS_EACH * size)))
    theirs = Counter(
        space.key(formula.variables.decode(set(peer.get_model()).__contains__))
        for _ in range(DRAWS_EACH * size)
        if peer.solve()[0]
    )
    tests = [chisquare([*found.values(), *[0] * (size - len(found))]).pvalue for found in (ours, theirs)]
    return [path.name, f"{size:,}", *(f"{p:.2g}" for p in tests)]


def main() -> None:
    print_table(["Model", "Options", "Configurations", "`space`, s", "Ganak, s", "Same count"], counts())
    names = ("bdb-j", "clasp", "splc-sampling-example", "hipacc-numeric")
    rows = (uniformity(SHARED / "models" / "papers" / f"{name}.xml") for name in names)
    print_table(["Model", "Configurations", "p, perfcamp", "p, CMSGen"], rows)
    seconds, megabytes = measured("sample", SHARED / "models" / "large" / "automotive01.dimacs", "-n", 1000)
    print(f"1,000 draws of automotive01: {seconds:.1f} s, {megabytes:.0f} MB")


if __name__ == "__main__":
    main()
