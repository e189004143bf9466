"""The state of a run's cores: from real processes where any machine must agree, and else from samples."""

import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest

from perfcamp.agents.calls import Caller
from perfcamp.agents.process.probe.effort import Effort
from perfcamp.agents.process.probe.state import Sample, Watched, core_state
from perfcamp.agents.protocol import RunSpec, Step
from tests.agents.jobs import python, step
from tests.support import marked_processes

CPU = max(os.sched_getaffinity(0))
WORK = "import time\nwhile time.process_time() < 0.15: sum(range(999))"
SERVER = """import socket, sys, time
with socket.create_server(("127.0.0.1", int(sys.argv[1]))) as server:
    while True:
        with server.accept()[0] as client:
            until = time.process_time() + 0.15 * len(client.recv(1))
            while time.process_time() < until: sum(range(999))
"""
CLIENT = """import socket, sys
client = socket.create_connection(("127.0.0.1", int(sys.argv[1]))); client.send(b"!"); client.recv(1)"""


@contextmanager
def neighbours():
    """Three busy processes on one core."""
    hogs = [subprocess.Popen(python("while True: pass"), start_new_session=True) for _ in range(3)]
    try:
        for hog in hogs:
            os.sched_setaffinity(hog.pid, {CPU})
        yield
    finally:
        for hog in hogs:
            hog.kill()
            hog.wait()


def samplers():
    return [
        process for process in marked_processes() if any("sampler.py" in word for word in process.cmdline())
    ]


@pytest.mark.parametrize(
    "spec",
    [
        RunSpec(step(python(WORK)), probes=True),
        RunSpec(step(["sh", "-c", '"$@"; "$@"', "sh", *python(WORK)]), probes=True),
        RunSpec(
            step([*python(CLIENT), "\0port\0"]),
            service=step([*python(SERVER), "\0port\0"]),
            ready=Step(timeout=60),
            uses_port=True,
            probes=True,
        ),
    ],
    ids=["a process", "its children", "a service"],
)
def test_the_time_that_neighbours_take_is_seen(agent, spec):
    with neighbours():
        cores = agent.run(spec, [CPU]).cores
    assert 0.5 < cores["taken"] < 1
    assert 0 < cores["probe"] < 0.01


def test_the_time_that_neighbours_take_from_a_function_is_seen_though_they_are_its_own_children():
    def work():
        exec(WORK.replace("< 0.15", f"< {sum(os.times()[:2]) + 0.15}"))

    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {CPU})
    try:
        with neighbours(), closing(Caller([(work, {})], "(?!)", probes=True)) as caller:
            assert caller.call(0, {}).cores["taken"] > 0.5
    finally:
        os.sched_setaffinity(0, allowed)


def test_calls_that_overlap_have_no_state_and_all_work():
    barrier = threading.Barrier(3)
    with (
        closing(Caller([(lambda: barrier.wait(60), {})], "(?!)", probes=True)) as caller,
        ThreadPoolExecutor(3) as pool,
    ):
        calls = list(pool.map(caller.call, [0] * 30, [{}] * 30))
    assert {(call.error, call.cores) for call in calls} == {("", None)}


def test_a_function_may_wait_for_all_its_children():
    script = """from perfcamp.agents.calls import *
print(Caller([(os.wait, {})], "(?!)", probes=True).call(0, {}).error)"""
    assert b"ChildProcessError" in subprocess.check_output([sys.executable, "-c", script], timeout=60)


def test_no_sampler_starts_unasked_and_one_that_is_killed_costs_no_run(agent):
    assert (agent.run(RunSpec(step("true"))).cores, samplers()) == (None, [])
    spec = RunSpec(step(python(WORK)), probes=True)
    for _ in range(4):  # twice in each slot
        outcome = agent.run(spec)
        assert outcome.worked
        for sampler in samplers():
            sampler.kill()


