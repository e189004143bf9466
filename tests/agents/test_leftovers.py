"""Work that outlives the timed command is waited for, or fails the run. An idle daemon is no work."""

import shlex
import time
from pathlib import Path

import pytest

from perfcamp.agents.process import leftovers
from tests.agents.jobs import python, run, step

SPIN = "import time\nwhile time.process_time() < {}: pass"


def in_background(code):
    return f"setsid {shlex.join(python(code))} > /dev/null 2>&1 &"


@pytest.mark.usefixtures("_either_way")
@pytest.mark.parametrize(
    "script", ["sleep 0.5 &", "setsid sleep 0.5 > /dev/null &", in_background(SPIN.format(0.5))]
)
def test_work_in_the_background_is_part_of_the_time(agent, script):
    outcome = run(agent, script)
    assert (outcome.status, outcome.metrics["time"] >= 0.5) == ("ok", True)


def test_a_process_that_waits_for_a_time_is_not_idle(agent, monkeypatch):
    monkeypatch.setattr(leftovers, "_IDLE_SECONDS", 0.3)
    outcome = run(agent, in_background("import threading; threading.Event().wait(1)"))
    assert (outcome.status, outcome.metrics["time"] >= 1) == ("ok", True)


def test_what_the_background_prints_and_builds_is_kept(agent):
    outcome = run(agent, "(sleep 0.2; cat product) &", build=step("(sleep 0.2; echo made > product) &"))
    assert outcome.stdout == "made\n"


def test_work_that_fails_or_outlasts_the_wait_or_the_timeout_is_no_timing(agent, monkeypatch):
    assert run(agent, "(sleep 0.2; exit 3) &").reason == "left a process running that then exited with code 3"
    assert run(agent, "sleep 50 &", timeout=5).status == "timeout"
    monkeypatch.setattr(leftovers, "_LEAST_PATIENCE", 0.3)
    outcome = run(agent, "yes > /dev/null &")
    assert (outcome.status, "the work that it left to yes" in outcome.reason) == ("failed", True)


@pytest.mark.parametrize(
    "script",
    [
        "sleep 1000 &",
        "setsid sleep 1000 &",
        "mkfifo pipe; cat pipe &",
        "while :; do sleep 0.4; done > /dev/null &",
    ],
)
def test_the_wait_for_an_idle_daemon_is_no_part_of_the_time(agent, monkeypatch, script):
    for name in ("_IDLE_SECONDS", "_KNOWN_IDLE_SECONDS"):
        monkeypatch.setattr(leftovers, name, 0.6)
    started = time.monotonic()
    outcome = run(agent, script)
    assert (outcome.status, outcome.reason) == ("ok", "")
    assert outcome.metrics["time"] < time.monotonic() - started - 0.5


def test_a_daemon_does_not_hide_the_work_beside_it(agent):
    done = Path("done").absolute()
    outcome = run(agent, f"sleep 1000 & (sleep 0.5; touch {done}) &")
    assert (outcome.status, outcome.metrics["time"] >= 0.5, done.exists()) == ("ok", True, True)
