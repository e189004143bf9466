"""Giving each slot physical cores of its own. Hosts that are one machine share its cores out."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from perfcamp.agents.machine import identity
from perfcamp.agents.process.cores import allowed
from perfcamp.agents.protocol import HostDescription
from perfcamp.inventory.errors import InputError, listing
from perfcamp.orchestrator.clusters.cluster import Host
from perfcamp.orchestrator.events import Listener, Notice

Cores = list[list[int]]  # the CPUs of each


@dataclass(frozen=True)
class CoreRequest:
    """The slots of one host, and the cores that they may use."""

    machine: str
    cores: Cores  # that the host may use
    slots: int


@dataclass
class CoreAssignment:
    """The CPUs that each slot gets, and those that are left for the orchestrator."""

    cpus: dict[str, list[list[int]]] = field(default_factory=dict)  # for each slot of a host; empty for any
    own: set[int] = field(default_factory=set)  # for the orchestrator; empty if it shares with a slot
    shares_cores: bool = False
    oversubscribed: list[str] = field(default_factory=list)  # hosts with more slots than cores


def usable(cores: Cores, wanted: int | list[int] | None) -> Cores:
    """A number means the last so many, since the first take most interrupts."""
    if isinstance(wanted, list):
        return [kept for core in cores if (kept := [cpu for cpu in core if cpu in wanted])]
    return cores[-wanted:] if wanted else cores


def assign(requests: Mapping[str, CoreRequest], own_machine: str, own_cpus: set[int]) -> CoreAssignment:
    groups: dict[tuple[str, str], list[str]] = {}
    for name, request in requests.items():
        groups.setdefault((request.machine, repr(request.cores)), []).append(name)
    found, taken = CoreAssignment(), set[int]()
    for (machine, _), names in groups.items():
        cores, slots = requests[names[0]].cores, sum(requests[name].slots for name in names)
        everything = [cpu for core in cores for cpu in core]
        # With several slots, learning goes on beside runs, so it gets a core if one can be spared.
        spares = machine == own_machine and 1 < slots < len(cores) and own_cpus <= set(everything)
        each = (len(cores) - spares) // slots
        shares = (
            [cpu for core in cores[len(cores) - (slot + 1) * each :][:each] for cpu in core] or everything
            for slot in range(slots)
        )
        for name in names:
            found.cpus[name] = [next(shares) for _ in range(requests[name].slots)]
            if machine == own_machine and each:
                taken.update(*found.cpus[name])
        found.oversubscribed += names if cores and not each else []
    found.own = own_cpus - taken
    found.shares_cores = bool(taken) and not found.own
    return found


class CorePinner:
    """Keeps slots, and this process, on their assigned cores while hosts come and go."""

    def __init__(self, pins: bool, emit: Listener) -> None:
        self._pins, self._emit = pins, emit
        self._machine, self._allowed = identity(), allowed()
        self._requests: dict[str, tuple[Host, CoreRequest]] = {}
        self._assignment = CoreAssignment()
        self._confined: dict[str, list[int]] = {}  # hosts that keep to some cores without being pinned
        self._cores: dict[str, Cores] = {}
        self._own = self._allowed
        self._warned = False

    @property
    def are_shared(self) -> bool:
        return self._assignment.shares_cores

    def of(self, host: str, slot: int) -> list[int]:
        """The slot's CPUs. Empty for any."""
        cpus = self._assignment.cpus
        return cpus[host][slot] if host in cpus else self._confined.get(host, [])

    def of_all(self, host: Host) -> list[int]:
        """The CPUs of all its slots together."""
        return sorted({cpu for slot in range(host.slots) for cpu in self.of(host.name, slot)})

    def halves(self, host: str, slot: int) -> tuple[list[int], list[int]]:
        """The slot's CPUs for a client and for its service, which gets the core that is left over."""
        cpus = self.of(host, slot)
        if len(cores := usable(self._cores[host], cpus or None)) < 2:
            why = "a slot has one core, so the service has to share it with its client."
            self._emit(Notice(f"warning: {host}: {why}"))
            return cpus, cpus
        client, service = cores[: len(cores) // 2], cores[len(cores) // 2 :]
        return [cpu for core in client for cpu in core], [cpu for core in service for cpu in core]

    def join(self, host: Host, description: HostDescription) -> None:
        self._cores[host.name] = cores = usable(description.cores, host.cores)
        cpus = {cpu for core in description.cores for cpu in core}
        if isinstance(host.cores, list) and cpus and (absent := sorted(set(host.cores) - cpus)):
            remedy = f"Set `cores` to some of {listing(sorted(cpus))}."
            raise InputError(host.name, f"has no CPU {absent[0]} that may be used", remedy)
        if self._pins:
            self._requests[host.name] = host, CoreRequest(description.machine, cores, host.slots)
            self._reassign()
        elif host.cores:
            self._confined[host.name] = [cpu for core in cores for cpu in core]

    def leave(self, host: Host) -> None:
        if host.name in self._requests and self._requests[host.name][0] is host:
            del self._requests[host.name]
            self._reassign()

    def _reassign(self) -> None:
        requests = {name: request for name, (_, request) in self._requests.items()}
        self._assignment = assign(requests, self._machine, self._allowed)
        if (oversubscribed := self._assignment.oversubscribed) and not self._warned:
            self._warned = True
            why = "more slots than cores, so runs may disturb each other's timings."
            self._emit(Notice(f"warning: {listing(oversubscribed)}: {why}"))
        if (own := self._assignment.own or self._allowed) != self._own:
            self._own = own
            for thread in os.listdir("/proc/self/task"):
                with suppress(OSError):
                    os.sched_setaffinity(int(thread), own)