def test_the_sampler_ends_with_its_agent():
    script = (
        "from perfcamp.agents.process.probe.probe import *\nprobe = Probe()\nprobe.begin([os.getpid()], [])\n"
    )
    subprocess.run([sys.executable, "-c", script + "os._exit(0)"], check=True)  # no process may be left


def watched(looks, cpu, waited, longest_wait=None, others=0.0, stolen=0.0):
    """A run of a second. Each look has the runnable threads, the cores wanted, and those they were on."""
    samples = [
        Sample((place + 0.5) / len(looks), *look, 2e-5 if look[0] else 0) for place, look in enumerate(looks)
    ]
    longest_wait = waited if longest_wait is None else longest_wait
    return core_state(Watched(0, 1, samples, cpu, cpu, waited, longest_wait, others, stolen))


@pytest.mark.parametrize(
    ("run", "taken", "working"),
    [
        pytest.param(([(1, 1, 1)] * 100, 0.6, 0.4, None, 0.4), 0.4, 1, id="a neighbour"),
        pytest.param(([(1, 1, 1)] * 100, 0.6, 0, None, 0.4, 0.4), 0.4, 1, id="a hypervisor"),
        pytest.param(([(1, 1, 1), (0, 0, 0)] * 50, 0.5, 0, None, 0.5), 0, 0.5, id="others work in its sleep"),
        pytest.param(([(1, 1, 1)] * 100, 0.7, 0, None, 0.3), 0, 0.7, id="sleep between the samples"),
        pytest.param(([(4, 1, 1)] * 100, 1, 3, 0.75), 0, 1, id="its own threads on one core"),
        pytest.param(([(4, 1, 1)] * 100, 0.8, 3.2, 0.8, 0.2), 0.2, 1, id="those and a neighbour"),
        pytest.param(([(2, 2, 1)] * 100, 1, 1, 0.5), 0, 0.5, id="its own threads beside an idle core"),
        pytest.param(([(2, 2, 2)] * 100, 1.5, 0.5, 0.25, 0.5), 0.25, 1, id="two threads and neighbours"),
    ],
)
def test_only_what_others_have_used_counts_as_taken(run, taken, working):
    state = watched(*run)
    assert (state["taken"], state["working"]) == pytest.approx((taken, working), abs=0.01)
    assert state["uneven"] == pytest.approx(0, abs=0.01)


def test_what_an_older_thread_has_waited_before_the_run_is_not_taken_from_its_sleep():
    samples = [Sample(0.01, 1, 1, 1, 2e-5, 0.3), *(Sample(n / 10, 0, 0, 0, 0, 0.3) for n in range(1, 10))]
    assert core_state(Watched(0, 1, samples, 0.02, 0.02, 0, 0.3, 1, 0))["taken"] == 0


def test_a_thread_that_is_held_up_alone_has_all_its_wait_in_taken_and_uneven():
    state = watched([(2, 2, 2)] * 67 + [(1, 1, 1)] * 33, 4 / 3, 1 / 3, others=1 / 3)
    assert state["taken"] + state["uneven"] == pytest.approx(1 / 3, abs=0.01)


def test_the_probe_is_the_harmonic_mean_of_its_samples():
    samples = [Sample(0.25, 1, 1, 1, 1e-5), Sample(0.75, 1, 1, 1, 3e-5)]
    assert core_state(Watched(0, 1, samples, 1, 1, 0, 0, 0, 0))["probe"] == pytest.approx(1.5e-5)


@pytest.mark.parametrize("disturbance", [(3e-5, 0), (2e-5, 0.4)], ids=["slower", "taken"])
def test_the_probe_all_but_stops_on_a_quiet_host_until_a_run_is_disturbed(disturbance):
    effort = Effort()
    assert effort.share > 0.02
    for _ in range(300):
        effort.observe(0.1, 2e-5, 0)
    assert effort.share < 0.01
    effort.spend(0.001, 0.0004)
    assert not effort.can_afford_a_run
    for _ in range(4):
        effort.observe(0.1, *disturbance)
    assert effort.share > 0.02
