"""Copying, measuring and removing folders that programs have worked in."""

import os
import shutil
from pathlib import Path

from .work_folder import files_in
from .work_folder import remove as remove


def copy(source: Path, target: Path) -> None:
    """Keeps times, so that `make` sees nothing out of date. Leaves out pipes and sockets."""

    def copy_file(file: str, to: str) -> None:
        if os.path.isfile(file):
            shutil.copy2(file, to)

    def note_links(folder: str, names: list[str]) -> list[str]:
        links.extend(path for name in names if (path := Path(folder, name)).is_symlink())
        return []

    if not os.listdir(source):
        target.mkdir(parents=True, exist_ok=True)
        return
    links: list[Path] = []
    shutil.copytree(
        source, target, symlinks=True, ignore=note_links, copy_function=copy_file, dirs_exist_ok=True
    )
    for link in links:  # one that leads into the original would let a run write to it
        if (goal := link.readlink()).is_relative_to(source):
            copied = target / link.relative_to(source)
            copied.unlink()
            copied.symlink_to(target / goal.relative_to(source))


def contents(folder: Path) -> dict[str, list[int]]:
    """Each file's size, and when it was last changed."""
    return {path: [found.st_size, found.st_mtime_ns] for path, found in files_in(str(folder))}


def is_deeper(folder: Path, levels: int) -> bool:
    level = [folder]
    for _ in range(levels + 1):
        readable = (parent for parent in level if os.access(parent, os.R_OK | os.X_OK))
        if not (level := [path for parent in readable for path in parent.iterdir() if _is_folder(path)]):
            return False
    return True


def _is_folder(path: Path) -> bool:
    return os.path.isdir(path) and not path.is_symlink()
