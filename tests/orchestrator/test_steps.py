"""The steps around a run, and what is kept about it, through the command."""

import json
import os
import sys
from pathlib import Path

import pytest

from tests.orchestrator.clusters.support import background, campaign, runs
from tests.support import answer, perfcamp

SERVER = "{_python} -m http.server -b 127.0.0.1 {_port}"
FETCH = """{_python} -c "import urllib.request as u
print(u.urlopen('http://127.0.0.1:{_port}/page').read())" {n}"""


def outcomes(run, system, n="[1]", code=0):
    answer("run", campaign(run, system=system, n=n), code=code)
    return runs()


def test_steps_come_in_order_and_are_not_timed():
    log = Path("log").absolute()
    steps = "".join(f"{name} = 'sleep 1; echo {name} >> {log}'\n" for name in ("after", "check", "before"))
    service = f"service = 'echo service >> {log}; touch up; sleep 100'\nready = 'test -e up'"
    rows = outcomes(f"echo run >> {log}; [ {{n}} = 1 ]", steps + service, "[1, 2]")
    assert [float(row["time"]) < 1 for row in rows if row["time"]] == [True]
    texts = ("service before run check after", "service before run after")
    assert log.read_text().split() == " ".join(texts[int(row["n"]) - 1] for row in rows).split()


@pytest.mark.parametrize("service", [SERVER, f"setsid {SERVER} &", f"trap '' TERM; {SERVER}"])
@pytest.mark.slow
def test_a_service_has_a_port_is_waited_for_and_ends(service):
    rows = outcomes(FETCH, f"service = '''echo hello > page; sleep 0.3; {service}'''", "[1, 2]")
    assert [row["_stdout"] for row in rows] == ["b'hello\\n'\n"] * 2


@pytest.mark.parametrize(
    ("run", "system", "status", "reason"),
    [
        ("true", "service = 'echo {_port}; exit 4'", "failed", "`service` that exited with code 4"),
        ("true", "service = 'sleep 100; : {_port}'\nready_timeout = 0.5", "failed", "not ready within 0.5 s"),
        ("sleep 1", "service = 'sleep 0.2; false'", "failed", "`service` that exited"),
        ("true", "before = 'false'", "failed", "`before` that exited"),
        ("true", "after = 'sleep 100'\ntimeout = 0.5", "failed", "`after` that did not end"),
        ("exit 10", "exit_codes = [10, 20]", "ok", ""),
        ("exit 0", "exit_codes = [10, 20]", "failed", "exited with code 0"),
        ("echo sum 41", "expect = '^sum 42$'", "wrong-output", "matches"),
        ("echo sum 42", "expect = '^sum 42$'", "ok", ""),
        ("seq 9999", "check = 'test $(wc -l) = 9999'", "ok", ""),
        ("seq 9998", "check = 'test $(wc -l) = 9999'", "wrong-output", "`check` that exited"),
        ("grep -q two", "before = 'echo two > in1'\nstdin = 'in{n}'", "ok", ""),
        ("cat", "stdin = 'none'", "failed", "no file none"),
        ("head -c 300000000 /dev/zero | tail", "memory_limit = '100MB'", "out-of-memory", "limit of 100 MB"),
    ],
)
@pytest.mark.slow
def test_an_outcome(run, system, status, reason):
    (row,) = outcomes(f": {{n}}; {run}", system, code=int(status != "ok"))
    assert row["status"] == status
    assert reason in row["_reason"]


def test_each_run_keeps_where_and_with_what_it_was_made():
    rows = outcomes("true {n}", "needs = { sort = 'coreutils' }", "[1, 2]")
    assert all(
        row[name] for row in rows for name in ("host", "_cpu", "_kernel", "_load", "_started", "_command")
    )
    assert "sort: sort (GNU coreutils)" in rows[0]["_tools"]


@pytest.mark.slow
def test_a_busy_machine_gets_a_warning():
    with (
        background(sys.executable, "-c", "while True: pass"),
        background(sys.executable, "-c", "while True: pass"),
    ):
        assert "was busy" in perfcamp("run", campaign("sleep 0.5; : {n}", 8)).stderr
        assert "was busy" in perfcamp("best", "c.perfcamp", "--confirm", "-n", 2, "--turns", 4).stdout


@pytest.mark.parametrize("pin", ["true", "false"])
def test_slots_are_on_separate_cores_unless_that_is_turned_off(pin):
    if len(cpus := os.sched_getaffinity(0)) < 2:
        pytest.skip("needs two cores")
    show = "sleep 0.1; {_python} -c 'import os; print(sorted(os.sched_getaffinity(0)))' {n}"
    answer("run", campaign(show, 6, measure=f"repeats = 1\npin = {pin}"), "--slots", 2)
    seen = [set(json.loads(text)) for text in {row["_stdout"] for row in runs()}]
    assert seen == [cpus] if pin == "false" else (len(seen), seen[0] & seen[1]) == (2, set())


def test_check_tries_this_machine_and_stores_nothing():
    assert ": ok\n" in perfcamp("check", campaign(system="build = 'touch x'")).stdout
    assert "exited with code 7" in perfcamp("check", campaign("exit 7; {n}"), code=1).stdout
    assert os.listdir() == ["c.toml"]


@pytest.mark.parametrize(
    ("system", "said"),
    [
        ("ready = 'true'", "no `service`"),
        ("build = 'echo {_port}'", "{_port}"),
        ("memory_limit = 500", "500MB"),
        ("expect = '('", "regular expression"),
        ("exit_codes = []", "[0, 10]"),
        ("before = 'no-such-program'", "was not found"),
    ],
)
def test_a_step_that_cannot_work_is_refused(system, said):
    assert said in perfcamp("run", campaign(system=system), code=2).stderr
