"""The agent: one campaign's files, builds and slots on one host."""

import os
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from copy import copy
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from . import keeping, machine
from .instruments.counters import COUNTERS, usable_counters
from .instruments.instrument import Instrument
from .instruments.profilers import profiled
from .parts import HeldParts, part_phases
from .process import cgroups, cores
from .process.limits import allow_open_files
from .process.processes import LostRunError, RunOptions, Supervisor
from .process.recording import Buffers
from .protocol import (
    AgentSettings,
    FileEntry,
    FilePiece,
    HostDescription,
    LoadSoftware,
    Outcome,
    Part,
    Pause,
    ProgramLookup,
    RunSpec,
    SetUp,
    SetUpOutcome,
    Step,
    WorkTree,
)
from .run import Phases, Run
from .site.job import NODE, NODES, BatchJob
from .slots import Slots
from .software import SoftwareError, with_software
from .statuses import RunStatus
from .steps import HostEnvironment, is_noexec, run_step
from .workspace import folders, mentions, scratch
from .workspace.builds import BuildCache
from .workspace.data import SetUpData
from .workspace.dependencies import Dependencies, Survey, Watch, environment_digest
from .workspace.locks import are_locks_local, locked
from .workspace.records import digest
from .workspace.shipped import FileCache
from .workspace.strays import Strays
from .workspace.work_folder import LOCK_NAME, make_private, work_folder

_FILES_PER_SLOT = 12
_GIT = ".git"  # it is shipped only for `setup` and `build` to ask for their version
_NOTHING_BUILT = (
    "produced no file in its folder, so the options of the build change nothing. If a shipped binary is up "
    "to date for `make`, leave it out of `files` or use `make -B`"
)


