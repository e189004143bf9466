"""Dividing a host's physical cores among slots, and telling how busy they are."""

import os
import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

_TICK = 1 / os.sysconf("SC_CLK_TCK")  # the seconds in which the kernel reports CPU time


def allowed() -> set[int]:
    return os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else set()


def physical(cpus: Collection[int]) -> list[list[int]]:
    """The CPUs by the core that they share. Empty where processes cannot be pinned."""
    cores: dict[tuple[int, ...], list[int]] = {}
    for cpu in sorted(cpus):
        place: tuple[int, ...] = (-1, cpu)
        with suppress(OSError, ValueError):
            topology = Path(f"/sys/devices/system/cpu/cpu{cpu}/topology")
            package = int((topology / "physical_package_id").read_text())
            place = (
                package,
                int((topology / "thread_siblings_list").read_text().replace("-", ",").split(",")[0]),
            )
        cores.setdefault(place, []).append(cpu)
    return [cores[place] for place in sorted(cores)]


def cpu_seconds(pid: int) -> float:
    """Of a process, and of the children that it has waited for."""
    with suppress(OSError), open(f"/proc/{pid}/stat", "rb") as file:
        return sum(map(int, file.read().rpartition(b")")[2].split()[11:15])) * _TICK
    return 0.0


class BusyTime(NamedTuple):
    """The CPU seconds that some cores have been busy. Only differences mean anything."""

    total: float
    stolen: float  # by a hypervisor. It is part of the total.


def busy_time(cpus: Sequence[int]) -> BusyTime:
    """On these CPUs, or on all."""
    names = {f"cpu{cpu}".encode() for cpu in cpus} or {b"cpu"}
    count, idle, stolen = len(names) if cpus else os.cpu_count() or 1, 0, 0
    try:
        with open("/proc/stat", "rb") as file:
            for line in takewhile(lambda line: line.startswith(b"cpu"), file):
                name, _, _, _, waiting, for_disk, *rest = line.split()
                if name in names:
                    idle += int(waiting) + int(for_disk)
                    stolen += sum(map(int, rest[2:3]))
    except OSError:
        return BusyTime(0.0, 0.0)
    # Idle time is exact up to its rounding. The kinds of busy time are only sampled.
    return BusyTime(count * time.monotonic() - idle * _TICK, stolen * _TICK)
