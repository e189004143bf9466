"""Catching a step of a git revision that uses the user's checkout, or a copy that was installed from it.

Both revisions would then run one program, and a comparison would pass whatever has changed.
"""

import glob
import os
import shutil
import subprocess
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

from ..protocol import Outcome, WorkTree
from .mentions import HAS_VERSION
from .opens import OpenCounter

_REPEATS = 2  # of a step that has opened a file, since an editor may have opened it at the same time
_SYSTEM_FOLDERS = ("/bin", "/sbin", "/usr/bin", "/usr/sbin")
_IMPORT_FOLDERS = "import site; print(*site.getsitepackages(), site.getusersitepackages(), sep='\\n')"
_ASKING_SECONDS = 60


class Strays:
    """Watches those files while steps run. Without a work tree, it lets everything pass."""

    def __init__(self, tree: WorkTree | None = None, env: Mapping[str, str] | None = None) -> None:
        self._tree, self._env = tree, env or {}
        self._counter = OpenCounter() if tree else None
        self._programs: set[str] = set()
        self._import_folders: dict[str, list[str]] = {}  # by interpreter

    def close(self) -> None:
        if self._counter:
            self._counter.close()

    def refresh(self, programs: Iterable[str] = ()) -> None:
        """Looks for new files, as after a build. `programs` are paths that the steps mention."""
        self._programs.update(programs)
        if not (self._tree and self._counter):
            return
        tree = self._tree
        in_tree = (os.path.join(tree.root, name) for name in tree.files)
        for path in {*in_tree, *self._installed_modules(tree), *self._installed_programs(tree)}:
            if os.path.isfile(path) and not _is_allowed(path, tree):
                for file in (path, *_bytecode(path)):
                    self._counter.watch(file, path)

    def checked(self, step: Callable[[], Outcome], again: Callable[[], object]) -> Outcome:
        """The step's outcome, or a failure if it opens such a file each time that it is made."""
        if not self._counter:
            return step()
        before = self._counter.counts()
        outcome = step()
        opened = self._opened_since(*before)
        for _ in range(_REPEATS):
            if opened:
                self.refresh()
                before = self._counter.counts()
                again()
                opened &= self._opened_since(*before)
        if not opened:
            return outcome
        return replace(outcome.as_failure(f"opens {min(opened)}"), strayed=min(opened))

    def _opened_since(self, opens: Mapping[str, int], writes: Mapping[str, int]) -> set[str]:
        """A file that was written to is being edited."""
        assert self._counter
        now_opens, now_writes = self._counter.counts()
        return {
            path for path in now_opens if now_opens[path] > opens[path] and now_writes[path] == writes[path]
        }

    def _installed_modules(self, tree: WorkTree) -> Iterator[str]:
        if not tree.modules:
            return
        beside = (os.path.join(os.path.dirname(program), "python3") for program in self._programs)
        for python in {shutil.which(name, path=self._path) for name in ("python3", "python", *beside)}:
            if python and python not in self._import_folders:
                self._import_folders[python] = _import_folders(python, self._env)
        folders = {folder for own in self._import_folders.values() for folder in own}
        for folder in folders | self._folders_in("PYTHONPATH"):
            for pattern in tree.modules:
                yield from glob.iglob(os.path.join(glob.escape(folder), pattern), recursive=True)

    def _installed_programs(self, tree: WorkTree) -> Iterator[str]:
        """A script that only starts a Python module is judged by that module."""
        named = {os.path.join(folder, name) for folder in self._folders_in("PATH") for name in tree.names}
        changed = set(map(os.path.basename, tree.files))
        for path in filter(os.path.isfile, named | self._programs):
            folder, name = os.path.split(path)
            marks = name in tree.names, folder not in _SYSTEM_FOLDERS, not tree.ships_code
            is_tool = HAS_VERSION.fullmatch(name) or (name not in changed and _is_python_script(path))
            if sum(marks) >= 2 and not is_tool:
                yield path
        for folder in self._folders_in("LD_LIBRARY_PATH") | {"/usr/local/lib"}:
            for path in glob.iglob(os.path.join(glob.escape(folder), "lib*.so*")):
                if (name := os.path.basename(path).partition(".so")[0]) in tree.names or name[
                    3:
                ] in tree.names:
                    yield path

    @property
    def _path(self) -> str:
        return self._env.get("PATH", os.defpath)

    def _folders_in(self, variable: str) -> set[str]:
        return set(filter(os.path.isabs, self._env.get(variable, "").split(os.pathsep)))


def _is_allowed(path: str, tree: WorkTree) -> bool:
    names = path, os.path.relpath(path, tree.root), os.path.basename(path)
    return any(fnmatchcase(name, pattern) or name == pattern for name in names for pattern in tree.allowed)


def _bytecode(path: str) -> list[str]:
    """Python opens these in place of a module's source."""
    source = Path(path)
    if source.suffix != ".py":
        return []
    return list(map(str, (source.parent / "__pycache__").glob(f"{glob.escape(source.stem)}.*.pyc")))


def _is_python_script(path: str) -> bool:
    with suppress(OSError), open(path, "rb") as file:
        return (line := file.readline(300)).startswith(b"#!") and b"python" in line
    return False


def _import_folders(python: str, env: Mapping[str, str]) -> list[str]:
    with suppress(OSError, subprocess.TimeoutExpired):
        command = [python, "-c", _IMPORT_FOLDERS]
        done = subprocess.run(
            command, input=b"", env=env, cwd="/", capture_output=True, timeout=_ASKING_SECONDS
        )
        return os.fsdecode(done.stdout).splitlines()
    return []
