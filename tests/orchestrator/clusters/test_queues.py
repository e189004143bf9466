"""Waiting in the queue of a real Slurm, and running into its walltimes."""

import time
from pathlib import Path

import pytest

from benchmarks.testbed import call
from tests.orchestrator.clusters.batch import hosts, in_seconds, on_new_nodes, queued, wrapped
from tests.orchestrator.clusters.support import campaign, running, runs
from tests.support import answer, eventually, perfcamp, sleepers, write

pytestmark = pytest.mark.slow


def later_jobs_get(flag, monkeypatch):
    wrapped(
        "sbatch", f'mkdir {Path.cwd()}/first 2> /dev/null || set -- {flag} "$@"; exec $REAL "$@"', monkeypatch
    )


def hanging_once(count, stop=""):
    path = campaign(f"! mkdir {Path.cwd()}/hung || sleep 100; : {{n}}", count)
    return write(path, f"{path.read_text()}\n{stop}")


@pytest.mark.usefixtures("_slurm")
def test_status_shows_what_runs_and_the_clock_stops_while_a_replacement_waits(monkeypatch):
    later_jobs_get("--begin=now+3600", monkeypatch)
    with running(hanging_once(3, "max_time = '10m'"), *hosts()) as process:
        assert eventually(sleepers, 60)
        assert eventually(
            lambda: "Running now:\n  node0 for 0:00:0" in perfcamp("status", "c.perfcamp").stdout
        )
        call("scancel", *queued())
        assert eventually(
            lambda: "waiting in the queue (BeginTime)" in perfcamp("status", "c.perfcamp").stdout
        )
        before = answer("status", "c.perfcamp")
        time.sleep(3)
        assert answer("status", "c.perfcamp")["elapsed"] == before["elapsed"]
        assert not any(host["running"] for host in before["hosts"].values())
        call("scontrol", "update", f"job={queued('--states=PD')[0]}", "StartTime=now")
        assert process.wait() == 0


@pytest.mark.usefixtures("_slurm")
@pytest.mark.parametrize(
    ("flag", "said"), [("--hold", "is held (JobHeldUser)"), ("--begin=now+3600", "left the queue")]
)
def test_wait_applies_to_a_replacement_that_does_not_start(flag, said, monkeypatch):
    later_jobs_get(flag, monkeypatch)
    with running(hanging_once(3), *hosts(), "--wait", "4s") as process:
        assert eventually(sleepers, 60)
        call("scancel", *queued())
        assert (said in process.communicate()[0], process.returncode) == (True, 1)


@pytest.mark.usefixtures("_slurm")
def test_a_run_that_cannot_fit_says_so_and_is_made_once_the_walltime_is_raised(monkeypatch):
    in_seconds(monkeypatch)
    path = campaign(f"[ {{n}} = 1 ] || [ -e {Path.cwd()}/quick ] || sleep 100", 2, n="[1, 2]")
    done = perfcamp("run", path, *hosts("walltime = '11m'"))
    assert "1 configuration did not end within a job's walltime. Raise `walltime`" in done.stdout
    assert sorted((row["n"], row["status"]) for row in runs()) == [("1", "ok"), ("2", "timeout")]
    assert len(queued("--states=all")) <= 4
    write("quick", "")
    assert answer("run", path, *hosts("walltime = '11m'"))["failed"] == 1
    assert answer("run", path, *hosts("walltime = '1h'"))["measured"] == 2


def test_with_a_new_node_for_each_short_job_nearly_all_runs_measure_and_the_jobs_take_one_line(
    slurm, monkeypatch
):
    slurm(4)
    in_seconds(monkeypatch)
    on_new_nodes(monkeypatch)
    done = perfcamp("run", campaign("sleep 1; echo $SLURM_JOB_ID {n}", 24), *hosts("walltime = '14m'"))
    assert {row["status"] for row in runs()} == {"ok"}
    assert len({row["host"] for row in runs()}) >= 3
    assert len(runs("reference")) <= 2
    assert (
        done.stderr.count(": ready"),
        done.stderr.count("walltime"),
        done.stdout.count("earlier host"),
    ) == (1, 1, 1)


@pytest.mark.usefixtures("_slurm")
def test_a_resume_cancels_the_jobs_of_a_killed_campaign_and_of_no_live_one():
    path, held = campaign(count=2), hosts("jobs = 2\ndirectives = ['--hold']")
    with running(path, *held, "--dir", "other", "--wait", "1h"):
        others = eventually(lambda: len(queued()) == 2 and queued(), 60)
        with running(path, *held, "--wait", "1h") as process:
            assert eventually(lambda: len(queued()) == 4, 60)
            process.kill()
        assert answer("run", path)["measured"] == 2
        assert eventually(lambda: queued() == others)
        assert not list(Path("c.perfcamp").rglob("*.pem"))


@pytest.mark.usefixtures("_slurm")
def test_a_job_whose_campaign_was_killed_gives_its_node_back_at_once():
    with running(campaign(), *hosts("directives = ['--hold']")) as process:
        (job,) = eventually(queued, 60)
        process.kill()
    call("scontrol", "release", job)
    assert eventually(lambda: not queued())
    assert "Nothing listens" in Path(f"c.perfcamp/slurm/{job}.log").read_text()
