"""The agent: one campaign's files, builds and slots on one host."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from . import machine
from .process import cgroups, cores
from .process.processes import LostRunError, RunOptions, Supervisor
from .run import Run
from .slots import Slots
from .steps import HostEnvironment, Result, Step, run_step
from .workspace import folders, inputs, scratch
from .workspace.builds import BuildCache
from .workspace.locks import locked
from .workspace.records import digest, read_record
from .workspace.shipped import FileCache, FileEntry, FilePiece
from .workspace.work_folder import LOCK_NAME, work_folder

_ALWAYS_INHERITED = ("PATH", "HOME", "USER", "LOGNAME", "TMPDIR")


class Agent:
    """Call `missing`, `receive`, `lay_out` and `set_up`, and then `run` from a thread for each slot.

    `folder` is its scratch folder, which is removed at the end. What lasts is in the work folder.
    """

    def __init__(
        self,
        slots: int,
        folder: str | None = None,
        workdir: str | None = None,
        env: Mapping[str, str] | None = None,
        inherit: Sequence[str] | None = None,
        keep_files: bool = True,
    ) -> None:
        env = machine.own_environment() if env is None else env
        self._work = Path(work_folder(workdir, env))
        self._scratch = Path(folder) if folder else scratch.create(workdir)
        self._files = self._scratch / "files"
        kept = env.keys() if inherit is None else {*_ALWAYS_INHERITED, *inherit}
        self._env = {name: env[name] for name in sorted(env) if name in kept} | {
            scratch.MARK: str(self._scratch)
        }
        self._environment = HostEnvironment(self._env, {"python": sys.executable, "data": "", "port": "0"})
        self._entries: Sequence[FileEntry] = []
        with ExitStack() as stack:
            stack.enter_context(scratch.owning(self._scratch))
            self._files.mkdir()
            self._slots = Slots(self._scratch, slots)
            stack.callback(self._slots.close)
            with suppress(OSError):  # a campaign with no build or set-up needs no work folder
                stack.enter_context(locked(self._work / LOCK_NAME, shared=True))
            self._keeps_files = keep_files
            self._file_cache = FileCache(self._work / "files" if keep_files else self._scratch / "contents")
            stack.callback(self._file_cache.tidy)
            self._closing = stack.pop_all()

    def missing(self, digests: list[str]) -> list[str]:
        self._check_disk(probe=True)
        return self._file_cache.missing(digests)

    def receive(self, pieces: list[FilePiece]) -> None:
        self._file_cache.receive(pieces)

    def lay_out(self, entries: list[FileEntry]) -> None:
        self._entries = entries
        self._file_cache.lay_out(entries, self._files)
        if not self._keeps_files:
            folders.remove(self._scratch / "contents")

    def first_missing(self, programs: list[tuple[str, Step, bool]], files: list[str]) -> str | None:
        """Of programs, each with a step and whether that has a shell. Those in `files` need only exist."""
        return next(
            (
                one[0]
                for one in programs
                if not (os.path.exists(one[0]) if one[0] in files else self._can_start(*one))
            ),
            None,
        )

    def describe(self, needed: list[str], started: list[str]) -> dict[str, Any]:
        """`needed` are the tools that the campaign names, and `started` the first words of its commands."""
        tools = [
            *needed,
            *(name for name in started if name in inputs.COMPILERS),
            *["cc"] * ("make" in started),
        ]
        return {
            "facts": machine.facts(machine.versions(tools, started, self._env)),
            "machine": machine.identity(),
            "cores": cores.physical(cores.allowed()),
            "cgroups": cgroups.own_group() is not None,
            "free_bytes": shutil.disk_usage(self._scratch).free,
        }

    def busy_cores(self) -> float:
        return machine.busy_cores()

    def set_up(self, step: Step, cache_bytes: int, cpus: Sequence[int] = ()) -> Result:
        """Fills `{_data}`, unless this or another campaign has. The result names the builds that are here."""
        files = [entry[:3] for entry in self._entries]
        data = self._work / "data" / digest([socket.gethostname(), step, files])
        self._environment = HostEnvironment(self._env, {**self._environment.values, "data": str(data)})
        filled = 0
        if step["commands"]:
            if (result := self._fill(data, step, RunOptions(cpus)))["status"] != "ok":
                self._check_disk(probe=True)
                return result
            filled = data.with_suffix(".done").stat().st_mtime_ns
        basis = digest([data.name, filled, machine.processor(), sys.executable])
        root = (self._work if cache_bytes else self._scratch) / "builds"
        self._builds = BuildCache(self._files, root, basis, self._environment, cache_bytes or 2 << 30)
        return {"status": "ok", "builds": self._builds.held()}

    def run(self, job: Mapping[str, Any], cpus: Sequence[int] = ()) -> Result:
        """BuildCache if need be, then runs once in a fresh folder. Raises OSError if the host is at fault."""
        started, clock, load = time.time(), time.monotonic(), os.getloadavg()[0]
        try:
            with self._slots.take() as (supervisor, folder):
                options = RunOptions(cpus)
                result = self._builds.copy_to(
                    folder, job["build"], lambda place: self._build(job["build"], place, supervisor, options)
                )
                if result["status"] == "ok":
                    result = result | Run(job, folder, self._environment, supervisor, options).make()
        except LostRunError as error:
            result = {"status": "lost", "reason": str(error)}
        except OSError as error:
            result = {"status": "lost", "reason": f"could not be made: {error}", "restart": True}
        # With the run's own files gone. On a full disk, not even a run that seems to have worked is believed.
        if not self._slots.are_closed:
            self._check_disk(probe=result["status"] != "ok")
        return {**result, "started": started, "seconds": time.monotonic() - clock, "load": round(load, 2)}

    def close(self) -> None:
        """Ends whatever is running and removes the scratch folder."""
        self._closing.close()

    def _can_start(self, program: str, step: Step, shell: bool) -> bool:
        env = self._environment.environment(step)
        if os.sep not in program and shell:
            lookup = ["/bin/sh", "-c", 'command -v "$1"', "sh", program]
            return subprocess.run(lookup, env=env, cwd=self._files, capture_output=True).returncode == 0
        places = [""] if os.sep in program else env.get("PATH", os.defpath).split(os.pathsep)
        paths = (self._files / place / program for place in places)
        return any(path.is_file() and os.access(path, os.X_OK) for path in paths)

    def _fill(self, data: Path, step: Step, options: RunOptions) -> Result:
        def stamps() -> dict[str, str]:
            return inputs.file_stamps(
                step, HostEnvironment(self._env, {**self._environment.values, "data": "data"})
            )

        done = data.with_suffix(".done")
        with locked(data.with_suffix(".lock")):
            before = stamps()
            if (record := read_record(done)) and data.exists() and inputs.are_unchanged(record, before):
                return {"status": "ok"}
            done.unlink(missing_ok=True)
            folders.remove(data)
            data.mkdir()
            with self._slots.take() as (supervisor, folder):
                folders.copy(self._files, folder)
                result = run_step(step, folder, self._environment, supervisor, options)
            if result["status"] == "ok":
                done.write_text(json.dumps(inputs.record(before, stamps())))
            return result

    def _build(self, step: Step, folder: Path, supervisor: Supervisor, options: RunOptions) -> Result:
        self._environment.write_files(step, folder)
        result = run_step(step, folder, self._environment, supervisor, options)
        if scratch.is_full(folder, probe=result["status"] != "ok"):  # it may have written half a product
            raise OSError(f"its build filled the disk of {self._work}")
        return result

    def _check_disk(self, probe: bool) -> None:
        if not self._scratch.exists():
            raise OSError(f"{self._scratch} has been removed")
        uses_work = self._keeps_files and self._work.exists()
        for folder in (self._scratch, *[self._work] * uses_work):
            if scratch.is_full(folder, probe):
                raise OSError(f"the disk of {folder.parent if folder == self._scratch else folder} is full")
