"""Cutting a campaign's files into parcels that are small enough to send."""

import hashlib
from collections.abc import Iterable, Iterator

from agents.workspace.shipped import FilePiece
from inventory.campaigns.files import ShippedFile
from inventory.errors import InputError

_PARCEL_BYTES = 2 << 20


def parcels(files: Iterable[ShippedFile]) -> Iterator[list[FilePiece]]:
    parcel: list[FilePiece] = []
    size = 0
    for file in files:
        for piece in _pieces(file):
            parcel.append(piece)
            size += len(piece[1])
            if size >= _PARCEL_BYTES:
                yield parcel
                parcel, size = [], 0
    if parcel:
        yield parcel


def _pieces(file: ShippedFile) -> Iterator[FilePiece]:
    digest = hashlib.sha256()
    try:
        with file.path.open("rb") as opened:
            while data := opened.read(_PARCEL_BYTES):
                digest.update(data)
                yield file.digest, data, False
    except OSError as error:
        raise InputError(file.path, f"cannot be read any more: {error.strerror}", "Put it back.") from None
    if digest.hexdigest() != file.digest:
        raise InputError(file.path, "has changed since the campaign started", "Put it back as it was.")
    yield file.digest, b"", True
