"""How often `compare` finds and names a planted slowdown, and how often it calls equal versions clean.

The program has ten options and is simulated, so the truth is known. An argument, if any, is the first seed.
The peer is what tools with a fixed list of benchmarks do: it runs the default configuration and each option
changed alone, in as many pairs as perfcamp took, and flags one whose mean is surely above half the threshold.
"""

import math
import random
import statistics
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from pathlib import Path
from typing import NamedTuple

from benchmarks.common import SHARED, print_table
from benchmarks.simulation import factors
from perfcamp.inventory.campaigns.definition import load_campaign
from perfcamp.inventory.campaigns.versions import Versions
from perfcamp.inventory.names import VERSION
from perfcamp.inventory.spaces.options import Configuration
from perfcamp.inventory.spaces.regions import Regions
from perfcamp.inventory.spaces.solving.population import Population
from perfcamp.learners.changes.differences import Mean
from perfcamp.learners.threads import one_thread
from perfcamp.orchestrator.aims.compare.aim import CompareAim
from perfcamp.orchestrator.aims.compare.scope import Question
from perfcamp.orchestrator.changes import Findings
from perfcamp.orchestrator.loop.loop import Loop
from perfcamp.orchestrator.status import Status
from perfcamp.orchestrator.store.reader import StoreReader

TRIALS, FIRST_SEED = 100, 1000  # the rules were tuned on seeds below 1000
MACHINES = {
    "5% noise": "plain",
    "quiet": "quiet",
    "shared": "shared",
    "recorded": str(SHARED.absolute() / "noise" / "shared-vm.csv"),
}
SWITCHES = "abcdefg"
OPTIONS = "\n".join(
    [
        *(f"{name} = [false, true]" for name in SWITCHES),
        "mode = ['x', 'y', 'z']\nlevel = { min = 1, max = 6 }\nblock = [4, 8, 16, 32]",
    ]
)
CONDITIONS = [
    *([name, f"not {name}"] for name in SWITCHES),
    ["mode == 'x'", "mode != 'y'"],
    ["level >= 4", "level <= 3", "level >= 3"],
    ["block >= 16", "block <= 8"],
]


class Trial(NamedTuple):
    """How one simulated comparison ended."""

    verdict: str
    runs: int
    is_named: bool  # the worst region is the planted one, configuration for configuration
    is_covered: bool  # and its interval holds the planted change
    peer_alarms: bool


@cache
def versions() -> Versions:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "c.toml").write_text(f"[options]\n{OPTIONS}\n[system]\nrun = 'true {{*}}'")
        definition = load_campaign(Path(folder, "c.toml"))
    return Versions.of(definition, definition, ("old", "new"))


def compared(both: Versions, measure: Callable[[Configuration], float], seed: int) -> tuple[Status, Findings]:
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder, one_thread():
        with Loop(CompareAim(both, Question(), seed), Path(folder)) as comparison:
            while job := comparison.ask():
                comparison.tell(job, measure(job.configuration))
        with StoreReader(Path(folder)) as store:
            findings = store.findings()
    assert findings
    return comparison.status, findings


@cache
def members(where: str) -> frozenset[int]:
    space = versions().new.space
    region = Regions(space, [where])
    return frozenset(place for place, one in enumerate(Population(space)) if region.holding(one))


def fixed_list_alarms(measure: Callable[[Configuration], float], runs: int) -> bool:
    options = versions().new.space.options
    default: Configuration = {name: option.values[0] for name, option in options.items()}
    listed = [default, *({**default, name: one} for name in options for one in options[name].values[1:])]
    means = (
        Mean.of(
            [
                math.log(measure({**one, VERSION: "new"}) / measure({**one, VERSION: "old"}))
                for _ in range(max(runs // 2 // len(listed), 3))
            ]
        )
        for one in listed
    )
    return any(mean.value - mean.margin(0.99) > math.log(1.1) / 2 for mean in means)


def trial(machine: str, change: float, conditions: int, seed: int) -> Trial:
    rng = random.Random(f"{seed}/{conditions}")
    planted = " and ".join(map(rng.choice, rng.sample(CONDITIONS, conditions))) or "true"
    region, noise = Regions(versions().new.space, [planted]), factors(machine, str(seed))

    def measure(configuration: Configuration) -> float:
        is_slower = configuration[VERSION] == "new" and region.holding(configuration)
        return (
            (1 + sum(configuration[name] is True for name in SWITCHES))
            * next(noise)
            * (1 + change * bool(is_slower))
        )

    status, findings = compared(versions(), measure, seed)
    worst = next((one for one in findings.regions if one.is_worse), None)
    is_named = bool(worst and members(worst.where) == members(planted))
    is_covered = bool(worst and is_named and worst.low <= change <= worst.high)
    return Trial(status.state, status.runs, is_named, is_covered, fixed_list_alarms(measure, status.runs))


def rows(cases: list[tuple[str, float, int]], seeds: range) -> Iterator[list[object]]:
    with ProcessPoolExecutor() as pool:
        for name, change, conditions in cases:
            arguments = ([one] * len(seeds) for one in (MACHINES[name], change, conditions))
            trials = list(pool.map(trial, *arguments, seeds))
            verdicts = [
                [one.runs for one in trials if one.verdict == state] for state in ("regressed", "clean")
            ]
            planted = (
                f"{change:.0%} under {conditions} conditions" if conditions else f"{change:.0%} everywhere"
            )
            yield [
                *(name, planted if change else "nothing", len(verdicts[0])),
                *(sum(one.is_named for one in trials), sum(one.is_covered for one in trials)),
                *(len(verdicts[1]), sum(runs <= 400 for runs in verdicts[1])),
                f"{statistics.fmean(one.runs for one in trials):.0f}",
                sum(one.peer_alarms for one in trials),
            ]


def main() -> None:
    first = int(sys.argv[1]) if sys.argv[1:] else FIRST_SEED
    cases = [(name, *planted) for name in MACHINES for planted in ((0.3, 2), (0.3, 3), (0.0, 0))]
    cases += [("5% noise", 0.1, 3), ("5% noise", 0.15, 0), ("5% noise", 0.05, 0)]
    header = ["Machine", "Planted", "`regressed`", "Named exactly", "Within the interval", "`clean`"]
    header += ["`clean` within 400 runs", "Mean runs", "A fixed list alarms"]
    print_table(header, rows(cases, range(first, first + TRIALS)))


if __name__ == "__main__":
    main()
