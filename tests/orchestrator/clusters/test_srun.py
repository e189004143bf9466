"""Runs that `srun` launches on a real Slurm, in jobs that perfcamp submits and in its own allocation."""

import os
import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest

from benchmarks.testbed import call
from tests.orchestrator.clusters.batch import hosts, in_seconds, queued
from tests.orchestrator.clusters.support import campaign, runs
from tests.support import PERFCAMP, ROOT, answer, eventually, perfcamp, require_tools, sleepers, write

pytestmark = pytest.mark.slow


def in_allocation(*arguments, flags=("--nodes=2",)):
    """The exit code and the output of a job that runs this command of perfcamp's."""
    command = shlex.join([*PERFCAMP, *map(str, arguments), "--hosts", "allocation"])
    call("sbatch", "--output=job.log", *flags, "--wrap", f"{command}; echo $? > code")
    assert eventually(lambda: not queued(), 250)
    output = Path("job.log").read_text()
    assert "Traceback" not in output, output
    return int(Path("code").read_text()), output


@pytest.mark.usefixtures("_slurm")
@pytest.mark.parametrize(
    "launcher", ["srun", 'sh -c \'trap "" TERM; srun "$@" & sleep 0.5; kill -9 -$$\' sh']
)
def test_a_run_that_is_ended_takes_its_step_along(launcher):
    """The second kills `srun` itself, which leaves its tasks running."""
    held = Path("held").absolute()
    task = f"flock -n {held}$SLURM_PROCID sleep {{n}}"
    run = f"if [ {{n}} = 0 ]; then srun -n 2 sh -c '{task}'; else exec {launcher} -n 2 sh -c '{task}'; fi"
    path = campaign(run, 4, "timeout = 4\nafter = 'sleep 0'", "repeats = 2", "[777, 0, 778]")
    perfcamp("run", path, *hosts("cores = 2"))
    assert {(row["n"], row["status"] == "ok") for row in runs()} == {
        ("0", True),
        ("777", False),
        ("778", False),
    }
    assert not sleepers()


@pytest.mark.usefixtures("_slurm")
def test_cpu_and_memory_under_srun_are_the_programs_or_absent():
    work = "import time; x = b'x' * ({n} << 20)\nwhile time.process_time() < 0.7: pass"
    run, flags = f'srun -n 1 {sys.executable} -c "{work}"', hosts()
    perfcamp("run", campaign(run, 1, n="[60]"), *flags)
    assert [(row["status"], row["cpu"], row["memory"]) for row in runs()] == [("ok", "", "")]
    shutil.rmtree("c.perfcamp")
    perfcamp("run", campaign(run, 2, "memory_limit = '150MB'", n="[60, 300]"), *flags)
    small, large = sorted(runs(), key=lambda row: int(row["n"]))
    assert (small["status"], large["status"]) == ("ok", "out-of-memory")
    assert 60 << 20 < float(small["memory"]) < 100 << 20
    assert 0.4 < float(small["cpu"]) < 1


def test_slots_of_one_job_neither_wait_for_each_other_nor_share_cores(slurm):
    slurm(1, is_apart=True)
    here = Path.cwd()
    meet = f"touch {here}/in{{_slot}}; until [ -e {here}/in0 -a -e {here}/in1 ]; do sleep 0.1; done"
    run = f"srun -n 1 sh -c '{meet}; echo {{_slot}} $(taskset -pc $$ | cut -d: -f2)'; : {{n}}"
    text = f'[options]\nn = [1, 2, 3, 4]\n[system]\nshell = true\ntimeout = 60\nrun = "{run}"'
    perfcamp("run", write("c.toml", text), *hosts("slots = 2"))
    assert {(row["status"], row["cpu"]) for row in runs()} == {("ok", "")}
    slots, cpus = zip(*{tuple(row["_stdout"].split()) for row in runs()}, strict=True)
    assert (sorted(slots), len(set(cpus)), all(map(str.isdigit, cpus))) == (["0", "1"], 2, True)


@pytest.mark.usefixtures("_slurm")
def test_jobs_that_soon_end_are_replaced_for_as_long_as_they_give_results(monkeypatch):
    monkeypatch.setattr("perfcamp.orchestrator.clusters.batch.submitting.MOST_BRIEF", 2)
    count = f"{Path.cwd()}/count$SLURM_JOB_ID"
    run = f"echo >> {count}; [ $(wc -l < {count}) != 3 ] || (scancel $SLURM_JOB_ID; sleep 100); : {{n}}"
    perfcamp("run", campaign(run, 6), *hosts())
    assert len({row["n"] for row in runs() if row["status"] == "ok"}) == 6
    assert len(list(Path().glob("count*"))) > 2


