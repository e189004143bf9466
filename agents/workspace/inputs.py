"""What a build or a set-up depends on outside its folder: programs, variables, and named files."""

import os
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from ..protocol import Step
from ..steps import HostEnvironment
from .records import digest

COMPILERS = (
    *("cc", "c++", "gcc", "g++", "clang", "clang++", "gfortran", "as", "ld"),
    *("rustc", "cargo", "go", "javac", "nvcc", "mpicc", "make", "cmake"),
)

_BUILD_VARIABLES = re.compile(r"CC|CXX|FC|AR|LD|\w*FLAGS|LDLIBS|CPATH|\w+_PATH|CLASSPATH|JAVA_HOME|GO[A-Z]+")
# These differ between two logins. What PATH leads to is looked at instead.
_PASSING = re.compile(r"_|PATH|PWD|OLDPWD|SHLVL|TERM|TMPDIR|(SSH|XDG|SLURM|DBUS)_\w+")
_SCRIPTS = re.compile(r"(GNU)?[Mm]akefile.*|CMakeLists\.txt|configure|.*\.(mk|sh|py|cmake|ninja)")
_SCRIPT_BYTES, _MOST_FILES = 1 << 20, 20_000
_WORD = re.compile(r"[A-Za-z_][\w.+-]*")
_ABSOLUTE = re.compile(r"(?:^|[\s=:,'\"<]|-[IL])(/[^\s:,;'\"|&<>()]+)")


def script_words(files: Path) -> set[str]:
    """The words of the shipped makefiles and scripts, which hide programs and variables from a command."""
    words: set[str] = set()
    for path in files.rglob("*"):
        if path.is_file() and (_SCRIPTS.fullmatch(path.name) or os.access(path, os.X_OK)):
            with path.open("rb") as file:
                start = file.read(_SCRIPT_BYTES)
            if b"\0" not in start:
                words.update(_WORD.findall(start.decode(errors="replace")))
    return words


def stamps(step: Step, host: HostEnvironment, words: set[str]) -> dict[str, str]:
    """A text for each thing, which changes when it does. `words` are those of the shipped scripts."""
    env = host.variables(step.env)
    words = words.union(*map(_WORD.findall, _texts(step)))
    variables = {
        name: value
        for name, value in env.items()
        if (name in words or _BUILD_VARIABLES.fullmatch(name)) and not _PASSING.fullmatch(name)
    }
    # As a digest, since a variable may hold a secret.
    found = {"variables": digest(variables)}
    compilers = [word for name in ("CC", "CXX", "FC") for word in env.get(name, "").split()]
    path = env.get("PATH", os.defpath)
    for name in {*COMPILERS, *compilers, *(words & _names_on(path))}:
        found[f"program {name}"] = _stamp(shutil.which(name, path=path) or "")
    return found | file_stamps(step, host)


def file_stamps(step: Step, host: HostEnvironment) -> dict[str, str]:
    """Of the files that a step names by absolute path, and of those in the folders that it names."""
    texts = list(map(host.fill, _texts(step)))
    named = {one for text in texts for one in (*_ABSOLUTE.findall(text), *[text] * os.path.isabs(text))}
    return {f"file {file}": _stamp(file) for one in named for file in islice(_files(one), _MOST_FILES)}


def record(before: dict[str, str], after: dict[str, str]) -> dict[str, Any]:
    """From the stamps around a step. A file that the step itself wrote, such as a log, is no input."""
    written = [
        name for name in {*before, *after} if name.startswith("file") and before.get(name) != after.get(name)
    ]
    return {"inputs": _without(before, written), "written": written}


def are_unchanged(recorded: Mapping[str, Any], now: dict[str, str]) -> bool:
    return bool(_without(now, recorded["written"]) == recorded["inputs"])


def _without(stamps: dict[str, str], names: list[str]) -> str:
    return digest({name: stamps[name] for name in stamps.keys() - names})


def _texts(step: Step) -> list[str]:
    words = (word for command in step.commands for word in command)
    return [*words, *step.files.values(), *filter(None, step.env.values())]


def _names_on(path: str) -> set[str]:
    names: set[str] = set()
    for folder in path.split(os.pathsep):
        with suppress(OSError):
            names.update(os.listdir(folder))
    return names


def _files(path: str) -> Iterator[str]:
    if path.startswith(("/dev/", "/proc/", "/sys/")) or not path.strip("/"):
        return
    if not os.path.isdir(path):
        yield path
    for top, inner, names in os.walk(path):
        inner[:] = sorted(name for name in inner if name != ".git" and not name.endswith(".perfcamp"))
        yield from (os.path.join(top, name) for name in sorted(names))


def _stamp(path: str) -> str:
    with suppress(OSError, ValueError):
        found = os.stat(path)
        return f"{os.path.realpath(path)} {found.st_size} {found.st_mtime_ns}"
    return ""
