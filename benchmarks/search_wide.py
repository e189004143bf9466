"""Searches among hundreds of switches of which eight matter, and the memory of answers on a thousand."""

import math
import random
import statistics
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product
from pathlib import Path

from benchmarks.common import measured, print_table
from perfcamp.inventory.spaces.options import Configuration
from perfcamp.orchestrator.campaign import Campaign
from perfcamp.orchestrator.status import Status

SEEDS = range(1000, 1010)
SWITCHES, RELEVANT, MEASUREMENTS, NEAR = 200, 8, 150, 0.02
NOISES = (0, 0.02)


class System:
    """Each switch that matters changes the time by 3 to 40%, up or down. Three pairs of them interact."""

    def __init__(self, switches: int, seed: int) -> None:
        rng = random.Random(seed)
        self.names = [f"s{number}" for number in range(switches)]
        self.relevant = rng.sample(self.names, RELEVANT)
        terms = [*([name] for name in self.relevant), *(rng.sample(self.relevant, 2) for _ in range(3))]
        self._terms = [(names, rng.choice([-1, 1]) * 0.03 * 11 ** rng.random()) for names in terms]
        settings = product([False, True], repeat=RELEVANT)
        self.optimum = min(self.time(dict(zip(self.relevant, one, strict=True))) for one in settings)

    def time(self, configuration: Configuration) -> float:
        return math.exp(sum(size for names, size in self._terms if all(map(configuration.get, names))))


def run(system: System, folder: Path, mode: str, noise: float, seed: int) -> Status:
    options, rng = "".join(f"{name} = [false, true]\n" for name in system.names), random.Random(seed)
    (path := folder / "c.toml").write_text(
        f"[options]\n{options}[learn]\nmode = '{mode}'\n[stop]\nmax_configurations = {MEASUREMENTS}"
    )
    with Campaign(path, folder / "results", seed) as campaign:
        while job := campaign.ask():
            campaign.tell(job, system.time(job.configuration) * rng.lognormvariate(0, noise))
    return campaign.status


def trial(noise: float, seed: int) -> tuple[float, int, int]:
    """The winner's loss, its changes that do not matter, and the runs."""
    system = System(SWITCHES, seed)
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        status = run(system, Path(folder), "search", noise, seed)
    assert status.best
    idle = len(set(status.best["changes"]) - set(system.relevant))
    return system.time(status.best["configuration"]) / system.optimum - 1, idle, status.runs


def searches(noise: float) -> list[object]:
    with ProcessPoolExecutor() as pool:
        losses, idle, runs = zip(*pool.map(partial(trial, noise), SEEDS), strict=True)
    near = f"{sum(one <= NEAR for one in losses)} of {len(losses)}"
    return [
        f"{noise:.0%}",
        near,
        f"{max(losses):.1%}",
        f"{statistics.median(idle):g}",
        max(idle),
        round(statistics.fmean(runs)),
    ]


def memory(mode: str) -> list[object]:
    with tempfile.TemporaryDirectory() as folder:
        run(System(1000, SEEDS[0]), Path(folder), mode, 0.02, SEEDS[0])
        commands: list[list[object]] = [["best"], ["explain"], ["report", "-o", Path(folder, "report.html")]]
        figures = [measured(name, Path(folder, "results"), *flags) for name, *flags in commands]
    return [mode, *(f"{megabytes:.0f} MB, {seconds:.0f} s" for seconds, megabytes in figures)]


if __name__ == "__main__":
    header = ["Noise", f"Within {NEAR:.0%}", "Largest loss", "Idle changes: median", "Most", "Runs"]
    print_table(header, map(searches, NOISES))
    print_table(["Mode", "`best`", "`explain`", "`report`"], map(memory, ["search", "model"]))
