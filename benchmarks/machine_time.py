"""The machine time that a default campaign takes on noisy machines, and its false stops, beside the release.

Arguments, if any, are the parts to run: quiet, shared, recorded or generated.

True errors are against the table without noise. The simulated machines have no probe, so nothing is
corrected. A campaign that meets its target without ever running its fast region is counted apart, since the
bound does not cover that.
"""

import json
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from operator import methodcaller
from pathlib import Path

import pandas as pd
from scipy.stats import binomtest

from benchmarks import release
from benchmarks.common import SHARED, print_table, public_table
from benchmarks.simulation import Case, Ending
from benchmarks.systems import GENERATED, PUBLIC, generate

SEEDS, GENERATED_SEEDS = range(100, 104), range(100, 106)  # the rules were tuned on seeds below 100
LIMIT, GENERATED_LIMIT = 300, 200  # configurations
MACHINES = {  # each with its target
    "quiet": ("quiet", 0.05),
    "shared": ("shared", 0.10),
    "recorded": (str(SHARED.absolute() / "noise" / "shared-vm.csv"), 0.10),
}
SLOW = ("1/16 is 200 times slower", "1/16, at one middle value, is 50 times slower", "1/16 is 4 times slower")
FAST = {
    "1/16 is 10 times faster": ("a == 1 and b == 1 and c == 1 and d == 1", 0.1),
    "1/32 is 30 times faster": ("a + b + c + d + e == 5", 1 / 30),
    "1/32 is 50 times faster": ("a == 1 and b == 1 and c == 1 and n <= 2", 0.02),
}
HEADER = [
    *("System", "Release: wrong of met", "Release: runs", "Wrong of met", "Runs", "Configurations"),
    "Machine time over the release's",
]


def simulated(tree: Path, cases: Sequence[Case]) -> list[Ending]:
    """Under the perfcamp of this tree."""
    script = [sys.executable, str(Path(__file__).with_name("simulation.py"))]
    lines = "".join(f"{json.dumps(case)}\n" for case in cases)
    done = subprocess.run(script, input=lines, env=release.environment(tree), capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return [Ending(*json.loads(line)) for line in done.stdout.splitlines()]


def public_cases(machine: str, seeds: Sequence[int]) -> dict[str, list[Case]]:
    noise, target = MACHINES[machine]
    return {
        system: [Case(str(public_table(system)), noise, target, seed, LIMIT) for seed in seeds]
        for system in PUBLIC
    }


def generated_cases(folder: Path, seeds: Sequence[int]) -> dict[str, list[Case]]:
    """On the quiet and on the shared machine, with a target of 10%."""
    cases: dict[str, list[Case]] = {}

    def add(name: str, table: pd.DataFrame, imported: Path | None = None, region: str | None = None) -> None:
        table.to_csv(path := folder / f"{len(cases)}.csv", index=False)
        cases[name] = [
            Case(str(path), machine, 0.1, seed, GENERATED_LIMIT, str(imported) if imported else None, region)
            for machine in ("quiet", "shared")
            for seed in seeds
        ]

    for name in SLOW:
        add(name, generate(*GENERATED[name]))
    for name, (region, factor) in FAST.items():
        add(name, generate(methodcaller("eval", region), factor, 0.01), region=region)
    before = generate(lambda x: x.n < 0, 1, 0.01)
    before[before.n <= 6].sample(300, random_state=0).to_csv(folder / "old.csv", index=False)
    since = generate(lambda x: (x.a == 1) & (x.n <= 2), 1 / 3, 0.01)
    add("300 rows are imported, and 1/8 is 3 times faster since", since, folder / "old.csv")
    return cases


def time_ratio(theirs: Sequence[Ending], ours: Sequence[Ending]) -> float | None:
    """Over the seeds on which both met the target."""
    pairs = zip(theirs, ours, strict=True)
    ratios = [new.seconds / old.seconds for old, new in pairs if old.state == new.state == "met"]
    return statistics.geometric_mean(ratios) if ratios else None


def false_stops(endings: Sequence[Ending], target: float) -> tuple[int, int]:
    """Those that said `met` above the target, and all that said it. A missed fast region is counted apart."""
    met = [one for one in endings if one.state == "met" and not one.missed_region]
    return sum(one.error > target for one in met), len(met)


def row(name: str, theirs: list[Ending], ours: list[Ending], target: float, ratio: float | None) -> list[str]:
    cells = [name]
    for endings in (theirs, ours):
        cells += ["{} of {}".format(*false_stops(endings, target))]
        cells += [f"{statistics.geometric_mean(one.runs for one in endings):.0f}"]
    measured = statistics.geometric_mean(one.measured for one in ours)
    return [*cells, f"{measured:.0f}", f"{ratio:.2f}" if ratio else ""]


def compare(released: Path, cases: dict[str, list[Case]]) -> None:
    theirs, ours, ratios = list[Ending](), list[Ending](), list[float]()
    target = next(iter(cases.values()))[0].target

    def rows() -> Iterator[list[str]]:
        with ThreadPoolExecutor(2) as pool:
            trees = (released, release.ROOT)
            work = {
                name: [pool.submit(simulated, tree, some) for tree in trees] for name, some in cases.items()
            }
            for name, both in work.items():
                old, new = (one.result() for one in both)
                theirs.extend(old)
                ours.extend(new)
                ratios.extend(filter(None, [ratio := time_ratio(old, new)]))
                yield row(name, old, new, target, ratio)
        yield row("All", theirs, ours, target, statistics.geometric_mean(ratios))

    print_table(HEADER, rows())
    chance = binomtest(*false_stops(ours, target), 0.05, alternative="greater").pvalue
    print(f"The chance of so many wrong, if the true share is 5%: {chance:.2f}")
    for name, endings in (("The release", theirs), ("The work tree", ours)):
        met = [one for one in endings if one.state == "met"]
        references = statistics.fmean(one.reference_seconds / one.seconds for one in met)
        once = statistics.fmean(1 - one.repeated / one.measured for one in met)
        error = statistics.median(one.error for one in met)
        print(
            f"{name}, where it met the target: reference runs took {references:.1%} of the time, "
            f"{once:.0%} of the configurations had one run, and the median true error was {error:.1%}. "
            f"Not counted above: {sum(one.missed_region for one in met)} that never ran their fast region.",
            flush=True,
        )


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        released = release.unpack_to_import(release.RELEASE, folder / "release")
        for part in sys.argv[1:] or [*MACHINES, "generated"]:
            print(f"\n{part}")
            is_public = part in MACHINES
            compare(
                released, public_cases(part, SEEDS) if is_public else generated_cases(folder, GENERATED_SEEDS)
            )


if __name__ == "__main__":
    main()
