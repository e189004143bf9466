"""Writing a file so that the old one stays until the new one is whole."""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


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
