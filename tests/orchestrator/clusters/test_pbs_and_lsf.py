"""PBS and LSF have no free server, so their commands are stand-ins that answer as the manuals say.

The jobs, their scripts and their workers are real.
"""

import os
import shlex
import time
from pathlib import Path

import pytest

from perfcamp.inventory.hosts.listing import BatchSection
from perfcamp.orchestrator.clusters.batch.lsf import Lsf
from perfcamp.orchestrator.clusters.batch.pbs import Pbs
from perfcamp.orchestrator.clusters.batch.system import JobRequest, JobState, ListedJob
from tests.orchestrator.clusters.batch import hosts, wrapped
from tests.orchestrator.clusters.support import campaign, runs
from tests.support import answer, write

QSTAT = """\
Job Id: 41.head
    job_state = Q
    comment = Not Running: Insufficient amount of resource: ncpus (R: 8 A: 2 T:
\t 64)

Job Id: 42.head
    job_state = R
    Resource_List.walltime = 01:00:00
    stime = {started}

Job Id: 43.head
    job_state = H

Job Id: 44.head
    job_state = Q
    comment = Can Never Run: Insufficient amount of resource: mem
"""
BJOBS = """\
71|RUN|125 second(s)|60.0/n01|-
72|PEND|0 second(s)|60.0|Job slot limit reached: 4 hosts;
73|RUN|00:02:05|01:00:00|-
74|PSUSP|0 second(s)|60.0|-
75|EXIT|3 second(s)|60.0|-
76|RUN|3 second(s)|-|-
"""


def asked(system, command, monkeypatch):
    wrapped(command, "printf '%s\\n' \"$@\" > asked", monkeypatch)
    settings = BatchSection(queue="q", account="lab", memory="2GB", walltime="90m")
    system.submit(JobRequest(settings, 2, 4, write("job.sh", "true"), Path("/logs")))
    return shlex.join(Path("asked").read_text().splitlines()).replace(system.name, "NAME")


def test_what_pbs_is_asked_and_what_its_answers_mean(monkeypatch):
    pbs = Pbs(["-l soft_walltime=10:00"])
    assert asked(pbs, "qsub", monkeypatch) == (
        "-r n -j oe -S /bin/bash -q q -A lab -l select=2:ncpus=4:mem=2048mb,place=scatter,walltime=1:30:00 "
        "-o /logs/ -l soft_walltime=10:00 -N NAME job.sh"
    )
    write("listed", QSTAT.format(started=time.ctime(time.time() - 600)))
    wrapped("qselect", "echo Welcome; seq -f %g.head 41 44", monkeypatch)
    wrapped("qstat", "cat listed", monkeypatch)
    waiting, running, held, impossible = pbs.jobs()
    assert (waiting.state, waiting.reason[-11:]) == (JobState.WAITING, "A: 2 T: 64)")
    assert (running.id, running.seconds_left) == ("42", pytest.approx(2900, abs=101))
    assert (held.state, impossible.state) == (JobState.HELD, JobState.IMPOSSIBLE)
    wrapped("qstat", "head -4 listed; echo 'qstat: cannot connect to server' >&2; exit 1", monkeypatch)
    assert pbs.jobs() is None


def test_what_lsf_is_asked_and_what_its_answers_mean(monkeypatch):
    lsf = Lsf(["-x"])
    assert asked(lsf, "bsub", monkeypatch) == (
        "-q q -P lab -n 8 -W 90 -o /logs/%J.log -R 'span[ptile=4]' -R 'rusage[mem=2048MB/host]' -x -J NAME"
    )
    wrapped("bjobs", f"cat {write('listed', BJOBS)}", monkeypatch)
    assert lsf.jobs() == [
        ListedJob("71", JobState.RUNNING, 3475),
        ListedJob("72", JobState.WAITING, reason="Job slot limit reached: 4 hosts"),
        ListedJob("73", JobState.RUNNING, 3475),
        ListedJob("74", JobState.HELD),
        ListedJob("75", JobState.ENDED),
        ListedJob("76", JobState.RUNNING),
    ]
    wrapped("bjobs", "echo 'Job <x> is not found' >&2; exit 255", monkeypatch)
    assert lsf.jobs() == []
    wrapped("bjobs", "echo 'LSF is down' >&2; exit 255", monkeypatch)
    assert lsf.jobs() is None


def stand_ins(here):
    """Each starts one job on the nodes a and b. As the real one does, pbs_tmrsh passes no variables on."""
    kept = " ".join(f"{name}={os.environ[name]}" for name in ("TMPDIR", "PERFCAMP_TEST_MARK"))
    start = f"> {here}/job.log 2>&1 & touch {here}/started"
    return {
        "qsub": f"for last; do :; done; PBS_JOBID=7.head PBS_NODEFILE={here}/nodes bash $last {start}",
        "qselect": f"[ ! -e {here}/started ] || echo 7.head",
        "qstat": "printf 'Job Id: 7.head\\n    job_state = R\\n'",
        "qdel": f'echo "$@" > {here}/cancelled',
        "pbs_tmrsh": f'shift; exec env -i PATH=/usr/bin:/bin {kept} "$@"',
        "bsub": f"cat > {here}/job; LSB_JOBID=7 LSB_MCPU_HOSTS='a 2 b 2' bash {here}/job {start}",
        "bjobs": "echo '7|RUN|1 second(s)|60.0|-'",
        "bkill": f'echo "$@" > {here}/cancelled',
        "blaunch": 'shift 2; exec "$@"',
    }


@pytest.mark.slow
@pytest.mark.parametrize(
    ("system", "listing"),
    [("pbs", "uniq $PBS_NODEFILE"), ("lsf", "printf '%s\\n' $LSB_MCPU_HOSTS | grep -v 2")],
)
def test_a_job_of_two_nodes_shows_each_run_its_own_nodes_and_the_users_variables(
    system, listing, monkeypatch
):
    write("nodes", "a\na\nb\nb\n")
    for name, script in stand_ins(Path.cwd()).items():
        wrapped(name, script, monkeypatch)
    monkeypatch.setenv("LAB", "two\nlines")
    path = campaign(f"echo $LAB $({listing})", 2, "nodes = '{n}'", n="[1, 2]")
    assert answer("run", path, *hosts("jobs = 2", system))["measured"] == 2
    printed = {row["n"]: (row["host"], row["_stdout"].strip()) for row in runs()}
    assert (printed["1"][1], printed["2"][1]) == (f"two lines {printed['1'][0]}", "two lines a b")
    assert Path("cancelled").read_text().split()[-1] == {"pbs": "7.head", "lsf": "0"}[system]
