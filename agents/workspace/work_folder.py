"""The folder in which a host keeps what lasts between campaigns.

It is sent to SSH hosts as text, ahead of the bootstrap, so it needs the standard library alone.
"""

import fcntl
import os
import shutil
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import suppress

LOCK_NAME = "in-use"  # every agent holds a shared lock on it
_INSTALLED = ("runtime", "files", "data", "builds", "scratch")


def work_folder(workdir: str | None, env: Mapping[str, str]) -> str:
    """A folder of our own in `workdir`, so that no file of the user's is ever cleaned away."""
    home = os.path.expanduser("~")
    if workdir:
        return os.path.join(home, os.path.expanduser(workdir), "perfcamp-work")
    return os.path.abspath(
        os.path.join(env.get("XDG_CACHE_HOME") or os.path.join(home, ".cache"), "perfcamp")
    )


def make_private(work: str) -> None:
    """It holds copies of files that only their owner may read."""
    os.makedirs(work, mode=0o700, exist_ok=True)
    os.chmod(work, 0o700)


def clean(work: str) -> tuple[str, int | None]:
    """The folder, and the bytes freed, or None while a campaign uses it."""
    if not os.path.isdir(work):
        return work, 0
    freed = 0
    with open(os.path.join(work, LOCK_NAME), "a+") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return work, None
        for folder in (os.path.join(work, name) for name in _INSTALLED):
            freed += sum(found.st_size for _, found in files_in(folder))
            remove(folder)
        os.unlink(lock.name)
    with suppress(OSError):
        os.rmdir(work)
    return work, freed


def files_in(folder: str, skipped: tuple[str, ...] = ()) -> Iterator[tuple[str, os.stat_result]]:
    """Each file and link below it, as far as paths reach. `os.walk` would run out of recursion.

    Folders whose names have one of the `skipped` endings are left out.
    """
    pending = [folder]
    while pending:
        with suppress(OSError), os.scandir(pending.pop()) as entries:
            for entry in entries:
                if not entry.is_dir(follow_symlinks=False):
                    yield entry.path, entry.stat(follow_symlinks=False)
                elif not entry.name.endswith(skipped):
                    pending.append(entry.path)


def remove(folder: "str | os.PathLike[str]") -> None:
    """Whatever a program has left there, and nothing that a link leads to. It never raises."""
    with suppress(RecursionError):
        shutil.rmtree(folder, ignore_errors=True)
    if os.path.lexists(folder):  # it is very deep, has folders that cannot be written to, or is no folder
        script = '[ -h "$1" ] || chmod -R u+rwx "$1"; rm -rf "$1"'
        with suppress(OSError):
            subprocess.run(["/bin/sh", "-c", script, "sh", os.path.abspath(folder)], capture_output=True)
