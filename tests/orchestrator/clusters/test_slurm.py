"""Campaigns on a real Slurm of two nodes."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from benchmarks.slurmbed import TOOLS, slurm
from benchmarks.testbed import call
from perfcamp.orchestrator.clusters.slurm.commands import SlurmJob, SlurmQueue
from tests.orchestrator.clusters.support import campaign, mpi_campaign, running, runs
from tests.support import answer, eventually, perfcamp, require_tools, sleepers, write

pytestmark = pytest.mark.slow


@pytest.fixture
def _slurm(_root, tmp_path, monkeypatch):
    require_tools(*TOOLS)
    with slurm(tmp_path, 2) as settings:
        monkeypatch.setenv("SLURM_CONF", str(settings))
        yield
        assert eventually(lambda: not queued(), 40)


def queued(*flags):
    env = {name: value for name, value in os.environ.items() if not name.startswith("SQUEUE")}
    words = ["squeue", "-h", "-o%A", *flags]
    return subprocess.run(words, capture_output=True, text=True, check=True, env=env).stdout.split()


def hosts(settings=""):
    return ["--hosts", write("s.toml", f"[slurm]\nlisten = '127.0.0.1'\n{settings}")]


def wrapped(name, script, monkeypatch):
    """As a site's wrapper of a command would be. The script finds the real one as $REAL."""
    write(f"bin/{name}", f"#!/bin/sh\nREAL={shutil.which(name)}\n{script}").chmod(0o755)
    monkeypatch.setenv("PATH", f"{Path('bin').absolute()}:{os.environ['PATH']}")


@pytest.mark.usefixtures("_slurm")
def test_slurm_runs_a_campaign_and_a_job_that_ends_is_replaced():
    settings = "walltime = '5m'\nmemory = '1MB'\nprologue = ['export MODULE=loaded']\npartition = "
    second_hangs = f"mkdir {Path.cwd()}/first || ! mkdir {Path.cwd()}/second || sleep 100"
    works = "; awk 'BEGIN {{ while (n < 10^6) n++ }}'"
    path = campaign(second_hangs + works + "; echo $SLURM_JOB_ID $MODULE {n}", 25, "build = 'touch built'")
    assert "invalid partition" in perfcamp("run", path, *hosts(settings + "'none'"), code=2).stderr
    with running(path, *hosts(settings + "'main'")) as process:
        assert eventually(sleepers, 60)
        call("scancel", *queued())
        output = process.communicate()[0]
        assert process.returncode == 0, output
    printed = [row["_stdout"].split() for row in runs() if row["status"] == "ok"]
    assert (len(printed), len({words[0] for words in printed})) == (25, 2)
    assert {words[1] for words in printed} == {"loaded"}
    assert any(row["_probe"] for row in runs())
    assert not list(Path("c.perfcamp").rglob("*.pem"))


@pytest.mark.usefixtures("_slurm")
def test_a_banner_a_filter_and_a_limit_leave_another_job_alone_and_none_of_its_own(monkeypatch):
    call("sbatch", "--hold", "--job-name=perfcamp", "--wrap", "true")
    (other,) = queued()
    wrapped("sbatch", f'echo "{other} days to the maintenance"; echo {other}; exec $REAL "$@"', monkeypatch)
    for name, value in {
        "SQUEUE_STATES": "RUNNING",
        "SQUEUE_PARTITION": "short",
        "SCANCEL_STATE": "RUNNING",
    }.items():
        monkeypatch.setenv(name, value)
    said = perfcamp("run", campaign(), *hosts("partition = 'short'\nwalltime = '1h'"), code=2).stderr
    assert "can never start. Slurm's reason is PartitionTimeLimit" in said
    assert eventually(lambda: queued() == [other])
    # The job waits through more than one look at the queue.
    assert answer("run", campaign(), *hosts("directives = ['--begin=now+7']"))["measured"] == 12
    assert eventually(lambda: queued() == [other])
    assert (len(queued("--states=all")), queued("--states=PD")) == (3, [other])
    monkeypatch.delenv("SCANCEL_STATE")
    call("scancel", other)


@pytest.mark.usefixtures("_slurm")
def test_a_run_that_could_outlast_the_walltime_goes_to_a_new_job(monkeypatch):
    """Slurm's shortest walltime is a minute, so squeue is made to count a job's time down from 12 s."""
    left = 'split($5, t, ":"); s = 60 * t[1] + t[2] - 288; $5 = "0:" (s > 0 ? s : 0)'
    wrapped("squeue", f"""$REAL "$@" | awk -F'|' -v OFS='|' '$3 == "R" {{ {left} }} 1'""", monkeypatch)
    assert (
        answer("run", campaign("sleep 4; echo $SLURM_JOB_ID {n}", 3), *hosts("walltime = '5m'"))["runs"] >= 3
    )
    assert {row["status"] for row in runs()} == {"ok"}
    assert len({row["_stdout"].split()[0] for row in runs()}) > 1


@pytest.mark.usefixtures("_slurm")
def test_an_mpi_program_runs_on_two_nodes_and_three_are_refused():
    path = mpi_campaign(
        2, before="for h in $(cat {_hostfile}); do ssh $h printenv SLURMD_NODENAME; done > nodes"
    )
    assert answer("run", path, *hosts("jobs = 2"))["measured"] == 2
    assert {(row["ranks"], len(set(row["_stdout"].split("\n")[1:-1]))) for row in runs()} == {
        ("1", 1),
        ("2", 2),
    }
    assert len({row["heat"] for row in runs()}) == 1
    said = perfcamp("run", mpi_campaign(3), "--dir", "more", *hosts("jobs = 2"), code=2).stderr
    assert "a run needs 3 hosts, and there are only 2" in said


def test_jobs_are_sought_and_cancelled_on_the_cluster_that_took_them(monkeypatch):
    """Several clusters need Slurm's database, so the commands are stand-ins that answer as theirs do."""
    queue = SlurmQueue(["--exclusive"])
    wrapped("sbatch", "echo '41;far'", monkeypatch)
    listing = f"CLUSTER: far\n{queue.name}|41|PD||1-02:03:04|Priority\nother|3|R|n1|0:10|None"
    wrapped("squeue", f'case "$*" in *--clusters=far*) echo "{listing}";; esac', monkeypatch)
    wrapped("scancel", 'echo "$@" > cancelled', monkeypatch)
    queue.submit("job.sh")
    assert queue.jobs() == [SlurmJob("41", "PD", "", 93784, "Priority")]
    queue.close()
    assert Path("cancelled").read_text().split() == [
        f"--name={queue.name}",
        f"--user={os.getuid()}",
        "--clusters=far",
    ]
