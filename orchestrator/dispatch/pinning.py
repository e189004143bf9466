"""Giving each slot physical cores of its own. Hosts that are one machine share its cores out."""

from collections.abc import Mapping
from dataclasses import dataclass, field

Cores = list[list[int]]  # the CPUs of each


@dataclass(frozen=True)
class Claim:
    machine: str
    cores: Cores  # that the host may use
    slots: int


@dataclass
class Plan:
    cpus: dict[str, list[list[int]]] = field(default_factory=dict)  # for each slot of a host; empty for any
    own: set[int] = field(default_factory=set)  # for the orchestrator; empty if it shares with a slot
    shares_cores: bool = False
    crowded: list[str] = field(default_factory=list)  # hosts with more slots than cores


def usable(cores: Cores, wanted: int | list[int] | None) -> Cores:
    """A number means the last so many, since the first take most interrupts."""
    if isinstance(wanted, list):
        return [kept for core in cores if (kept := [cpu for cpu in core if cpu in wanted])]
    return cores[-wanted:] if wanted else cores


def plan(claims: Mapping[str, Claim], own_machine: str, own_cpus: set[int]) -> Plan:
    groups: dict[tuple[str, str], list[str]] = {}
    for name, claim in claims.items():
        groups.setdefault((claim.machine, repr(claim.cores)), []).append(name)
    found, taken = Plan(), set[int]()
    for (machine, _), names in groups.items():
        cores, slots = claims[names[0]].cores, sum(claims[name].slots for name in names)
        everything = [cpu for core in cores for cpu in core]
        # With several slots, learning goes on beside runs, so it gets a core if one can be spared.
        spares = machine == own_machine and 1 < slots < len(cores) and own_cpus <= set(everything)
        each = (len(cores) - spares) // slots
        shares = (
            [cpu for core in cores[len(cores) - (slot + 1) * each :][:each] for cpu in core] or everything
            for slot in range(slots)
        )
        for name in names:
            found.cpus[name] = [next(shares) for _ in range(claims[name].slots)]
            if machine == own_machine and each:
                taken.update(*found.cpus[name])
        found.crowded += names if cores and not each else []
    found.own = own_cpus - taken
    found.shares_cores = bool(taken) and not found.own
    return found
