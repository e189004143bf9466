"""Shipped files, kept by their content so that each is sent to a host once."""

import hashlib
import os
import shutil
import time
import uuid
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from ..protocol import FileEntry, FilePiece

_KEPT_SECONDS = 30 * 86400


class FileCache:
    """The shipped files that a host has, each under the digest of its content."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._suffix = folder, f".{uuid.uuid4().hex}"
        folder.mkdir(parents=True, exist_ok=True)

    def missing(self, digests: Iterable[str]) -> list[str]:
        return [digest for digest in digests if not self._has(digest)]

    def receive(self, pieces: Iterable[FilePiece]) -> None:
        self._folder.mkdir(exist_ok=True)
        for piece in pieces:
            partial = self._folder / (piece.digest + self._suffix)
            partial.touch(mode=0o600)
            with partial.open("ab") as file:
                file.write(piece.data)
            if piece.is_last:
                partial.replace(self._folder / piece.digest)

    def lay_out(self, entries: Iterable[FileEntry], target: Path) -> None:
        for entry in entries:
            path = target / entry.name
            if entry.digest:
                path.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(self._folder / entry.digest, path)
                path.chmod(entry.mode | 0o600)
                os.utime(path, ns=(entry.modified, entry.modified))  # `make` goes by these
            else:
                path.mkdir(parents=True, exist_ok=True)
                path.chmod(entry.mode | 0o700)

    def tidy(self) -> None:
        """Removes what has long been unused, and what this agent did not finish receiving."""
        for path in self._folder.glob("*"):
            with suppress(OSError):
                if path.suffix == self._suffix or time.time() - path.stat().st_mtime > _KEPT_SECONDS:
                    path.unlink()

    def _has(self, digest: str) -> bool:
        found = hashlib.sha256()
        with suppress(FileNotFoundError), (self._folder / digest).open("rb") as file:
            os.utime(file.fileno())
            while data := file.read(1 << 20):
                found.update(data)
            return found.hexdigest() == digest
        return False
