"""`compare` on plain lists of benchmarks, with seeded noise: one of them 30% slower, or none.

An argument, if any, is the first seed.
"""

import random
import statistics
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial

from benchmarks.common import print_table
from benchmarks.compare import FIRST_SEED, compared
from perfcamp.inventory.campaigns.definition import load_campaign
from perfcamp.inventory.campaigns.versions import Versions
from perfcamp.inventory.names import VERSION
from perfcamp.inventory.spaces.options import Configuration

SIZES = (1, 4, 8, 20, 100, 500)
EQUAL_TRIALS, SLOWER_TRIALS = 100, 20


@cache
def versions(size: int) -> Versions:
    options = {"bench": [f"b{number}" for number in range(size)]}
    definition = load_campaign({"options": options, "system": {"run": "true {bench}"}})
    return Versions.of(definition, definition, ("old", "new"))


def machine(name: str, rng: random.Random) -> Callable[[object], float]:
    """Gives the factor of each run, from its benchmark."""
    last: list[object] = [None]

    def with_cache(bench: object) -> float:
        is_warm, last[0] = last[0] == bench, bench
        return (0.7 if is_warm else 1) * rng.lognormvariate(0, 0.02)

    machines: dict[str, Callable[[object], float]] = {
        "5% noise": lambda _: rng.lognormvariate(0, 0.05),
        "Two speeds": lambda _: (1.3 if rng.random() < 0.3 else 1) * rng.lognormvariate(0, 0.02),
        "A warm cache": with_cache,
    }
    return machines[name]


def trial(noise: str, size: int, change: float, seed: int) -> tuple[str, int, bool]:
    """The verdict, the runs, and whether the slower benchmark is named, and no other."""
    rng = random.Random(f"{seed}/{size}/{change}")
    factor, slower = machine(noise, rng), f"b{rng.randrange(size)}"

    def measure(values: Configuration) -> float:
        is_slower = values[VERSION] == "new" and values["bench"] == slower
        return factor(values["bench"]) * (1 + change if is_slower else 1)

    status, findings = compared(versions(size), measure, seed)
    named = [region.example["bench"] for region in findings.regions if region.is_worse]
    return status.state, status.runs, named == [slower]


def rows(cases: list[tuple[str, int]], first: int) -> Iterator[list[object]]:
    with ProcessPoolExecutor() as pool:
        for noise, size in cases:
            slower = list(pool.map(partial(trial, noise, size, 0.3), range(first, first + SLOWER_TRIALS)))
            equal = list(pool.map(partial(trial, noise, size, 0), range(first, first + EQUAL_TRIALS)))
            verdicts = [verdict for verdict, _, _ in equal]
            runs = [f"{statistics.fmean(runs for _, runs, _ in own) / size:.1f}" for own in (slower, equal)]
            named = sum(is_named for _, _, is_named in slower)
            yield [noise, size, named, runs[0], verdicts.count("regressed"), verdicts.count("clean"), runs[1]]


def main() -> None:
    cases = [("5% noise", size) for size in SIZES]
    cases += [(noise, size) for noise in ("Two speeds", "A warm cache") for size in (1, 8)]
    header = ["Machine", "Benchmarks", f"One slower: named, of {SLOWER_TRIALS}", "Runs of each"]
    header += [f"None slower: false alarms, of {EQUAL_TRIALS}", "`clean`", "Runs of each"]
    print_table(header, rows(cases, int(sys.argv[1]) if sys.argv[1:] else FIRST_SEED))


if __name__ == "__main__":
    main()
