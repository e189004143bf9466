"""The `.git` folder that is shipped with a program whose build may ask git for its version."""

import hashlib
import re
from contextlib import suppress
from pathlib import Path

from perfcamp.inventory.campaigns.files import ShippedFile
from perfcamp.inventory.campaigns.program import Program
from perfcamp.inventory.errors import InputError
from perfcamp.inventory.git.repository import Repository
from perfcamp.inventory.git.stub import git_stub

_ASKS_GIT = re.compile(
    rb"(?i)(?<![a-z.])git(?![a-z])|[-_](scm|vcs)\b|versioneer|vergen|dunamai|dynamic.versioning"
)
_BUILD_SCRIPT = re.compile(
    r"(?i)(GNU)?makefile.*|CMakeLists\.txt|configure.*|meson\.build|pom\.xml|package\.json|setup\.cfg|build\..*"
    r"|.*version.*|[^.]*|.*\.(sh|mk|cmake|toml|gradle|kts|bzl)|setup\.py"
)
_SCRIPT_BYTES = 1 << 18


def git_files(program: Program) -> dict[str, ShippedFile]:
    """Empty unless `setup`, `build` or their scripts mention git, and the program is in a repository."""
    commands = " ".join(program.steps[name].command_text for name in ("setup", "build")).strip()
    if not (commands and _mentions_git(commands, program)):
        return {}
    if program.checkout:
        stub = git_stub(program.checkout.root, program.checkout.commit)
    else:
        stub = _of_work_tree(program.home)
    return {
        name: ShippedFile(Path(name), hashlib.sha256(data).hexdigest(), 0o600, data=data)
        for name, data in stub.items()
    }


def _of_work_tree(folder: Path) -> dict[str, bytes]:
    with suppress(InputError):
        repository = Repository.around(folder)
        if commit := repository.commit("HEAD"):
            return git_stub(repository.root, commit)
    return {}


def _mentions_git(commands: str, program: Program) -> bool:
    """A command that makes a repository in its own folder needs that to have none."""
    if re.search(r"\bgit\b[^;&|]*\b(init|clone)\b", commands):
        return False
    if _ASKS_GIT.search(commands.encode(errors="replace")):
        return True
    for name, file in program.files.items():
        if file.digest and (_BUILD_SCRIPT.fullmatch(file.path.name) or name in commands):
            with suppress(OSError), file.path.open("rb") as opened:
                if _ASKS_GIT.search(opened.read(_SCRIPT_BYTES)):
                    return True
    return False
