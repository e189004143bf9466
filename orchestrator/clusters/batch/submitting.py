"""Keeping jobs in a batch system's queue. A job that ends is replaced."""

import asyncio
import time
from functools import partial
from pathlib import Path

from perfcamp.inventory.errors import InputError, shorten
from perfcamp.inventory.hosts.listing import BatchSection
from perfcamp.orchestrator.clusters.batch.system import BatchError, JobRequest, JobState, ListedJob
from perfcamp.orchestrator.clusters.batch.workers import (
    BRIEF_SECONDS,
    MOST_BRIEF,
    MOST_FAILED_STARTS,
    JobWorkers,
    Site,
    Worker,
)
from perfcamp.orchestrator.clusters.cluster import HostHandler
from perfcamp.orchestrator.clusters.threads import in_thread
from perfcamp.orchestrator.errors import HostError
from perfcamp.orchestrator.records import HostState

# Seconds between two looks at the queue: usually, and while a worker or a successor waits for the next.
_POLL_SECONDS, _HURRIED_SECONDS = 5, 0.5
_UNLISTED_SECONDS = 60  # for which a job that was submitted may be missing from the list
_GATHERING_SECONDS = 300  # for the other workers of a job, after its first


class SubmittedJobs(JobWorkers):
    """Each job has as many nodes as a run needs, so that a launcher such as `srun` can reach them all."""

    def __init__(self, site: Site, settings: BatchSection) -> None:
        super().__init__(site, settings, settings.walltime)
        self._settings, self._section = settings, f"[{site.system.key}]"
        self._jobs: dict[str, ListedJob] = {}  # those that had not ended when they were last listed
        self._ended: set[str] = set()
        self._submitted = self._lost = 0  # the latter have ended, if at all, without ever being listed
        self._submitted_at = self._listed_at = self._asked_at = 0.0
        self._arrived: dict[str, set[str]] = {}  # the addresses of each job's workers, present or past
        self._arrived_at: dict[str, float] = {}
        self._dismissed_at: dict[str, float] = {}  # since when a job's workers are being dismissed
        self._failed_starts = self._brief = 0
        self._last_log = site.logs

    def host_count(self) -> int:
        return self._settings.jobs

    def _dismiss(self, worker: Worker) -> None:
        self._dismissed_at.setdefault(worker.job, time.monotonic())
        super()._dismiss(worker)

    async def _keep_workers(self, handler: HostHandler) -> None:
        while True:
            refusal = await self._submit_missing()
            self._take_listing(await in_thread(self._system.jobs))
            self._raise_if_stuck(refusal)
            self._report(handler, refusal)
            pause = _POLL_SECONDS if refusal or not self._missing else _HURRIED_SECONDS
            while (waited := time.monotonic() - self._asked_at) < pause:
                await asyncio.sleep(self.poll_seconds)
                if self._look_at_workers() and waited >= _HURRIED_SECONDS:
                    break

    def _look_at_workers(self) -> bool:
        """Returns whether a worker waits for its walltime to be known, or a job for its successor."""
        workers, now = self._workers, time.monotonic()
        for worker in workers:
            self._arrived.setdefault(worker.job, set()).add(worker.address)
            self._arrived_at.setdefault(worker.job, now)
        present = {worker.address for worker in workers}
        # A job that has lost a worker cannot make the larger runs any more.
        broken = {job for job, arrived in self._arrived.items() if arrived - present - self._dismissed}
        broken |= {worker.job for worker in self._refusals}
        for worker in workers:
            if worker.job in broken and worker.address not in self._dismissed:
                JobWorkers._dismiss(self, worker)
        emptied = (self._arrived.keys() & self._jobs.keys()) - {worker.job for worker in workers}
        is_new = any(
            worker.job not in self._deadlines and worker.job not in self._ended for worker in workers
        )
        return is_new or any(now - self._dismissed_at.get(job, now) < BRIEF_SECONDS for job in emptied)

    @property
    def _unlisted(self) -> int:
        """Such a job counts as waiting, so that nothing is ever submitted without end."""
        return max(self._submitted - self._lost - len(self._jobs) - len(self._ended), 0)

    @property
    def _wanted(self) -> int:
        """A job whose node was refused is not replaced, since the next may well land there too."""
        return self._settings.jobs // self.hosts_of_a_run - len({worker.job for worker in self._refusals})

    @property
    def _missing(self) -> int:
        return 0 if self._keeps_failing else max(self._wanted - len(self._jobs) - self._unlisted, 0)

    @property
    def _keeps_failing(self) -> bool:
        return self._failed_starts >= MOST_FAILED_STARTS or self._brief >= MOST_BRIEF

    def _in_state(self, state: JobState) -> list[ListedJob]:
        return [job for job in self._jobs.values() if job.state == state]

    async def _submit_missing(self) -> str:
        """Returns what the batch system said, if it has refused one."""
        settings, site = self._settings, self._site
        request = JobRequest(
            settings, self.hosts_of_a_run, settings.cores or site.slots, site.script, site.logs
        )
        for _ in range(self._missing):
            try:
                await in_thread(partial(self._system.submit, request))
            except BatchError as error:
                return shorten(" ".join(str(error).split()[-80:]), 500)
            self._submitted, self._submitted_at = self._submitted + 1, time.monotonic()
        return ""

    def _take_listing(self, listed: list[ListedJob] | None) -> None:
        """While the batch system does not answer, no job counts as ended."""
        self._asked_at = time.monotonic()
        if listed is None:
            return
        self._listed_at = self._asked_at
        live = {job.id: job for job in listed if job.state != JobState.ENDED}
        # A job that has come and gone between two looks shows by its log, if it is listed no more.
        logged = (path.name.partition(".")[0] for path in self._new_logs()) if self._unlisted else ()
        known = {*self._jobs, *(job.id for job in listed), *logged}
        self._ended -= live.keys()  # a job may be queued again
        for job in sorted(known - live.keys() - self._ended):
            self._note_end(job)
        self._jobs = live
        self._deadlines = {
            job.id: None if job.seconds_left is None else self._listed_at + job.seconds_left
            for job in self._in_state(JobState.RUNNING)
        }

    def _new_logs(self) -> list[Path]:
        since = self._site.script.stat().st_mtime
        return [path for path in self._site.logs.glob("[0-9]*") if path.stat().st_mtime >= since]

    def _note_end(self, job: str) -> None:
        self._ended.add(job)
        arrived_at, was_dismissed = self._arrived_at.pop(job, None), self._dismissed_at.pop(job, None)
        self._dismissed -= self._arrived.pop(job, set()) - self._scheduler.workers.keys()
        has_lasted = was_dismissed or (arrived_at and self._listed_at - arrived_at > BRIEF_SECONDS)
        self._failed_starts = 0 if arrived_at else self._failed_starts + 1
        served = {worker for worker in self._served if worker[0] == job}
        self._served.difference_update(served)
        self._brief = 0 if has_lasted or served else self._brief + 1
        self._last_log = next(self._site.logs.glob(f"{job}.*"), self._site.logs / f"{job}.log")
        if not arrived_at and self._failed_starts == len(self._ended) and not self._arrived:
            self._raise_if_prologue_failed(self._last_log)

    def _report(self, handler: HostHandler, refusal: str) -> None:
        """The queue stands among the hosts, under the batch system's name."""
        name, waiting = self._system.key, self._in_state(JobState.WAITING)
        held = self._in_state(JobState.HELD) + self._in_state(JobState.IMPOSSIBLE)
        has_workers = any(worker.address not in self._dismissed for worker in self._workers)
        is_coming = self._in_state(JobState.RUNNING) or self._unlisted or (self._missing and not refusal)
        if is_coming and not has_workers:
            handler.report(name, HostState.STARTING)
        elif waiting:
            reason = next((f" ({job.reason})" for job in waiting if job.reason), "")
            handler.report(name, HostState.QUEUED, f"waiting in the queue{reason}")
        elif held:
            reason = f" ({held[0].reason})" if held[0].reason else ""
            handler.report(name, HostState.DOWN, f"its job {held[0].id} is held{reason}")
        elif refusal:
            handler.report(name, HostState.DOWN, f"{self._system.submitter} takes no job: {refusal}")
        else:
            handler.forget(name)

    def _raise_if_stuck(self, refusal: str) -> None:
        system, section = self._system, self._section
        if refusal and not self._submitted:
            why = f"{system.submitter} refused the job: {refusal}"
            raise InputError(section, why, f"Correct the settings under {section}.")
        if self._wanted <= 0 and self._refusals:
            raise list(self._refusals.values())[-1]
        for job, since in self._arrived_at.items():
            count = len(self._arrived[job])
            if count < self.hosts_of_a_run and self._listed_at - since > _GATHERING_SECONDS:
                why = f"a run needs {self.hosts_of_a_run} nodes, and job {job} has workers on {count}"
                raise InputError(section, why, f"Have a job spread over that many. See {self._site.logs}")
        if self._scheduler.workers:
            return
        # Just after a job is submitted, its reason may be vague, or may pass.
        waited = self._listed_at - self._submitted_at
        if waited >= _POLL_SECONDS and (impossible := self._in_state(JobState.IMPOSSIBLE)):
            why = f"its job can never start. {system.title}'s reason is {impossible[0].reason}"
            raise InputError(section, why, "Change `walltime`, `cores`, `memory`, `partition` or `account`.")
        if self._unlisted and not self._jobs and waited > _UNLISTED_SECONDS:
            if not self._ended:
                raise HostError(
                    f"{system.submitter} has taken a job, but none is listed as {system.name}.\n"
                    "If the job went to another cluster, name the cluster in `directives`."
                )
            self._failed_starts, self._lost = self._failed_starts + 1, self._lost + self._unlisted
        if self._keeps_failing and not self._jobs:
            self._raise_if_prologue_failed(self._last_log)
            raise self._no_worker_starts(self._last_log)
