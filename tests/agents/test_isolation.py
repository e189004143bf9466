import os
import subprocess
import sys
from contextlib import closing

import pytest

from perfcamp.agents.process import cgroups, cores, memory
from tests.agents.jobs import python, run, started
from tests.support import ROOT, eventually, marked_processes, named, sleepers

HOLD = "import time; data = b'x' * (100 << 20); time.sleep({})"
THREE = 'for i in 1 2 3; do "$@" & done; wait'


@pytest.mark.usefixtures("_either_way")
def test_memory_is_the_sum_over_the_tree_and_shared_pages_count_once():
    forks = "import os, time; data = b'x' * (100 << 20); os.fork(); os.fork(); time.sleep(2)"
    with closing(started()) as agent:
        together = run(agent, ["sh", "-c", THREE, "sh", *python(HOLD.format(4))]).metrics["memory"]
        shared = run(agent, python(forks)).metrics["memory"]
    assert (together >> 20, shared >> 20) == (pytest.approx(315, abs=20), pytest.approx(115, abs=15))


def test_an_agent_that_is_closed_takes_no_share_of_the_sampling():
    before = set(memory._samplers)
    with closing(started()) as agent:
        run(agent, ["true"])
        held = set(memory._samplers) - before
    assert held
    assert held.isdisjoint(memory._samplers)


@pytest.mark.usefixtures("_either_way")
def test_a_tree_past_its_memory_limit_is_ended():
    with closing(started()) as agent:
        limit = {"memory_limit": 200 << 20}
        result = run(agent, ["sh", "-c", THREE, "sh", *python(HOLD.format(100))], **limit, timeout=60)
        assert (result.status, result.metrics) == ("out-of-memory", {})
        assert run(agent, python(HOLD.format(0.1)), **limit).status == "ok"


def test_a_cgroup_counts_and_ends_what_hides(agent):
    if not cgroups.own_group():
        pytest.skip("cgroups are not allowed here")
    unwaited = """import os, signal, time
signal.signal(signal.SIGCHLD, signal.SIG_IGN)
reader, writer = os.pipe()
if not os.fork():
    while time.process_time() < 0.4: pass
    os._exit(0)
os.close(writer); os.read(reader, 1); time.sleep(0.1)"""
    assert run(agent, python(unwaited)).metrics["cpu"] > 0.35
    assert run(agent, "setsid sleep 100 & sleep 0.2; kill -9 $PPID; wait").status == "lost"
    assert eventually(lambda: not sleepers())


def test_a_run_stays_on_its_cores(agent):
    cpus, show = sorted(cores.allowed()), python("import os; print(sorted(os.sched_getaffinity(0)))")
    assert [run(agent, show, cpus=one).stdout for one in (cpus[-1:], [], [])] == [
        f"{one}\n" for one in (cpus[-1:], cpus, cpus)
    ]


def test_only_named_variables_are_inherited(monkeypatch):
    for name in ("KEPT", "DROPPED", "DASK_SECRET"):
        monkeypatch.setenv(name, "x")
    script = "echo $KEPT,$DROPPED,$DASK_SECRET"
    for inherit, seen in ((["KEPT"], "x,,\n"), (None, "x,x,\n")):
        with closing(started(inherit=inherit)) as agent:
            assert run(agent, script).stdout == seen


def test_the_next_agent_ends_what_one_killed_with_its_supervisors_has_left():
    code = "from tests.agents.jobs import *; run(started(), 'setsid sleep 100')"
    with subprocess.Popen([sys.executable, "-c", code], env={**os.environ, "PYTHONPATH": str(ROOT)}):
        assert eventually(sleepers)
        ours = named("python", marked_processes())
        for act in ("suspend", "kill"):
            for process in ours:
                getattr(process, act)()
    assert sleepers()
    started().close()
    assert eventually(lambda: not sleepers())
    assert os.listdir() == []


# The agent dies right after it has handed a command from another node to a supervisor that is still starting.
DYING_LAUNCHER = """
import io, os, pathlib
from perfcamp.agents.nodes.launcher import Launcher
from perfcamp.agents.process.processes import Supervisor
from perfcamp.agents.protocol import Part

Supervisor._await_reply = lambda *_: os._exit(0)
launcher = Launcher(Part(False, "127.0.0.1", "key"), pathlib.Path.cwd(), pathlib.Path.cwd(), [])
launcher._env = dict(os.environ)
launcher._run("sleep 1000", None, io.BufferedReader(io.BytesIO()))
"""


def test_a_command_from_another_node_does_not_outlive_an_agent_that_dies_as_it_starts():
    subprocess.run([sys.executable, "-c", DYING_LAUNCHER], check=True)
    assert eventually(lambda: not marked_processes())
