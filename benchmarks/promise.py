"""How often a campaign that says `met` is above its target, and how many measurements it takes.

Arguments, if any, are the number of seeds and the systems to run.
"""

import statistics
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from itertools import product

import pandas as pd
from scipy.stats import binomtest

from benchmarks.common import print_table
from benchmarks.systems import GENERATED, PUBLIC, outcome
from inventory.campaigns.schema import LearnSection, StopSection

SEEDS, TARGETS = 20, (0.10, 0.05)
LIMITS = {"public": 500, "generated": 150}  # configurations

# The measurements that a plain rule needs: a t bound on the last errors, with random samples.
PLAIN = {
    "apache": (32, 82),
    "bdb-c": (68, 84),
    "bdb-j": (31, 31),
    "clasp": (37, 48),
    "hsmgp": (40, 93),
    "llvm": (22, 26),
    "sqlite": (54, 131),
    "vp8": (33, 57),
    "x264": (26, 32),
}
RULES = {"confident": LearnSection(), "validation": LearnSection(learner="decart", sampling="random")}


def trial(case: tuple[str, str, float, int]) -> dict[str, object]:
    rule, system, target, seed = case
    limit = LIMITS["public" if system in PUBLIC else "generated"]
    stop = StopSection.model_validate({"rule": rule, "error": target, "max_configurations": limit})
    status, error = outcome(system, seed, RULES[rule], stop)
    met = status.state == "met"
    return {
        "rule": rule,
        "system": system,
        "target": target,
        "measured": status.measured,
        "met": met,
        "wrong": met and error > target,
    }


def rows(trials: pd.DataFrame, systems: Sequence[str]) -> Iterator[list[str]]:
    for name, some in [*((system, trials[trials.system == system]) for system in systems), ("All", trials)]:
        cells = [name]
        for rule in RULES:
            own = some[some.rule == rule]
            sizes = (f"{own[own.target == target].measured.mean():.0f}" for target in TARGETS)
            cells += [f"{own.wrong.sum()} of {own.met.sum()}", "" if name == "All" else " / ".join(sizes)]
        yield cells


def main() -> None:
    seeds, chosen = int(sys.argv[1]) if sys.argv[1:] else SEEDS, sys.argv[2:]
    for group in (PUBLIC, GENERATED):
        if not (systems := [one for one in group if not chosen or one.split()[0] in chosen]):
            continue
        with ProcessPoolExecutor() as pool:
            trials = pd.DataFrame(pool.map(trial, product(RULES, systems, TARGETS, range(seeds))))
        header = [
            "System",
            *(f"`{rule}`: {what}" for rule in RULES for what in ("wrong of met", "measured at 10% / 5%")),
        ]
        print_table(header, rows(trials, systems))
        ours = trials[trials.rule == "confident"]
        chance = binomtest(int(ours.wrong.sum()), int(ours.met.sum()), 0.05, alternative="greater").pvalue
        print(f"p that a true share of 5% gives as many wrong: {chance:.2f}")
        sizes = ours.groupby(["system", "target"]).measured.mean()
        ratios = [
            sizes[one, target] / plain
            for one in PLAIN
            if one in systems
            for target, plain in zip(TARGETS, PLAIN[one], strict=True)
        ]
        if ratios:
            print(f"Measurements over the plain rule's: {statistics.geometric_mean(ratios):.3f}", flush=True)


if __name__ == "__main__":
    main()