@dataclass
class _Version:
    """One version of the program on this host. A comparison has two, which run in the same slots."""

    files: Path
    host: HostEnvironment
    entries: Sequence[FileEntry] = ()
    software: LoadSoftware | None = None
    setup: Step = field(default_factory=Step)
    strays: Strays = field(default_factory=Strays)
    # The rest is there once it is set up.
    builds: BuildCache = field(init=False)
    watch: Watch = field(init=False)
    reported: Dependencies = field(init=False)  # as they were then

    def in_slot(self, slot: int) -> "_Version":
        own = copy(self)
        own.host = self.host.with_values(slot=str(slot))
        return own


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
        env = {**machine.own_environment(), **settings.workers_env} if settings.env is None else settings.env
        env = {**env, **settings.variables}
        allow_open_files(_FILES_PER_SLOT * settings.slots)
        self._work = Path(work_folder(settings.workdir, env))
        self._scratch = Path(settings.folder) if settings.folder else scratch.create(settings.workdir)
        self._inherit = None if settings.inherit is None else [*settings.inherit, *settings.variables]
        self._env = {name: value for name, value in env.items() if name not in (NODE, NODES)}
        self._host = HostEnvironment.of(self._env, self._inherit, settings.secret_rule)
        self.transcript = self._host.transcript
        self._versions: dict[int, _Version] = {}
        self._buffers = Buffers()
        self._strays: Strays | None = None
        self._keeps_files, self._variables = settings.keep_files, dict(settings.variables)
        with ExitStack() as stack:
            stack.enter_context(scratch.owning(self._scratch))
            self._host = replace(self._host, job=BatchJob.of(env, self._scratch))
            self._slots = Slots(self._scratch, settings.slots)
            stack.callback(self._slots.close)
            self.parts = stack.enter_context(closing(HeldParts()))
            with suppress(OSError):  # a campaign with no build or set-up needs no work folder
                make_private(str(self._work))
                stack.enter_context(locked(self._work / LOCK_NAME, shared=True))
            self._cache = FileCache(self._work / "files" if self._keeps_files else self._scratch / "contents")
            stack.callback(self._cache.tidy)
            self._closing = stack.pop_all()

    def missing_files(self, digests: list[str]) -> list[str]:
        self._check_disk(probe=True)
        return self._cache.missing(digests)

    def receive(self, pieces: list[FilePiece]) -> None:
        self._cache.receive(pieces)

    def lay_out(
        self, entries: list[FileEntry], version: int = 0, secrets: Mapping[str, str] | None = None
    ) -> None:
        own = self._version(version)
        own.entries, own.host = entries, own.host.with_variables(secrets or {})
        self._cache.lay_out(entries, own.files)
        if not self._keeps_files:
            folders.remove(self._scratch / "contents")

    def load_software(self, request: LoadSoftware) -> Outcome:
        own = self._version(request.version)
        with self._slots.take() as (supervisor, _), self._spare_folder() as spare:
            try:
                own.host = with_software(
                    own.host, request, self._env, self._inherit, own.files, spare, supervisor
                )
            except SoftwareError as error:
                return error.outcome
        own.host, own.software = own.host.with_values(files=str(own.files)), request
        return Outcome()

    def missing_program(self, lookups: list[ProgramLookup], version: int = 0) -> str | None:
        own = self._version(version)
        return next((lookup.program for lookup in lookups if not self._finds(lookup, own)), None)

    def noexec_folder(self) -> str | None:
        return str(self._scratch.parent) if is_noexec(self._scratch) else None

    def unknown_syntax(self, shell: Sequence[str], scripts: list[str], version: int = 0) -> str | None:
        own = self._version(version)
        failing = (text for text in scripts if not _succeeds([*shell, "-c", text], own.host, {}, own.files))
        return next(failing, None)

    def counters(self) -> list[str]:
        return usable_counters(self._newest.host.env)

    def describe(self, tools: list[str], programs: list[str]) -> HostDescription:
        """`tools` are those that the campaign names, and `programs` the first words of its commands."""
        compilers = [name for name in programs if name in (*mentions.COMPILERS, *mentions.BUILD_TOOLS)] + (
            ["cc"] if "make" in programs else []
        )
        own, asked = self._newest, [*tools, *compilers]
        if (inside := own.host.inside) and inside.has_own_files:
            versions = inside.programs([*programs, *asked], own.host.env.get("PATH", os.defpath), own.files)
        else:
            versions = machine.versions(asked, programs, own.host.env)
        return HostDescription(
            facts=machine.facts(versions),
            machine=machine.identity(),
            cores=cores.physical(cores.allowed()),
            has_cgroups=cgroups.own_group() is not None,
            free_bytes=shutil.disk_usage(self._scratch).free,
            login_address=[*os.environ.get("SSH_CONNECTION", "").split(), "", "", ""][2].replace(
                "UNKNOWN", ""
            ),
        )

    def set_up(self, request: SetUp) -> SetUpOutcome:
        """Fills `{_data}`, unless this or another campaign has, and opens the build cache."""
        own = self._version(request.version)
        entries = [entry for entry in own.entries if not entry.name.startswith(f"{_GIT}/")]
        survey = Survey(own.host, {entry.name: own.files / entry.name for entry in entries if entry.digest})
        files = [(entry.name, entry.digest, bool(entry.mode & 0o100)) for entry in entries]
        if request.work_tree:
            run = next((step for step in request.steps if step.name == "run"), request.step)
            own.strays = self._strays_of(request.work_tree, own.host.variables(run.env))
            own.strays.refresh(Watch(survey, request.steps).programs)
        # Like machines that share the work folder share its data and builds, if its locks hold among them.
        # A `setup` that does not fill `{_data}` must be there for what it does to its own host.
        is_for_the_host = request.step.commands and "data" not in _placeholders(request.step)
        is_apart = is_for_the_host or are_locks_local(self._work)
        machines = [machine.kind(), self._variables, socket.gethostname() if is_apart else None]
        software = own.software and [own.software.prepare, own.software.inside]
        data = self._work / "data" / digest([machines, software, asdict(request.step), files])
        if request.step.commands:
            environment = environment_digest(own.host.variables(request.step.env))
            stored = SetUpData(data, request.campaign, environment, partial(survey.of, [request.step]))
            data, outcome = stored.open(self._closing, partial(self._fill, own, request))
            if not outcome.worked:
                self._check_disk(probe=True)
                return SetUpOutcome(outcome)
        own.host, own.setup = own.host.with_values(data=str(data)), request.step
        owner = None if request.shares_builds else request.campaign
        basis = digest([owner, data.name, sys.executable])
        templates = (text for step in request.steps if step.name == "build" for text in step.files.values())
        keeps_builds = request.cache_bytes and not any(map(own.host.secret_variables, templates))
        root = (self._work if keeps_builds else self._scratch) / "builds"
        own.builds = BuildCache(own.files, root, basis, survey, request.cache_bytes or 2 << 30)
        own.watch = Watch(survey, request.steps)
        own.reported = own.watch.dependencies
        return SetUpOutcome(Outcome(), own.builds.held(), own.reported)

    def run(self, spec: RunSpec, cpus: Sequence[int] = (), version: int = 0, slot: int = 0) -> Outcome:
        """Builds if need be, then runs once in a fresh folder. Raises OSError if the host is at fault."""
        began, own = _Beginning.now(), self._versions[version]
        try:
            outcome = self._build_and_run(own.in_slot(slot), spec, cpus)
        except (LostRunError, OSError) as error:
            outcome = _lost(error)
        return self._ended(own, outcome, began)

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

    @property
    def _newest(self) -> _Version:
        return self._version(max(self._versions, default=0))

    def _version(self, number: int) -> _Version:
        if number not in self._versions:
            (files := self._scratch / f"files-{number}").mkdir()
            self._versions[number] = _Version(files, self._host)
        return self._versions[number]

    def _strays_of(self, tree: WorkTree, env: Mapping[str, str]) -> Strays:
        """The versions share it, since a user may have only a few of inotify's queues."""
        if not self._strays:
            self._strays = self._closing.enter_context(closing(Strays(tree, env)))
        return self._strays

    def _finds(self, lookup: ProgramLookup, own: _Version) -> bool:
        program, env, files = lookup.program, own.host.variables(lookup.env), Path(lookup.folder or own.files)
        is_in_container = bool(own.host.inside and own.host.inside.has_own_files)
        if lookup.is_file:
            return (
                _succeeds(["test", "-e", program], own.host, {}, files)
                if is_in_container
                else os.path.exists(program)
            )
        if (os.sep not in program and lookup.shell) or is_in_container:
            words = [*(lookup.shell or ["/bin/sh"]), "-c", 'command -v "$1"', "sh", program]
            return _succeeds(words, own.host, lookup.env, files)
        places = [""] if os.sep in program else env.get("PATH", os.defpath).split(os.pathsep)
        paths = (files / place / program for place in places)
        return any(path.is_file() and os.access(path, os.X_OK) for path in paths)

    def _fill(self, own: _Version, request: SetUp, data: Path) -> Outcome:
        def fill(data: Path) -> Outcome:
            host, options = own.host.with_values(data=str(data)), RunOptions(request.cpus, awaits_work=True)
            with self._slots.take() as (supervisor, folder):
                folders.copy(own.files, folder)
                return run_step(request.step, folder, host, supervisor, options)

        def fill_again() -> None:
            with self._spare_folder() as spare:
                fill(spare)

        outcome = own.strays.checked(partial(fill, data), fill_again)
        own.strays.refresh()
        return outcome

    @contextmanager
    def _spare_folder(self) -> Iterator[Path]:
        folder = Path(tempfile.mkdtemp(dir=self._scratch))
        try:
            yield folder
        finally:
            folders.remove(folder)

    def _build_and_run(self, own: _Version, spec: RunSpec, cpus: Sequence[int], retries: int = 0) -> Outcome:
        with self._slots.take() as (supervisor, folder):
            outcome = built = self._built(own, spec, folder, supervisor, cpus)
            if spec.keep:
                folders.copy(folder, before := folder.with_suffix(".built"))
            if built.worked:
                outcome = self._measured(own, spec, folder, supervisor, cpus).after_build(built)
            if spec.keep and not outcome.needs_repeating:
                script = keeping.keep(folder, before, spec, own.setup, own.host, self._inherit, own.software)
                outcome = replace(outcome, script=script)
        return self._build_and_run(own, spec, cpus, retries + 1) if outcome.is_retried(retries) else outcome

    def _measured(
        self, own: _Version, spec: RunSpec, folder: Path, supervisor: Supervisor, cpus: Sequence[int]
    ) -> Outcome:
        """The run in its built folder, and any further runs that it needs."""

        def run_again(instrument: Instrument[Any] | None = None) -> tuple[Outcome, Any]:
            with self._spare_folder() as spare, self._spare_folder() as output:
                step = instrument.around(spec.run, output) if instrument else spec.run
                untimed = replace(spec, run=step, probes=False, memory_limit=None, keep="")
                if (outcome := self._built(own, spec, spare, supervisor, cpus)).worked:
                    outcome = Run(untimed, spare, own.host, supervisor, cpus).make(self._buffers)
                return outcome, instrument.read(output) if instrument and outcome.worked else None

        env = own.host.variables(spec.run.env)
        if spec.is_profile:
            return profiled(env, run_again)
        run = partial(Run(spec, folder, own.host, supervisor, cpus).make, self._buffers)
        outcome = own.strays.checked(run, run_again)
        if not (outcome.worked and spec.counter):
            return outcome
        counted, count = run_again(COUNTERS[spec.counter](env))
        if not count:
            why = counted.reason if not counted.worked else "gave no count"
            return counted.as_failure(f"{why} under {spec.counter}, which counts its instructions")
        return replace(outcome, metrics=outcome.metrics | {"instructions": count})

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
        return self._ended(own, outcome, began)

    def _ended(self, own: _Version, outcome: Outcome, began: _Beginning) -> Outcome:
        # With the run's own files gone. On a full disk, not even a run that seems to have worked is believed.
        if not self._slots.are_closed:
            self._check_disk(probe=not outcome.worked)
        own.watch.look()
        if (dependencies := own.watch.dependencies) != own.reported:
            outcome = replace(outcome, dependencies=dependencies)
        return replace(outcome, started=began.time, seconds=time.monotonic() - began.clock, load=began.load)

    def _built(
        self, own: _Version, spec: RunSpec, folder: Path, supervisor: Supervisor, cpus: Sequence[int]
    ) -> Outcome:
        """Fills the run's folder, from the cache or by building."""
        build = partial(self._build, own, spec, supervisor, cpus)
        if spec.is_trial and spec.build.commands:
            folders.copy(own.files, folder)
            if not (built := build(folder)).worked:
                return built.as_failure(built.reason, RunStatus.BUILD_FAILED)
            return Outcome(build_seconds=built.metrics["time"])
        return own.builds.copy_to(folder, spec.build, build)

    def _build(
        self, own: _Version, spec: RunSpec, supervisor: Supervisor, cpus: Sequence[int], folder: Path
    ) -> Outcome:
        def build(folder: Path) -> Outcome:
            return run_step(spec.build, folder, own.host, supervisor, RunOptions(cpus, awaits_work=True))

        def build_again() -> None:
            with self._spare_folder() as spare:
                folders.copy(own.files, spare)
                own.host.write_files(spec.build, spare)
                build(spare)

        own.host.write_files(spec.build, folder)
        if spec.build_has_options:
            _age_object_files(folder)
        before = _products(folder)
        outcome = own.strays.checked(partial(build, folder), build_again)
        if (own.files / _GIT).exists() and not spec.keep:
            folders.remove(folder / _GIT)
        own.strays.refresh()
        own.watch.look(has_built=True)
        if scratch.is_full(folder, probe=not outcome.worked):  # it may have written half a product
            raise OSError(f"its build filled the disk of {self._work}")
        if outcome.worked and spec.build_has_options and _products(folder) == before:
            return outcome.as_failure(_NOTHING_BUILT)
        return outcome

    def _check_disk(self, probe: bool) -> None:
        if not self._scratch.exists():
            raise OSError(f"{self._scratch} has been removed")
        uses_work = self._keeps_files and self._work.exists()
        for folder in (self._scratch, self._work) if uses_work else (self._scratch,):
            if scratch.is_full(folder, probe):
                raise OSError(f"the disk of {folder.parent if folder == self._scratch else folder} is full")


