"""Asking git about a repository."""

import os
import shutil
import subprocess
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from perfcamp.inventory.errors import InputError

# git gives these to its hooks. They would lead every other call of git to that repository.
HOOK_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")

LINK, SUBMODULE = "120000", "160000"  # modes in a tree

_PLAIN_INDEX = ("core.sparseCheckout", "index.sparse", "core.splitIndex", "core.fsmonitor")


class Entry(NamedTuple):
    """A file, a link or a submodule in a commit."""

    mode: str
    object: str


class Repository:
    """A work tree, with the repository that it belongs to."""

    def __init__(self, root: Path) -> None:
        self.root = root

    @classmethod
    def around(cls, folder: Path) -> "Repository":
        if not shutil.which("git"):
            raise InputError(
                folder, "the program 'git' was not found", "Install it. On Debian: apt install git"
            )
        return cls(Path(cls(folder).git("rev-parse", "--show-toplevel").rstrip("\n")).resolve())

    def git(self, *arguments: str, given: Iterable[str] = (), env: Mapping[str, str] | None = None) -> str:
        """Its output. `given` is its input."""
        inherited = {name: value for name, value in os.environ.items() if name not in HOOK_VARIABLES}
        own = {"GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0", **(env or {})}
        settings = [word for name in _PLAIN_INDEX if env for word in ("-c", f"{name}=false")]
        done = subprocess.run(
            ["git", *settings, *arguments],
            cwd=own.get("GIT_WORK_TREE", self.root),
            env=inherited | own,
            input=os.fsencode("".join(given)),
            capture_output=True,
        )
        if done.returncode:
            lines = os.fsdecode(done.stderr).strip().splitlines() or [""]
            said = next((line for line in lines if line.startswith("fatal:")), lines[0])
            raise InputError(self.root, f"git says: {said}", "Fetch the revision, with its files.")
        return os.fsdecode(done.stdout)

    def listed(
        self, *arguments: str, given: Iterable[str] = (), env: Mapping[str, str] | None = None
    ) -> list[str]:
        """The output of a command that has the flag -z."""
        return self.git(*arguments, given=given, env=env).split("\0")[:-1]

    def commit(self, revision: str) -> str | None:
        """Its full hash, if the repository has it."""
        try:
            return self.git("rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}").strip()
        except (InputError, ValueError):
            return None

    def entries(self, commit: str) -> dict[str, Entry]:
        """By path. No file is read, so a partial clone fetches none."""
        lines = (line.partition("\t") for line in self.listed("ls-tree", "-rz", commit))
        return {path: Entry(*details.split()[::2]) for details, _, path in lines}

    def differences(self, old: str, new: str) -> dict[str, tuple[str, str]]:
        """The objects of each path that differs, also within the submodules that are here."""
        fields = self.listed("diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", old, new)
        found = {}
        for details, path in zip(fields[::2], fields[1::2], strict=True):
            old_mode, new_mode, before, after, _ = details.lstrip(":").split()
            found[path] = before, after
            inner = self.submodule(path) if old_mode == new_mode == SUBMODULE else None
            if inner and inner.commit(before) and inner.commit(after):
                found |= {f"{path}/{name}": both for name, both in inner.differences(before, after).items()}
        return found

    def submodule(self, path: str) -> "Repository | None":
        """None unless it is checked out."""
        return Repository(self.root / path) if (self.root / path / ".git").exists() else None

    def write_out(self, commit: str, entries: Mapping[str, Entry], target: Path, index: Path) -> None:
        """As a checkout would, with the commit's own line endings and filters, such as LFS."""
        target.mkdir(parents=True, exist_ok=True)
        index.unlink(missing_ok=True)
        self._prefetch(commit, {entry.object for entry in entries.values()})
        env = {"GIT_DIR": self.git_folder, "GIT_WORK_TREE": str(target), "GIT_INDEX_FILE": str(index)}
        lines = (f"{entry.mode} {entry.object}\t{path}\0" for path, entry in entries.items())
        self.git("update-index", "-z", "--index-info", given=lines, env=env)
        self.git("checkout-index", "--all", "--force", env=env)

    @cached_property
    def git_folder(self) -> str:
        return self.git("rev-parse", "--absolute-git-dir").rstrip("\n")

    @cached_property
    def untracked(self) -> list[Path]:
        """Files, and folders in which git has nothing. The ignored ones are among them."""
        return [self.root / path for path in self.listed("ls-files", "-z", "--others", "--directory")]

    def ignored(self, paths: Iterable[Path]) -> set[Path]:
        try:
            return set(
                map(Path, self.listed("check-ignore", "-z", "--stdin", given=(f"{path}\0" for path in paths)))
            )
        except InputError:  # as it does if none is
            return set()

    def _prefetch(self, commit: str, objects: set[str]) -> None:
        """A partial clone would otherwise fetch one file after another."""
        if not (remote := self._promisor):
            return
        lines = self.git("rev-list", "--objects", "--no-walk", "--missing=print", commit).splitlines()
        if missing := objects & {line[1:] for line in lines if line.startswith("?")}:
            flags = (
                "--no-tags",
                "--no-write-fetch-head",
                "--recurse-submodules=no",
                "--filter=blob:none",
                "--stdin",
            )
            fetch = ("-c", "fetch.negotiationAlgorithm=noop", "fetch", remote, *flags)
            self.git(*fetch, given=(f"{name}\n" for name in missing))

    @cached_property
    def _promisor(self) -> str | None:
        settings = (line.partition("\n") for line in self.listed("config", "-z", "--list"))
        keys = (key for key, _, value in settings if key.endswith(".promisor") and value == "true")
        return next((key.removeprefix("remote.").removesuffix(".promisor") for key in keys), None)
