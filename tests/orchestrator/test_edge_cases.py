"""Answers and messages for unusual values and names."""

from pathlib import Path

import pytest

from perfcamp.inventory.errors import InputError
from perfcamp.orchestrator.analysis.predict import doubts
from perfcamp.orchestrator.analysis.results import Results
from perfcamp.orchestrator.campaign import Campaign
from perfcamp.orchestrator.store.lock import take_lock
from perfcamp.orchestrator.wording import try_line
from tests.support import answer, perfcamp, write


def measure(options):
    settings = {"options": options, "stop": {"rule": "budget", "max_configurations": 12}}
    with Campaign(settings, "results") as campaign:
        while job := campaign.ask():
            campaign.tell(job, 1 + sum(job.configuration.values()))


def test_numbers_outside_the_measured_range_are_listed_in_numeric_order():
    measure({"n": [1, 2, 3]})
    (warning,) = doubts(Results.load(Path("results")), "time", [{"n": 100}, {"n": 20}, {"n": 9}])
    assert warning.startswith("n = 9, 20, 100 lies outside")


def test_best_takes_any_value_of_a_continuous_option():
    measure({"x": {"min": 0, "max": 1, "continuous": True}, "n": [1, 2, 3]})
    found = answer("best", "results", "--where", "x == 0.123456789")["configurations"]
    assert [one["configuration"] for one in found] == [{"x": 0.123456789, "n": n} for n in (1, 2, 3)]


def test_the_command_suggested_for_a_locked_folder_is_quoted():
    with take_lock(Path("my results")), pytest.raises(InputError, match="`perfcamp status 'my results'`"):
        take_lock(Path("my results"))


def test_a_pipe_whose_input_is_not_shipped_fails():
    write("input.txt", "")
    text = "[options]\nn = [1, 2]\n[system]\nshell = true\nrun = 'head -n {n} input.txt | wc -c'\n"
    assert "cannot open 'input.txt'" in perfcamp("run", write("c.toml", text), code=1).stderr
    perfcamp("run", write("c.toml", text + "files = ['input.txt']"))


def test_the_line_that_repeats_a_failure_names_the_host_that_had_it():
    assert try_line("c", {"n": 1}, "b", ["--hosts=a,b", "--ssh-config=f"]) == (
        "perfcamp try --hosts=b --ssh-config=f c n=1"
    )
    assert try_line("c", {"n": 1}, "b", ["--hosts=h.toml"]) == "perfcamp try --hosts=h.toml c n=1"
