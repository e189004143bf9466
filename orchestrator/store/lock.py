"""The lock that a running campaign holds. The kernel frees it however the holder ends."""

import errno
import fcntl
import os
import shlex
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import IO

from perfcamp.inventory.errors import InputError
from perfcamp.inventory.names import LOCK_NAME

_TRIES, _PAUSE = 20, 0.05


def refuse_if_occupied(folder: Path, store: str, outputs: Iterable[str]) -> None:
    """Before the folder has its store, a file with the name of one of the `outputs` is the user's."""
    if not os.path.lexists(folder / store):
        for path in (folder / name for name in outputs if os.path.lexists(folder / name)):
            raise InputError(
                path, "exists already, and would be replaced", "Move it away, or give another --dir."
            )


def take_lock(folder: Path, holder: str = "campaign") -> IO[bytes]:
    """Makes the folder if need be. The lock is held until the file that is returned is closed."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        file = (folder / LOCK_NAME).open("ab")
        is_taken = _acquired(file)
    except OSError as error:
        if error.errno in (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP):
            why = f"cannot hold a {holder} safely: its file system has no locks"
            raise InputError(folder, why, "Name a folder on another file system with --dir.") from None
        remedy = "Name a folder that you can write to, with --dir."
        raise InputError(folder, f"cannot hold a {holder}: {error.strerror}", remedy) from None
    if is_taken:
        return file
    file.close()
    command = shlex.join(["perfcamp", "status", str(folder)])
    watch = f"Watch it with `{command}`" if holder == "campaign" else "Wait for it"
    raise InputError(
        folder, f"this {holder} is already running", f"{watch}, stop it first, or give another --dir."
    )


def _acquired(file: IO[bytes]) -> bool:
    for _ in range(_TRIES):  # `is_locked` holds it for an instant
        with suppress(BlockingIOError):
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
        time.sleep(_PAUSE)
    return False


def is_locked(folder: Path) -> bool:
    try:
        with (folder / LOCK_NAME).open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False
