"""Copying, measuring and removing folders that programs have worked in."""

import os
import shutil
import stat
from contextlib import suppress
from pathlib import Path


def copy(source: Path, target: Path) -> None:
    """Keeps times, so that `make` sees nothing out of date. Leaves out pipes and sockets."""

    def copy_file(file: str, to: str) -> None:
        if os.path.isfile(file):
            shutil.copy2(file, to)

    def note_links(folder: str, names: list[str]) -> list[str]:
        links.extend(path for name in names if (path := Path(folder, name)).is_symlink())
        return []

    if not os.listdir(source):
        target.mkdir(parents=True)
        return
    links: list[Path] = []
    shutil.copytree(source, target, symlinks=True, ignore=note_links, copy_function=copy_file)
    for link in links:  # one that leads into the original would let a run write to it
        if (goal := link.readlink()).is_relative_to(source):
            copied = target / link.relative_to(source)
            copied.unlink()
            copied.symlink_to(target / goal.relative_to(source))


def contents(folder: Path) -> dict[str, list[int]]:
    """Each file's size, and when it was last changed."""
    paths = (os.path.join(top, name) for top, _, names in os.walk(folder) for name in names)
    return {path: [(found := os.lstat(path)).st_size, found.st_mtime_ns] for path in paths}


def remove(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    if not folder.exists():
        return
    # A program may have left folders that cannot be written to.
    with suppress(OSError):
        folder.chmod(stat.S_IRWXU)
        for top, inner, _ in os.walk(folder):
            for path in (Path(top, name) for name in inner):
                if not path.is_symlink():
                    path.chmod(stat.S_IRWXU)
    shutil.rmtree(folder, ignore_errors=True)
