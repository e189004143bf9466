"""What results depend on at their host: variables, programs, the toolchain, and files that are not shipped.

`setup` data, a build, a resume and a default folder are all reused on this one notion. The other half of an
experiment's identity is its campaign file with the shipped files, which `inventory` digests.

The names are stored, so their spelling is part of the store's format.
"""

import hashlib
import os
import re
import shutil
import tempfile
import threading
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from itertools import islice
from pathlib import Path

from .. import machine
from ..protocol import Step
from ..steps import HostEnvironment
from . import mentions
from .records import digest
from .work_folder import files_in

# By a name such as "variable SIZE", "program gcc" or "file /data/in.txt", a stamp that changes when it does.
Dependencies = dict[str, str]

WRITTEN = "written"  # the stamp of a file that the commands write, such as a log
_LOCAL = "local "  # begins a stamp that has a file's time in it, and so means nothing on another host

# Programs read these by themselves.
_READ_BY_PROGRAMS = re.compile(
    r"LD_(LIBRARY_PATH|PRELOAD)|(OMP|GOMP)_\w+|\w+_NUM_THREADS|PYTHONPATH|CLASSPATH|JAVA_(HOME|TOOL_OPTIONS)"
    r"|NODE_OPTIONS|GO(GC|MAXPROCS)|LC_ALL"
)
_READ_BY_BUILDS = re.compile(
    r"CC|CXX|FC|AR|LD|(C|CXX|CPP|F|LD|RUST|GO)FLAGS|LDLIBS|CPATH|(\w+_INCLUDE|LIBRARY|PKG_CONFIG|CMAKE_PREFIX)_PATH"
)
# These differ between two logins or batch jobs. What PATH leads to is stamped in its place.
_OF_THE_SESSION = re.compile(
    r"_|PATH|HOME|USER|LOGNAME|HOSTNAME|SHELL|PWD|OLDPWD|SHLVL|TERM|TMPDIR|DISPLAY|(SSH|XDG|DBUS)_\w+"
    r"|SLURMD?_\w*(ID|NODELIST|NAME|HOST|DIR|PORT|TIME|ADDR)|WINDOWID|STY|TMUX\w*|TERM_SESSION_ID"
    r"|PBS_\w*(ID|NAME|FILE|DIR|HOST|COOKIE|PORT|NUM)|LSB_\w*(ID|NAME|HOSTS?|FILE|DIR)|SGE_\w*(ID|DIR|PATH|HOST)"
    r"|JOB_(ID|NAME|SCRIPT)|PE_HOSTFILE|REQUEST|TMP"
)
_LOADED = re.compile(r"LOADEDMODULES|CONDA_PREFIX|VIRTUAL_ENV")  # these say what `prepare` or `inside` gave
_SKIPPED_FOLDERS = (".git", "__pycache__", ".perfcamp", "venv", "node_modules", "_cache", ".cache")
_CODE = re.compile(r"\.(py|pyx|c|cc|cpp|cu|h|hpp|f90|rs|go|java|class|jar|js|rb|pl|jl|R|sh|a|so(\.\d+)*)$")
_MOST_FILES = 20_000  # of a folder
_PROGRAM_BYTES, _DATA_BYTES = 256 << 20, 32 << 20  # up to which contents are read. Beyond, times count.
_MOST_EFFORT = 0.01  # of the time, for looking whether files have changed


def changed(before: Mapping[str, str], now: Mapping[str, str], is_same_host: bool = True) -> list[str]:
    """The names of what differs. A file or a program that only one side has says nothing."""
    names = before.keys() & now.keys()
    if is_same_host:
        names |= {name for name in before.keys() ^ now.keys() if name.startswith("variable ")}
    else:
        names = {name for name in names if not before[name].startswith(_LOCAL)}
    stamps = {name: (before.get(name), now.get(name)) for name in sorted(names)}
    return [name for name, (old, new) in stamps.items() if old != new and WRITTEN not in (old, new)]


def without_outputs(before: Mapping[str, str], after: Mapping[str, str]) -> Dependencies:
    """From the dependencies around a step. What has changed meanwhile is the step's own output."""
    return {
        name: before[name] if before.get(name) == after.get(name) else WRITTEN for name in {*before, *after}
    }


def are_the_same(recorded: Mapping[str, str], now: Mapping[str, str]) -> bool:
    """For what can be made anew, where a file that has come or gone counts too."""
    return all(recorded.get(name) in (now.get(name), WRITTEN) for name in {*recorded, *now})


def environment_digest(env: Mapping[str, str]) -> str:
    return digest({name: value for name, value in env.items() if not _OF_THE_SESSION.fullmatch(name)})


