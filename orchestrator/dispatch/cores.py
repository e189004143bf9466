"""Keeping slots, and this process, on their own cores while hosts come and go."""

import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from agents import machine
from agents.process import cores
from inventory.errors import InputError, listing
from orchestrator.clusters.cluster import Seat
from orchestrator.dispatch import pinning


class CoreKeeper:
    def __init__(self, pins: bool, announce: Callable[[str], None]) -> None:
        self._pins, self._announce = pins, announce
        self._machine, self._allowed = machine.identity(), cores.allowed()
        self._claims: dict[str, tuple[Seat, pinning.Claim]] = {}
        self._plan = pinning.Plan()
        self._confined: dict[
            str, list[int]
        ] = {}  # hosts that keep to some cores, though slots are not pinned
        self._own = self._allowed
        self._warned = False

    @property
    def are_shared(self) -> bool:
        return self._plan.shares_cores

    def of(self, host: str, slot: int) -> list[int]:
        """Empty for any."""
        return self._plan.cpus[host][slot] if host in self._plan.cpus else self._confined.get(host, [])

    def join(self, seat: Seat, description: dict[str, Any]) -> None:
        there = description["cores"]
        usable = pinning.usable(there, seat.cores)
        cpus = {cpu for core in there for cpu in core}
        if isinstance(seat.cores, list) and there and (absent := sorted(set(seat.cores) - cpus)):
            remedy = f"Set `cores` to some of {listing(sorted(cpus))}."
            raise InputError(seat.name, f"has no CPU {absent[0]} that may be used", remedy)
        if self._pins:
            self._claims[seat.name] = seat, pinning.Claim(description["machine"], usable, seat.slots)
            self._share_out()
        elif seat.cores:
            self._confined[seat.name] = [cpu for core in usable for cpu in core]

    def leave(self, seat: Seat) -> None:
        if seat.name in self._claims and self._claims[seat.name][0] is seat:
            del self._claims[seat.name]
            self._share_out()

    def _share_out(self) -> None:
        claims = {name: claim for name, (_, claim) in self._claims.items()}
        self._plan = plan = pinning.plan(claims, self._machine, self._allowed)
        if plan.crowded and not self._warned:
            self._warned = True
            self._announce(
                f"warning: {listing(plan.crowded)}: more slots than cores, so runs may disturb each other's "
                f"timings."
            )
        if (own := plan.own or self._allowed) != self._own:
            self._own = own
            for thread in os.listdir("/proc/self/task"):
                with suppress(OSError):
                    os.sched_setaffinity(int(thread), own)
