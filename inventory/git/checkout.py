"""What ties a program to the git revision that it was taken from."""

import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath

from perfcamp.inventory.errors import InputError
from perfcamp.inventory.git.products import is_code, is_prose, is_tooling, products_in
from perfcamp.inventory.git.repository import Repository

_MOST_WATCHED = 3000  # changed files, and as many products. Linux lets a user watch at least 8,192.
_PACKAGE_FOLDERS = ("", "src", "python", "lib")


@dataclass(frozen=True)
class Outside:
    """What a revision's steps must not use. An agent takes it as a `WorkTree`, which explains the fields."""

    root: str
    files: Sequence[str]
    modules: Sequence[str]
    names: Sequence[str]
    ships_code: bool
    allowed: Sequence[str]

    @classmethod
    def of(
        cls, repository: Repository, differing: Collection[str], ships_code: bool, allowed: Sequence[str]
    ) -> "Outside | None":
        """None if the revisions differ in nothing that a program would use."""
        changed = sorted(
            (path for path in differing if not is_prose(path)), key=lambda path: not is_code(path)
        )
        if not (changed := changed[:_MOST_WATCHED]):
            return None
        root, untracked = repository.root, (path for path in repository.untracked if not is_tooling(path))
        products = [file for path in untracked for file in products_in(path, repository)]
        products = sorted(products, key=lambda file: not os.access(file, os.X_OK))[:_MOST_WATCHED]
        names = {root.name, *(file.name for file in products if os.access(file, os.X_OK))}
        for path in map(PurePath, changed):
            if is_code(path.name) or not path.suffix or path.suffix == ".in":
                names |= {path.name, path.stem, *path.parent.parts}
        files = [*changed, *(os.path.relpath(file, root) for file in products)]
        return cls(str(root), files, sorted(set(_modules(root, changed))), sorted(names), ships_code, allowed)


@dataclass(frozen=True)
class Checkout:
    """The revision that a program's files are from."""

    root: Path
    commit: str
    left_out: Sequence[str] = ()  # what `files` has in the work tree, and git has not
    notes: Sequence[str] = ()  # on that, and on what is taken from the work tree
    outside: Outside | None = None

    def refusal(self, path: str, command: str) -> InputError:
        """For a step that has opened a file of `outside`."""
        is_inside = Path(path).is_relative_to(self.root)
        name = os.path.relpath(path, self.root) if is_inside else path
        remedy = (
            "Have each revision install itself. Under [system], list its sources in `files`, and add:\n"
            '  build = "python3 -m pip install --no-deps --target site ."\n  env = { PYTHONPATH = "site" }'
            if path.endswith(".py") or "-packages/" in path
            else f"Run the revision's own copy, as in ./{os.path.basename(path)}: list it in `files`, or "
            "list its sources and add a `build`."
        )
        place = "which is in the work tree" if is_inside else "which is installed on the host"
        return InputError(
            command,
            f"uses {path}, {place}. Both revisions would run that one copy, and not their own",
            f"{remedy}\nIf the file is no part of what is compared, add "
            f'ignore_changes = ["{name}"] under [measure].',
        )


def _modules(root: Path, changed: Sequence[str]) -> Iterator[str]:
    """Where an installed copy of each changed module would be, and one of any extension module."""
    for path in map(PurePath, changed):
        if path.suffix == ".py":
            is_in_package = (root / path.parent / "__init__.py").exists()
            for start in range(len(path.parts) - is_in_package):
                yield os.path.join(*path.parts[start:])
    if any(is_code(name := os.path.basename(path)) and not name.endswith(".py") for path in changed):
        packages = (
            file.parent.name for folder in _PACKAGE_FOLDERS for file in (root / folder).glob("*/__init__.py")
        )
        for name in (root.name.replace("-", "_"), *packages):
            yield from (f"{name}/**/*.so", f"{name}.*so", f"_{name}.*so")
