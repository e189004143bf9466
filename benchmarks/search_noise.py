"""A search on the shared machine's noise, beside the release: its winner's loss, and its machine time.

One percentage point is added to each loss before the geometric mean is taken, and subtracted afterwards.
"""

import statistics
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from benchmarks import release
from benchmarks.common import print_table
from benchmarks.machine_time import simulated
from benchmarks.search_tables import FLOOR, MEASUREMENTS, SINGLE, path_of
from benchmarks.simulation import Case, Ending

SEEDS = range(1000, 1004)
SHARE, MOST = 0.25, 100  # of the release's time on the same seed, and the most configurations in that time


def endings(released: Path, name: str) -> list[list[Ending]]:
    """The release's, ours with as many configurations, and ours in a share of its time."""
    cases = [Case(str(path_of(name)), "shared", 0.1, seed, MEASUREMENTS, is_search=True) for seed in SEEDS]
    theirs = simulated(released, cases)
    hurried = [
        case._replace(limit=MOST, max_time=SHARE * old.seconds)
        for case, old in zip(cases, theirs, strict=True)
    ]
    ours = simulated(release.ROOT, [*cases, *hurried])
    return [theirs, ours[: len(cases)], ours[len(cases) :]]


def figures(theirs: Sequence[Ending], *ours: Sequence[Ending]) -> list[float]:
    """The release's mean loss, and for each of ours that and its time over the release's."""
    found = [statistics.fmean(one.error for one in theirs)]
    for some in ours:
        ratios = [new.seconds / old.seconds for old, new in zip(theirs, some, strict=True)]
        found += [statistics.fmean(one.error for one in some), statistics.geometric_mean(ratios)]
    return found


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(2) as pool:
        released = release.unpack_to_import(release.RELEASE, Path(folder))
        table = [figures(*one) for one in pool.map(partial(endings, released), SINGLE)]
    floors, formats = [FLOOR, FLOOR, 0, FLOOR, 0], [".1%", ".1%", ".2f", ".1%", ".2f"]
    means = [
        statistics.geometric_mean(one + floor for one in column) - floor
        for column, floor in zip(zip(*table, strict=True), floors, strict=True)
    ]
    print_table(
        ["Table", "Release: loss", f"{MEASUREMENTS} configurations: loss", "Time", "A quarter: loss", "Time"],
        (
            [name, *map(format, row, formats)]
            for name, row in zip([*SINGLE, "All"], [*table, means], strict=True)
        ),
    )


if __name__ == "__main__":
    main()
