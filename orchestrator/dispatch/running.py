"""A runner over a cluster: the campaign's side of the fleet, and the wait when no host is left."""

import queue
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress

from inventory.campaigns.definition import Definition
from orchestrator.clusters.cluster import Cluster
from orchestrator.clusters.threads import event_loop
from orchestrator.dispatch.fleet import Fleet
from orchestrator.dispatch.runner import HostError
from orchestrator.dispatch.supplying import supplying
from orchestrator.records import HostState, Job, Result

_FIRST_PATIENCE = 60.0  # for a cluster that has never had a host, whose user is still there to mend it
# While the campaign learns, Python lets the threads that feed the slots run this often.
_SWITCH_SECONDS = 0.0003


class ClusterRunner:
    def __init__(
        self, cluster: Cluster, definition: Definition, wait: float | None, announce: Callable[[str], None]
    ) -> None:
        self._cluster, self._wait, self._announce = cluster, wait, announce
        self._said: set[str] = set()
        self.fleet = Fleet(cluster.client, definition, self._announce_once)
        self._loop = event_loop(cluster.client)
        self._seen: Mapping[str, HostState] = {}
        self._has_had_a_host = False
        self._alone_since: float | None = None

    @property
    def hosts(self) -> Mapping[str, HostState]:
        return self.fleet.hosts

    @property
    def slots(self) -> int:
        return sum(host.slots for host in self.hosts.values())

    @property
    def shares_cores(self) -> bool:
        return self.fleet.cores.are_shared

    def submit(self, job: Job) -> None:
        self._loop.call_soon_threadsafe(self.fleet.submit, job)

    def set_aside(self, host: str, reason: str) -> None:
        self._loop.call_soon_threadsafe(self.fleet.set_aside, host, reason)

    def collect(self, timeout: float) -> tuple[Job, Result | None] | None:
        with suppress(queue.Empty):
            ended = self.fleet.ended.get(timeout=timeout if self.slots else min(timeout, 0.05))
            self._tell_changes()
            return ended
        if timeout:
            self._loop.call_soon_threadsafe(self.fleet.advance)
            self._give_up_if_due()
        return None

    def _announce_once(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            self._announce(message)

    def _tell_changes(self) -> None:
        hosts, seen = self.hosts, self._seen
        self._seen = hosts
        self._has_had_a_host |= self.slots > 0
        for name, host in hosts.items() if hosts is not seen and self._cluster.patience else ():
            if host != seen.get(name) and (host.state != "starting" or host.reason):
                self._announce(f"{name}: {host.state}" + (f": {host.reason}" if host.reason else ""))

    def _give_up_if_due(self) -> None:
        hosts, errors = self.hosts, self.fleet.errors
        states = {host.state for host in hosts.values()}
        if "" in errors or (states == {"refused"} and (self._cluster.is_fixed or not self._has_had_a_host)):
            error = errors.get("") or errors[list(errors)[-1]]
            self._seen = {**self._seen, **{name: hosts[name] for name in hosts if errors.get(name) is error}}
            self._tell_changes()
            raise error
        self._tell_changes()
        if states & {"ready", "starting"} or (self._cluster.is_fixed and not hosts):
            self._alone_since = None
            return
        patience = self._cluster.patience if self._has_had_a_host else _FIRST_PATIENCE
        patience = patience if self._wait is None else self._wait
        self._alone_since = self._alone_since or time.monotonic()
        waited = time.monotonic() - self._alone_since
        if waited >= patience:
            remedy = "Everything is stored. When a host is back, run the same command. --wait waits longer."
            raise HostError(f"No host could be used for {patience:g} s.\n{remedy}")
        if waited > 2:
            self._announce_once(f"No host can be used. Waiting up to {patience:g} s for one.")


@contextmanager
def cluster_runner(
    cluster: Cluster, definition: Definition, wait: float | None, announce: Callable[[str], None]
) -> Iterator[ClusterRunner]:
    runner, usual = ClusterRunner(cluster, definition, wait, announce), sys.getswitchinterval()
    sys.setswitchinterval(_SWITCH_SECONDS)
    try:
        with supplying(cluster, runner.fleet, runner.fleet.close):
            yield runner
    finally:
        sys.setswitchinterval(usual)
