"""Conditions under which timings deserve less trust: a busy host, runs too short, a tool that changed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from orchestrator.records import Result

SHORTEST = 0.005  # seconds. Below it, starting the process is much of what is timed.

BUSY_CORES, _BUSY_SECONDS = 0.5, 3
_LEAST_RUNS = 10


@dataclass
class _Seen:
    seconds: float = 0.0
    others: float = 0.0  # CPU seconds that went elsewhere meanwhile
    machine: dict[str, Any] = field(default_factory=dict)
    changes: dict[str, str] = field(default_factory=dict)


class Conditions:
    def __init__(self, learned: Sequence[str]) -> None:
        self._is_timed = bool({"time", "cpu"} & set(learned))
        self._hosts: dict[str, _Seen] = {}
        self._runs = self._short = 0

    def see(self, result: Result) -> None:
        if "time" not in result.metrics or not result.machine:
            return
        host, seconds = self._hosts.setdefault(result.host, _Seen()), result.metrics["time"]
        self._runs += 1
        self._short += seconds < SHORTEST
        if result.busy is not None:
            host.seconds += seconds
            host.others += seconds * result.busy
        if result.machine is not host.machine:
            before, now = (
                {**one, **one.get("tools", {}), "tools": None} for one in (host.machine, result.machine)
            )
            host.changes |= {
                name: f"{before[name]} to {value}"
                for name, value in now.items()
                if before.get(name, value) != value
            }
            host.machine = result.machine

    def warnings(self, ending: bool = True) -> Iterator[tuple[str, str]]:
        """Each with a name that stays the same while its figures change."""
        if self._is_timed and self._runs >= (1 if ending else _LEAST_RUNS) and self._short > self._runs / 4:
            yield (
                "short",
                (
                    f"{self._short / self._runs:.0%} of the runs took under {SHORTEST * 1000:g} ms, which "
                    f"is too short to time well: starting the process is much of it. Give the program more "
                    f"work."
                ),
            )
        for name, host in self._hosts.items():
            if host.seconds >= _BUSY_SECONDS and host.others > BUSY_CORES * host.seconds:
                yield (
                    f"busy {name}",
                    (
                        f"{name} was busy: other processes took {host.others / host.seconds:.1f} cores' "
                        f"worth of time where runs were timed. Stop them, or leave them a core."
                    ),
                )
            for thing, change in host.changes.items():
                yield f"{thing} {name}", f"On {name}, {thing} changed during the campaign, from {change}."
