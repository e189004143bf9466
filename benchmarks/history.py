"""`history` on generated repositories: twelve switches, 5% noise, and changes that are known.

The commits are real, and the runs are simulated. An argument, if any, is the first seed.
"""

import random
import statistics
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

from benchmarks.common import print_table
from benchmarks.compare import FIRST_SEED, compared
from benchmarks.repositories import commit_many
from perfcamp.inventory.campaigns.definition import load_campaign
from perfcamp.inventory.campaigns.line import Line
from perfcamp.inventory.campaigns.lineage import Lineage
from perfcamp.inventory.campaigns.versions import Versions
from perfcamp.inventory.names import VERSION
from perfcamp.inventory.spaces.options import Configuration
from perfcamp.orchestrator.aims.compare.scope import Question
from perfcamp.orchestrator.aims.history.aim import HistoryAim
from perfcamp.orchestrator.changes import Culprit, Timeline
from perfcamp.orchestrator.loop.loop import Loop
from perfcamp.orchestrator.status import Status
from perfcamp.orchestrator.store.reader import StoreReader

SWITCHES = "abcdefghijkl"
CAMPAIGN = "[options]\n" + "".join(f"{name} = [false, true]\n" for name in SWITCHES)
CAMPAIGN += "[system]\nfiles = ['step']\nrun = 'true {*}'\n"
CASES = {  # with the commits, the trials, and a limit on the runs in place of the usual one
    "No change": (200, 100, None),
    "Three changes": (200, 30, None),
    "Three changes, no limit": (200, 10, 10**6),
    "Three changes, no limit, long": (2000, 10, 10**6),
    "Mended": (200, 20, None),
    "Creep": (200, 20, None),
}
NIGHT, NIGHT_TRIALS = 5, 20  # new commits

# Takes a configuration and the number in the file `step`. It gives None for a run that fails.
Measure = Callable[[Configuration, int], float | None]


class Planted(NamedTuple):
    """Each commit from `first` to `last` multiplies the time by `factor`, where the switches are so."""

    first: int
    last: int
    factor: float
    switches: dict[str, bool]

    def effect(self, values: Configuration, step: int) -> float:
        applies = all(values[name] == value for name, value in self.switches.items())
        return self.factor ** max(min(step, self.last) - self.first + 1, 0) if applies else 1

    def is_named_by(self, change: Culprit) -> bool:
        """Under the right options: a step at its commit, and a creep by a range with over half of it."""
        where = " and ".join(
            name if value else f"not {name}" for name, value in sorted(self.switches.items())
        )
        since, commit = change.numbers
        is_placed = (since, commit) == (self.first - 1, self.last)
        if self.last > self.first:
            is_placed = (
                change.is_gradual
                and 2 * (min(commit, self.last) - max(since, self.first - 1)) > self.last - self.first
            )
        return is_placed and change.where == where and change.is_worse == (self.factor > 1)


class Trial(NamedTuple):
    """How one history ended."""

    planted: int
    named: int
    false: int  # findings where nothing has changed in that direction
    verdict: str
    runs: int
    commits: int


def searched(
    campaign: Path,
    commits: str,
    measure: Measure,
    seed: int = 0,
    question: Question | None = None,
    accept: Sequence[str] = (),
) -> tuple[Status, Timeline]:
    """The folder is beside the campaign file."""
    folder = campaign.with_suffix(".perfcamp")
    with tempfile.TemporaryDirectory() as checkouts:
        lineage = Lineage.of(Line(campaign, commits, Path(checkouts)))
        with Loop(HistoryAim(lineage, question or Question(), seed, accept), folder) as history:
            while job := history.ask():
                program = lineage.programs[lineage.line.place(str(job.configuration[VERSION]))]
                if (value := measure(job.configuration, int(program.files["step"].path.read_text()))) is None:
                    history.tell(job, status="failed", reason="crashed")
                else:
                    history.tell(job, value)
    with StoreReader(folder) as store:
        findings = store.findings()
    assert findings
    assert findings.timeline
    return history.status, findings.timeline


