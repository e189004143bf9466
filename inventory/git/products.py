"""Telling the products of a build from data and from files that a person wrote, among those not in git."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from perfcamp.inventory.git.repository import Repository

_CODE = re.compile(
    r".*\.(py|pyx|sh|bash|[mc]?js|ts|rb|pl|php|lua|jl|R|tcl|awk|c|cc|cpp|cxx|cu|h|hpp|f|f90|rs|go|java|kt|scala|cs|s|S)"
    r"|(GNU)?[Mm]akefile|CMakeCache\.txt|.*\.(ninja|cmake|mk|d)"
)
_COMPILED = re.compile(r".*\.(o|lo|a|so(\.\d+)*|class|jar|war|pyc|pyz|whl|wasm|dll|rlib|gch)")
_PROSE = re.compile(
    r"(?i)(.*/)?(README|LICEN[SC]E|COPYING|CHANGE(LOG|S)|NEWS|AUTHORS)(\.txt)?|.*\.(md|rst|adoc)"
)
_CACHE = re.compile(r"__pycache__|\..*_cache|\.(tox|nox|git|hypothesis|benchmarks)|.*\.(egg-info|perfcamp)")
_LIBRARIES = "node_modules"  # which a package manager fills with other people's code
_MOST_FILES = 50_000  # of a folder, that are looked at


def is_code(name: str) -> bool:
    return bool(_CODE.fullmatch(name) or _COMPILED.fullmatch(name))


def is_prose(path: str) -> bool:
    return bool(_PROSE.fullmatch(path))


def is_tooling(path: Path) -> bool:
    """Whether it is a cache, a virtual environment or a campaign's folder."""
    marks = ("pyvenv.cfg", "conda-meta", "store.sqlite")
    return bool(_CACHE.fullmatch(path.name)) or any(os.path.exists(path / mark) for mark in marks)


def products_in(path: Path, repository: Repository) -> list[Path]:
    """At or below an untracked path: compiled files, and other code that git ignores. Programs come first."""
    starts = {file: _start(file) for file in islice(_files(path), _MOST_FILES)}
    compiled = {
        file for file, start in starts.items() if start == b"\x7fELF" or _COMPILED.fullmatch(file.name)
    }
    code = [file for file, start in starts.items() if start.startswith(b"#!") or _CODE.fullmatch(file.name)]
    found = compiled | (repository.ignored(code) if code else set())
    return sorted(found, key=lambda file: (not starts[file], file))


def _files(path: Path) -> Iterator[Path]:
    if os.path.isfile(path):
        yield path
    for folder, folders, names in os.walk(path) if path.name != _LIBRARIES else ():
        folders[:] = [name for name in folders if name != _LIBRARIES and not is_tooling(Path(folder, name))]
        yield from (Path(folder, name) for name in names)


def _start(file: Path) -> bytes:
    """The first bytes of a file that can be run."""
    with suppress(OSError):
        if os.access(file, os.X_OK) and file.is_file():
            with file.open("rb") as opened:
                return opened.read(4)
    return b""
