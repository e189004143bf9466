"""Which trials a study is made of."""

import re
from collections.abc import Sequence
from itertools import product
from typing import Any, NamedTuple

from perfcamp.inventory.errors import InputError, known
from perfcamp.inventory.spaces.solving.population import Population
from perfcamp.learners.models import check_name, create
from perfcamp.learners.models.tuning import TUNINGS
from perfcamp.learners.resampling import RESAMPLINGS
from perfcamp.learners.sampling.plan import ACTIVE, Plan
from perfcamp.orchestrator.study.population import KnownPopulation

MAX_TRIALS = 1_000_000
WHOLE_DESIGN = 0  # as a size


class Trial(NamedTuple):
    """One learner on one sample: the unit of work of a study."""

    learner: str
    resampling: str  # empty, as `tuning` is, unless the learner is decart
    tuning: str
    strategy: str  # with its numeric design after a "+"
    size: int
    seed: int

    @property
    def parameters(self) -> dict[str, Any]:
        tuned = {"resampling": self.resampling, "tuning": self.tuning} if self.resampling else {}
        return {"seed": self.seed, **tuned}


def plan_of(strategy: str, population: KnownPopulation) -> Plan:
    name, _, numeric = strategy.partition("+")
    return Plan(Population(population.space), name, numeric or None, ("--strategy", "--strategy"))


def read_sizes(text: str, unit: int, population: int) -> tuple[list[int], list[str]]:
    """From a list such as "20,N,2N" or "N-5N", with notices. A size must leave a row to test on."""
    sizes: set[int] = set()
    for word in text.upper().replace(" ", "").split(","):
        if span := re.fullmatch(r"(\d{0,4})N(?:-(\d{1,4})N)?", word, re.ASCII):
            found = range(int(span[1] or 1) * unit, int(span[2] or span[1] or 1) * unit + 1, unit)
        else:
            found = range(int(word), int(word) + 1) if re.fullmatch(r"\d{1,9}", word, re.ASCII) else range(0)
        if not found or found[0] < 1:
            remedy = "Write numbers from 1, or multiples of the number of options: 20,50 or N,2N or N-5N."
            raise InputError("--sizes", f"cannot hold '{word}'", remedy)
        sizes.update(found)
    fitting = sorted(size for size in sizes if size < population)
    if not fitting:
        why = f"leaves none of the {population:,} configurations to test on"
        raise InputError("--sizes", why, "Ask for smaller samples.")
    notice = (
        f"Sizes from {population:,} are left out, since a sample of the whole population leaves nothing to "
        "test on."
    )
    return fitting, [notice] if len(fitting) < len(sizes) else []


def plan_trials(
    population: KnownPopulation,
    learners: Sequence[str],
    resamplings: Sequence[str],
    tunings: Sequence[str],
    strategies: Sequence[str],
    sizes: Sequence[int],
    seeds: int,
) -> list[Trial]:
    """Every combination. A strategy with a size of its own is tried at that size alone."""
    variants = _variants(learners, resamplings, tunings)
    samples = [
        (strategy, size)
        for strategy in dict.fromkeys(strategies)
        for size in (sizes if _grows(strategy, population) else [WHOLE_DESIGN])
    ]
    if (count := len(variants) * len(samples) * seeds) > MAX_TRIALS:
        why = f"asks for {count:,} trials, and the limit is {MAX_TRIALS:,}"
        raise InputError("study", why, "Ask for fewer seeds or sizes.")
    return [
        Trial(*variant, *sample, seed) for seed, sample, variant in product(range(seeds), samples, variants)
    ]


def _grows(strategy: str, population: KnownPopulation) -> bool:
    if strategy == ACTIVE:
        return True
    plan = plan_of(strategy, population)
    if plan.strategy.name == "all" and plan.design is None:
        raise InputError("--strategy", "'all' leaves nothing to test on", "Choose another strategy.")
    return plan.is_open_ended and plan.design is None


def _variants(
    learners: Sequence[str], resamplings: Sequence[str], tunings: Sequence[str]
) -> list[tuple[str, str, str]]:
    for flag, names, choices in (("--resampling", resamplings, RESAMPLINGS), ("--tuning", tunings, TUNINGS)):
        if names and "decart" not in learners:
            raise InputError(flag, "applies only to decart", "Add --learner decart.")
        for name in names:
            known(name, choices, flag)
    variants = []
    for learner in dict.fromkeys(learners):
        check_name(learner, "--learner")
        create(learner)
        ways = product(resamplings or ["cross-validation"], tunings or ["grid"])
        variants += [(learner, *way) for way in dict.fromkeys(ways if learner == "decart" else [("", "")])]
    return variants
