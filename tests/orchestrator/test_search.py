from collections import Counter

import pytest

from tests.orchestrator.campaigns import FOLDER, cost, finish, start, stored
from tests.support import answer, perfcamp, table, write

SEARCH = "mode = 'search'"


def valley(configuration):
    return cost(configuration) * (1 + ((configuration["n"] - 61_803) / 30_000) ** 2)


@pytest.mark.slow
def test_it_finds_the_best_of_a_large_space_and_confirms_it_in_turns():
    status, _ = finish(start("max_configurations = 35", n="{ min = 1, max = 100000 }", learn=SEARCH), valley)
    assert (status.state, status.measured, status.best["confirmed"]) == ("found", 35, True)
    assert status.best["value"] == valley(status.best["configuration"]) < 10.1
    confirming = [run.configuration for run in stored("runs") if run.purpose == "confirm"]
    assert confirming == 5 * confirming[:3]
    assert len(set(confirming)) == 3
    assert "in 5 new runs" in perfcamp("status", FOLDER).stdout


@pytest.mark.parametrize("later", [1000, None])
def test_a_winner_by_luck_loses_on_being_measured_again(later):
    seen = Counter()

    def lucky(configuration):
        seen[str(configuration)] += 1
        if str(configuration) == next(iter(seen)):
            return 1 if seen[str(configuration)] == 1 else later
        return cost(configuration)

    status, asked = finish(start("max_configurations = 14", learn=SEARCH), lucky)
    assert (status.state, status.best["value"]) == ("found", 10)
    assert status.best["configuration"] != asked[0]


def test_confirming_survives_a_resume():
    with start("max_configurations = 12", learn=SEARCH) as campaign:
        for _ in range(12 + 4):
            campaign.tell(job := campaign.ask(), cost(job.configuration))
    status, asked = finish(start("max_configurations = 12", learn=SEARCH))
    assert (status.state, len(asked)) == ("found", 11)


def test_it_keeps_time_to_confirm():
    with start("max_time = 200", learn=SEARCH, measure="repeats = 10") as campaign:
        while job := campaign.ask():
            campaign.tell(job, cost(job.configuration))
            campaign.spend(1 if job.purpose == "measure" else 0.5)
    assert campaign.status.state == "found"


def test_a_real_program_is_maximized():
    text = "[options]\nn = {min = 1, max = 40}\n[system]\nrun = 'echo rate {n}'\n[measure]\nrepeats = 1\n"
    text += "[metrics.rate]\npattern = 'rate (\\d+)'\ngoal = 'max'\n[stop]\nmax_configurations = 16\n"
    status = answer("run", write("c.toml", f"{text}[learn]\nmetric = 'rate'\n{SEARCH}"))
    assert (status["state"], status["best"]["configuration"]) == ("found", {"n": 40})
    purposes = Counter(row["purpose"] for row in table("export", FOLDER, "--runs"))
    assert (purposes["measure"], purposes["confirm"], purposes["reference"] < 10) == (16, 15, True)
