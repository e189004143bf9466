"""Keeping Slurm jobs in the queue, with a worker in each. A job that ends is replaced."""

import asyncio
import shutil
import socket
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from distributed import Client

from perfcamp.inventory.errors import InputError, shorten
from perfcamp.inventory.hosts.listing import SlurmSection
from perfcamp.orchestrator.clusters.cluster import Cluster, Host, HostDownError, HostHandler, allow_hosts
from perfcamp.orchestrator.clusters.existing import SchedulerCluster
from perfcamp.orchestrator.clusters.scheduler import own_scheduler, scheduler_of
from perfcamp.orchestrator.clusters.slurm.commands import SlurmJob, SlurmQueue, SubmitError
from perfcamp.orchestrator.clusters.slurm.script import CERTIFICATE, KEY, job_script
from perfcamp.orchestrator.clusters.threads import in_thread, on_loop
from perfcamp.orchestrator.clusters.tls import new_credentials, tls_settings
from perfcamp.orchestrator.errors import HostError
from perfcamp.orchestrator.records import HostState

_NAME = "slurm"
_POLL_SECONDS = 5
_MOST_FAILED_STARTS = 3  # jobs in a row whose worker never came
_MOST_BRIEF = 10  # jobs in a row whose worker was soon gone. A configuration that kills workers costs three.
_BRIEF_SECONDS = 10
_UNLISTED_SECONDS = 60  # for which a job that was submitted may be missing from squeue


