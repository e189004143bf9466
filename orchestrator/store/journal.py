"""Which of SQLite's journals a store uses.

A write-ahead log lets readers and the campaign work side by side, but it rests on shared memory, which two
machines do not have. So it is used only on a local disk. Elsewhere there is a rollback journal.
"""

import os
from pathlib import Path

from perfcamp.agents.workspace.locks import LOCAL_LOCKS

_LOCAL = {
    "apfs",
    "bcachefs",
    "btrfs",
    "ext2",
    "ext3",
    "ext4",
    "f2fs",
    "hfs",
    "overlay",
    "tmpfs",
    "xfs",
    "zfs",
}


def file_system(folder: Path) -> tuple[str, set[str]]:
    """Its type, and the options that it is mounted with."""
    import psutil  # late, for `perfcamp status`

    path = folder.resolve()
    around = [
        partition
        for partition in psutil.disk_partitions(all=True)
        if path.is_relative_to(partition.mountpoint)
    ]
    if not (mount := max(reversed(around), key=lambda partition: len(partition.mountpoint), default=None)):
        return "", set()
    return mount.fstype, set(mount.opts.split(","))


def is_local(kind: str) -> bool:
    """Whether a file system of this type is on a local disk."""
    return kind in _LOCAL


def lock_warnings(folder: Path, kind: str, options: set[str]) -> list[str]:
    """For a folder on a file system of this type, with these mount options."""
    if not (causes := sorted(options & LOCAL_LOCKS) or ([kind] if kind.startswith("fuse.") else [])):
        return []
    return [
        f"warning: Locks in {folder} may hold only on this machine ({causes[0]}). While the campaign runs, "
        "use the folder from no other machine, not even for `perfcamp status`."
    ]


def address(store: Path) -> str:
    """For reading. What a killed campaign has left in a rollback journal is undone first, by writing."""
    journal = f"{store}-journal"
    is_unfinished = os.path.isfile(journal) and os.access(store, os.W_OK)
    return f"{store.absolute().as_uri()}?mode={'rw' if is_unfinished else 'ro'}"


def holds_up_writers(store: Path) -> bool:
    """Whether a reader would: without a write-ahead log, it does."""
    return not os.path.exists(f"{store}-wal")
