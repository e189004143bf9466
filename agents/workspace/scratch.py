"""An agent's scratch folder, and what agents that were killed have left of theirs."""

import errno
import os
import shutil
import socket
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..process import cgroups, marking, supervisor
from . import folders
from .locks import locked
from .work_folder import work_folder

_PREFIX, _OWNER = "perfcamp-", "owner"
_LEAST_FREE = 4 << 20
_PROBE_BYTES = 1 << 20


def create(workdir: str | None) -> Path:
    """In the work folder if the user named one, and else with other temporary files."""
    parent = Path(work_folder(workdir, {}), "scratch") if workdir else None
    if parent:
        parent.mkdir(parents=True, exist_ok=True)
    return Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent))


@contextmanager
def owning(scratch: Path) -> Iterator[None]:
    sweep(scratch.parent)
    try:
        with locked(scratch / _OWNER):
            (scratch / _OWNER).write_text(socket.gethostname())
            yield
    finally:
        folders.remove(scratch)


@contextmanager
def temporary() -> Iterator[Path]:
    """A temporary folder. If this process is killed, the next one removes it."""
    with owning(folder := create(None)):
        yield folder


def sweep(parent: Path) -> None:
    """Ends the commands and removes the folders of agents that were killed with their supervisors."""
    for owner in parent.glob(f"{_PREFIX}*/{_OWNER}"):
        with suppress(OSError):
            if owner.stat().st_uid == os.getuid() and owner.read_text() == socket.gethostname():
                with locked(owner, wait=False) as abandoned:
                    if abandoned:
                        for pid in marking.marked(owner.parent):
                            supervisor.kill(pid)
                        folders.remove(owner.parent)
    cgroups.remove_stale()


def is_full(folder: Path, probe: bool) -> bool:
    """`probe` writes to find out, since a quota does not show in the free space."""
    if shutil.disk_usage(folder).free < _LEAST_FREE:
        return True
    try:
        if probe:
            with tempfile.TemporaryFile(dir=folder) as file:
                file.write(os.urandom(_PROBE_BYTES))
    except OSError as error:
        return error.errno != errno.EFBIG
    return False
