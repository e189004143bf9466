"""The runner over a cluster. It carries jobs to the pool's thread, and waits when no host is left."""

import queue
import sys
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

from perfcamp.inventory.campaigns.definition import Definition
from perfcamp.inventory.errors import InputError
from perfcamp.orchestrator.clusters.cluster import Cluster, supplying
from perfcamp.orchestrator.clusters.threads import event_loop
from perfcamp.orchestrator.dispatch.function_pool import FunctionPool
from perfcamp.orchestrator.dispatch.pool import HostPool
from perfcamp.orchestrator.dispatch.programs import ProgramPool
from perfcamp.orchestrator.dispatch.spanning import most_nodes
from perfcamp.orchestrator.dispatch.trials import Trial, TrialPool
from perfcamp.orchestrator.errors import HostError
from perfcamp.orchestrator.events import Event, HostChanged, Listener, Notice
from perfcamp.orchestrator.identity import Identity
from perfcamp.orchestrator.loop.hosts import Running
from perfcamp.orchestrator.records import HostState, HostStatus, Job, Result

_FIRST_WAIT = 60.0  # for a cluster that has never had a host, whose user is still there to mend it
# While the campaign learns, Python lets the threads that feed the slots run this often. Every thread that
# waits for its turn wakes as often, so with hundreds the interval must grow, or they do nothing else.
_SWITCH_SECONDS, _SWITCH_SECONDS_PER_THREAD = 0.0003, 0.00001


class ClusterRunner:
    """Runs jobs on a cluster's hosts. Its methods are those of `loop.Runner`, for the campaign's thread."""

    def __init__(
        self,
        cluster: Cluster,
        definition: Definition,
        wait: float | None,
        emit: Listener,
        identity: Identity,
        trial: Trial | None,
    ) -> None:
        self._cluster, self._wait, self._listener = cluster, wait, emit
        self._noticed: set[Notice] = set()
        on_one_host = bool(trial and trial.keep)
        self._needed, pairs_hosts = hosts_of_a_run(cluster, definition, wait is not None, emit, on_one_host)
        self.pool: HostPool
        if definition.function:
            self.pool = FunctionPool(cluster.client, definition)
        elif trial:
            self.pool = TrialPool(cluster.client, definition, self._emit, pairs_hosts, identity, trial)
        else:
            self.pool = ProgramPool(cluster.client, definition, self._emit, pairs_hosts, identity)
        self._loop = event_loop(cluster.client)
        self._seen: Mapping[str, HostStatus] = {}
        self._has_had_a_host = False
        self._alone_since: float | None = None

    @property
    def hosts(self) -> Mapping[str, HostStatus]:
        return self.pool.hosts

    @property
    def slots(self) -> int:
        return sum(host.slots for host in self.hosts.values())

    @property
    def is_waiting(self) -> bool:
        return not self.slots or bool(self.pool.lacks_nodes)

    @property
    def running(self) -> Running:
        return self.pool.running

    @property
    def shares_cores(self) -> bool:
        return self.pool.cores.are_shared

    def submit(self, job: Job) -> None:
        self._loop.call_soon_threadsafe(self.pool.submit, job)

    def set_aside(self, host: str, reason: str) -> None:
        self._loop.call_soon_threadsafe(self.pool.set_aside, host, reason)

    def collect(self, timeout: float) -> tuple[Job, Result | None] | None:
        sys.setswitchinterval(max(_SWITCH_SECONDS, _SWITCH_SECONDS_PER_THREAD * threading.active_count()))
        with suppress(queue.Empty):
            ended = self.pool.ended.get(timeout=timeout if self.slots else min(timeout, 0.05))
            self._emit_changes()
            return ended
        if timeout:
            self._loop.call_soon_threadsafe(self.pool.fill_slots)
            self._raise_if_refused()
            self._emit_changes()
            self._raise_if_waited_enough()
        return None

    def _emit(self, event: Event) -> None:
        """A notice is given once, however many hosts give it."""
        if isinstance(event, Notice):
            if event in self._noticed:
                return
            self._noticed.add(event)
        self._listener(event)

    def _emit_changes(self) -> None:
        """Emits `HostChanged`, except for the local cluster, whose failure is raised as an error."""
        hosts, seen = self.hosts, self._seen
        self._seen = hosts
        self._has_had_a_host |= self.slots > 0
        for name, status in hosts.items() if hosts is not seen and self._cluster.wait_seconds else ():
            if status != seen.get(name):
                self._emit(HostChanged(name, status))

    def _raise_if_refused(self) -> None:
        hosts, refusals = self.hosts, self.pool.refusals
        left = sum(host.state not in (HostState.REFUSED, HostState.QUEUED) for host in hosts.values())
        is_final = left < self._needed if self._cluster.is_fixed else not (left or self._has_had_a_host)
        is_final &= any(host.state == HostState.REFUSED for host in hosts.values())
        if error := self.pool.failure or (list(refusals.values())[-1] if is_final else None):
            # The error speaks for its own host, so only the others are reported.
            self._seen = {
                **self._seen,
                **{name: hosts[name] for name in hosts if refusals.get(name) is error},
            }
            self._emit_changes()
            raise error

    def _raise_if_waited_enough(self) -> None:
        states = {host.state for host in self.hosts.values()}
        lacks = self.pool.lacks_nodes
        can_work = HostState.STARTING in states or (HostState.READY in states and not lacks)
        is_queued = HostState.QUEUED in states  # which may rightly take days
        if can_work or (is_queued and self._wait is None) or (self._cluster.is_fixed and not states):
            self._alone_since = None
            return
        usual = self._cluster.wait_seconds if self._has_had_a_host else _FIRST_WAIT
        limit = usual if self._wait is None else self._wait
        self._alone_since = self._alone_since or time.monotonic()
        waited = time.monotonic() - self._alone_since
        needed = lacks or (self._needed if HostState.SERVING in states else 0)
        subject = f"Fewer than the {needed} hosts that a run needs" if needed > 1 else "No host"
        if waited >= limit:
            remedy = "Everything is stored. When a host is back, run the same command. --wait waits longer."
            if is_queued:
                remedy = "Everything is stored. Run the same command with a longer --wait, or with none."
                raise HostError(f"No job has left the queue for {limit:g} s.\n{remedy}")
            raise HostError(f"{subject} could be used for {limit:g} s.\n{remedy}")
        if waited > 2:
            self._emit(Notice(f"{subject} can be used. Waiting up to {limit:g} s for a host."))


