"""The folder in which a host keeps what lasts between campaigns.

It is sent to SSH hosts as text, ahead of the bootstrap, so it needs the standard library alone.
"""

import fcntl
import os
import shutil
from collections.abc import Mapping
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
            for top, inner, names in os.walk(folder):
                freed += sum(os.lstat(os.path.join(top, name)).st_size for name in names)
                for path in (os.path.join(top, name) for name in inner):
                    if not os.path.islink(path):
                        os.chmod(path, 0o700)  # a build may have left it read-only
            shutil.rmtree(folder, ignore_errors=True)
        os.unlink(lock.name)
    with suppress(OSError):
        os.rmdir(work)
    return work, freed
