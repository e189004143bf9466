"""Dividing a host's physical cores among slots, and telling how busy they are."""

import os
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path

_TICKS = os.sysconf("SC_CLK_TCK")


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
        return sum(map(int, file.read().rpartition(b")")[2].split()[11:15])) / _TICKS
    return 0.0


def busy_seconds(cpus: Sequence[int]) -> float:
    """Since the host started, on these CPUs or on all. Time that a hypervisor took counts too."""
    names = {f"cpu{cpu}".encode() for cpu in cpus} or {b"cpu"}
    ticks = 0
    with suppress(OSError), open("/proc/stat", "rb") as file:
        for line in file:
            if not line.startswith(b"cpu"):
                break
            name, user, nice, system, *rest = line.split()
            if name in names:
                ticks += int(user) + int(nice) + int(system) + sum(map(int, rest[4:5]))
    return ticks / _TICKS
