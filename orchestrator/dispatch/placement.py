"""Which waiting job a host with a free slot takes. It has no sockets and no clock of its own."""

from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice

from perfcamp.agents.protocol import RunSpec
from perfcamp.orchestrator.records import Job

_LOOK_AHEAD = 200


@dataclass(eq=False)
class PendingJob:
    """A job that has been submitted, and has not ended."""

    job: Job
    spec: RunSpec | None = None  # None for the call of a function
    build: str | None = None  # the name of the build that it needs
    version: int = 0  # of the program
    attempts: int = 0  # how often an agent could not go on with it
    nodes: int | None = None  # the whole hosts that it needs
    needs_new_host: bool = False  # the rest of a batch job's walltime was too little for it
    since: float = 0.0  # when it started, in seconds since 1970


@dataclass(eq=False)
class HostLoad:
    """What a ready host is running, and the builds that it has."""

    name: str
    slots: int
    builds: dict[str, float] = field(default_factory=dict)  # with the seconds that each took; 0 until made
    running: dict[int, PendingJob] = field(default_factory=dict)  # by slot
    idle_since: float | None = None
    has_run: bool = False
    job: str | None = None  # the batch job that it is a node of


def choose(
    host: HostLoad,
    queue: Sequence[PendingJob],
    hosts: Sequence[HostLoad],
    starting: Iterable[str],
    now: float,
) -> PendingJob | None:
    """A job whose build is elsewhere is taken only when waiting has cost as much as building would."""
    if len(host.running) >= host.slots or any(pending.job.alone for pending in host.running.values()):
        return None
    if own := next((pending for pending in queue if pending.job.host == host.name), None):
        return _if_room(host, own)
    names, idle = {*(other.name for other in hosts), *starting}, now - (host.idle_since or now)
    ranked: tuple[int, PendingJob] | None = None
    for pending in islice((waiting for waiting in queue if waiting.job.host is None), _LOOK_AHEAD):
        job = pending.job
        if host.name in job.avoid and not names <= job.avoid:
            continue
        if job.alone:  # one host empties for it, not all
            eligible = [other for other in hosts if other.name not in job.avoid] or list(hosts)
            if min(eligible, key=lambda other: len(other.running)) is host or not host.running:
                return _if_room(host, pending)
            continue
        if pending.build is None or pending.build in host.builds:
            return pending
        held = [
            other.builds[pending.build]
            for other in hosts
            if pending.build in other.builds and other.name not in job.avoid
        ]
        if not held or idle >= min(held):
            ranked = min(ranked or (2, pending), (int(bool(held)), pending), key=lambda pair: pair[0])
    return ranked and ranked[1]


def _if_room(host: HostLoad, pending: PendingJob) -> PendingJob | None:
    return None if pending.job.alone and host.running else pending


def choose_nodes(
    queue: Sequence[PendingJob], hosts: Sequence[HostLoad], starting: Iterable[str]
) -> tuple[PendingJob, list[HostLoad]] | None:
    """The next job that takes whole hosts, and those hosts, of which the first makes the timed run.

    Jobs go strictly in turn, so that small ones cannot starve a large other. A job is passed over only if it
    needs more hosts than are ready, or if a host that is starting would spare it the hosts to avoid.
    """
    ready = {other.name for other in hosts}
    coming = ready.union(starting)

    def has_its_hosts(pending: PendingJob) -> bool:
        count, avoid = pending.nodes or 1, pending.job.avoid
        return count <= len(ready - avoid if count <= len(coming - avoid) else ready)

    if not (pending := next(filter(has_its_hosts, queue), None)):
        return None
    job, count = pending.job, pending.nodes or 1

    def preference_order(host: HostLoad) -> tuple[bool, bool]:
        return host.name != job.host, host.name in job.avoid

    idle = sorted((other for other in hosts if not other.running), key=preference_order)[:count]
    is_as_good = list(map(preference_order, idle)) == sorted(map(preference_order, hosts))[:count]
    return (pending, idle) if is_as_good and job.host in (None, idle[0].name) else None


def pair_up(servers: Mapping[str, str], coming: Sequence[str], ready: Container[str]) -> dict[str, str]:
    """The host that has the service for each client. `coming` are the hosts that are ready or starting.

    Pairs go by that order, whichever host is ready first. They last, so that each is calibrated as one.
    """
    kept = {client: server for client, server in servers.items() if client in ready and server in ready}
    free = [name for name in coming if name not in kept and name not in kept.values()]
    pairs = zip(free[::2], free[1::2], strict=False)
    return kept | {client: server for client, server in pairs if client in ready and server in ready}
