"""The files of a commit that some paths and patterns stand for, through its links and submodules."""

import os
from collections import defaultdict
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from perfcamp.inventory.errors import InputError
from perfcamp.inventory.git.repository import LINK, SUBMODULE, Entry, Repository

_ATTRIBUTES = ".gitattributes"
_MOST_PARTS = 100  # of a path, which links that lead in a circle would lengthen without end
_POINTER, _POINTER_BYTES = b"version https://git-lfs.github.com/spec/", 1024


class _Tracked(NamedTuple):
    """An entry, with the repository that has it: the outermost one, or a submodule."""

    repository: Repository
    entry: Entry


class Selection:
    """Paths are as in the work tree. `write_to` makes the same paths below another folder.

    So a relative path or link that leaves the repository finds its place there too.
    """

    def __init__(self, repository: Repository, commit: str, label: str) -> None:
        """`label` names the commit in messages."""
        self._root, self._label = repository.root, label
        self._tracked: dict[Path, _Tracked] = {}
        self._names: dict[Path, set[str]] = defaultdict(set)  # in each folder
        self._visited: set[tuple[Path, tuple[str, ...]]] = set()
        self.commits: dict[Repository, str] = {}  # with the submodules that are needed
        self.files: dict[Path, Entry] = {}
        self._outside: set[Path] = set()
        self._graft(repository, commit)

    def add(self, folder: Path, pattern: str) -> None:
        """What the commit lacks is passed over."""
        self._follow(folder, Path(pattern).parts)

    def text_of(self, path: Path) -> str:
        repository, entry = self._tracked[path]
        return repository.git("cat-file", "blob", entry.object)

    def write_to(self, folder: Path) -> None:
        for repository, commit in self.commits.items():
            own = [path for path in self.files if self._tracked[path].repository is repository]
            attributes = {
                parent / _ATTRIBUTES for parent in {above for path in own for above in path.parents}
            }
            own += (
                path
                for path in attributes
                if path in self._tracked and self._tracked[path].repository is repository
            )
            entries = {str(path.relative_to(repository.root)): self._tracked[path].entry for path in own}
            repository.write_out(commit, entries, mirrored(repository.root, folder), folder / ".index")
            for path in attributes - self.files.keys():
                mirrored(path, folder).unlink(missing_ok=True)
        for path in self.files:
            self._refuse_if_pointer(path, mirrored(path, folder))
        for path in sorted(self._outside):
            borrow(path, folder)

    def _graft(self, repository: Repository, commit: str) -> None:
        self.commits[repository] = commit
        self._names[repository.root] |= set()
        for name, entry in repository.entries(commit).items():
            self._tracked[path := repository.root / name] = _Tracked(repository, entry)
            while path != repository.root and path.name not in self._names[path.parent]:
                self._names[path.parent].add(path.name)
                path = path.parent

    def _follow(self, path: Path, parts: tuple[str, ...]) -> None:
        """Adds what the rest of a pattern stands for, from this path on. At its end, all that is below."""
        if (path, parts) in self._visited:
            return
        self._visited.add((path, parts))
        if not (path.is_relative_to(self._root) or (parts and self._root.is_relative_to(path))):
            self._outside.add(path)
        elif tracked := self._tracked.get(path):
            self._follow_entry(path, tracked, parts)
        elif not parts:
            for name in sorted(self._names.get(path, ())):
                self._follow(path / name, ())
        elif parts[0] == os.pardir or os.path.isabs(parts[0]):
            self._follow(Path(os.path.normpath(path / parts[0])), parts[1:])
        else:
            names = self._names.get(path, ()) if path.is_relative_to(self._root) else os.listdir(path)
            if parts[0] == "**":
                self._follow(path, parts[1:])
            for name in sorted(names):
                if parts[0] == "**" and not name.startswith(".") and self._is_folder(path / name):
                    self._follow(path / name, parts)
                elif parts[0] != "**" and _matches(name, parts[0]):
                    self._follow(path / name, parts[1:])

    def _is_folder(self, path: Path) -> bool:
        return path not in self._tracked or self._tracked[path].entry.mode in (LINK, SUBMODULE)

    def _follow_entry(self, path: Path, tracked: _Tracked, parts: tuple[str, ...]) -> None:
        repository, entry = tracked
        if entry.mode == SUBMODULE:
            name = os.path.relpath(path, repository.root)
            if not ((inner := repository.submodule(name)) and inner.commit(entry.object)):
                lack = f"lacks its commit {entry.object:.10}" if inner else "is not checked out"
                remedy = (
                    f"git -C {name} fetch origin {entry.object}"
                    if inner
                    else "git submodule update --init --recursive"
                )
                why = f"needs the submodule {os.path.relpath(path, self._root)}, which {lack}"
                raise InputError(self._label, why, f"Run: {remedy}")
            del self._tracked[path]
            self._graft(inner, entry.object)
            self._visited.remove((path, parts))
            self._follow(path, parts)
        elif entry.mode == LINK:
            self.files[path] = entry
            if len(parts) < _MOST_PARTS:
                self._follow(path.parent, (*Path(self.text_of(path)).parts, *parts))
        elif not parts:
            self.files[path] = entry

    def _refuse_if_pointer(self, path: Path, written: Path) -> None:
        if written.is_symlink() or written.stat().st_size > _POINTER_BYTES:
            return
        if written.read_bytes().startswith(_POINTER):
            why = f"has only a Git LFS pointer for {os.path.relpath(path, self._root)}, and not the file"
            raise InputError(
                self._label, why, "Install git-lfs, and run: git lfs install && git lfs fetch --all"
            )


def mirrored(path: Path, folder: Path) -> Path:
    return folder / path.relative_to(path.anchor)


def borrow(path: Path, folder: Path) -> None:
    """Links to a path of this machine from its place below the folder, unless something is there."""
    if os.path.exists(path) and not os.path.lexists(link := mirrored(path, folder)):
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(path)


def _matches(name: str, pattern: str) -> bool:
    """As `glob` does, for which a wildcard matches no hidden name."""
    return name == pattern or (fnmatchcase(name, pattern) and (pattern[0] == "." or name[0] != "."))
