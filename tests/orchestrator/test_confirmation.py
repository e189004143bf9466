"""`best --confirm` as ask and tell, with hosts that the test plays."""

from pathlib import Path

import pytest

from perfcamp.inventory.campaigns.definition import load_campaign
from perfcamp.orchestrator.aims.confirm.aim import ConfirmAim
from perfcamp.orchestrator.aims.confirm.confirmation import Contest
from perfcamp.orchestrator.aims.confirm.turns import Turns
from perfcamp.orchestrator.errors import HostError
from perfcamp.orchestrator.loop.loop import Loop
from perfcamp.orchestrator.records import HostState, HostStatus
from tests.orchestrator.campaigns import FOLDER, cost, finish, start, stored
from tests.support import answer, table

BUDGET, PLAIN = "rule = 'budget'\nmax_configurations = {}", "learner = 'cart'\nsampling = 'random'"
ENTRANTS = [{"n": 5, "a": a, "c": "x"} for a in (True, False)]


def confirmation(entrants=ENTRANTS, warmups=0):
    made = Loop(ConfirmAim(load_campaign("c.toml"), Turns(Contest(), entrants, 2), warmups), FOLDER)
    made.see_hosts(dict.fromkeys("ab", HostStatus(HostState.READY, 4)))
    return made


def test_runs_are_made_singly_on_one_host_after_their_warm_ups_and_a_lost_one_again():
    finish(start(BUDGET.format(2), learn=PLAIN))
    jobs = []
    with confirmation(warmups=1) as confirming:
        while job := confirming.ask():
            assert confirming.ask() is None
            jobs.append(job)
            confirming.tell(job, *([None, "lost"] if len(jobs) == 2 else [cost(job.configuration)]), host="b")
    assert (
        [job.purpose for job in jobs]
        == ["warmup", "confirm"] * 5
        == [run.purpose for run in stored("confirmation_runs")]
    )
    assert [job.host for job in jobs] == [None, *"b" * 9]
    assert [one.runs for one in confirming.aim.ranking.entrants] == [[10, 10], [30, 30]]


def test_a_failure_gets_no_second_opinion_and_a_host_that_leaves_ends_it():
    finish(start(BUDGET.format(2), learn=PLAIN))
    with confirmation() as confirming:
        confirming.tell(first := confirming.ask(), status="failed", host="a")
        second = confirming.ask()
        assert second.configuration != first.configuration
        with pytest.raises(HostError, match="a was lost"):
            confirming.withdraw(second)
    assert [run.result.status for run in stored("confirmation_runs")] == ["failed"]


def test_it_does_not_wait_for_its_only_host_to_come_back():
    finish(start(BUDGET.format(2), learn=PLAIN))
    with confirmation() as confirming:
        confirming.tell(confirming.ask(), status="lost", host="a")
        with pytest.raises(HostError, match="a was lost"):
            confirming.see_hosts({"a": HostStatus(HostState.DOWN)})


@pytest.mark.parametrize(
    ("warm_up", "timed", "failures"), [("timeout", "ok", ["", ""]), ("ok", "lost", ["failed", "failed"])]
)
def test_only_the_timed_run_decides_whether_an_entrant_fails(warm_up, timed, failures):
    finish(start(BUDGET.format(2), learn=PLAIN))
    with confirmation(warmups=1) as confirming:
        for _ in range(50):
            if job := confirming.ask():
                status = warm_up if job.purpose == "warmup" else timed
                confirming.tell(job, 1.0 if status == "ok" else None, status, host="a")
    assert [one.failure for one in confirming.aim.ranking.entrants] == failures


def test_it_leaves_the_campaign_as_it_was_even_if_that_then_draws_the_same_configurations():
    def resumed(limit, **where):
        return finish(start(BUDGET.format(limit), "repeats = 3", learn=PLAIN, **where))[1]

    resumed(6, directory="straight")
    later = resumed(20, directory="straight")
    resumed(6)
    before = answer("status", FOLDER), table("export", FOLDER)
    with confirmation(later[:1]) as confirming:
        while job := confirming.ask():
            confirming.tell(job, 999)
    assert (answer("status", FOLDER), table("export", FOLDER)) == before
    assert resumed(20) == later
    assert table("export", FOLDER) == table("export", "straight")


def confirm_again(times, contest=None):
    """`best --confirm` on the configurations of `times`, which take these times now."""
    plan = Turns(contest or Contest(), [dict(key) for key in times], 3)
    with Loop(ConfirmAim(load_campaign("c.toml"), plan), FOLDER) as confirming:
        while job := confirming.ask():
            confirming.tell(job, times[tuple(sorted(job.configuration.items()))])


def winners():
    named = answer("best", FOLDER)["configurations"][0]
    assert named["metrics"]["time"]["source"] == "confirmed"
    return answer("status", FOLDER)["best"]["configuration"], named["configuration"]


def test_status_best_and_the_report_name_the_winner_of_the_latest_confirmation():
    def search():
        return finish(start("max_configurations = 12", learn="mode = 'search'"))[0]

    first, other = search().best["configuration"], {"n": 19, "a": False, "c": "y"}
    assert winners() == (first, first)
    times = {tuple(sorted(first.items())): 9, tuple(sorted(other.items())): 2}
    confirm_again(times, Contest(goal="max"))  # another question leaves the search's answer alone
    assert winners() == (first, first)
    text = Path("c.toml").read_text()
    Path("c.toml").write_text(text + "\n[metrics.time]\ngoal = 'max'")
    confirm_again({tuple(sorted(other.items())): 99}, Contest(goal="max"))
    Path("c.toml").write_text(text)
    assert winners() == (first, first)

    confirm_again(times)
    assert winners() == (other, other)
    assert answer("status", FOLDER)["best"]["value"] == 2
    assert "Confirmed by measuring" in Path(answer("report", FOLDER)["report"]).read_text()
    assert search().best["configuration"] == other  # running it again measures nothing
    assert winners() == (other, other)

    later = finish(start("max_configurations = 14", learn="mode = 'search'"))[0].best["configuration"]
    assert winners() == (later, later) != (other, other)