def repository(folder: Path, commits: int, campaign: str = CAMPAIGN) -> list[str]:
    return commit_many(
        folder, [{"c.toml": campaign, "step": "0"}, *({"step": str(n)} for n in range(1, commits + 1))]
    )


def noisy(changes: Sequence[Planted], rng: random.Random, noise: float = 0.05) -> Measure:
    def measure(values: Configuration, step: int) -> float:
        time = (1 + sum(value is True for value in values.values())) * rng.lognormvariate(0, noise)
        for change in changes:
            time *= change.effect(values, step)
        return time

    return measure


def plan(case: str, commits: int, rng: random.Random) -> list[Planted]:
    def switches() -> dict[str, bool]:
        return {name: rng.random() < 0.5 for name in rng.sample(SWITCHES, rng.randint(1, 3))}

    if case.startswith("Three"):
        return [
            Planted(at, at, rng.choice([1.3, 1 / 1.3]), switches())
            for at in rng.sample(range(1, commits + 1), 3)
        ]
    if case == "Mended":
        at, where = rng.randint(1, commits - commits // 10), switches()
        return [Planted(at, at, 1.3, where), Planted(at + commits // 10, at + commits // 10, 1 / 1.3, where)]
    at = rng.randint(1, commits - 14)
    return [Planted(at, at + 14, 1.02, switches())] if case == "Creep" else []


def trial(case: str, seed: int) -> Trial:
    (commits, _, limit), rng = CASES[case], random.Random(f"{case}/{seed}")
    planted = plan(case, commits, rng)
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        repository(Path(folder), commits)
        status, found = searched(
            Path(folder, "c.toml"),
            f"HEAD~{commits}..HEAD",
            noisy(planted, rng),
            seed,
            Question(max_runs=limit),
        )
    named = sum(any(map(own.is_named_by, found.changes)) for own in planted)
    false = sum(
        not any(
            since < own.last and own.first <= commit and change.is_worse == (own.factor > 1)
            for own in planted
        )
        for change in found.changes
        for since, commit in [change.numbers]
    )
    return Trial(len(planted), named, false, status.state, status.runs, len(found.measured))


def night(seed: int) -> tuple[int, int]:
    """The runs of one more night in which nothing has changed, and those of a comparison."""
    measure = noisy([], random.Random(seed))
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        hashes, campaign = repository(Path(folder), 200 + NIGHT), Path(folder, "c.toml")
        searched(campaign, f"{hashes[0]}..{hashes[200]}", measure, seed)
        _, found = searched(campaign, f"{hashes[0]}..HEAD", measure, seed)
        both = Versions.of(definition := load_campaign(campaign), definition, ("old", "new"))
    return found.new_runs, compared(both, lambda values: measure(values, 0) or 0, seed)[0].runs


def rows(first: int, pool: ProcessPoolExecutor) -> Iterator[list[object]]:
    for case, (commits, count, _) in CASES.items():
        trials = list(pool.map(partial(trial, case), range(first, first + count)))
        planted, named, false = (
            sum(getattr(one, name) for one in trials) for name in ("planted", "named", "false")
        )
        yield [
            *(
                case,
                commits,
                count,
                f"{named} of {planted}",
                false,
                sum(one.verdict == "clean" for one in trials),
            ),
            *(
                f"{statistics.fmean(values):.0f} ({max(values)})"
                for values in ([one.runs for one in trials], [one.commits for one in trials])
            ),
        ]


def main() -> None:
    first = int(sys.argv[1]) if sys.argv[1:] else FIRST_SEED
    header = ["Planted", "Commits", "Histories", "Named exactly", "False findings", "`clean`"]
    with ProcessPoolExecutor() as pool:
        print_table([*header, "Mean runs (most)", "Commits measured (most)"], rows(first, pool))
        nightly, comparing = map(
            statistics.fmean, zip(*pool.map(night, range(first, first + NIGHT_TRIALS)), strict=True)
        )
    print(f"\nOne more night of {NIGHT} commits: {nightly:.0f} runs. A comparison: {comparing:.0f} runs.")


if __name__ == "__main__":
    main()
