"""A mark that all of an agent's processes inherit, by which another agent finds those that it has left.

A variable would show in what is measured, and `env -i` would remove it. So the mark is a huge number in the
resource limit on file locks, which Linux keeps for each process and has not enforced since version 2.4.
"""

import hashlib
import os
import resource
import sys
from contextlib import suppress
from pathlib import Path

from . import supervisor

_RLIMIT_LOCKS = 10


def mark(pid: int, scratch: Path) -> None:
    if sys.platform == "linux":
        with suppress(OSError, ValueError):
            resource.prlimit(pid, _RLIMIT_LOCKS, (_number(scratch), resource.getrlimit(_RLIMIT_LOCKS)[1]))


def marked(scratch: Path) -> list[int]:
    """The processes of the agent that had this scratch folder."""
    found, number = [], _number(scratch)
    for pid in supervisor.pids():
        with suppress(OSError):
            if resource.prlimit(pid, _RLIMIT_LOCKS)[0] == number:
                found.append(pid)
    return found


def _number(scratch: Path) -> int:
    return 1 << 56 | int.from_bytes(hashlib.sha256(os.fsencode(scratch)).digest()[:7], "big")
