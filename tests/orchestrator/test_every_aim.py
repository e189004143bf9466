"""What the loop promises, whatever it measures for. A new aim is tested here by being added to `AIMS`."""

import sqlite3
from contextlib import closing

import pytest

from perfcamp import Campaign, InputError
from perfcamp.inventory.campaigns.definition import load_campaign
from perfcamp.inventory.campaigns.function import Function
from perfcamp.inventory.campaigns.versions import Versions
from perfcamp.orchestrator.aims.compare.aim import CompareAim
from perfcamp.orchestrator.aims.compare.scope import Question
from perfcamp.orchestrator.aims.confirm.aim import ConfirmAim
from perfcamp.orchestrator.aims.confirm.confirmation import Contest
from perfcamp.orchestrator.aims.confirm.turns import Turns
from perfcamp.orchestrator.events import JobSent, RunEnded
from perfcamp.orchestrator.loop.loop import Loop
from tests.orchestrator.campaigns import FOLDER

CAMPAIGN = {"options": {"n": range(1, 15)}, "learn": {"learner": "cart"}, "measure": {"repeats": 1}}


def confirmation():
    Campaign(CAMPAIGN, FOLDER).close()
    return Loop(ConfirmAim(load_campaign(CAMPAIGN), Turns(Contest(), [{"n": 1}, {"n": 2}], 4)), FOLDER)


def comparison():
    version = load_campaign(CAMPAIGN, function=Function(lambda n: n))
    return Loop(CompareAim(Versions.of(version, version, ("old", "new")), Question()), FOLDER)


AIMS = {
    "model": (lambda: Campaign(CAMPAIGN, FOLDER), "exhausted"),
    "search": (
        lambda: Campaign({**CAMPAIGN, "learn": {"mode": "search", "learner": "cart"}}, FOLDER),
        "found",
    ),
    "confirm": (confirmation, "found"),
    "compare": (comparison, "clean"),
}
pytestmark = pytest.mark.parametrize(("opened", "success"), AIMS.values(), ids=AIMS)


def stored_runs():
    with closing(sqlite3.connect(FOLDER / "store.sqlite")) as database:
        return dict(database.execute("SELECT id, status FROM runs"))


def measure(loop, most=1000, status="ok"):
    jobs = []
    while len(jobs) < most and (job := loop.ask()):
        jobs.append(job)
        loop.tell(job, job.configuration["n"] if status == "ok" else None, status)
    return jobs


def test_it_ends_and_then_asks_for_nothing(opened, success):
    with opened() as loop:
        jobs = measure(loop)
        assert (loop.status.state, loop.is_running, loop.ask()) == (success, False, None)
    assert stored_runs() == {job.id: "ok" for job in jobs}


def test_a_job_is_stored_before_it_is_sent_and_a_result_before_it_is_announced(opened, success):
    seen = []
    with opened() as loop:
        loop.listen(lambda event: seen.append((type(event), stored_runs())))
        (job,) = measure(loop, 1)
    assert [runs for kind, runs in seen if kind in (JobSent, RunEnded)] == [{job.id: None}, {job.id: "ok"}]


def test_an_interruption_loses_no_result(opened, success):
    with opened() as loop:
        first = measure(loop, 4)
        assert loop.ask()
    with opened() as loop:
        later = measure(loop)
        assert loop.status.state == success
    assert [number for number, status in stored_runs().items() if status] == [job.id for job in first + later]


def test_a_job_that_is_withdrawn_or_lost_is_asked_again(opened, success):
    with opened() as loop:
        loop.withdraw(first := loop.ask())
        assert stored_runs() == {}
        loop.tell(second := loop.ask(), status="lost")
        assert first.configuration == second.configuration == measure(loop)[0].configuration
        assert loop.status.state == success


def test_it_gives_up_if_nothing_works(opened, success):
    with opened() as loop:
        assert (len(measure(loop, status="failed")) < 50, loop.is_running) == (True, False)


def test_a_job_is_told_once_and_the_folder_has_one_writer(opened, success):
    with opened() as loop:
        (job,) = measure(loop, 1)
        with pytest.raises(InputError, match="has been told already"):
            loop.tell(job, 1)
        with pytest.raises(InputError, match="already running"):
            opened()
