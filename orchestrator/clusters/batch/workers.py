"""The workers in batch jobs as hosts, whoever has submitted the jobs."""

import asyncio
import time
from abc import abstractmethod
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from distributed import Client

from perfcamp.agents.site.lines import FAILED
from perfcamp.inventory.errors import InputError, shorten
from perfcamp.inventory.hosts.listing import NodeSection
from perfcamp.orchestrator.clusters.batch.system import BatchSystem
from perfcamp.orchestrator.clusters.cluster import Host, HostHandler
from perfcamp.orchestrator.clusters.existing import SchedulerCluster
from perfcamp.orchestrator.clusters.scheduler import scheduler_of
from perfcamp.orchestrator.errors import HostError

MOST_FAILED_STARTS = 3  # in a row, after which the worker never came
# Workers in a row that were soon gone, without ending a run. A configuration that kills workers costs three.
MOST_BRIEF = 10
BRIEF_SECONDS = 10


class Site(NamedTuple):
    """What is there before any job has a worker."""

    client: Client
    system: BatchSystem
    script: Path
    logs: Path
    slots: int
    lease: float


class Worker(NamedTuple):
    """One that is connected."""

    address: str
    job: str
    node: str


class JobWorkers(SchedulerCluster):
    """Supplies each worker as a host with its node's name, and knows when its walltime ends."""

    is_limited = True
    poll_seconds = 0.1
    why_gone = "its job has ended, or its worker has"

    def __init__(self, site: Site, settings: NodeSection, walltime: float | None) -> None:
        super().__init__(site.client, site.slots, site.lease, settings.workdir)
        self._site, self._system, self._variables = site, site.system, settings.env
        self._walltime = walltime
        self._scheduler = scheduler_of(site.client)
        self._deadlines: dict[str, float | None] = {}  # of the jobs that are known to run
        self._dismissed: set[str] = set()  # addresses
        self._served: set[tuple[str, str]] = set()  # the job and node of each worker that has ended a run
        self._refusals: dict[Worker, Exception] = {}

    @abstractmethod
    async def _keep_workers(self, handler: HostHandler) -> None:
        """Has workers started, and replaces those that end, until it is cancelled."""

    async def supply(self, handler: HostHandler) -> None:
        serving = asyncio.create_task(super().supply(handler))
        try:
            await self._keep_workers(handler)
        finally:
            serving.cancel()
            await asyncio.gather(serving, return_exceptions=True)

    async def dismiss_all(self) -> None:
        """A worker that leaves after its scheduler spends half a minute trying to say so."""
        for address in list(self._scheduler.workers):
            self._scheduler.close_worker(address)
        for _ in range(20):
            await asyncio.sleep(0.1 if self._scheduler.workers else 0)

    @property
    def _workers(self) -> list[Worker]:
        named = self._scheduler.workers.items()
        return [Worker(address, *str(state.name).partition("@")[::2]) for address, state in named]

    async def _present(self) -> dict[str, Any]:
        """Only those whose walltime is known."""
        states = self._scheduler.workers
        return {
            address: {
                "name": node,
                "host": states[address].host,
                "nthreads": states[address].nthreads,
                "job": job,
            }
            for address, job, node in self._workers
            if job in self._deadlines and address not in self._dismissed
        }

    def _new_host(self, name: str, address: str, worker: dict[str, Any]) -> Host:
        host, job = super()._new_host(name, address, worker), worker["job"]
        return replace(
            host,
            agent=replace(host.agent, variables=self._variables),
            job=job,
            deadline=self._deadlines.get(job, time.monotonic()),
            walltime=self._walltime,
            dismiss=partial(self._dismiss, Worker(address, job, worker["name"])),
            served=partial(self._served.add, (job, worker["name"])),
        )

    def _refused(self, address: str, worker: dict[str, Any], error: Exception) -> None:
        """Its node would stand idle."""
        self._refusals[own := Worker(address, worker["job"], worker["name"])] = error
        self._dismiss(own)

    def _dismiss(self, worker: Worker) -> None:
        self._dismissed.add(worker.address)
        self._scheduler.close_worker(worker.address)

    def _raise_if_prologue_failed(self, log: Path) -> None:
        lines = _lines_of(log)
        if place := next((place for place, line in enumerate(lines, 1) if line.startswith(FAILED)), 0):
            said = "".join(f"\n  {shorten(line, 300)}" for line in lines[max(place - 6, 0) : place])
            remedy = f"Correct it. No run was made, since it would measure other software. See {log}"
            raise InputError("`prologue`", f"has failed:{said}", remedy)

    def _no_worker_starts(self, log: Path) -> HostError:
        lines = [
            f"{self._system.title}'s jobs keep ending before their worker can do anything. See {log}",
            *(f"  {shorten(line, 300)}" for line in _lines_of(log)[-3:]),
            f"The nodes must see that folder and this Python, and reach {self._scheduler.address}. "
            "Set `python` or `listen`.",
        ]
        return HostError("\n".join(lines))


def _lines_of(log: Path) -> list[str]:
    text = log.read_text(errors="replace") if log.is_file() else ""
    return (text.partition("Sender: LSF System")[0].strip("-\n") or text).strip().splitlines()  # its report