class Survey:
    """Finds what steps depend on. `shipped` has the path of each shipped file, by its name."""

    def __init__(self, host: HostEnvironment, shipped: Mapping[str, Path]) -> None:
        self._host, self._shipped = host.with_values(data="data"), shipped
        self._in_scripts = mentions.in_shipped_scripts(shipped)
        self._stamps: dict[tuple[str, str], str] = {}  # by a path and its `state_of`

    def of(self, steps: Iterable[Step]) -> Dependencies:
        variables, paths = self.find(steps)
        return variables | self.stamped(paths)

    def find(self, steps: Iterable[Step]) -> tuple[Dependencies, dict[str, str]]:
        """What has its stamp already, as variables do, and the paths of programs and files that may exist."""
        variables: Dependencies = {}
        paths: dict[str, str] = {}
        if inside := self._host.inside:  # its runtime and its image
            outside = replace(self._host, env=inside.env, inside=None, is_prepared=False)
            variables, paths = Survey(outside, {}).find([Step([inside.words])])
            images = {
                name: path
                for name, path in paths.items()
                if name.startswith("file ") and os.path.isfile(path)
            }
            # All hosts use one image, so its time stamp means something on each.
            variables |= {name: stamp.removeprefix(_LOCAL) for name, stamp in self.stamped(images).items()}
            paths = {name: path for name, path in paths.items() if name not in images}
        for step in (step for step in steps if step.commands):
            env = self._host.variables(step.env)
            named = mentions.in_step(step, self._host.fill, self._shipped) | self._in_scripts
            programs = self._programs(named.words, env)
            if step.name == "build" or mentions.BUILD_TOOLS & programs.keys():
                programs |= self._programs(mentions.toolchain(programs, env), env)
            if inside and inside.has_own_files:  # the host cannot watch those, so they are stamped once
                variables |= {f"program {name}": digest(stamp) for name, stamp in programs.items()}
                named, programs = replace(named, words=frozenset(), paths=named.paths - programs.keys()), {}
            for script in list(programs.values()):
                named |= mentions.in_script(Path(script))
            programs = self._programs(named.words, env) | programs
            values = self._variables(step, named)
            variables |= {
                f"variable {name}": self._stamp_of_variable(name, value) for name, value in values.items()
            }
            paths |= {f"program {self._shown(name, values)}": path for name, path in programs.items()}
            for path in sorted(
                {*named.paths, *named.expanded_paths(env), *_listed_paths(values)} - {*programs.values()}
            ):
                if _is_a_file_of_its_own(path):
                    paths[f"file {self._shown(path, values)}"] = path
        return variables, paths

    def stamped(self, paths: Mapping[str, str]) -> Dependencies:
        """Of those that exist."""
        found = {}
        for name, path in paths.items():
            if state := state_of(path):
                if (path, state) not in self._stamps:
                    self._stamps[path, state] = self._stamp(path, state, name.startswith("program "))
                found[name] = self._stamps[path, state]
        return found

    def _programs(self, words: Iterable[str], env: Mapping[str, str]) -> dict[str, str]:
        """The programs among these words, with their paths. Shipped and built ones are not the host's."""
        if (inside := self._host.inside) and inside.has_own_files:
            return inside.programs(words, env.get("PATH", os.defpath), Path(self._host.values["files"]))
        folders = [
            folder for folder in env.get("PATH", os.defpath).split(os.pathsep) if os.path.isabs(folder)
        ]
        on_path = {name for folder in folders for name in _names_in(folder, state_of_entry(folder))}
        candidates = sorted(word for word in words if word in on_path or os.path.isabs(word))
        found = {word: shutil.which(word, path=os.pathsep.join(folders)) for word in candidates}
        return {word: path for word, path in found.items() if path}

    def _variables(self, step: Step, named: mentions.Mentions) -> dict[str, str]:
        """Those that the step has as `{$NAME}`, and those that it inherits and is known to read."""
        inherited = {
            name: value
            for name, value in self._host.env.items()
            if name in named.variables
            or _READ_BY_PROGRAMS.fullmatch(name)
            or (self._host.is_prepared and _LOADED.fullmatch(name))
            or (step.name in ("setup", "build") and _READ_BY_BUILDS.fullmatch(name))
        }
        values = {name: value for name, value in inherited.items() if name not in step.env}
        values |= {name: self._host.values.get(f"${name}", "") for name in named.placeholders}
        return {name: value for name, value in values.items() if not _OF_THE_SESSION.fullmatch(name)}

    def _stamp_of_variable(self, name: str, value: str) -> str:
        """`prepare` runs among the shipped files, whose place differs from start to start."""
        return _stamp_of_value(name, value.replace(self._host.values.get("files", "\0"), "."))

    def _shown(self, path: str, values: Mapping[str, str]) -> str:
        """With the name of a variable in place of its value."""
        if path == self._host.values["python"]:
            return "{_python}"
        for name, value in sorted(values.items(), key=lambda item: -len(item[1])):
            if path in value.split(os.pathsep) and path != value:
                return f"${name}, entry {value.split(os.pathsep).index(path) + 1}"
            if value == path or (len(value) > 3 and value in path):
                return path.replace(value, f"${name}")
        home = self._host.env.get("HOME", "").rstrip("/")
        return self._host.secrets.masked(
            "~" + path.removeprefix(home) if home and path.startswith(f"{home}/") else path
        )

    def _stamp(self, path: str, state: str, is_program: bool) -> str:
        files = _files(path)
        if sum(found.st_size for _, found in files) > (_PROGRAM_BYTES if is_program else _DATA_BYTES):
            return _LOCAL + state
        contents = hashlib.sha256()
        for file, _ in files:
            contents.update(os.fsencode(os.path.relpath(file, path)))
            with suppress(OSError), open(file, "rb") as opened:
                while data := opened.read(1 << 20):
                    contents.update(data)
        # A wrapper such as ccache, rustup or pyenv stays the same when the program behind it changes.
        is_wrapper = is_program and mentions.HAS_VERSION.fullmatch(os.path.basename(path))
        return digest([contents.hexdigest(), is_wrapper and machine.reported_version(path, self._host.env)])


