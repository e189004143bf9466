"""PBS Professional and OpenPBS."""

import getpass
import re
import time

from perfcamp.inventory.hosts.listing import clock_seconds
from perfcamp.orchestrator.clusters.batch.system import (
    BatchSystem,
    JobRequest,
    JobState,
    ListedJob,
    clock_time,
    flags,
    megabytes,
)

_STATES = (
    dict.fromkeys("QWT", JobState.WAITING) | dict.fromkeys("EFXM", JobState.ENDED) | {"H": JobState.HELD}
)


class Pbs(BatchSystem):
    """Uses qsub, qselect, qstat, qdel and pbs_tmrsh."""

    key, title, submitter, job_variable = "pbs", "PBS", "qsub", "PBS_JOBID"
    list_nodes = 'cat "$PBS_NODEFILE"'
    launcher = 'pbs_tmrsh "$node"'

    def _submit(self, request: JobRequest) -> None:
        settings, given = request.settings, " ".join(self.directives)
        memory = f":mem={megabytes(settings.memory)}mb" if settings.memory else ""
        resources = {
            "select": f"{request.nodes}:ncpus={request.cores}{memory}",
            "place": request.nodes > 1 and "scatter",
            "walltime": settings.walltime and clock_time(settings.walltime),
        }
        own = [f"{name}={value}" for name, value in resources.items() if value and f"{name}=" not in given]
        values = {
            "-q": settings.partition,
            "-A": settings.account,
            "-l": ",".join(own),
            "-o": f"{request.logs}/",
        }
        words = ["-V", "-r", "n", "-j", "oe", "-S", "/bin/bash", *flags({**values}), *self.directives]
        self._call("qsub", *words, "-N", self.name, str(request.script))

    def _list(self, job: str | None) -> list[ListedJob]:
        if not (jobs := [job] if job else self._own_jobs()):
            return []
        # A job may end between the two commands. The others are listed all the same.
        said = self._call("qstat", "-f", *jobs, harmless="qstat: ")
        blocks = re.split(r"^Job Id: ", said.replace("\n\t", ""), flags=re.MULTILINE)[1:]
        if not blocks:
            raise ValueError("it lists none of them")
        return [
            _listed(block.split()[0], dict(re.findall(r"^ +(\S+) = (.*)$", block, re.MULTILINE)))
            for block in blocks
        ]

    def _cancel(self) -> None:
        if jobs := self._own_jobs():
            self._call("qdel", *jobs)

    def _own_jobs(self) -> list[str]:
        said = self._call("qselect", "-N", self.name, "-u", getpass.getuser())
        return re.findall(r"^\d+(?:\.\S+)?$", said, re.MULTILINE)


def _listed(job: str, attributes: dict[str, str]) -> ListedJob:
    number, comment = job.partition(".")[0], attributes.get("comment", "")
    state = _STATES.get(attributes["job_state"], JobState.RUNNING)
    if state != JobState.RUNNING:
        is_impossible = state == JobState.WAITING and comment.startswith("Can Never Run")
        return ListedJob(number, JobState.IMPOSSIBLE if is_impossible else state, reason=comment)
    if (limit := clock_seconds(attributes.get("Resource_List.walltime", ""))) is None:
        return ListedJob(number, state)
    # The time used is brought up to date only every few minutes, so the start counts.
    used = time.time() - time.mktime(time.strptime(attributes["stime"])) if "stime" in attributes else 0
    return ListedJob(number, state, limit - used)
