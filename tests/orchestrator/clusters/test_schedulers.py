"""Campaigns on a scheduler that someone else has started, and on Slurm."""

import os
import socket
import subprocess
import sys
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path

import pytest

from agents.ports import unused_port
from benchmarks.testbed import call
from orchestrator.clusters.tls import new_credentials
from tests.orchestrator.clusters.support import background, campaign, running, runs
from tests.support import answer, eventually, perfcamp, require_tools, sleepers, write

pytestmark = pytest.mark.slow

QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
TLS = ["--tls-ca", "cert.pem", "--tls-cert", "cert.pem", "--tls-key", "key.pem"]


def dask(*arguments):
    """On a Python that cannot import perfcamp, as a stranger's cluster cannot."""
    blocked = (
        "import sys; sys.modules.update(agents=None, orchestrator=None); from dask.__main__ import main; "
        "main()"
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


def test_each_worker_makes_one_run_at_a_time_in_a_clean_environment(address):
    script = "date +%s.%N; sleep 0.1; date +%s.%N; echo {n} $OMP_NUM_THREADS $MALLOC_TRIM_THRESHOLD_"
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
        assert len(answer("clean", *flags[1:])["hosts"]) == 1
    done = [row for row in runs() if row["status"] == "ok"]
    assert (len(done), {row["host"] for row in done}) == (30, names)
    assert all(row["_stdout"].split()[2:] == [row["n"]] for row in done)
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
        (["--scheduler", "x", "--hosts", "y"], "cannot stand beside"),
        (["--wait", "soon"], "10m"),
        (["--lease", "1s"], "3 s or more"),
    ],
)
def test_flags_that_cannot_work_are_refused(flags, said):
    assert said in perfcamp("run", campaign(), *flags, code=2).stderr


@pytest.fixture
def _slurm(_root, tmp_path, monkeypatch):
    require_tools("munged", "slurmctld", "slurmd", "sbatch")
    (tmp_path / "key").write_bytes(os.urandom(128))
    (tmp_path / "key").chmod(0o600)
    node = socket.gethostname().split(".")[0]
    settings = f"""
        ClusterName=test
        SlurmctldHost={node}(127.0.0.1)
        SlurmctldPort={unused_port()}
        SlurmdPort={unused_port()}
        CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
        AuthInfo=socket={tmp_path}/munge
        StateSaveLocation={tmp_path}/state
        SlurmdSpoolDir={tmp_path}/spool
        SlurmctldPidFile={tmp_path}/ctld.pid
        SlurmdPidFile={tmp_path}/d.pid
        ProctrackType=proctrack/linuxproc
        TaskPlugin=task/none
        MpiDefault=none
        SelectType=select/cons_tres
        SelectTypeParameters=CR_CPU
        SlurmdParameters=config_overrides
        SchedulerParameters=batch_sched_delay=0
        NodeName={node} NodeAddr=127.0.0.1 CPUs=2
        PartitionName=main Nodes=ALL Default=YES"""
    monkeypatch.setenv("SLURM_CONF", str(write(tmp_path / "slurm.conf", settings + "\n")))
    write(tmp_path / "cgroup.conf", "CgroupPlugin=cgroup/v1\n")
    files = [f"--{name}-file={tmp_path}/{name}" for name in ("key", "pid", "seed")]
    with ExitStack() as stack:
        stack.enter_context(background("munged", "-F", "-f", f"--socket={tmp_path}/munge", *files, **QUIET))
        assert eventually((tmp_path / "munge").exists)
        for daemon in ("slurmctld", "slurmd"):
            stack.enter_context(background(daemon, "-D", **QUIET))
        assert eventually(lambda: "idle" in subprocess.run("sinfo", capture_output=True, text=True).stdout)
        yield
        assert eventually(lambda: not queued(), 40)


def queued():
    return subprocess.run(["squeue", "-h", "-o%A"], capture_output=True, text=True, check=True).stdout.split()


@pytest.mark.usefixtures("_slurm")
def test_slurm_runs_a_campaign_and_a_job_that_ends_is_replaced():
    hosts = (
        "[slurm]\nlisten = '127.0.0.1'\nwalltime = '5m'\nprologue = ['export MODULE=loaded']\npartition = "
    )
    second_hangs = f"mkdir {Path.cwd()}/first || ! mkdir {Path.cwd()}/second || sleep 100"
    path = campaign(second_hangs + "; echo $SLURM_JOB_ID $MODULE {n}", 25, "build = 'touch built'")
    assert (
        "invalid partition"
        in perfcamp("run", path, "--hosts", write("s.toml", hosts + "'none'"), code=2).stderr
    )
    with running(path, "--hosts", write("s.toml", hosts + "'main'")) as process:
        assert eventually(sleepers, 60)
        call("scancel", *queued())
        output = process.communicate()[0]
        assert process.returncode == 0, output
    printed = [row["_stdout"].split() for row in runs() if row["status"] == "ok"]
    assert (len(printed), len({words[0] for words in printed}), {words[1] for words in printed}) == (
        25,
        2,
        {"loaded"},
    )
    assert not list(Path("c.perfcamp").rglob("*.pem"))
