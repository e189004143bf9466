"""Nothing of the agent's shows in a run, and nothing that a run does harms the agent."""

import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from perfcamp.agents import run as running
from perfcamp.agents.process import output, recording, supervisor
from perfcamp.agents.protocol import RunSpec
from perfcamp.agents.workspace import work_folder
from tests.agents.jobs import python, run, started, step
from tests.support import eventually, sleepers

DEEP = python("import os\nfor _ in range(3000): os.mkdir('d'); os.chdir('d')")


def test_a_run_has_no_variable_of_the_agents():
    with closing(started(env={"PATH": os.defpath, "MINE": "1"})) as agent:
        printed = run(agent, ["env"]).stdout
    assert {line.partition("=")[0] for line in printed.splitlines()} == {"PATH", "MINE", "PWD"}


def test_output_is_searched_only_after_the_run_has_ended(agent, monkeypatch):
    ended, searches, search = Path("ended").absolute(), [], output.last_match
    monkeypatch.setattr(
        output, "last_match", lambda *given: searches.append(ended.exists()) or search(*given)
    )
    result = run(agent, "seq 1 3000000", ["touch", str(ended)], patterns={"n": (r"^(\d+)$", "stdout")})
    assert (int(result.matches["n"].group), len(searches) > 1, all(searches)) == (3_000_000, True, True)


def test_a_run_that_had_to_wait_for_room_is_made_again_once_or_else_says_so(agent, monkeypatch):
    monkeypatch.setattr(running, "_HARMLESS_SHARE", 0)
    monkeypatch.setattr(running, "_HARMLESS_SECONDS", 0)
    log, patterns = Path("log").absolute(), {"n": (r"n=(\d)", "stdout")}
    script = f"echo >> {log}; echo n=4; head -c $SIZE /dev/zero"
    results = [run(agent, script, patterns=patterns, env={"SIZE": "5000000"}) for _ in range(2)]
    assert ([(int(one.matches["n"].group), one.reason) for one in results], len(log.read_text())) == (
        [(4, "")] * 2,
        3,
    )
    monkeypatch.setattr(recording, "MOST_BYTES", 10**7)
    assert "has slowed the program" in run(agent, script, patterns=patterns, env={"SIZE": "20000000"}).reason


def test_output_that_would_fill_the_disk_fails_its_run_and_no_more(agent, monkeypatch):
    monkeypatch.setattr(recording, "_SHARE_OF_DISK", 0)
    monkeypatch.setattr(recording, "MOST_BYTES", 1)
    patterns = {"n": (r"n=(\d)", "stdout")}
    assert "over half of the free space" in run(agent, "head -c 9000000 /dev/zero", patterns=patterns).reason
    assert run(agent, "echo n=1", patterns=patterns).worked


@pytest.mark.parametrize("whole_job", [True, False])
def test_a_run_that_was_suspended_is_lost_and_the_next_one_counts(agent, whole_job):
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(run, agent, ["sleep", "100"], timeout=60)
        (sleeper,) = eventually(sleepers)
        watcher = sleeper.parent()
        stopped = watcher if whole_job else sleeper
        stopped.suspend()
        assert eventually(lambda: stopped.status() == "stopped")
        threading.Event().wait(0.2)
        stopped.resume()
        sleeper.send_signal(signal.SIGTERM)
    assert (future.result().status, "suspended" in future.result().reason) == ("lost", True)
    assert run(agent, "true").worked


def test_the_supervisor_notices_that_the_machine_has_slept(monkeypatch):
    def was_paused(nap):
        clock = iter([5.0, 5.0 + nap])
        monkeypatch.setattr(supervisor, "slept", lambda: next(clock))
        monkeypatch.setattr(
            supervisor.ProcessTree, "reap", lambda tree: dict([os.waitpid(tree.groups[-1], 0)])
        )
        reader, writer = os.pipe()
        os.set_blocking(reader, False)
        monkeypatch.setattr(supervisor.select, "select", lambda *_: ([], [], []))
        tree = supervisor.ProcessTree(writer, reader)
        assert tree.run(["true"], {}, "", [], None) == 0
        os.close(reader)
        os.close(writer)
        return tree.was_paused

    assert supervisor.slept() == pytest.approx(supervisor.slept(), abs=0.05)
    assert (was_paused(0), was_paused(30)) == (False, True)


def test_a_failure_keeps_the_output_of_its_service(agent):
    service = step("echo served; echo complained >&2; touch up; sleep 100")
    result = agent.run(
        RunSpec(step("echo own; false"), service=service, ready=step("test -e up", timeout=60))
    )
    assert (result.stdout.split()[0], result.stdout.split()[-1]) == ("own", "served")
    assert "complained" in result.stderr


@pytest.mark.parametrize(
    "leaving",
    [
        DEEP,
        "mkdir -p a/b; touch a/b/c; chmod 0 a/b a .",
        "mkfifo pipe",
        'cd ..; rmdir "$OLDPWD"; ln -s {kept} "$OLDPWD"',
    ],
    ids=["deep", "locked", "pipe", "link"],
)
def test_whatever_a_run_leaves_is_removed_and_nothing_else(agent, leaving):
    (kept := Path("kept").absolute()).mkdir(0o550)
    assert run(agent, leaving if leaving is DEEP else leaving.format(kept=kept)).worked
    assert not list(Path().glob("perfcamp-*/run-*"))
    assert kept.stat().st_mode & 0o777 == 0o550


def test_a_build_that_is_too_deep_to_copy_fails_and_can_be_cleaned(agent):
    result = run(agent, "true", build=step(DEEP))
    assert (result.status, "nested more than" in result.reason) == ("build-failed", True)
    assert run(agent, "true", build=step("touch built")).worked
    Path("work/data").mkdir(parents=True)
    assert run(
        agent, [*DEEP[:-1], f"import os; os.chdir({os.path.abspath('work/data')!r})\n{DEEP[-1]}"]
    ).worked
    assert work_folder.clean("work") == ("work", 0)
    assert not Path("work").exists()
