"""Reading a text file, however an editor or a spreadsheet saved it."""

from pathlib import Path

import chardet

from perfcamp.inventory.errors import InputError

MEGABYTE = 1 << 20

_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")


def read_text(path: Path, megabytes: int) -> str:
    """The file's text, with newlines as `\\n`. Refuses a file above the size limit."""
    try:
        with path.open("rb") as file:
            data = file.read(megabytes * MEGABYTE + 1)
    except OSError as error:
        raise InputError(path, f"cannot be read: {error.strerror}", "Check the path.") from None
    except ValueError:
        raise InputError(repr(str(path)), "is not a path", "Remove its NUL character.") from None
    if len(data) > megabytes * MEGABYTE:
        raise InputError(path, f"is larger than the limit of {megabytes} MB", "Use a smaller file.")
    text = _decode(data)
    if text is None or "\0" in text:
        raise InputError(path, "is not a text file", "Save it as plain text in UTF-8.")
    return text.lstrip("\ufeff").rstrip("\x1a").replace("\r\n", "\n").replace("\r", "\n")


def _decode(data: bytes) -> str | None:
    """chardet names no encoding for text with many control characters, such as terminal colours."""
    detected = chardet.detect(data, include_encodings=_ENCODINGS, max_bytes=len(data) + 1)
    try:
        return data.decode(detected["encoding"] or "utf-8")
    except UnicodeDecodeError:
        return None
