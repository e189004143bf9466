"""Keeping a worker on each node of the batch job that perfcamp itself runs in."""

import asyncio
import os
import subprocess
import time
from contextlib import suppress

from perfcamp.inventory.errors import InputError
from perfcamp.inventory.hosts.listing import NodeSection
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

_CLOSING_SECONDS = 5  # of the walltime, that are kept for perfcamp to end in
_OVER = (
    "The allocation's walltime leaves no room for another run.\n"
    "Everything is stored. Submit the same job again, and the campaign goes on."
)


class Allocation(JobWorkers):
    """A worker that ends is started again, until the walltime is over."""

    def __init__(self, site: Site, settings: NodeSection) -> None:
        seconds = site.system.own_seconds_left()
        super().__init__(site, settings, seconds and round(seconds))
        self._job = os.environ[site.system.job_variable].partition(".")[0]
        self._deadlines[self._job] = seconds and time.monotonic() + seconds - _CLOSING_SECONDS
        listed = subprocess.run(["bash", site.script, "nodes"], input="", capture_output=True, text=True)
        self._nodes = listed.stdout.split()
        if not self._nodes:
            why = f"{site.system.title} names no node of job {self._job}: {listed.stderr.strip()}"
            raise InputError("--hosts allocation", why, "Run perfcamp in the job's own script.")
        self._retired: set[str] = set()  # nodes
        self._launchers: dict[str, subprocess.Popen[bytes]] = {}

    def host_count(self) -> int:
        return len(self._nodes)

    def close(self) -> None:
        """Ends the workers that have not left by themselves."""
        for launcher in self._launchers.values():
            launcher.terminate()
        for launcher in self._launchers.values():
            with suppress(subprocess.TimeoutExpired):
                launcher.wait(_CLOSING_SECONDS)

    def _dismiss(self, worker: Worker) -> None:
        self._retired.add(worker.node)
        super()._dismiss(worker)

    async def _keep_workers(self, handler: HostHandler) -> None:
        errors = await asyncio.gather(*(self._keep_worker(handler, node) for node in self._nodes))
        raise next(filter(None, errors)) if all(errors) else HostError(_OVER)

    async def _keep_worker(self, handler: HostHandler, node: str) -> Exception | None:
        """Returns why the node cannot be used, unless its time is simply over."""
        log, failed_starts, brief = self._site.logs / f"{self._job}.{node}.log", 0, 0
        handler.report(node, HostState.STARTING)
        while node not in self._retired:
            if not (launcher := self._launchers.get(node)) or launcher.poll() is not None:
                log.unlink(missing_ok=True)
                with log.open("ab") as output:
                    words = ["bash", str(self._site.script), "on", node]
                    self._launchers[node] = launcher = subprocess.Popen(
                        words, stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True
                    )
            began, has_come = time.monotonic(), False
            while launcher.poll() is None and node not in self._retired:
                has_come = has_come or any(worker.node == node for worker in self._workers)
                await asyncio.sleep(1 if has_come else self.poll_seconds)
            failed_starts = 0 if has_come else failed_starts + 1
            has_served = (self._job, node) in self._served
            self._served.discard((self._job, node))
            brief = brief + 1 if time.monotonic() - began < BRIEF_SECONDS and not has_served else 0
            if not has_come:
                await in_thread(lambda: self._raise_if_prologue_failed(log))
            if failed_starts >= MOST_FAILED_STARTS or brief >= MOST_BRIEF:
                handler.refuse(node, error := self._no_worker_starts(log))
                return error
        return next((error for worker, error in self._refusals.items() if worker.node == node), None)
