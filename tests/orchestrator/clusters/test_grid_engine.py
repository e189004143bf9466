"""Campaigns on a real Grid Engine."""

import re
import shlex
import subprocess
from pathlib import Path

import pytest

from benchmarks.sgebed import TOOLS, grid_engine
from benchmarks.testbed import call
from tests.orchestrator.clusters.batch import hosts
from tests.orchestrator.clusters.support import campaign, running, runs
from tests.support import PERFCAMP, answer, eventually, perfcamp, require_tools, sleepers

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("_grid_engine")]


@pytest.fixture
def _grid_engine(_root, tmp_path, monkeypatch):
    require_tools(*TOOLS)
    with grid_engine(tmp_path / "sge") as variables:
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        yield
        assert eventually(lambda: not queued(), 40)


def queued():
    return re.findall(r"^ +(\d+) ", subprocess.run(["qstat"], capture_output=True, text=True).stdout, re.M)


def test_a_job_is_killed_and_walltimes_are_reached_and_nothing_is_lost(monkeypatch):
    monkeypatch.setenv("API_TOKEN", "hunter22")
    said = perfcamp("run", campaign(), *hosts("walltime = '3h'", "sge"), code=2).stderr
    assert "qsub refused the job" in said
    assert "no suitable queues" in said
    hangs = f"! mkdir {Path.cwd()}/hung || sleep 100; [ {{n}} != 7 ] || sleep 101"
    path = campaign(hangs + "; echo $JOB_ID $NSLOTS $LOADED ${{#API_TOKEN}}", 8, n="{ min = 1, max = 8 }")
    settings = "walltime = '20s'\ncores = 2\nqueue = 'main'\nprologue = ['export LOADED=yes']"
    with running(path, *hosts(settings, "sge")) as process:
        assert eventually(sleepers, 60)
        assert (
            "hunter22"
            not in subprocess.run(["qstat", "-j", *queued()], capture_output=True, text=True).stdout
        )
        call("qdel", *queued())
        output = process.communicate()[0]
        assert process.returncode == 0, output
    assert "did not end within the walltime of 20 s" in output
    outcomes = sorted((row["n"], row["status"]) for row in runs() if row["status"] != "lost")
    assert outcomes == [(str(n), "timeout" if n == 7 else "ok") for n in range(1, 9)]
    assert {tuple(row["_stdout"].split()[1:]) for row in runs() if row["status"] == "ok"} == {
        ("2", "yes", "8")
    }


def test_a_held_job_and_one_that_cannot_start_are_named():
    said = perfcamp("run", campaign(), *hosts("directives = ['-h']", "sge"), "--wait", "1s", code=1).stderr
    assert "is held" in said
    said = perfcamp("run", campaign(), *hosts("directives = ['-wd /no/such']", "sge"), code=2).stderr
    assert "can never start" in said
    assert "/no/such" in said


def test_a_campaign_inside_one_job():
    command = shlex.join([*PERFCAMP, "run", str(campaign("echo $JOB_ID {n}", 3)), "--hosts", "allocation"])
    job = subprocess.run(
        ["qsub", "-sync", "y", "-cwd", "-V", "-l", "h_rt=600", "-j", "y", "-o", "log", "-S", "/bin/sh"],
        input=command,
        text=True,
    )
    assert job.returncode == 0, Path("log").read_text()
    assert [row["_stdout"].split()[0] for row in runs()] == ["1"] * 3
    assert [host["walltime"] > 500 for host in answer("status", "c.perfcamp")["hosts"].values()] == [True]
