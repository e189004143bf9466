"""A long campaign holds only its latest configurations. Here the limits are tiny."""

import math
import random
from collections import Counter

import pytest

from perfcamp.orchestrator.loop import archiving
from perfcamp.orchestrator.records import HostState, HostStatus
from tests.orchestrator.campaigns import FOLDER, cost, start
from tests.support import answer, table

HOSTS = {name: HostStatus(HostState.READY, 1) for name in ("quick", "slow")}


@pytest.fixture(autouse=True)
def _tiny_limits(monkeypatch):
    for name, value in {"EVERY": 10, "MOST_CONFIGURATIONS": 30, "MOST_RUNS": 40}.items():
        monkeypatch.setattr(archiving, name, value)


def measure(campaign, runs, rng, speeds):
    """Returns the most configurations that were held with a value."""
    campaign.see_hosts(HOSTS)
    held = 0
    while (runs := runs - 1) >= 0 and (job := campaign.ask()):
        host, when = job.host or rng.choice(list(HOSTS)), campaign.status.runs
        details = {"host": host, "started": float(when), "seconds": 1.0}
        if job.configuration["n"] % 10:
            campaign.tell(job, cost(job.configuration) * speeds[host], **details)
        else:
            campaign.tell(job, status="failed", **details)
        held = max(held, len(campaign.aim.ledger.history.values))
    return held


@pytest.mark.parametrize("sampling", ["random", "all"])
def test_nothing_is_drawn_twice_or_miscounted_across_resumes(sampling):
    rng, speeds = random.Random(0), {"quick": 1, "slow": 2}
    settings = {"stop": "rule = 'budget'\nmax_time = '1d'", "measure": "repeats = 3"}
    settings["learn"] = f"sampling = '{sampling}'\nlearner = 'cart'"
    for runs in (173, 211, 97, math.inf):
        with start(**settings) as campaign:
            assert measure(campaign, runs, rng, speeds) < 60
    status, rows, every = answer("status", FOLDER), table("export", FOLDER), table("export", FOLDER, "--runs")
    assert (status["state"], status["measured"], status["failed"], len(rows)) == ("exhausted", 178, 20, 198)
    assert status["runs"] == len(every)
    assert {name: one["runs"] for name, one in status["hosts"].items()} == Counter(
        row["host"] for row in every
    )
    assert any("rests on the latest" in note for note in status["notes"])
    # All are on one scale, though most were let go before the end.
    ratios = [float(row["time"]) / cost({**row, "a": row["a"] == "1"}) for row in rows if row["time"]]
    assert max(ratios) == pytest.approx(min(ratios), rel=0.01)
    assert len(answer("best", FOLDER, "-n", 200)["configurations"]) == 178


def test_an_audit_goes_on_with_what_is_held():
    with start(
        "error = '1%'", measure="", n="{ min = 1, max = 5000 }", learn="sampling = 'random'"
    ) as campaign:
        rng = random.Random(0)
        while campaign.status.measured < 120 and (job := campaign.ask()):
            campaign.tell(job, cost(job.configuration) * math.exp(rng.gauss(0, 0.1)))
    status = campaign.status
    assert 0 < status.audited < 60
    assert status.error < status.error_bound
