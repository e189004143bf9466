"""A control group for a supervisor, where the user may make one. It holds processes however they hide."""

import os
import time
import uuid
from contextlib import suppress
from functools import cache
from pathlib import Path

_STALE_SECONDS = 60


@cache
def own_group() -> Path | None:
    """This process's cgroup of version 2, if groups can be made in it."""
    with suppress(OSError, StopIteration):
        mounts = (line.split() for line in Path("/proc/mounts").read_text(errors="replace").splitlines())
        root = next(words[1] for words in mounts if words[2] == "cgroup2")
        lines = Path("/proc/self/cgroup").read_text().splitlines()
        group = Path(root + next(line[3:] for line in lines if line.startswith("0::")))
        if os.access(group, os.W_OK) and os.access(group / "cgroup.procs", os.W_OK):
            return group
    return None


def remove_stale() -> None:
    """Those that killed supervisors have left. The kernel refuses to remove a group that is in use."""
    parent = own_group()
    for group in parent.glob("perfcamp-*") if parent else ():
        with suppress(OSError):
            if time.time() - group.stat().st_mtime > _STALE_SECONDS:
                group.rmdir()


class Cgroup:
    """The control group of one supervisor.

    Without the right to make one, it holds nothing and has used nothing.
    """

    def __init__(self) -> None:
        parent = own_group()
        self.path = parent and parent / f"perfcamp-{uuid.uuid4().hex}"

    def adopt(self, pid: int) -> None:
        if self.path:
            try:
                self.path.mkdir()
                (self.path / "cgroup.procs").write_text(str(pid))
            except OSError:
                self.remove()

    def members(self) -> list[int]:
        return [int(pid) for pid in self._read("cgroup.procs")]

    def cpu_seconds(self) -> float:
        return int(words[1]) / 1e6 if (words := self._read("cpu.stat")) else 0.0

    def remove(self) -> None:
        if self.path:
            with suppress(OSError):
                self.path.rmdir()
        self.path = None

    def _read(self, name: str) -> list[bytes]:
        if self.path:
            with suppress(OSError), open(f"{self.path}/{name}", "rb", buffering=0) as file:
                return file.read().split()
        return []
