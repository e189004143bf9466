"""The agent: one campaign's files, builds and slots on one host."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from . import keeping, machine
from .parts import HeldParts, part_phases
from .ports import LOOPBACK
from .process import cgroups, cores
from .process.limits import allow_open_files
from .process.processes import LostRunError, RunOptions, Supervisor
from .process.recording import Buffers
from .protocol import (
    AgentSettings,
    FileEntry,
    FilePiece,
    HostDescription,
    Outcome,
    Part,
    Pause,
    ProgramLookup,
    RunSpec,
    SetUpOutcome,
    Step,
)
from .run import Phases, Run
from .slots import Slots
from .statuses import RunStatus
from .steps import HostEnvironment, is_noexec, run_step
from .transcript import Transcript
from .workspace import folders, inputs, scratch
from .workspace.builds import BuildCache
from .workspace.locks import locked
from .workspace.records import digest, read_record
from .workspace.shipped import FileCache
from .workspace.work_folder import LOCK_NAME, work_folder

_FILES_PER_SLOT = 12
_ALWAYS_INHERITED = ("PATH", "HOME", "USER", "LOGNAME", "TMPDIR")


@dataclass
class _Version:
    """One version of the program on this host. A comparison has two, which run in the same slots."""

    files: Path
    host: HostEnvironment
    entries: Sequence[FileEntry] = ()
    setup: Step = field(default_factory=Step)
    builds: BuildCache = field(init=False)  # once it is set up


class _Beginning(NamedTuple):
    """When a run began, and the host's load average then."""

    time: float
    clock: float
    load: float

    @classmethod
    def now(cls) -> "_Beginning":
        return cls(time.time(), time.monotonic(), round(os.getloadavg()[0], 2))


