"""Campaigns on a scheduler that someone else has started."""

import socket
import subprocess
import sys
from itertools import pairwise

import pytest

from perfcamp.agents.ports import unused_port
from perfcamp.orchestrator.clusters.tls import new_credentials
from tests.orchestrator.clusters.support import background, campaign, running, runs
from tests.support import answer, eventually, perfcamp, sleepers, write

pytestmark = pytest.mark.slow

QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
TLS = ["--tls-ca", "cert.pem", "--tls-cert", "cert.pem", "--tls-key", "key.pem"]


def dask(*arguments):
    """On a Python that cannot import perfcamp, as a stranger's cluster cannot."""
    blocked = (
        "import sys; sys.modules.update(perfcamp=None, agents=None); from dask.__main__ import main; main()"
    )
    files = ["--tls-ca-file", "cert.pem", "--tls-cert", "cert.pem", "--tls-key", "key.pem"]
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    return background(sys.executable, "-c", blocked, *arguments, *files, *local, **QUIET)


@pytest.fixture
def address():
    for name, text in zip(("cert.pem", "key.pem"), new_credentials(), strict=True):
        write(name, text)
    port = unused_port()
    with dask("scheduler", "--port", port):
        yield f"tls://127.0.0.1:{port}"


def errors_of_cleaning(flags):
    return [one["error"] for one in answer("clean", *flags, code=None)["hosts"].values()]


def test_each_worker_makes_one_run_at_a_time_in_a_clean_environment(address):
    script = "date +%s.%N; {_python} -ISc 'sum(range(10**6))'; sleep 0.1; date +%s.%N; "
    script += "echo {n} $OMP_NUM_THREADS $MALLOC_TRIM_THRESHOLD_"
    with (
        dask("worker", address, "--nthreads", 4, "--name", "nannied"),
        dask("worker", address, "--nthreads", 4, "--no-nanny") as plain,
    ):
        names = {"nannied", socket.gethostname()}
        flags = [campaign(script, 30), "--scheduler", address, *TLS]
        assert eventually(lambda: set(answer("check", *flags)["hosts"]) == names)
        with running(*flags) as process:
            assert eventually(sleepers)
            assert eventually(lambda: answer("status", "c.perfcamp")["measured"] > 1)
            plain.kill()
            assert process.wait() == 0
        # An agent whose request to stop has timed out holds its folder until its lease ends.
        assert eventually(lambda: errors_of_cleaning(flags[1:]) == [None], 60)
    done = [row for row in runs() if row["status"] == "ok"]
    assert (len(done), {row["host"] for row in done}) == (30, names)
    assert all(row["_stdout"].split()[2:] == [row["n"]] for row in done)
    assert {row["host"] for row in done if row["_probe"]} == names
    spans = sorted(row["_stdout"].split()[:2] for row in done if row["host"] == "nannied")
    assert all(before[1] <= after[0] for before, after in pairwise(spans))


def test_a_run_ends_on_a_worker_that_outlives_a_killed_campaign(address):
    with dask("worker", address, "--no-nanny"):
        with running(campaign("sleep 200; : {n}"), "--scheduler", address, *TLS, "--lease", "8s") as process:
            assert eventually(sleepers)
            process.kill()
        assert eventually(lambda: not sleepers(), 50)


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--scheduler", "tls://127.0.0.1:1"], "needs a certificate"),
        (["--scheduler", "tls://127.0.0.1:1", *TLS], "cannot be used"),
        (["--scheduler", "x", "--hosts", "y"], "cannot be used with"),
        (["--wait", "soon"], "10m"),
        (["--lease", "1s"], "3 s or more"),
    ],
)
def test_flags_that_cannot_work_are_refused(flags, said):
    assert said in perfcamp("run", campaign(), *flags, code=2).stderr