class Watch:
    """The dependencies of a campaign's steps while its runs are made. Any thread may use it."""

    def __init__(self, survey: Survey, steps: Sequence[Step]) -> None:
        self._survey, self._lock, self._due = survey, threading.Lock(), 0.0
        variables, self._paths = survey.find(steps)
        self._states = {name: state_of(path) for name, path in self._paths.items()}
        self.dependencies = variables | survey.stamped(self._paths)

    @property
    def programs(self) -> list[str]:
        """The paths of the host's programs that the steps mention."""
        return [path for name, path in self._paths.items() if name.startswith("program ")]

    def look(self, has_built: bool = False) -> None:
        """A program that has changed gets a new stamp. Any other file that has changed is a run's output."""
        if (started := time.monotonic()) < self._due and not has_built:
            return
        with self._lock:
            for name, path in self._paths.items():
                if self.dependencies.get(name) != WRITTEN and (state := state_of(path)) != self._states[name]:
                    self._states[name] = state
                    is_output = not name.startswith("program ") or (has_built and os.sep in name)
                    update = {name: WRITTEN} if is_output else self._survey.stamped({name: path})
                    self.dependencies = self.dependencies | update
        if (effort := time.monotonic() - started) > 0.001:
            self._due = started + effort / _MOST_EFFORT


def state_of(path: str) -> str:
    """Changes when the file or anything in the folder is written to. Empty if there is nothing to read."""
    files = _files(path)
    if not files and not os.path.isdir(path):
        return ""
    return digest(
        [state_of_entry(path), *([file, found.st_size, found.st_mtime_ns] for file, found in files)]
    )


def state_of_entry(path: str) -> int:
    with suppress(OSError, ValueError):
        return os.stat(path).st_mtime_ns
    return 0


def _files(path: str) -> list[tuple[str, os.stat_result]]:
    """Of a folder that holds campaigns, only the code counts, since reports and exports come and go there."""
    with suppress(OSError, ValueError):
        if os.path.isfile(path):
            return [(path, os.stat(path))]
        files = [file for file, _ in islice(files_in(path, _SKIPPED_FOLDERS), _MOST_FILES)]
        if any(name.endswith((".perfcamp", ".toml")) for name in _names_in(path, state_of_entry(path))):
            files = list(filter(_CODE.search, files))
        return sorted((file, os.stat(file)) for file in files if os.path.isfile(file))
    return []


def _is_a_file_of_its_own(path: str) -> bool:
    """Not a device, nor a folder in which people and programs do all kinds of other work."""
    if f"{path}/".startswith(("/dev/", "/proc/", "/sys/", "/run/")):
        return False
    shared = (os.path.expanduser("~"), tempfile.gettempdir(), "/tmp", "/var/tmp", "/usr/local")
    return not any(Path(folder).is_relative_to(os.path.normpath(path)) for folder in shared)


def _listed_paths(values: Mapping[str, str]) -> Iterator[str]:
    """Those in variables such as CPATH, in which a program searches for its files."""
    for name, value in values.items():
        if name.endswith(("PATH", "PRELOAD")):
            yield from filter(os.path.isabs, value.split(os.pathsep))


@lru_cache(maxsize=256)
def _names_in(folder: str, modified: int) -> frozenset[str]:
    with suppress(OSError):
        return frozenset(os.listdir(folder))
    return frozenset()


@lru_cache(maxsize=256)
def _stamp_of_value(name: str, value: str) -> str:
    """It is stored, and the value may be a password. So it is slow to work out, and short."""
    return hashlib.pbkdf2_hmac("sha256", os.fsencode(value), os.fsencode(name), 20_000).hex()[:8]
