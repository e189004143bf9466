"""IBM Spectrum LSF."""

import math
import os
import re

from perfcamp.inventory.hosts.listing import clock_seconds
from perfcamp.orchestrator.clusters.batch.system import (
    BatchSystem,
    JobRequest,
    JobState,
    ListedJob,
    flags,
    megabytes,
)

_FIELDS = "jobid stat run_time runtimelimit pend_reason delimiter='|'"
_STATES = (
    dict.fromkeys(("PEND", "PROV", "WAIT"), JobState.WAITING)
    | dict.fromkeys(("DONE", "EXIT", "ZOMBI"), JobState.ENDED)
    | {"PSUSP": JobState.HELD}
)


class Lsf(BatchSystem):
    """Uses bsub, bjobs, bkill and blaunch."""

    key, title, submitter, job_variable = "lsf", "LSF", "bsub", "LSB_JOBID"
    list_nodes = "printf '%s %s\\n' $LSB_MCPU_HOSTS | cut -d' ' -f1"
    launcher = 'blaunch -no-shell "$node"'

    def _submit(self, request: JobRequest) -> None:
        settings = request.settings
        needs = [] if "span[" in " ".join(self.directives) else [f"span[ptile={request.cores}]"]
        if settings.memory:
            needs.append(f"rusage[mem={megabytes(settings.memory)}MB/host]")
        values: dict[str, object] = {
            "-q": settings.partition,
            "-P": settings.account,
            "-n": request.nodes * request.cores,
            "-W": math.ceil(settings.walltime / 60),
            "-o": f"{request.logs}/%J.log",
        }
        own = flags({flag: value for flag, value in values.items() if flag not in self.directives})
        own += (word for need in needs for word in ("-R", need))
        text = request.script.read_text(errors="surrogateescape")
        self._call("bsub", *own, *self.directives, "-J", self.name, text=text)

    def _list(self, job: str | None) -> list[ListedJob]:
        place = os.environ.get("LSB_JOBINDEX", "0")  # in an array of jobs
        which = ["-J", self.name] if job is None else [job if place == "0" else f"{job}[{place}]"]
        said = self._call("bjobs", "-a", "-noheader", "-o", _FIELDS, *which, harmless="is not found")
        rows = (row for line in said.splitlines() if len(row := line.strip().split("|", 4)) == 5)
        return [_listed(*row) for row in rows if row[0].isdigit()]

    def _cancel(self) -> None:
        self._call("bkill", "-J", self.name, "0")

    def _is_ignored(self, variable: str) -> bool:
        return variable in ("LSB_BJOBS_FORMAT", "LSB_NTRIES")


def _listed(job: str, code: str, used: str, limit: str, reason: str) -> ListedJob:
    if (state := _STATES.get(code, JobState.RUNNING)) != JobState.RUNNING:
        return ListedJob(job, state, reason=reason.strip("-; "))
    allowed = _seconds(limit, 60)
    return ListedJob(job, state, None if allowed is None else allowed - (_seconds(used, 1) or 0))


def _seconds(text: str, unit: int) -> float | None:
    """A site has either clock times, or numbers such as "12 second(s)" and "60.0/hostname"."""
    if (seconds := clock_seconds(text.partition("/")[0])) is not None:
        return seconds
    return unit * float(number[0]) if (number := re.match(r"\d+(\.\d+)?", text)) else None
