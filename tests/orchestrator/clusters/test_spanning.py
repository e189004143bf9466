"""Runs that span hosts: a service with its client, and a parallel program."""

import os
from pathlib import Path

import pytest

from tests.orchestrator.clusters.support import campaign, mpi_campaign, running, runs
from tests.support import answer, eventually, named, perfcamp, require, require_tools, table, write

pytestmark = pytest.mark.slow

SERVER = """
import os, socket, sys, time
held = bytearray(60 << 20)
with socket.create_server((sys.argv[1], int(sys.argv[2]))) as server:
    print("serving", flush=True)
    while True:
        with server.accept()[0] as line:
            if line.recv(1):
                began = time.process_time()
                while time.process_time() - began < 0.2: pass
                line.sendall(f"{os.environ.get('NODE')} {sorted(os.sched_getaffinity(0))}".encode())
"""
CLIENT = """
import os, socket, sys
line = socket.create_connection((sys.argv[1], int(sys.argv[2])))
line.sendall(b"?")
print(line.recv(99).decode(), os.environ.get("NODE"), sorted(os.sched_getaffinity(0)), sep="|")
sys.exit(sys.argv[3] == "2")
"""


def served(count=3):
    write("server.py", SERVER)
    write("client.py", CLIENT)
    system = """files = ["server.py", "client.py"]
        service_apart = true
        service = "{_python} server.py {_service_host} {_port}"
        before = "{_python} client.py {_service_host} {_port} 0" """
    return campaign(
        "{_python} client.py {_service_host} {_port} {n}", count, system, n=f"{{ min = 1, max = {count} }}"
    )


def assert_only_the_timed_part_of_the_service_counts(rows):
    for row in rows:
        assert 0.18 < float(row["service_cpu"]) < 0.38
        assert float(row["memory"]) < 60 << 20 < float(row["service_memory"])


def test_on_one_host_the_service_has_cores_of_its_own():
    require(len(os.sched_getaffinity(0)) > 1, "two CPUs")
    done = perfcamp("run", served())
    assert "The service gets cores of its own" in done.stderr
    worked = [row for row in runs() if row["status"] == "ok"]
    assert_only_the_timed_part_of_the_service_counts(worked)
    server, _, client = worked[0]["_stdout"].strip().split("|")
    assert (server.removeprefix("None ") != client) != ("has to share it" in done.stderr)


def test_with_two_hosts_the_service_has_one_and_a_failure_shows_its_output(bed):
    bed.add("one")
    bed.add("two")
    assert answer("check", served(), *bed.flags, code=None)["hosts"].keys() == {"one", "two"}
    status = answer("run", served(), *bed.flags)
    assert (status["measured"], status["failed"], status["hosts"]["two"]["state"]) == (2, 1, "serving")
    worked, (failed, *_) = ([row for row in runs() if row["status"] == one] for one in ("ok", "failed"))
    assert_only_the_timed_part_of_the_service_counts(worked)
    assert {
        (row["host"], row["_other_hosts"], row["_stdout"][:4], row["_stdout"].split("|")[1]) for row in worked
    } == {("one", "two", "two ", "one")}
    assert "[the service's output]\nserving" in failed["_stdout"]


@pytest.mark.usefixtures("_root")
def test_redis_on_another_host_gets_the_highest_throughput_under_a_limit(bed):
    require_tools("redis-server", "redis-benchmark")
    bed.join(bed.add("client", namespace=True), bed.add("server", namespace=True))
    text = """[options]
        clients = [1, 16]
        pipeline = [1, 16]
        [system]
        use = "redis"
        env = { REQUESTS = 1500 }
        [learn]
        mode = "search"
        require = ["p99 < 1000", "not aof"]
        [stop]
        max_configurations = 7"""
    status = answer("run", write("c.toml", text), *bed.flags)
    assert (status["state"], status["best"]["confirmed"], status["failed"]) == ("found", True, 0)
    assert status["best"]["metrics"]["p99"] < 1000
    assert "requests/s" in perfcamp("status", "c.perfcamp").stdout
    assert {(row["host"], row["_other_hosts"]) for row in runs("confirm")} == {("client", "server")}
    assert bed.hosts["server"].address in runs()[0]["_command"]