class _SlurmCluster(SchedulerCluster):
    """Supplies the worker of each job as a host, and knows when its walltime ends."""

    is_limited = True

    def __init__(
        self,
        client: Client,
        settings: SlurmSection,
        slots: int,
        lease: float,
        queue: SlurmQueue,
        script: Path,
    ) -> None:
        super().__init__(client, slots, lease, settings.workdir, uses_names=False)
        self._settings, self._queue, self._script = settings, queue, script
        self._scheduler = scheduler_of(client)
        self._jobs: dict[str, SlurmJob] = {}  # all that squeue has ever listed, as it last did
        self._submitted, self._submitted_at, self._listed_at = 0, 0.0, 0.0
        self._seconds_connected: Counter[str] = Counter()  # the seconds that each job's worker has been there
        self._dismissed: set[str] = set()
        self._failed_starts = self._brief = 0
        self._ended_alone = 0  # jobs that have ended since enough of them last ran at once

    def host_count(self) -> int:
        return self._settings.jobs

    async def supply(self, handler: HostHandler) -> None:
        workers = asyncio.create_task(super().supply(handler))
        try:
            await self._keep_jobs(handler)
        finally:
            workers.cancel()
            await asyncio.gather(workers, return_exceptions=True)

    async def dismiss_all(self) -> None:
        """A worker that leaves after its scheduler spends half a minute trying to say so."""
        for address in list(self._scheduler.workers):
            self._scheduler.close_worker(address)
        for _ in range(20):
            await asyncio.sleep(0.1 if self._scheduler.workers else 0)

    async def _present(self) -> dict[str, Any]:
        """Only those whose walltime is known. Where a run spans hosts, a second on one node is dismissed."""
        found, nodes = {}, set[str]()
        for address, worker in self._scheduler.workers.items():
            job, _, node = str(worker.name).partition("@")
            if job in self._dismissed or job not in self._jobs or self._jobs[job].is_waiting:
                continue
            if node in nodes and self.hosts_of_a_run > 1:
                self._dismiss(address, job)
            else:
                found[address] = worker.identity()
            nodes.add(node)
        return found

    def _new_host(self, name: str, address: str, worker: dict[str, Any]) -> Host:
        host, job = super()._new_host(name, address, worker), self._jobs[_job_of(worker["name"])]
        if job.id in self._dismissed:
            raise HostDownError("its job is being replaced")
        if job.seconds_left is None:
            return host
        deadline = self._listed_at + job.seconds_left
        return replace(host, deadline=deadline, dismiss=partial(self._dismiss, address, job.id))

    def _dismiss(self, address: str, job: str) -> None:
        """Its job then ends, and is replaced."""
        self._dismissed.add(job)
        self._scheduler.close_worker(address)

    async def _keep_jobs(self, handler: HostHandler) -> None:
        while True:
            refusal = await self._submit_missing()
            self._take_listing(await in_thread(self._queue.jobs))
            self._raise_if_stuck(refusal)
            if len(await self._present()) >= self.hosts_of_a_run:
                self._ended_alone = 0
                handler.forget(_NAME)
            elif len(self._live) + self._unlisted >= self.hosts_of_a_run:
                reason = f" ({self._waiting_reasons[0]})" if self._waiting_reasons else ""
                handler.report(_NAME, HostState.STARTING, f"waiting in the queue{reason}")
            else:
                reason = f"sbatch takes no job: {refusal}" if refusal else "a job has ended"
                handler.report(_NAME, HostState.DOWN, reason)
            for _ in range(_POLL_SECONDS):
                await asyncio.sleep(1)
                jobs = {_job_of(worker.name) for worker in self._scheduler.workers.values()}
                self._seconds_connected.update(jobs)
                is_new = any(job not in self._jobs or self._jobs[job].is_waiting for job in jobs)
                if is_new or any(job.id in self._dismissed for job in self._live):
                    break  # a worker waits for its walltime to be known, or a job for its successor

    @property
    def _live(self) -> list[SlurmJob]:
        return [job for job in self._jobs.values() if not job.has_ended]

    @property
    def _waiting_reasons(self) -> list[str]:
        return [job.reason for job in self._live if job.is_waiting and job.reason != "None"]

    @property
    def _unlisted(self) -> int:
        """Such a job counts as waiting, so that nothing is ever submitted without end."""
        return max(self._submitted - len(self._jobs), 0)

    @property
    def _keeps_failing(self) -> bool:
        return self._failed_starts >= _MOST_FAILED_STARTS or self._brief >= _MOST_BRIEF

    async def _submit_missing(self) -> str:
        """Returns what sbatch said, if it has refused one."""
        taken = {job.node for job in self._live if job.node and job.id not in self._dismissed}
        excluded = sorted(taken) if self.hosts_of_a_run > 1 else []
        for _ in range(0 if self._keeps_failing else self._settings.jobs - len(self._live) - self._unlisted):
            try:
                await in_thread(partial(self._queue.submit, str(self._script), excluded))
            except SubmitError as error:
                return shorten(" ".join(str(error).split()[-80:]), 500) or "it gave no reason"
            self._submitted, self._submitted_at = self._submitted + 1, time.monotonic()
        return ""

    def _take_listing(self, listed: list[SlurmJob] | None) -> None:
        """While Slurm does not answer, no job counts as ended."""
        if listed is None:
            return
        now = {job.id: job._replace(state="CD") for job in self._jobs.values()}
        now |= {job.id: job for job in listed}
        for job in now.values():
            if job.has_ended and not (job.id in self._jobs and self._jobs[job.id].has_ended):
                seconds = _BRIEF_SECONDS + 1 if job.id in self._dismissed else self._seconds_connected[job.id]
                if self.hosts_of_a_run > 1 and self._seconds_connected[job.id] > _BRIEF_SECONDS:
                    self._ended_alone += 1
                self._failed_starts = 0 if seconds else self._failed_starts + 1
                self._brief = 0 if seconds > _BRIEF_SECONDS else self._brief + 1
        self._jobs, self._listed_at = now, time.monotonic()

    def _raise_if_stuck(self, refusal: str) -> None:
        if refusal and not self._submitted:
            raise InputError(
                "[slurm]", f"sbatch refused the job: {refusal}", "Correct the settings under [slurm]."
            )
        if (
            refusal
            and self._dismissed
            and "configuration is not available" in refusal
            and len(self._live) < self.hosts_of_a_run
        ):
            why = f"a run needs {self.hosts_of_a_run} nodes, and these jobs can have only {len(self._live)}"
            raise InputError("[slurm]", why, "Choose another partition, or lower `nodes` or `jobs`.")
        reasons = self._waiting_reasons
        if reasons and self._ended_alone > self._settings.jobs + self.hosts_of_a_run:
            raise HostError(
                f"A run needs {self.hosts_of_a_run} jobs at once, but they keep ending while others wait "
                f"({reasons[0]}).\nRaise `walltime`, or choose a partition that runs that many of your jobs "
                "at once."
            )
        if self._scheduler.workers:
            return
        # Just after a job is submitted, its reason may be vague, or may pass.
        is_settled = self._listed_at - self._submitted_at >= _POLL_SECONDS
        if is_settled and (job := next((job for job in self._live if job.can_never_start), None)):
            remedy = (
                "Change `walltime`, `cores`, `memory`, `partition` or `account`. `sinfo` shows the limits."
            )
            raise InputError("[slurm]", f"its job can never start. Slurm's reason is {job.reason}", remedy)
        if self._unlisted and not self._live and self._listed_at - self._submitted_at > _UNLISTED_SECONDS:
            raise HostError(
                f"sbatch has taken a job, but squeue lists none called {self._queue.name}.\n"
                "If the job went to another cluster, name the cluster in `directives`, as --clusters=NAME."
            )
        if self._keeps_failing and not self._live:
            raise HostError(self._why_no_worker_started())

    def _why_no_worker_started(self) -> str:
        log = self._script.parent.parent / f"{next(reversed(self._jobs))}.log"
        said = log.read_text(errors="replace").strip().splitlines()[-3:] if log.exists() else []
        return "\n".join(
            [
                f"Slurm's jobs keep ending before their worker can do anything. See {log}",
                *(f"  {shorten(line, 300)}" for line in said),
                f"The nodes must see that folder and this Python, and reach {self._scheduler.address}. "
                "Set `python` or `listen`.",
            ]
        )


