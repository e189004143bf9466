"""Giving a folder the path that it has on the first host of a run, since MPI assumes that those agree."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path


@contextmanager
def linked(path: Path, own: Path) -> Iterator[None]:
    """Nothing is done where the path exists, as on a shared file system, or where it cannot be made."""
    nearest = next(place for place in (path, *path.parents) if os.path.lexists(place))
    if nearest.lstat().st_uid not in (0, os.getuid()) and nearest in (path, path.parent):
        raise OSError(f"{nearest} belongs to another user")
    with ExitStack() as stack:
        with suppress(OSError):
            for parent in (
                folder for folder in reversed(path.parents) if not folder.exists() and own.exists()
            ):
                parent.mkdir(0o700)
                stack.callback(_remove, parent)
            if own.exists() and nearest != path:
                path.symlink_to(own)
                stack.callback(_remove, path)
        yield


def _remove(path: Path) -> None:
    with suppress(OSError):
        path.unlink() if path.is_symlink() else path.rmdir()
