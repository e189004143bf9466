"""Locks between agents, and between the threads of one. The kernel frees them however the holder ends."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

# With these mount options, a lock on a network file system holds only on the machine that takes it.
LOCAL_LOCKS = {"nolock", "local_lock=all", "local_lock=flock", "local_lock=posix", "localflock", "nobrl"}


def are_locks_local(folder: Path) -> bool:
    """Whether other machines may see this folder, and not the locks in it."""
    with suppress(OSError, IndexError):
        mounts = (line.split() for line in Path("/proc/mounts").read_text(errors="replace").splitlines())
        path = folder.resolve()
        around = [words for words in mounts if path.is_relative_to(words[1].replace("\\040", " "))]
        _, _, kind, options, *_ = sorted(around, key=lambda words: len(words[1]))[-1]
        return kind.startswith(("fuse.", "beegfs", "gpfs")) or not LOCAL_LOCKS.isdisjoint(options.split(","))
    return False


@contextmanager
def locked(path: Path, shared: bool = False, wait: bool = True) -> Iterator[bool]:
    """Whether it was had. Whoever holds it alone may remove its file."""
    mode = (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | (0 if wait else fcntl.LOCK_NB)
    while True:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a+") as file:
            try:
                fcntl.flock(file, mode)
            except BlockingIOError:
                break
            current = False
            with suppress(FileNotFoundError):
                current = os.path.samestat(os.fstat(file.fileno()), path.stat())
            if current:
                yield True
                return
    yield False