def _job_of(worker: object) -> str:
    return str(worker).partition("@")[0]


@contextmanager
def slurm_cluster(settings: SlurmSection, slots: int, lease: float, folder: Path) -> Iterator[Cluster]:
    """`folder` takes the jobs' logs, and their key for as long as the cluster lasts.

    The nodes must see it.
    """
    if not shutil.which("sbatch"):
        raise InputError(
            "[slurm]", "the program 'sbatch' was not found", "Run this on the cluster's login node."
        )
    listen, slots = settings.listen or socket.gethostname(), settings.slots or slots
    try:
        socket.create_server((listen, 0)).close()
    except OSError as error:
        remedy = "Set `listen` to the address by which the nodes reach this machine."
        raise InputError("[slurm]", f"cannot listen at {listen}: {error.strerror}", remedy) from None
    allow_hosts(settings.jobs)
    logs = folder.absolute() / "slurm"
    logs.mkdir(parents=True, exist_ok=True)
    credentials = new_credentials()
    try:
        with (
            tempfile.TemporaryDirectory(prefix="keys-", dir=logs) as keys,  # which only its owner can open
            own_scheduler(tls_settings(*credentials), listen) as client,
            closing(SlurmQueue(settings.directives)) as queue,
        ):
            for name, text in zip((CERTIFICATE, KEY), credentials, strict=True):
                Path(keys, name).touch(0o600)
                Path(keys, name).write_text(text)
            script = Path(keys, "job.sh")
            script.write_text(job_script(settings, slots, scheduler_of(client).address, Path(keys), logs))
            cluster = _SlurmCluster(client, settings, slots, lease, queue, script)
            try:
                yield cluster
            finally:
                on_loop(client, cluster.dismiss_all()).result()
    finally:
        with suppress(OSError):
            logs.rmdir()
