"""The files that a campaign ships to its hosts."""

import glob
import hashlib
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from perfcamp.inventory.campaigns.schema import listed
from perfcamp.inventory.campaigns.source import CampaignSource
from perfcamp.inventory.errors import InputError, suggest
from perfcamp.inventory.names import LOCK_NAME, STORE_NAME

MAX_FILES = 200_000


@dataclass(frozen=True)
class ShippedFile:
    """A file or folder of the user's that is copied to each host."""

    path: Path
    digest: str  # empty for a folder
    mode: int  # its permissions
    modified: int = 0  # nanoseconds
    data: bytes | None = None  # if it is not on disk


def shipped_files(source: CampaignSource) -> dict[str, ShippedFile]:
    """Each file and folder by its name in the scratch folder. The user's files join a built-in's."""
    files: dict[str, ShippedFile] = {}
    for document in reversed(source.documents):
        where = document.where(("system", "files"))
        for entry in listed(document.data.get("system", {}).get("files", [])):
            for name, path in matches(entry, document.path.parent, where):
                try:
                    for inner, file in _walk(name, path, document.path.resolve(), frozenset()):
                        files[inner] = file
                        if len(files) > MAX_FILES:
                            raise InputError(
                                where, f"holds more than {MAX_FILES:,} files", "Ship an archive."
                            )
                except OSError as error:
                    why = f"cannot read {error.filename}: {error.strerror}"
                    raise InputError(where, why, "Make it readable, or leave it out.") from None
    files.pop(".", None)
    return files


def matches(entry: str, folder: Path, where: str) -> Iterator[tuple[str, Path]]:
    """The name in the scratch folder, and the path, of all that an entry of `files` stands for."""
    written = os.path.expanduser(entry)
    found = []
    if entry and "\0" not in entry:
        found = [written] if os.path.exists(folder / written) else _globbed(written, folder)
    if not found:
        beside = os.listdir(folder)
        remedy = f"Paths are relative to the campaign file. {suggest(entry, beside)}"
        raise InputError(where, f"there is no file '{entry}'", remedy)
    for path in map(os.path.normpath, found):
        yield (os.path.basename(os.path.abspath(folder / path)) if is_outside(path) else path), folder / path


def is_outside(written: str) -> bool:
    """Whether the path leads out of the campaign file's folder."""
    path = os.path.normpath(os.path.expanduser(written))
    return os.path.isabs(path) or path.split(os.sep)[0] == os.pardir


def _globbed(pattern: str, folder: Path) -> list[str]:
    """The paths that match, without the copies that the folders of campaigns hold."""
    found = glob.glob(pattern, root_dir=folder, recursive=True)
    parents = {path: Path(path).parents[:-1] for path in found}
    results = {parent for parent in set().union(*parents.values()) if _is_campaign_folder(folder / parent)}
    return sorted(path for path in found if results.isdisjoint(parents[path]))


def _walk(name: str, path: Path, campaign: Path, above: frozenset[Path]) -> Iterator[tuple[str, ShippedFile]]:
    if path.is_file():
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        yield name, ShippedFile(path, digest, _mode(path), path.stat().st_mtime_ns)
    elif path.is_dir() and (real := path.resolve()) not in above and not _is_campaign_folder(path):
        yield name, ShippedFile(path, "", _mode(path))
        for child in sorted(path.iterdir()):
            if child.name not in (".git", "__pycache__") and real / child.name != campaign:
                yield from _walk(os.path.normpath(f"{name}/{child.name}"), child, campaign, above | {real})


def _mode(path: Path) -> int:
    """The copy belongs to this user, who may have had the right to run the file from its group."""
    return path.stat().st_mode & 0o777 | (0o100 if os.access(path, os.X_OK) else 0)


def _is_campaign_folder(path: Path) -> bool:
    return path.suffix == ".perfcamp" or ((path / STORE_NAME).exists() and (path / LOCK_NAME).exists())
