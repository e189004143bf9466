"""Campaigns on a real Slurm of two nodes."""

import os
import shutil
from pathlib import Path

import pytest

from benchmarks.testbed import call
from perfcamp.inventory.hosts.listing import BatchSection
from perfcamp.orchestrator.clusters.batch.slurm import Slurm
from perfcamp.orchestrator.clusters.batch.system import JobRequest, JobState, ListedJob
from tests.orchestrator.clusters.batch import hosts, on_new_nodes, queued, wrapped
from tests.orchestrator.clusters.support import campaign, mpi_campaign, running, runs
from tests.support import answer, eventually, perfcamp, sleepers, write

pytestmark = pytest.mark.slow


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
def test_a_prologue_runs_in_a_login_shell_and_fails_loudly(monkeypatch):
    monkeypatch.setenv("HOME", str(Path.cwd()))
    write(".bash_profile", "site() { [ $1 = tool ] && export TOOL=loaded; }\nPATH=/usr/bin:/bin")
    path = campaign("echo $TOOL {n}", 2)
    said = perfcamp("run", path, *hosts("prologue = ['site other && echo fine', 'site tool']"), code=2).stderr
    assert "this line failed with exit code 1: site other && echo fine" in said
    assert (runs(), len(queued("--states=all"))) == ([], 1)
    perfcamp(
        "run", path, *hosts("prologue = ['for name in tool; do', 'site $name', 'done']\nenv = { A = 'b' }")
    )
    assert {row["_stdout"].split()[0] for row in runs()} == {"loaded"}


def test_the_hosts_file_wins_over_variables_and_a_slot_gets_a_whole_core(slurm, monkeypatch):
    slurm(1, threads=2)
    for name, value in {"PARTITION": "short", "TIMELIMIT": "1", "JOB_NAME": "x", "ACCOUNT": "lab"}.items():
        monkeypatch.setenv(f"SBATCH_{name}", value)
    path = campaign("scontrol -d show job $SLURM_JOB_ID; : {n}", 1)
    perfcamp("run", path, *hosts("partition = 'main'\nwalltime = '7m'\nslots = 2"))
    (run,) = runs()
    assert {"Partition=main", "TimeLimit=00:07:00", "CPU_IDs=0-3", "Account=lab"} <= set(
        run["_stdout"].split()
    )


def test_like_nodes_on_one_home_share_data_and_builds(slurm):
    slurm(3, is_apart=True)
    here = Path.cwd()
    system = f"setup = 'hostname >> {here}/set-up; touch {{_data}}/in'\n"
    system += f"build = 'hostname >> {here}/built; touch app'"
    gather = f"touch {here}/on-$(hostname); until [ $(ls {here}/on-* | wc -l) = 3 ]; do sleep .1; done"
    perfcamp("run", campaign(gather + "; echo {_data} {n}", 6, system), *hosts("jobs = 3\ncores = 2"))
    assert {row["host"] for row in runs()} == {"node0", "node1", "node2"}
    assert len({row["_stdout"].split()[0] for row in runs()}) == 1
    assert [len(Path(name).read_text().split()) for name in ("set-up", "built")] == [1, 1]


def test_a_resume_on_a_new_node_with_another_compiler_is_refused(slurm, monkeypatch):
    slurm(2)
    on_new_nodes(monkeypatch)
    for node in ("node0", "node1"):
        write(f"{node}/cc", f"#!/bin/sh\necho {node} > app").chmod(0o755)
    flags = hosts(prologue := f"prologue = ['PATH={Path.cwd()}/$SLURMD_NODENAME:$PATH']")
    perfcamp("run", campaign(count=2, system="build = 'cc'"), *flags)
    said = perfcamp("run", campaign(count=4, system="build = 'cc'"), *flags, code=2).stderr
    assert "node0: is unlike the hosts on which" in said
    assert "the program cc differs" in said
    assert {row["host"] for row in runs()} == {"node1"}
    shutil.rmtree("c.perfcamp")
    path = campaign("sleep 0.2; : {n}", 999, "build = 'cc'")
    with running(path, *hosts(f"jobs = 2\n{prologue}")) as process:
        assert any("the program cc differs" in line for line in process.stdout)
    assert len({row["host"] for row in runs()}) <= 1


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
    queue = Slurm(["--exclusive"])
    wrapped("sbatch", "echo '41;far'", monkeypatch)
    listing = f"CLUSTER: far\n41|R|1-02:03:04|None|{queue.name}\n3|R|0:10|None|other"
    wrapped("squeue", f'case "$*" in *--clusters=far*) echo "{listing}";; esac', monkeypatch)
    wrapped("scancel", 'echo "$@" > cancelled', monkeypatch)
    queue.submit(JobRequest(BatchSection(), 1, 1, Path("job.sh"), Path()))
    assert queue.jobs() == [ListedJob("41", JobState.RUNNING, 93784)]
    queue.close()
    assert Path("cancelled").read_text().split() == [
        f"--name={queue.name}",
        f"--user={os.getuid()}",
        "--clusters=far",
    ]
