"""Workers in Slurm jobs, through dask-jobqueue. A job that ends is replaced."""

import asyncio
import os
import shlex
import shutil
import socket
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

from distributed import Client

from inventory.errors import InputError, shorten
from inventory.hosts.listing import SlurmSection
from orchestrator.clusters.cluster import WAIT_SECONDS, Cluster, HostHandler
from orchestrator.clusters.environment import added_variables
from orchestrator.clusters.existing import SchedulerCluster
from orchestrator.clusters.scheduler import own_scheduler, scheduler_of
from orchestrator.clusters.tls import new_credentials, tls_settings
from orchestrator.errors import HostError
from orchestrator.records import HostState

_NAME = "slurm"
_POLL_SECONDS = 5
_MOST_NO_SHOWS = 3  # jobs in a row whose worker never came
_MOST_BRIEF = 10  # or was gone in a few seconds. A configuration that kills its worker costs three.
_BRIEF_SECONDS = 10


def new_job(settings: SlurmSection, slots: int, address: str, name: str, keys: Path, logs: Path) -> Any:
    from dask_jobqueue.slurm import SLURMJob

    certificate, key = (shlex.quote(str(keys / one)) for one in ("certificate.pem", "key.pem"))
    return SLURMJob(
        address,
        name,
        job_name="perfcamp",
        queue=settings.partition,
        account=settings.account,
        walltime=settings.walltime,
        cores=slots,
        processes=1,
        job_cpu=settings.cores or slots,
        memory=settings.memory or "1GB",
        job_directives_skip=[] if settings.memory else ["--mem"],
        job_extra_directives=[f'--output="{logs}/%j.log"', *settings.directives],
        job_script_prologue=[
            *(f"unset {shlex.quote(name)}" for name in added_variables()),
            *settings.prologue,
            "export DASK_DISTRIBUTED__WORKER__HTTP__ROUTES='[]'",
        ],
        python=f"exec {shlex.quote(settings.python or sys.executable)}",  # so that it cannot outlive its job
        nanny=False,
        death_timeout=60,
        protocol="tls",
        worker_extra_args=[
            *("--tls-ca-file", certificate, "--tls-cert", certificate, "--tls-key", key),
            *("--memory-limit", "0"),  # Slurm holds the job to its memory. Dask would only pause it.
            *("--no-dashboard", "--dashboard-address", "127.0.0.1:0"),
        ],
    )


@dataclass
class _SlurmCluster:
    """Keeps Slurm jobs in the queue, and supplies the worker of each as a host."""

    client: Client
    settings: SlurmSection
    slots: int
    lease: float
    keys: Path
    logs: Path
    is_fixed = False
    wait_seconds = WAIT_SECONDS

    async def supply(self, handler: HostHandler) -> None:
        workers = asyncio.create_task(
            SchedulerCluster(self.client, self.slots, self.lease, self.settings.workdir, False).supply(
                handler
            )
        )
        jobs: dict[str, Any] = {}
        try:
            await self._keep_jobs(handler, jobs)
        finally:
            workers.cancel()
            await asyncio.gather(workers, return_exceptions=True)
            await self._dismiss()
            await asyncio.gather(*(job.close() for job in jobs.values()))

    async def _dismiss(self) -> None:
        """A worker that leaves after its scheduler spends half a minute trying to say so."""
        scheduler = scheduler_of(self.client)
        for address in list(scheduler.workers):
            scheduler.close_worker(address)
        for _ in range(20):
            await asyncio.sleep(0.1 if scheduler.workers else 0)

    async def _keep_jobs(self, handler: HostHandler, jobs: dict[str, Any]) -> None:
        scheduler, names = scheduler_of(self.client), (f"perfcamp-{number}" for number in count())
        came: Counter[str] = Counter()  # each worker's seconds
        no_shows = brief = 0
        while True:
            while len(jobs) < self.settings.jobs:
                job = new_job(self.settings, self.slots, scheduler.address, next(names), self.keys, self.logs)
                try:
                    await job.start()
                except (RuntimeError, ValueError) as error:
                    why = str(error).rpartition("stderr:")[2].strip()
                    if not came and not jobs:
                        raise InputError("[slurm]", f"sbatch refused the job: {why}", "Correct it.") from None
                    break
                jobs[job.job_id] = job
            if scheduler.workers:
                handler.forget(_NAME)
            elif jobs:
                handler.report(_NAME, HostState.STARTING, "waiting in the queue")
            else:
                handler.report(_NAME, HostState.DOWN, "sbatch takes no job")
            for _ in range(_POLL_SECONDS):
                came.update(worker.name for worker in scheduler.workers.values())
                await asyncio.sleep(1)
            for ended in await _ended(list(jobs)):
                seconds = came[jobs.pop(ended).name]
                no_shows, brief = 0 if seconds else no_shows + 1, 0 if seconds > _BRIEF_SECONDS else brief + 1
                if (no_shows >= _MOST_NO_SHOWS or brief >= _MOST_BRIEF) and not scheduler.workers:
                    raise HostError(self._why_none_came(ended, scheduler.address))

    def _why_none_came(self, job: str, address: str) -> str:
        log = self.logs / f"{job}.log"
        said = log.read_text(errors="replace").strip().splitlines()[-3:] if log.exists() else []
        return "\n".join(
            [
                f"Slurm's jobs keep ending before their worker can do anything. See {log}",
                *(f"  {shorten(line, 300)}" for line in said),
                f"The nodes must see that folder and this Python, and reach {address}. Set `python` or "
                f"`listen`.",
            ]
        )


async def _ended(jobs: list[str]) -> set[str]:
    """None has if Slurm does not answer."""
    pipes: Any = {"stdout": asyncio.subprocess.PIPE, "stderr": asyncio.subprocess.DEVNULL}
    process = await asyncio.create_subprocess_exec("squeue", "-h", "-a", "-o%A", f"-u{os.getuid()}", **pipes)
    listed = (await process.communicate())[0].decode().split()
    return set() if process.returncode else set(jobs) - set(listed)


@contextmanager
def slurm_cluster(settings: SlurmSection, slots: int, lease: float, folder: Path) -> Iterator[Cluster]:
    """`folder` takes the jobs' logs, and their key for as long as the cluster lasts.

    The nodes must see it.
    """
    try:
        import dask_jobqueue  # noqa: F401
    except ImportError:
        remedy = "In perfcamp's folder: pip install '.[slurm]'"
        raise InputError("[slurm]", "needs the package dask-jobqueue", remedy) from None
    if not shutil.which("sbatch"):
        raise InputError(
            "[slurm]", "the program 'sbatch' was not found", "Run this on the cluster's login node."
        )
    listen = settings.listen or socket.gethostname()
    try:
        socket.create_server((listen, 0)).close()
    except OSError as error:
        remedy = "Set `listen` to the address by which the nodes reach this machine."
        raise InputError("[slurm]", f"cannot listen at {listen}: {error.strerror}", remedy) from None
    logs = folder.absolute() / "slurm"
    logs.mkdir(parents=True, exist_ok=True)
    credentials = new_credentials()
    try:
        with tempfile.TemporaryDirectory(prefix="keys-", dir=logs) as keys:  # which only its owner can open
            for name, text in zip(("certificate.pem", "key.pem"), credentials, strict=True):
                Path(keys, name).touch(0o600)
                Path(keys, name).write_text(text)
            with own_scheduler(tls_settings(*credentials), listen) as client:
                yield _SlurmCluster(client, settings, settings.slots or slots, lease, Path(keys), logs)
    finally:
        with suppress(OSError):
            logs.rmdir()