def hosts_of_a_run(
    cluster: Cluster, definition: Definition, may_wait: bool, emit: Listener, on_one_host: bool
) -> tuple[int, bool]:
    """The most that one needs, and whether the second is for its service. Refuses too small a cluster."""
    programs = [(version.program, version.space) for version in definition.versions if version.program]
    needed = max((most_nodes(*pair) for pair in programs), default=1)
    is_apart = any(program.settings.service_apart for program, _ in programs)
    if on_one_host or (needed == 1 and not is_apart):
        return 1, False
    count = cluster.host_count()
    if is_apart and needed == 1:
        place = "a host of its own" if count > 1 else "cores of its own, since there is no second host"
        emit(Notice(f"The service gets {place}."))
        needed = 2 if count > 1 else 1
    elif count < needed and (cluster.is_limited or (count and not may_wait)):
        why = f"a run needs {needed} hosts, and there {'is only one' if count == 1 else f'are only {count}'}"
        remedy = "Name more hosts with --hosts or raise `jobs` in its file, or lower `nodes` under [system]."
        raise InputError(definition.path, why, remedy)
    cluster.hosts_of_a_run = needed
    return needed, is_apart and not any(program.nodes for program, _ in programs) and count > 1


@contextmanager
def cluster_runner(
    cluster: Cluster,
    definition: Definition,
    wait: float | None,
    emit: Listener,
    identity: Identity,
    trial: Trial | None = None,
) -> Iterator[ClusterRunner]:
    runner, usual = ClusterRunner(cluster, definition, wait, emit, identity, trial), sys.getswitchinterval()
    try:
        with supplying(cluster, runner.pool):
            yield runner
    finally:
        sys.setswitchinterval(usual)
