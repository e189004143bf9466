"""Grid Engine."""

import getpass
import re
from collections.abc import Sequence
from datetime import datetime
from xml.etree.ElementTree import Element, ParseError

from defusedxml import ElementTree

from perfcamp.inventory.hosts.listing import clock_seconds
from perfcamp.orchestrator.clusters.batch.system import (
    BatchError,
    BatchSystem,
    JobRequest,
    JobState,
    ListedJob,
    flags,
    megabytes,
)


class GridEngine(BatchSystem):
    """Uses qsub, qstat, qdel and qrsh."""

    key, title, submitter, job_variable = "sge", "Grid Engine", "qsub", "JOB_ID"
    exports_variables = False
    list_nodes = 'if [ -n "$PE_HOSTFILE" ]; then cut -d" " -f1 "$PE_HOSTFILE"; else echo "$HOSTNAME"; fi'
    launcher = 'qrsh -inherit -noshell -nostdin -V "$node"'

    def __init__(self, directives: Sequence[str] = (), name: str = "") -> None:
        super().__init__(directives, name)
        self._is_verified = False

    def _submit(self, request: JobRequest) -> None:
        """Only the first job is refused if no queue suits it, since a queue may close for a while."""
        settings, slots = request.settings, request.nodes * request.cores
        resources = [f"h_rt={settings.walltime}"] if settings.walltime else []
        if settings.memory:  # Grid Engine multiplies it by the slots
            resources.append(f"mem_free={megabytes(settings.memory / request.cores)}M")
        values: dict[str, object] = {
            "-q": settings.partition,
            "-A": settings.account,
            "-l": ",".join(resources),
        }
        values |= {"-o": f"{request.logs}/$JOB_ID.log", "-w": not self._is_verified and "e"}
        words = ["-cwd", "-r", "n", "-j", "y", "-b", "n", "-S", "/bin/bash", *flags(values)]
        if request.nodes > 1 and not settings.parallel_environment and "-pe" not in self.directives:
            raise BatchError(
                f"a job of {request.nodes} nodes needs a `parallel_environment` that spans nodes"
            )
        if (slots > 1 or settings.parallel_environment) and "-pe" not in self.directives:
            words += ["-pe", settings.parallel_environment or "smp", str(slots)]
        self._call("qsub", *words, *self.directives, "-N", self.name, str(request.script))
        self._is_verified = True

    def _list(self, job: str | None) -> list[ListedJob]:
        said = self._call("qstat", "-xml", "-r", "-s", "a", "-u", getpass.getuser())
        try:
            root = ElementTree.fromstring(said[said.index("<?xml") :])
        except ParseError as error:
            raise BatchError(str(error)) from None
        if root.tag != "job_info":
            raise BatchError(said)
        return [
            self._listed(entry)
            for entry in root.iter("job_list")
            if entry.findtext("JB_job_number") == job or entry.findtext("JB_name") == self.name
        ]

    def _cancel(self) -> None:
        self._call("qdel", self.name)

    def _listed(self, entry: Element) -> ListedJob:
        job, code = entry.findtext("JB_job_number", ""), entry.findtext("state", "")
        if "E" in code:
            errors = re.findall(r"^error reason.*?\]: (.*)", self._call("qstat", "-j", job), re.MULTILINE)
            return ListedJob(job, JobState.IMPOSSIBLE, reason=next(iter(errors), code))
        if "d" in code:
            return ListedJob(job, JobState.ENDED)
        if not (started := entry.findtext("JAT_start_time")):
            return ListedJob(job, JobState.HELD if "h" in code else JobState.WAITING)
        asked = [entry.findtext(f"hard_request[@name='{name}']", "") for name in ("h_rt", "s_rt")]
        limits = [int(text) if text.isdigit() else clock_seconds(text) for text in asked]
        if not (limit := min(filter(None, limits), default=0)):
            return ListedJob(job, JobState.RUNNING)
        used = datetime.now().timestamp() - datetime.fromisoformat(started).timestamp()
        return ListedJob(job, JobState.RUNNING, limit - used)