class Agent:
    """Makes one campaign's runs on one host.

    Call `missing_files`, `receive`, `lay_out` and `set_up`, and then `run` from a thread for each slot.
    """

    def __init__(self, settings: AgentSettings) -> None:
        env = machine.own_environment() if settings.env is None else settings.env
        allow_open_files(_FILES_PER_SLOT * settings.slots)
        self._work = Path(work_folder(settings.workdir, env))
        self._scratch = Path(settings.folder) if settings.folder else scratch.create(settings.workdir)
        kept = env.keys() if settings.inherit is None else {*_ALWAYS_INHERITED, *settings.inherit}
        inherited = {name: env[name] for name in sorted(env) if name in kept}
        variables = {f"${name}": value for name, value in env.items()}
        self.transcript, self._inherit = Transcript(), settings.inherit
        self._host = HostEnvironment(
            inherited,
            {"python": sys.executable, "data": "", "port": "0", "service_host": LOOPBACK, **variables},
            self.transcript,
        )
        self._versions: dict[int, _Version] = {}
        self._buffers = Buffers()
        self._keeps_files = settings.keep_files
        with ExitStack() as stack:
            stack.enter_context(scratch.owning(self._scratch))
            self._slots = Slots(self._scratch, settings.slots)
            stack.callback(self._slots.close)
            self.parts = stack.enter_context(closing(HeldParts()))
            with suppress(OSError):  # a campaign with no build or set-up needs no work folder
                stack.enter_context(locked(self._work / LOCK_NAME, shared=True))
            self._cache = FileCache(self._work / "files" if self._keeps_files else self._scratch / "contents")
            stack.callback(self._cache.tidy)
            self._closing = stack.pop_all()

    def missing_files(self, digests: list[str]) -> list[str]:
        self._check_disk(probe=True)
        return self._cache.missing(digests)

    def receive(self, pieces: list[FilePiece]) -> None:
        self._cache.receive(pieces)

    def lay_out(self, entries: list[FileEntry], version: int = 0) -> None:
        own = self._version(version)
        own.entries = entries
        self._cache.lay_out(entries, own.files)
        if not self._keeps_files:
            folders.remove(self._scratch / "contents")

    def missing_program(self, lookups: list[ProgramLookup], version: int = 0) -> str | None:
        files = self._version(version).files
        return next((one.program for one in lookups if not self._finds(one, files)), None)

    def noexec_folder(self) -> str | None:
        return str(self._scratch.parent) if is_noexec(self._scratch) else None

    def unknown_syntax(self, shell: Sequence[str], scripts: list[str]) -> str | None:
        env, files = self._host.env, self._version(0).files
        return next((one for one in scripts if not _succeeds([*shell, "-c", one], env, files)), None)

    def describe(self, tools: list[str], programs: list[str]) -> HostDescription:
        """`tools` are those that the campaign names, and `programs` the first words of its commands."""
        compilers = [name for name in programs if name in inputs.COMPILERS] + ["cc"] * ("make" in programs)
        return HostDescription(
            facts=machine.facts(machine.versions([*tools, *compilers], programs, self._host.env)),
            machine=machine.identity(),
            cores=cores.physical(cores.allowed()),
            has_cgroups=cgroups.own_group() is not None,
            free_bytes=shutil.disk_usage(self._scratch).free,
            login_address=[*os.environ.get("SSH_CONNECTION", "").split(), "", "", ""][2].replace(
                "UNKNOWN", ""
            ),
        )

    def set_up(
        self, step: Step, cache_bytes: int, cpus: Sequence[int] = (), version: int = 0
    ) -> SetUpOutcome:
        """Fills `{_data}`, unless this or another campaign has."""
        own = self._version(version)
        files = [(entry.name, entry.digest, entry.executable) for entry in own.entries]
        data = self._work / "data" / digest([socket.gethostname(), asdict(step), files])
        own.host, own.setup = own.host.with_values(data=str(data)), step
        filled = 0
        if step.commands:
            if not (outcome := self._fill(own, data, step, cpus)).worked:
                self._check_disk(probe=True)
                return SetUpOutcome(outcome)
            filled = data.with_suffix(".done").stat().st_mtime_ns
        basis = digest([data.name, filled, machine.processor(), sys.executable])
        root = (self._work if cache_bytes else self._scratch) / "builds"
        own.builds = BuildCache(own.files, root, basis, own.host, cache_bytes or 2 << 30)
        return SetUpOutcome(Outcome(), own.builds.held())

    def run(self, spec: RunSpec, cpus: Sequence[int] = (), version: int = 0) -> Outcome:
        """Builds if need be, then runs once in a fresh folder. Raises OSError if the host is at fault."""
        began = _Beginning.now()
        try:
            outcome = self._build_and_run(self._versions[version], spec, cpus)
        except (LostRunError, OSError) as error:
            outcome = _lost(error)
        return self._ended(outcome, began)

    def begin_part(
        self, run: str, part: Part, spec: RunSpec, cpus: Sequence[int] = (), version: int = 0
    ) -> Pause | Outcome:
        """As `run`, for a run that spans hosts. `parts` takes it on from its first pause."""
        supervisor = Supervisor(self._scratch, tidies=False)  # its own, since it may have to be stopped
        return self.parts.begin(
            run, self._part(self._versions[version], part, spec, supervisor, cpus), supervisor
        )

    def close(self) -> None:
        """Ends whatever is running and removes the scratch folder."""
        self._closing.close()

    def _version(self, number: int) -> _Version:
        if number not in self._versions:
            (files := self._scratch / f"files-{number}").mkdir()
            self._versions[number] = _Version(files, self._host)
        return self._versions[number]

    def _finds(self, lookup: ProgramLookup, files: Path) -> bool:
        program, env = lookup.program, self._host.variables(lookup.env)
        if lookup.is_file:
            return os.path.exists(program)
        if os.sep not in program and lookup.shell:
            return _succeeds([*lookup.shell, "-c", 'command -v "$1"', "sh", program], env, files)
        places = [""] if os.sep in program else env.get("PATH", os.defpath).split(os.pathsep)
        paths = (files / place / program for place in places)
        return any(path.is_file() and os.access(path, os.X_OK) for path in paths)

    def _fill(self, own: _Version, data: Path, step: Step, cpus: Sequence[int]) -> Outcome:
        def stamps() -> dict[str, str]:
            return inputs.file_stamps(step, own.host.with_values(data="data"))

        done = data.with_suffix(".done")
        with locked(data.with_suffix(".lock")):
            before = stamps()
            if (record := read_record(done)) and data.exists() and inputs.are_unchanged(record, before):
                return Outcome()
            done.unlink(missing_ok=True)
            folders.remove(data)
            data.mkdir()
            with self._slots.take() as (supervisor, folder):
                folders.copy(own.files, folder)
                outcome = run_step(step, folder, own.host, supervisor, RunOptions(cpus))
            if outcome.worked:
                done.write_text(json.dumps(inputs.record(before, stamps())))
            return outcome

    def _build_and_run(self, own: _Version, spec: RunSpec, cpus: Sequence[int], retries: int = 0) -> Outcome:
        with self._slots.take() as (supervisor, folder):
            outcome = built = self._built(own, spec, folder, supervisor, cpus)
            if spec.keep:
                folders.copy(folder, before := folder.with_suffix(".built"))
            if built.worked:
                outcome = Run(spec, folder, own.host, supervisor, cpus).make(self._buffers).after_build(built)
            if spec.keep and not outcome.needs_repeating:
                script = keeping.keep(folder, before, spec, own.setup, own.host, self._inherit)
                outcome = replace(outcome, script=script)
        return self._build_and_run(own, spec, cpus, retries + 1) if outcome.is_retried(retries) else outcome

    def _part(
        self, own: _Version, part: Part, spec: RunSpec, supervisor: Supervisor, cpus: Sequence[int]
    ) -> Phases:
        began = _Beginning.now()
        try:
            with self._slots.take() as (_, folder):
                outcome = built = self._built(own, spec, folder, supervisor, cpus)
                if built.worked:
                    ran = yield from part_phases(
                        part, spec, folder, own.host, supervisor, cpus, self._buffers
                    )
                    outcome = ran.after_build(built)
        except (LostRunError, OSError) as error:
            outcome = _lost(error)
        return self._ended(outcome, began)

    def _ended(self, outcome: Outcome, began: _Beginning) -> Outcome:
        # With the run's own files gone. On a full disk, not even a run that seems to have worked is believed.
        if not self._slots.are_closed:
            self._check_disk(probe=not outcome.worked)
        return replace(outcome, started=began.time, seconds=time.monotonic() - began.clock, load=began.load)

    def _built(
        self, own: _Version, spec: RunSpec, folder: Path, supervisor: Supervisor, cpus: Sequence[int]
    ) -> Outcome:
        """Fills the run's folder, from the cache or by building."""
        if spec.is_trial and spec.build.commands:
            folders.copy(own.files, folder)
            built = self._build(spec.build, own.host, folder, supervisor, cpus)
            if not built.worked:
                return built.as_failure(built.reason, RunStatus.BUILD_FAILED)
            return Outcome(build_seconds=built.metrics["time"])
        return own.builds.copy_to(
            folder, spec.build, lambda place: self._build(spec.build, own.host, place, supervisor, cpus)
        )

    def _build(
        self, step: Step, host: HostEnvironment, folder: Path, supervisor: Supervisor, cpus: Sequence[int]
    ) -> Outcome:
        host.write_files(step, folder)
        outcome = run_step(step, folder, host, supervisor, RunOptions(cpus))
        if scratch.is_full(folder, probe=not outcome.worked):  # it may have written half a product
            raise OSError(f"its build filled the disk of {self._work}")
        return outcome

    def _check_disk(self, probe: bool) -> None:
        if not self._scratch.exists():
            raise OSError(f"{self._scratch} has been removed")
        uses_work = self._keeps_files and self._work.exists()
        for folder in (self._scratch, *[self._work] * uses_work):
            if scratch.is_full(folder, probe):
                raise OSError(f"the disk of {folder.parent if folder == self._scratch else folder} is full")


def _lost(error: Exception) -> Outcome:
    if isinstance(error, LostRunError):
        return Outcome(RunStatus.LOST, reason=str(error))
    return Outcome(RunStatus.LOST, reason=f"could not be made: {error}", needs_restart=True)


def _succeeds(command: list[str], env: Mapping[str, str], folder: Path) -> bool:
    with suppress(OSError):
        return not subprocess.run(command, input=b"", env=env, cwd=folder, capture_output=True).returncode
    return False