def _placeholders(step: Step) -> set[str]:
    texts = [*(word for command in step.commands for word in command), *filter(None, step.env.values())]
    return {name for text in texts for name in text.split("\0")[1::2]}


def _age_object_files(folder: Path) -> None:
    """They were compiled with other options. Being older than their sources, they are compiled again."""
    for path in folders.contents(folder):
        if path.endswith((".o", ".obj", ".lo", ".a", ".so", ".gch", ".class")):
            os.utime(path, (1, 1), follow_symlinks=False)


def _products(folder: Path) -> dict[str, list[int]]:
    """A log of the build is none."""
    return {
        path: stamp
        for path, stamp in folders.contents(folder).items()
        if not (path.endswith((".log", "/log")) or path.startswith(f"{folder / _GIT}/"))
    }


def _lost(error: Exception) -> Outcome:
    if isinstance(error, LostRunError):
        return Outcome(RunStatus.LOST, reason=str(error))
    return Outcome(RunStatus.LOST, reason=f"could not be made: {error}", needs_restart=True)


def _succeeds(command: list[str], host: HostEnvironment, own: Mapping[str, str | None], folder: Path) -> bool:
    env = host.variables(own)
    if host.inside and host.inside.has_own_files:
        path = shlex.quote(env.get("PATH", os.defpath))
        return bool(host.inside.output(f"PATH={path}; _=$({shlex.join(command)}) && echo yes", folder))
    with suppress(OSError):
        return not subprocess.run(command, input=b"", env=env, cwd=folder, capture_output=True).returncode
    return False
