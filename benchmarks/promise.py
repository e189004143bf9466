"""How often a campaign that says `met` is above its target, and how many measurements it takes.

Arguments, if any, are the systems to run. A generated one is named by its first word.

`validation` is the DECART paper's rule, with its learner and random samples. `confident` needs more
measurements than a plain t bound mostly because it takes 29 at a target of 10%, and 59 at 5%, to rule out a
region that was never sampled.
"""

import statistics
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from itertools import islice, product

import pandas as pd
from scipy.stats import binomtest

from benchmarks.common import print_table
from benchmarks.systems import GENERATED, PUBLIC, outcome
from perfcamp.inventory.campaigns.schema import LearnSection, StopSection

SEEDS, GENERATED_SEEDS, TARGETS = 20, 12, (0.10, 0.05)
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
    system, rule, target, seed = case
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


def row(name: str, trials: pd.DataFrame, with_sizes: bool = True) -> list[str]:
    cells = [name]
    for rule in RULES:
        own = trials[trials.rule == rule]
        sizes = (f"{own[own.target == target].measured.mean():.0f}" for target in TARGETS)
        cells += [f"{own.wrong.sum()} of {own.met.sum()}", " / ".join(sizes) * with_sizes]
    return cells


def rows(systems: Sequence[str], seeds: int, ended: list[dict[str, object]]) -> Iterator[list[str]]:
    with ProcessPoolExecutor() as pool:
        results = pool.map(trial, product(systems, RULES, TARGETS, range(seeds)))
        for system in systems:
            ended += (own := list(islice(results, len(RULES) * len(TARGETS) * seeds)))
            yield row(system, pd.DataFrame(own))
    yield row("All", pd.DataFrame(ended), with_sizes=False)


def main() -> None:
    header = ["System", *(f"`{rule}`: {what}" for rule in RULES for what in ("wrong of met", "measured"))]
    for group, seeds in ((PUBLIC, SEEDS), (GENERATED, GENERATED_SEEDS)):
        if not (systems := [one for one in group if not sys.argv[1:] or one.split()[0] in sys.argv[1:]]):
            continue
        ended: list[dict[str, object]] = []
        print_table(header, rows(systems, seeds, ended))
        ours = pd.DataFrame(ended).query("rule == 'confident'")
        chance = binomtest(int(ours.wrong.sum()), int(ours.met.sum()), 0.05, alternative="greater").pvalue
        print(f"The chance of so many wrong, if the true share is 5%: {chance:.2f}")
        sizes = ours.groupby(["system", "target"]).measured.mean()
        ratios = [
            sizes[one, target] / plain
            for one in set(PLAIN) & set(systems)
            for target, plain in zip(TARGETS, PLAIN[one], strict=True)
        ]
        if ratios:
            print(f"Measurements over the plain rule's: {statistics.geometric_mean(ratios):.3f}", flush=True)


if __name__ == "__main__":
    main()
