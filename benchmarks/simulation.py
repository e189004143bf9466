"""Default campaigns on a table of true times, measured on a simulated machine that adds noise.

Benchmarks run this file under two versions of perfcamp, so it imports none of them.
It reads a `Case` as JSON from each line of its input, and prints the `Ending` of each.
"""

import json
import math
import random
import sys
import tempfile
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import redirect_stdout
from dataclasses import replace
from functools import cache
from itertools import cycle, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from perfcamp.inventory.campaigns.definition import Definition, load_campaign
from perfcamp.inventory.campaigns.schema import LearnSection, StopSection
from perfcamp.inventory.spaces.regions import Regions
from perfcamp.learners.errors import mean_error
from perfcamp.orchestrator import cli
from perfcamp.orchestrator.campaign import Campaign
from perfcamp.orchestrator.model import Model
from perfcamp.orchestrator.records import HostState, HostStatus

# The deviation of each run's own noise, that of the level which lingers, and the chance of a slow run.
NOISE_MODELS = {
    "none": (0, 0, 0),
    "plain": (0.05, 0, 0),
    "quiet": (0.015, 0.01, 0.005),
    "shared": (0.07, 0.06, 0.03),
}

_LINGERING = 0.9  # the level's correlation from one run to the next
_TEST_ROWS = 5000


class Case(NamedTuple):
    """One campaign to simulate."""

    table: str
    machine: str  # one of `NOISE_MODELS`, or a file with the factor of each run that was recorded
    target: float
    seed: int
    limit: int  # configurations
    imported: str | None = None  # a table to import first
    region: str | None = None  # a condition on the options
    older: str | None = None  # a model to start from
    is_search: bool = False
    max_time: float | None = None  # of a search, in runs of the fastest configuration


class Ending(NamedTuple):
    """How a simulated campaign ended."""

    state: str
    measured: int
    runs: int
    seconds: float  # of all runs
    reference_seconds: float
    repeated: int  # configurations with more than one run
    bound: float | None
    noise: float | None
    error: float  # against the table, on configurations that it never ran. Of a search, its winner's loss.
    missed_region: bool  # the case has a region, and none of it was run


def factors(machine: str, seed: str) -> Iterator[float]:
    """What each run's true time is multiplied by. A recording starts at a random place."""
    rng = random.Random(seed)
    if machine not in NOISE_MODELS:
        recorded = list(map(float, Path(machine).read_text().split()[1:]))
        yield from islice(cycle(recorded), rng.randrange(len(recorded)), None)
    own, lingering, chance = NOISE_MODELS[machine]
    level = rng.gauss(0, lingering)
    while True:
        level = _LINGERING * level + rng.gauss(0, lingering * math.sqrt(1 - _LINGERING**2))
        yield math.exp(level + rng.gauss(0, own)) * (rng.uniform(1.3, 2) if rng.random() < chance else 1)


@cache
def _replay(table: str) -> Definition:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "c.toml").write_text(f"[system]\nreplay = '{table}'")
        return load_campaign(Path(folder, "c.toml"))


@cache
def _told() -> Definition:
    """A campaign whose caller makes the runs."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "c.toml").write_text("[options]\nn = [1, 2]")
        return load_campaign(Path(folder, "c.toml"))


def simulate(case: Case, folder: Path) -> Ending:
    replay: Any = _replay(case.table)
    space, metric = replay.space, replay.learned[0]
    truth = {key: row[metric] for key, row in replay.system.values.items()}
    stop = StopSection.model_validate({"error": case.target, "max_configurations": case.limit})
    settings = replay.settings.model_copy(update={"stop": stop})
    definition = replace(replay, system=_told().system, metrics=[metric], settings=settings)
    if case.imported:
        Campaign(definition, folder, case.seed).close()
        _import(folder, case.imported)
    noise = factors(case.machine, f"{Path(case.table).stem}/{case.seed}")
    clock, runs, spent = 0.0, Counter[Any](), defaultdict[str, float](float)
    unit = min(truth.values())  # whatever the table's unit, its fastest run takes a second
    with Campaign(definition, folder, case.seed, start_from=[case.older] if case.older else []) as campaign:
        campaign.see_hosts({"host": HostStatus(HostState.READY, 1)})
        while job := campaign.ask():
            value = truth[key := space.key(job.configuration)] * next(noise)
            campaign.tell(job, value, host="host", started=1.8e9 + clock, seconds=value / unit)
            clock += value / unit
            runs[key] += 1
            spent[job.purpose] += value / unit
    rest = [key for key in truth if key not in runs]
    rest = random.Random(case.seed).sample(rest, min(len(rest), _TEST_ROWS))
    predicted = Model.load(folder).predict([space.configuration(key) for key in rest])
    error = mean_error(np.array([truth[key] for key in rest]), predicted) if rest else 0.0
    status, repeated = campaign.status, sum(count > 1 for count in runs.values())
    counts = status.measured, status.runs, clock, spent["reference"], repeated
    region = Regions(space, [case.region] if case.region else [])
    missed = bool(case.region) and not any(region.holding(space.configuration(key)) for key in runs)
    return Ending(str(status.state), *counts, status.error_bound, status.noise, error, missed)


def search(case: Case, folder: Path) -> Ending:
    """The table's metric counts as `time`. A row that fails does so at once."""
    replay: Any = _replay(case.table)
    values = {key: row[replay.learned[0]] for key, row in replay.system.values.items()}
    space, unit = replay.space, min(values.values())
    stop = StopSection.model_validate({"max_configurations": case.limit, "max_time": case.max_time})
    learn = LearnSection(mode="search")
    settings = replay.settings.model_copy(update={"stop": stop, "learn": learn})
    definition = replace(replay, system=_told().system, metrics=["time"], learned=["time"], settings=settings)
    noise, clock = factors(case.machine, f"{Path(case.table).stem}/{case.seed}"), 0.0
    with Campaign(definition, folder, case.seed) as campaign:
        campaign.see_hosts({"host": HostStatus(HostState.READY, 1)})
        while job := campaign.ask():
            value = values.get(space.key(job.configuration), 0) / unit * next(noise)
            seconds = min(value, job.cutoff or math.inf)
            status = "failed" if not value else "cut-short" if seconds < value else "ok"
            told = value if status == "ok" else None
            campaign.tell(job, told, status, host="host", started=1.8e9 + clock, seconds=seconds)
            campaign.spend(seconds)
            clock += seconds
    ended = campaign.status
    assert ended.best
    loss = values[space.key(ended.best["configuration"])] / unit - 1
    return Ending(str(ended.state), ended.measured, ended.runs, clock, 0, 0, None, ended.noise, loss, False)


def _import(folder: Path, table: str) -> None:
    sys.argv = ["perfcamp", "import", str(folder), table, "--json"]
    try:
        with redirect_stdout(sys.stderr):
            cli.main()
    except SystemExit as ended:
        if ended.code:
            raise


def main() -> None:
    warnings.simplefilter("ignore")
    for line in sys.stdin:
        with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
            case = Case(*json.loads(line))
            print(json.dumps((search if case.is_search else simulate)(case, Path(folder))), flush=True)


if __name__ == "__main__":
    main()