@pytest.mark.usefixtures("_root")
def test_an_mpi_program_runs_on_one_to_four_hosts_and_survives_the_loss_of_one(bed):
    bed.join(*(bed.add(f"node{number}", namespace=True) for number in range(4)))
    hangs = f"if [ {{ranks}} = 4 ] && mkdir {Path.cwd()}/once; then ssh $h sleep 300 & sleep 300; fi"
    path = mpi_campaign(4, f"for h in $(cat {{_hostfile}}); do ssh $h printenv NODE; done > nodes; {hangs}")
    with running(path, *bed.flags) as process:
        assert eventually(lambda: named("sleep", bed.hosts["node3"].processes()), 120)
        stored = runs()
        assert bed.hosts["node2"].kill_agent()
        output = process.communicate()[0]
        assert process.returncode == 0, output
    assert all(row in runs() for row in stored)
    (lost,), worked = ([row for row in runs() if row["status"] == one] for one in ("lost", "ok"))
    assert "was lost with the host node2" in lost["_reason"]
    assert sorted(row["ranks"] for row in worked) == ["1", "2", "3", "4"]
    assert len({row["heat"] for row in worked}) == 1
    for row in worked:
        assert row["_stdout"].split("\n")[1:-1] == [
            row["host"],
            *filter(None, row["_other_hosts"].split(",")),
        ]
        assert f'"ranks": {row["ranks"]}' in row["_stdout"]


def test_ssh_within_a_run_passes_input_output_and_exit_codes_and_counts_the_work(bed):
    bed.add("one")
    bed.add("two")
    script = """set -e; other=$(tail -1 {_hostfile}); test {_hosts} = $(paste -sd, {_hostfile})
        echo {n} | ssh -x -o BatchMode=yes me@$other "cat product -; echo \\$NODE >&2; (sleep 300 &)"
        ssh -n $other exit 7 || echo $?
        ssh $other "{_python} -c 'import time; x = bytearray(80 << 20)
while time.process_time() < 0.5: pass'" </dev/null"""
    path = campaign(script, 1, "nodes = 2\nbuild = 'echo built on $NODE > product'", n="[5]")
    perfcamp("run", path, *bed.flags)
    (row,) = runs()
    assert (row["_stdout"], row["_stderr"]) == ("built on two\n5\n7\n", "two\n")
    assert (float(row["cpu"]) > 0.5, float(row["memory"]) > 80 << 20) == (True, True)


def test_a_run_that_needs_more_hosts_than_there_are_is_refused_at_the_start():
    path = campaign("echo {_hosts}", 3, "nodes = '{n}'", n="[1, 2]")
    assert "a run needs 2 hosts, and there is only one" in perfcamp("run", path, code=2).stderr
    assert not table("export", "c.perfcamp", "--runs")
    write(path, "constraints = ['n < 2']\n" + path.read_text())
    assert answer("run", path)["measured"] == 1


def test_a_node_whose_builds_fail_costs_no_configuration_even_if_the_spare_starts_late(bed):
    for name in ("one", "two", "three"):
        bed.add(name)
    failed = Path.cwd() / "failed"
    system = f"""nodes = 2
        setup = 'if [ $NODE = three ]; then until [ -e {failed} ]; do sleep 0.1; done; sleep 1; fi'
        build = 'if [ $NODE = two ]; then touch {failed}; exit 1; fi; echo {{n}} > app'"""
    status = answer("run", campaign("echo {_hosts}", 14, system), *bed.flags)
    assert (status["measured"], status["failed"]) == (14, 0)
    assert {row["host"] for row in runs() if row["status"] != "ok"} <= {"two"}
