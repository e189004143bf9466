"""Messages on standard error, and files that a user has named."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from perfcamp.inventory.errors import InputError
from perfcamp.inventory.saving import replacing
from perfcamp.inventory.tables.cells import printable


def say(message: str) -> None:
    """Prints to standard error. A terminal that has gone away must not end a campaign."""
    with suppress(OSError):
        print(printable(message), file=sys.stderr, flush=True)


@contextmanager
def writing_to(path: Path, flag: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(path, f"cannot be written: {error.strerror}", f"Give {flag} another path.") from None


def write_file(path: Path, flag: str, text: str) -> None:
    """The old file is replaced only when the new one is whole."""
    with writing_to(path, flag), replacing(path) as partial:
        partial.write_text(text, encoding="utf-8", errors="replace")


def refuse_unless_ours(path: Path, mark: str, remedy: str) -> None:
    """For a file whose name the user has not given. Only one that has perfcamp's `mark` may be replaced."""
    with suppress(OSError):
        if path.is_file() and mark.encode() in path.read_bytes():
            return
    if os.path.lexists(path):
        raise InputError(path, "exists already, and perfcamp has not written it", remedy)


def check_writable(path: Path, flag: str) -> None:
    """For a file that is written only after long work."""
    if path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
        raise InputError(path, "cannot be written", f"Give {flag} a file in a folder that exists.")
