"""The systems that benchmarks replay: the fifteen public ones, and generated ones with a rare slow region."""

import itertools
import random
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import public_table
from perfcamp.inventory.campaigns.definition import Definition, load_campaign
from perfcamp.inventory.campaigns.schema import LearnSection, StopSection
from perfcamp.inventory.tables.measurements import Measurements
from perfcamp.learners.errors import Floats, mean_error
from perfcamp.learners.frames import to_frame
from perfcamp.orchestrator.campaign import Campaign
from perfcamp.orchestrator.model import Model
from perfcamp.orchestrator.status import Status

PUBLIC = (
    *("ajstats", "apache", "bdb-c", "bdb-j", "clasp", "dune", "hipacc", "hipacc-numeric", "hsmgp", "llvm"),
    *("lrzip", "lrzip-numeric", "sqlite", "vp8", "x264"),
)

# Where it is slow, by what factor, and the noise of all rows.
Rare = tuple[Callable[[pd.DataFrame], "pd.Series[bool]"], float, float]
GENERATED: dict[str, Rare] = {
    "1/8 is 200 times slower": (lambda x: x.a + x.b + x.c == 3, 200, 0.02),
    "1/16 is 200 times slower": (lambda x: x.a + x.b + x.c + x.d == 4, 200, 0.01),
    "1/16 is 200 times slower, 5% noise": (lambda x: x.a + x.b + x.c + x.d == 4, 200, 0.05),
    "1/32 is 200 times slower, 3% noise": (lambda x: x.a + x.b + x.c + x.d + x.e == 5, 200, 0.03),
    "1/16, at one middle value, is 50 times slower": (lambda x: (x.n == 4) & (x.a == 1), 50, 0.02),
    "1/16 is 4 times slower": (lambda x: x.a + x.b + x.c + x.d == 4, 4, 0.02),
    "1/16, scattered, is 200 times slower": (
        lambda x: pd.Series(np.random.default_rng(0).random(len(x)) < 1 / 16),
        200,
        0.01,
    ),
}

_TEST_ROWS = 5000


@cache
def definition(system: str) -> Definition:
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder, "table.csv")
        if system in GENERATED:
            generate(*GENERATED[system]).to_csv(table, index=False)
        else:
            table = public_table(system)
        Path(folder, "c.toml").write_text(f"[system]\nreplay = '{table}'")
        return load_campaign(Path(folder, "c.toml"))


def table(system: str) -> Measurements:
    found = definition(system).system
    assert isinstance(found, Measurements)
    return found


@cache
def population(system: str) -> tuple[pd.DataFrame, Floats]:
    found = table(system)
    return to_frame(found.space, list(found.values)), np.array(
        [one[found.metrics[0]] for one in found.values.values()]
    )


@contextmanager
def replayed(system: str, seed: int, learn: LearnSection, stop: StopSection) -> Iterator[Campaign]:
    """A campaign that has ended."""
    base, rows = definition(system), table(system)
    settings = base.settings.model_copy(update={"learn": learn, "stop": stop})
    with (
        tempfile.TemporaryDirectory(dir="/dev/shm") as folder,
        Campaign(replace(base, settings=settings, strategy=learn.sampling), folder, seed) as campaign,
    ):
        while job := campaign.ask():
            campaign.tell(job, rows.values[rows.space.key(job.configuration)])
        yield campaign


def outcome(system: str, seed: int, learn: LearnSection, stop: StopSection) -> tuple[Status, float]:
    """With the saved model's true error, on up to 5,000 of the configurations that it never ran."""
    rows = table(system)
    with replayed(system, seed, learn, stop) as campaign:
        model = Model.load(campaign.directory)
    rest = [key for key in rows.values if key not in model.measured]
    rest = random.Random(seed).sample(rest, min(len(rest), _TEST_ROWS))
    if not rest:
        return campaign.status, 0.0
    predicted = model.predict([rows.space.configuration(key) for key in rest])
    return campaign.status, mean_error(
        np.array([rows.values[key][rows.metrics[0]] for key in rest]), predicted
    )


def generate(slow: Callable[[pd.DataFrame], "pd.Series[bool]"], factor: float, noise: float) -> pd.DataFrame:
    """Ten switches and a number, each of which changes the time by some percent."""
    rng, switches = np.random.default_rng(1), list("abcdefghij")
    frame = pd.DataFrame(itertools.product(*[(0, 1)] * len(switches), range(1, 9)), columns=[*switches, "n"])
    times = 10 * np.exp(frame[switches] @ rng.normal(0, 0.15, len(switches))) * (1 + 0.05 * frame.n)
    return frame.assign(time=times * np.where(slow(frame), factor, 1) * rng.lognormal(0, noise, len(frame)))