def mpi_search():
    """On one node or two. Most configurations are far slower than the first, and are cut short."""
    require_tools("mpicc")
    shutil.copy(ROOT / "examples" / "mpi" / "heat.c", ".")
    held = Path("held").absolute()
    rank = f"echo on $SLURMD_NODENAME; flock -n {held}$SLURMD_NODENAME sleep {{pause}} && exec ./heat 64 4"
    text = f"""
        [options]
        ranks = [1, 2]
        pause = [0, 700, 701]
        [baseline]
        ranks = 2
        pause = 0
        [system]
        files = ["heat.c"]
        nodes = "{{ranks}}"
        build = "mpicc -O2 -o heat heat.c"
        run = "srun --mpi=pmi2 -N {{ranks}} -n {{ranks}} sh -c '{rank}'"
        timeout = 100
        [measure]
        repeats = 2
        [learn]
        mode = 'search'"""
    return write("c.toml", text)


def assert_each_run_had_its_own_nodes():
    measured = runs()
    assert {(row["pause"] == "0", row["status"]) for row in measured} == {(True, "ok"), (False, "cut-short")}
    for row in (row for row in measured if row["status"] == "ok"):
        nodes = [line[3:] for line in row["_stdout"].splitlines() if line.startswith("on ")]
        assert (len(set(nodes)), row["host"] in nodes) == (int(row["ranks"]), True)
        assert row["_stdout"].count("heat") == 1
    assert {row["ranks"] for row in measured if row["status"] == "ok"} == {"1", "2"}
    assert not sleepers()


@pytest.mark.usefixtures("_slurm")
def test_a_search_of_an_mpi_program_on_two_nodes_cuts_runs_short_and_leaves_no_step():
    assert answer("run", mpi_search(), *hosts("jobs = 2"))["best"]["configuration"]["pause"] == 0
    assert_each_run_had_its_own_nodes()


@pytest.mark.usefixtures("_slurm")
def test_the_same_search_from_inside_one_allocation():
    code, output = in_allocation("run", mpi_search())
    assert code == 0, output
    assert_each_run_had_its_own_nodes()


@pytest.mark.usefixtures("_slurm")
def test_an_allocation_restarts_a_worker_ends_with_its_walltime_and_is_resumed_by_the_next(monkeypatch):
    in_seconds(monkeypatch)
    once = f"! mkdir {Path.cwd()}/killed || kill -9 $(ps -o ppid= -p $PPID)"  # the worker
    pause = f"[ -e {Path.cwd()}/hurry ] && sleep 0.5 || sleep 3"
    path = campaign(f"{once}; {pause}; srun printenv SLURMD_NODENAME; : {{n}}", 20)
    code, output = in_allocation("run", path, flags=["--nodes=2", "--time=25"])
    assert (code, "`walltime`" in output or "Submit the same job again" in output) == (1, True), output
    Path("hurry").touch()
    code, output = in_allocation("run", path, flags=["--nodes=2", "--time=600"])
    assert code == 0, output
    worked = [row for row in runs() if row["status"] == "ok"]
    assert len({row["n"] for row in worked}) == len(worked) == 20
    # On a slow machine the first job ends during its first runs, and the longer one makes them again.
    assert all(row["status"] in ("ok", "lost") or "walltime" in row["reason"] for row in runs())
    assert {(row["host"], row["_stdout"]) for row in worked} == {("node0", "node0\n"), ("node1", "node1\n")}


def test_outside_a_job_there_is_no_allocation():
    assert (
        "is not running in a batch job" in perfcamp("run", campaign(), "--hosts", "allocation", code=2).stderr
    )


@pytest.mark.usefixtures("_slurm")
def test_the_guides_job_script_runs_as_written(monkeypatch):
    require_tools("shuf")
    shutil.copytree(ROOT / "examples", "examples")
    path = Path("examples/sort.toml")
    path.write_text(re.sub("max_configurations.*", "", path.read_text()) + "max_configurations = 4\n")
    (script,) = re.findall(r"```bash\n(.*?)```", (ROOT / "docs/guides/cluster.md").read_text(), re.DOTALL)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    call("sbatch", write("campaign.sh", script))
    assert eventually(lambda: not queued(), 250)
    status = answer("status", "sort.perfcamp")
    assert (status["measured"], sorted(status["hosts"])) == (4, ["node0", "node1"])
