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

_STATES = dict.fromkeys("QWT", JobState.WAITING) | dict.fromkeys("FXM", JobState.ENDED) | {"H": JobState.HELD}


class Pbs(BatchSystem):
    """Uses qsub, qselect, qstat, qdel and pbs_tmrsh."""

    key, title, submitter, job_variable = "pbs", "PBS", "qsub", "PBS_JOBID"
    exports_variables = False
    list_nodes = 'cat "$PBS_NODEFILE"'
    launcher = 'pbs_tmrsh "$node"'
    # It passes on neither variables nor output, and only the job's first node has the file of nodes.
    before_launch = (
        'cp "$PBS_NODEFILE" "$handover.nodes"; '
        '(umask 077; unset ${!PBS_@} TMPDIR HOSTNAME; export -p; declare -xf) > "$handover"'
    )
    after_launch = 'exec >> "$log" 2>&1; . "$handover"; rm "$handover"; export PBS_NODEFILE=$handover.nodes'

    def _submit(self, request: JobRequest) -> None:
        settings, given = request.settings, " ".join(self.directives)
        memory = f":mem={megabytes(settings.memory)}mb" if settings.memory else ""
        resources = {
            "select": f"{request.nodes}:ncpus={request.cores}{memory}",
            "place": request.nodes > 1 and "scatter",
            "walltime": settings.walltime and clock_time(settings.walltime),
        }
        named = set(re.findall(r"(\w+)=", given.replace("-l", " ")))
        named |= {"select", "place"} if "nodes" in named else set()  # the older way to say those
        own = [f"{name}={value}" for name, value in resources.items() if value and name not in named]
        values = {
            "-q": settings.partition,
            "-A": settings.account,
            "-l": ",".join(own),
            "-o": f"{request.logs}/",
        }
        words = ["-r", "n", "-j", "oe", "-S", "/bin/bash", *flags({**values}), *self.directives]
        self._call("qsub", *words, "-N", self.name, str(request.script))

    def _list(self, job: str | None) -> list[ListedJob]:
        if not (jobs := [job] if job else self._own_jobs()):
            return []
        said = self._call("qstat", "-f", *jobs)  # which fails if one has just ended, and is then asked again
        blocks = re.split(r"^Job Id: ", said.replace("\n\t", ""), flags=re.MULTILINE)[1:]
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
