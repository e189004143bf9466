"""Writing a file so that the old one stays until the new one is whole."""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def readable_mode(original: Path, copy: Path) -> int:
    """The original's permissions, less those of anyone who can reach the copy but not the original."""
    found, group = original.stat(), copy.stat().st_gid
    mode, around_both = found.st_mode & 0o777, set(copy.resolve().parents)
    if found.st_gid != group:
        mode &= 0o707 | (mode & 0o007) << 3
    for folder in (folder.stat() for folder in original.resolve().parents if folder not in around_both):
        if not folder.st_mode & 0o001:
            mode &= 0o770 if folder.st_mode & 0o010 and folder.st_gid == group else 0o700
    return mode


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A path to write to, which takes the place of `path` unless an error is raised.

    A link is followed, and permissions are kept. A device, such as /dev/stdout, is written directly.
    """
    if path.exists() and (
        not path.is_file() or path.absolute().is_relative_to("/dev/fd") or str(path) == "/dev/stdout"
    ):
        yield path
        return
    target = Path(os.path.realpath(path))
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))
    unfinished = target.with_name(f".{target.name[:50]}.{os.getpid()}.new")
    try:
        yield unfinished
        with unfinished.open("rb") as file:
            os.fsync(file.fileno())  # a full network disk may show only now
        if target.exists():
            shutil.copymode(target, unfinished)
        unfinished.replace(target)
    except OSError as error:
        error.filename = str(path)
        raise
    finally:
        unfinished.unlink(missing_ok=True)
