import resource
import sys
import threading
from pathlib import Path

import pytest

from perfcamp.agents.process import searching
from perfcamp.agents.protocol import SetUp
from tests.agents.jobs import python, run, ship, started, step
from tests.support import eventually, sleepers


def test_time_covers_the_whole_list_and_never_the_build(agent):
    metrics = run(agent, "sleep 0.1", "sleep 0.2", build=step("sleep 2")).metrics
    assert 0.3 <= metrics["time"] < 2
    assert metrics["cpu"] < 0.3


def test_cpu_and_memory_cover_children_and_are_not_the_agents_own(agent):
    child = "import time\ndata = b'x' * (200 << 20)\nwhile time.process_time() < 0.3: pass"
    metrics = run(agent, ["sh", "-c", '"$@"; true', "sh", *python(child)]).metrics
    assert metrics["cpu"] >= 0.29
    assert 200 << 20 < metrics["memory"] < 240 << 20
    assert run(agent, ["true"]).metrics["memory"] < 16 << 20


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        ("echo why >&2; exit 3", "exited with code 3"),
        ("kill -SEGV $$", "killed by signal 11"),
        (["no-such-program"], "could not start no-such-program"),
    ],
)
def test_a_failure_has_a_reason_and_no_metrics_and_ends_the_list(agent, command, reason):
    result = run(agent, command, "echo reached")
    assert (result.status, result.stdout, result.metrics) == ("failed", "", {})
    assert reason in result.reason


def test_a_timeout_ends_children_that_hide_and_ignore_signals(agent):
    hide = python("import os; os.setsid(); os.execvp('sleep', ['sleep', '100'])")
    script = ["sh", "-c", 'trap "" TERM; ("$@" &); echo started; sleep 100', "sh", *hide]
    result = run(agent, "sleep 0.1", script, timeout=1)
    assert (result.status, result.stdout) == ("timeout", "started\n")
    assert not sleepers()


def test_the_timeout_is_for_the_list_as_a_whole(agent):
    assert run(agent, "sleep 0.4", "sleep 0.4", timeout=0.6).status == "timeout"


def test_a_background_process_lasts_through_the_list_and_no_longer(agent):
    assert run(agent, "sleep 100 & echo $! > pid", "kill -0 $(cat pid)").status == "ok"
    assert not sleepers()


@pytest.mark.slow
def test_a_flood_of_output_is_searched_in_bounded_memory(agent):
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    flood = "echo n=1; echo n=2; head -c 1000000000 /dev/zero; head -c 9000 /dev/urandom >&2"
    result = run(agent, flood, patterns={"n": (r"n=(\d+)", "stdout")})
    assert result.matches["n"].group == "2"
    assert max(len(result.stdout), len(result.stderr)) <= 4096
    assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before < 200_000


def test_metrics_come_from_standard_error_and_files(agent):
    patterns = {"a": (r"^a (\S+)$", "stderr"), "b": (r"(\d+)", "out/b")}
    matches = run(agent, "echo 'a 1e-3' >&2; mkdir out; echo 4 5 > out/b", patterns=patterns).matches
    assert (matches["a"].group, matches["b"].group) == ("1e-3", "5")


@pytest.mark.parametrize(
    ("script", "source", "reason"),
    [("true", "stdout", "nothing"), ("true", "log", "no file log")],
)
def test_a_metric_that_is_missing_fails_the_run(agent, script, source, reason):
    result = run(agent, script, patterns={"n": (r"n=(\S+)", source)})
    assert result.status == "failed"
    assert reason in result.reason


def test_a_program_gets_its_variables_files_and_default_signals(agent):
    ship(agent, {"in/a": "one two\n", "empty": None})
    script = 'cat in/a etc/conf; echo "$A ${HOME-unset}"; ls -d empty; cat; yes | head -1'
    result = run(agent, script, env={"A": "b", "HOME": None}, files={"etc/conf": "\0python\0\n"})
    assert (result.stdout, result.stderr) == (f"one two\n{sys.executable}\nb unset\nempty\ny\n", "")


def test_set_up_happens_once_it_has_worked(agent):
    assert agent.set_up(SetUp(step("touch \0data\0/half; false"), 0)).outcome.status == "failed"
    for _ in range(2):
        assert agent.set_up(SetUp(step("echo x >> \0data\0/made"), 0)).outcome.status == "ok"
    assert run(agent, "cat \0data\0/*; ls \0data\0").stdout == "x\nmade\n"


def test_set_up_happens_again_when_a_file_that_it_names_has_changed(agent):
    source, log = Path("source").absolute(), Path("log").absolute()
    for text in ("one", None, "other"):
        if text:
            source.write_text(text)
        agent.set_up(SetUp(step(f"cat {source} >> {log}"), 0))
    assert log.read_text() == "oneother"


def test_a_program_that_kills_its_supervisor_is_lost_and_the_next_one_runs(agent):
    assert run(agent, "kill -9 $PPID; sleep 100").status == "lost"
    assert eventually(lambda: not sleepers())
    assert [run(agent, "true").status for _ in range(2)] == ["ok", "ok"]


def test_closing_ends_a_run():
    agent, results = started(), []
    thread = threading.Thread(target=lambda: results.append(run(agent, "sleep 100")))
    thread.start()
    assert eventually(sleepers)
    agent.close()
    thread.join()
    assert (results[0].status, sleepers()) == ("lost", [])


def test_a_slow_pattern_fails_its_run_and_no_more(agent, monkeypatch):
    monkeypatch.setattr(searching, "MAX_SECONDS", 1)
    zeros, slow = "head -c 900000 /dev/zero", {"n": (r".*took (\d+)", "stdout")}
    assert run(agent, zeros, "echo took 5", patterns=slow).matches["n"].group == "5"
    letters = [f"{zeros} | tr '\\0' x", "echo; echo took 5"]
    assert "lines too long" in run(agent, *letters, patterns=slow).reason
    assert run(agent, *letters, patterns={"n": (r"took (\d+)", "stdout")}).matches["n"].group == "5"


def test_no_command_is_no_timing(agent):
    assert run(agent).status == "failed"
