"""Campaigns in which the test itself measures."""

import random
from pathlib import Path

from perfcamp.orchestrator.campaign import Campaign
from perfcamp.orchestrator.store.reader import StoreReader
from tests.support import write

FOLDER = Path("c.perfcamp")


def start(
    stop="", measure="repeats = 1", n="{ min = 1, max = 50 }", learn="", rule="a => n > 1", **arguments
):
    options = f"constraints = ['{rule}']\n[options]\nn = {n}\na = [false, true]\nc = ['x', 'y']\n"
    text = f"{options}[measure]\n{measure}\n[learn]\n{learn}\n[stop]\n{stop}"
    return Campaign(write("c.toml", text), **arguments)


def cost(configuration):
    return 10 + 20 * configuration["a"] + 40 * (configuration["c"] == "y")


def noisy(configuration):
    return random.Random(str(configuration)).uniform(1, 9)


def finish(campaign, measure=cost):
    asked = []
    with campaign:
        while job := campaign.ask():
            asked.append(job.configuration)
            value = measure(job.configuration)
            campaign.tell(job, value, "failed" if value is None else "ok")
    return campaign.status, asked


def stored(what, folder=FOLDER):
    with StoreReader(Path(folder)) as store:
        return list(getattr(store, what)())
