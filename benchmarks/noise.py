"""How campaigns end when no option matters and the measurements' noise is above the target."""

import random
import statistics
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.common import print_table
from perfcamp.orchestrator.campaign import Campaign
from perfcamp.orchestrator.status import Status

CAMPAIGNS, TARGET, LIMIT = 100, 0.1, 120
STATES = ("met", "noisy", "budget")
MEDIAN_OF_THREE = 0.535  # its mean absolute error, in deviations of a normal value

FILE = f"""
[options]
a = [false, true]
b = ["x", "y", "z"]
n = {{ min = 1, max = 1000 }}
[measure]
repeats = 3
[stop]
error = {TARGET}
max_configurations = {LIMIT}
"""


def trial(times: float, seed: int) -> Status:
    """The noise is the mean relative error of a perfect model, and `times` the target."""
    rng = random.Random(seed)
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        Path(folder, "c.toml").write_text(FILE)
        with Campaign(Path(folder, "c.toml"), Path(folder, "results"), seed) as campaign:
            while job := campaign.ask():
                campaign.tell(job, rng.lognormvariate(0, times * TARGET / MEDIAN_OF_THREE))
    return campaign.status


def row(times: float) -> list[object]:
    with ProcessPoolExecutor() as pool:
        ends = list(pool.map(trial, [times] * CAMPAIGNS, range(CAMPAIGNS)))
    states = Counter(str(one.state) for one in ends)
    return [
        times,
        *(states[state] for state in STATES),
        f"{statistics.fmean(one.measured for one in ends):.0f}",
    ]


if __name__ == "__main__":
    print_table(
        ["Noise over target", *(f"`{state}`" for state in STATES), "Mean measured"], map(row, (2, 1.2))
    )
