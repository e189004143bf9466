"""Slurm."""

import math
import os
import re
from collections.abc import Sequence
from contextlib import suppress

from perfcamp.inventory.hosts.listing import clock_seconds
from perfcamp.orchestrator.clusters.batch.system import (
    BatchError,
    BatchSystem,
    JobRequest,
    JobState,
    ListedJob,
    megabytes,
)

_IGNORED = re.compile(r"SQUEUE_.*|SCANCEL_.*|SINFO_.*|SBATCH_(WAIT|ARRAY_INX)")
_CLUSTERS_ASKED = re.compile(r"(?:^|\s)(?:--clusters?[= ]|-M ?)([\w.,-]+)")
_CLUSTER_CHOSEN = re.compile(r"^(?:\d+;|Submitted batch job \d+ on cluster )([\w.-]+)$", re.MULTILINE)
_ON_THREADS = ("--hint", "--threads-per-core", "--ntasks-per-core", "--extra-node-info", "-B")
_ENDED = {"BF", "CA", "CD", "CG", "DL", "F", "NF", "OOM", "PR", "RV", "TO"}
_NEVER_STARTS = re.compile(
    r"Partition(TimeLimit|NodeLimit|Config)|BadConstraints|Invalid(Account|QOS)|(Account|QOS)NotAllowed"
    r"|DependencyNeverSatisfied|MaxMemPerLimit|(QOS|Assoc)(Max\w*Per(Job|Node)|Min)\w*"
)


class Slurm(BatchSystem):
    """Uses sbatch, squeue, scancel and srun."""

    key, title, submitter, job_variable = "slurm", "Slurm", "sbatch", "SLURM_JOB_ID"
    list_nodes = 'scontrol show hostnames "$SLURM_JOB_NODELIST"'
    launcher = (
        "srun --overlap --whole --nodes=1 --ntasks=1 --ntasks-per-node=1 --cpu-bind=none --mpi=none --quiet "
        '--export=ALL --input=none --job-name=perfcamp-worker --nodelist="$node"'
    )
    # What `srun` tells a worker of its own step would mislead the runs, so they get the job's variables back.
    before_launch = "export PERFCAMP_SLURM=$(declare -p ${!SLURM_@})"
    after_launch = 'unset ${!SLURM_@} ${!PMI_@} ${!PMIX_@}; eval "$PERFCAMP_SLURM"; unset PERFCAMP_SLURM'

    def __init__(self, directives: Sequence[str] = (), name: str = "") -> None:
        super().__init__(directives, name)
        lists = _CLUSTERS_ASKED.findall(" ".join(self.directives))
        self._asks_for_cores = not any(word.startswith(_ON_THREADS) for word in self.directives)
        if self._asks_for_cores and self.job_variable not in os.environ:
            self.unwanted = ["SLURM_THREADS_PER_CORE"]  # with which `srun` would bind a task to one thread
        self._clusters = {cluster for names in lists for cluster in names.split(",")}

    def own_address(self) -> str:
        with suppress(BatchError, KeyError, IndexError):
            return self._call(
                "sinfo", "-h", "-N", f"--nodes={os.environ['SLURMD_NODENAME']}", "-o%o"
            ).split()[0]
        return super().own_address()

    def _submit(self, request: JobRequest) -> None:
        settings = request.settings
        values = {
            "partition": settings.partition,
            "account": settings.account,
            "nodes": request.nodes,
            "ntasks": request.nodes,
            "cpus-per-task": request.cores,
            "threads-per-core": self._asks_for_cores and 1,  # or each thread of a core would count as a core
            "mem": settings.memory and f"{megabytes(settings.memory)}M",
            "time": str(math.ceil(settings.walltime / 60)),
            "output": str(request.logs).replace("%", "%%") + "/%j.log",
        }
        own = (f"--{name}={value}" for name, value in values.items() if value)
        words = [*own, *self.directives, "--parsable", f"--job-name={self.name}", str(request.script)]
        self._clusters.update(_CLUSTER_CHOSEN.findall(self._call("sbatch", *words)))

    def _list(self, job: str | None) -> list[ListedJob]:
        filters = [f"--jobs={job}"] if job else self._filters
        said = self._call("squeue", "-h", "--all", "--states=all", *filters, "-o%A|%t|%L|%r|%j")
        rows = (row for line in said.splitlines() if len(row := line.strip().split("|", 4)) == 5)
        return [_listed(*row[:4]) for row in rows if row[0] == job or row[4] == self.name]

    def _cancel(self) -> None:
        self._call("scancel", *self._filters)

    def _is_ignored(self, variable: str) -> bool:
        return bool(_IGNORED.fullmatch(variable))

    @property
    def _filters(self) -> list[str]:
        clusters = [f"--clusters={','.join(sorted(self._clusters))}"] if self._clusters else []
        return [f"--name={self.name}", f"--user={os.getuid()}", *clusters]


def _listed(job: str, code: str, left: str, reason: str) -> ListedJob:
    if code in _ENDED:
        return ListedJob(job, JobState.ENDED)
    if code in ("RH", "RD", "SE") or (code == "PD" and "held" in reason.lower()):
        return ListedJob(job, JobState.HELD, reason=reason)
    if code in ("PD", "RQ", "RF"):
        state = JobState.IMPOSSIBLE if _NEVER_STARTS.fullmatch(reason) else JobState.WAITING
        return ListedJob(job, state, reason="" if reason == "None" else reason)
    return ListedJob(job, JobState.RUNNING, 0 if left == "INVALID" else clock_seconds(left))
