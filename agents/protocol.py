"""The messages between the orchestrator and an agent.

They travel as bytes, since the two sides may have different Pythons, and a Dask scheduler in between may have
no perfcamp. To add a request, declare it here and answer it in `tasks.py`.
"""

import io
import pickle
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, is_dataclass, replace
from typing import Any, Generic, TypeVar

from .statuses import RunStatus

_T = TypeVar("_T")
_OUTPUT_RETRIES = 3  # of a run whose output outgrew its buffer
_PICKLE_VERSION = 4  # which every supported Python reads


@dataclass(frozen=True)
class Step:
    """Commands to run in turn, such as a build. A value that only the host knows stands between NULs."""

    commands: Sequence[Sequence[str]] = ()
    env: Mapping[str, str | None] = field(default_factory=dict)  # None unsets a variable
    files: Mapping[str, str] = field(default_factory=dict)  # texts to write first, by name
    timeout: float | None = None
    name: str = ""  # its key in the campaign file
    folder: str = ""  # where it runs, if not in its scratch folder


@dataclass(frozen=True)
class PatternMatch:
    """Group 1 of a pattern's last match, with the text around it."""

    before: str
    matched_before: str  # between the start of the match and the group
    group: str
    matched_after: str
    after: str


@dataclass(frozen=True)
class RunSpec:
    """Everything that an agent needs to make one run. A step without commands is left out."""

    run: Step
    build: Step = Step()
    service: Step | None = None
    ready: Step = Step()
    before: Step = Step()
    check: Step | None = None
    after: Step = Step()
    patterns: Mapping[str, tuple[str, str]] = field(default_factory=dict)  # a metric's, and where to seek it
    exit_codes: Sequence[int] = (0,)
    stdin: str = ""
    expect: str | None = None
    memory_limit: int | None = None
    needed_usage: Sequence[str] = ()  # "cpu" and "memory", if the run is of no use without them
    probes: bool = False  # the state of its cores is recorded
    uses_port: bool = False
    documents: Sequence[str] = ()  # the streams and files to send back whole, since they hold JSON or CSV
    suite: str = ""  # the stream or file in which it reports many benchmarks. That is sent back too.
    service_metrics: Sequence[str] = ()
    service_cpus: Sequence[int] = ()  # if the service has cores of its own
    build_has_options: bool = False  # so it must produce something
    counter: str = ""  # of instructions, if a further run is to count those
    is_profile: bool = False  # it is made under a profiler, and not timed
    is_trial: bool = False  # it is built anew, so that the build's output can be seen
    keep: str = ""  # where to leave the folder of a trial


@dataclass(frozen=True)
class Part:
    """One host's part in a run that spans several. The lead makes the timed run, and the others help."""

    is_lead: bool
    address: str  # by which the other hosts reach it
    key: str = ""  # lets the run's hosts start commands on each other. Empty unless the campaign has `nodes`.


@dataclass(frozen=True)
class Pause:
    """A part has gone as far as it can without the others. It has values for them, such as its port."""

    values: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Outcome:
    """How a step or a whole run ended."""

    status: RunStatus = RunStatus.OK
    metrics: dict[str, float] = field(default_factory=dict)
    reason: str = ""  # why it failed, or a warning if it worked
    command: str = ""
    exit_code: int | None = None
    stdout: str = ""
    stderr: str = ""
    started: float | None = None
    seconds: float | None = None
    load: float | None = None
    busy: float | None = None
    cores: dict[str, float] | None = None  # their state while the timed command ran
    build_seconds: float | None = None
    at_least: float | None = None  # the timeout, if the timed step has run into it
    needs_restart: bool = False  # the agent is in no state to go on
    matches: Mapping[str, PatternMatch] = field(default_factory=dict)  # by metric
    documents: Mapping[str, str] = field(default_factory=dict)
    masked_documents: Mapping[str, str] = field(
        default_factory=dict
    )  # those that hold a secret, for messages
    dependencies: Mapping[str, str] | None = None  # of its host, if they are not as they were at `SetUp`
    needs_repeating: bool = False  # its output had too little room, and will have enough next time
    script: str = ""  # that repeats a trial whose folder was kept
    profile: dict[str, Any] | None = None  # as in a `Result`
    hidden_by: str = ""  # a launcher or the like, because of which `cpu` and `memory` are not the program's
    strayed: str = ""  # a file that it has opened, and that belongs to neither revision. See `WorkTree`.

    @property
    def worked(self) -> bool:
        return self.status == RunStatus.OK

    def is_retried(self, retries_made: int) -> bool:
        """Whether the run is to be made again, now that its output has a larger buffer."""
        return self.needs_repeating and retries_made < _OUTPUT_RETRIES

    def as_failure(self, reason: str, status: RunStatus = RunStatus.FAILED) -> "Outcome":
        """Keeps the command and its output."""
        return replace(self, status=status, reason=reason, metrics={}, matches={}, documents={})

    def after_build(self, built: "Outcome") -> "Outcome":
        """With the build's time."""
        return replace(self, build_seconds=built.build_seconds)

    def with_output_of(self, service: "Outcome") -> "Outcome":
        """With what the service has printed after its own output."""
        stdout, stderr = (
            own + (f"\n[the service's output]\n{served}" if served else "")
            for own, served in ((self.stdout, service.stdout), (self.stderr, service.stderr))
        )
        return replace(self, stdout=stdout, stderr=stderr)


@dataclass(frozen=True)
class Call:
    """How a call of a Python function ended. What it returned that is no number stands as its type's name."""

    started: float
    seconds: float
    returned: float | str | dict[str, float | str] | None = None
    cores: dict[str, float] | None = None  # their state during the call
    error: str = ""  # the exception that it raised
    traceback: str = ""


@dataclass(frozen=True)
class Printed:
    """A step's command, or a piece of its output."""

    step: str
    stream: str  # "command", "stdout" or "stderr"
    text: str


@dataclass(frozen=True)
class AgentSettings:
    """Where an agent works, and with which environment."""

    slots: int = 1
    folder: str | None = None  # its scratch folder, which is removed at the end
    workdir: str | None = None  # where it keeps what lasts
    env: Mapping[str, str] | None = None  # by default, that of its own process
    workers_env: Mapping[str, str] = field(default_factory=dict)  # that the user has given to Dask
    variables: Mapping[str, str] = field(default_factory=dict)  # of a hosts file. Every command gets them.
    inherit: Sequence[str] | None = None  # the variables that commands get; by default, all
    keep_files: bool = True
    secret_rule: str = "(?!)"  # a regular expression that the text NAME=VALUE of a secret variable matches


@dataclass(frozen=True)
class FilePiece:
    """The next bytes of a shipped file."""

    digest: str
    data: bytes
    is_last: bool


@dataclass(frozen=True)
class FileEntry:
    """Where a shipped file or folder goes."""

    name: str
    digest: str  # empty for a folder
    mode: int = 0o600  # its permissions
    modified: int = 0  # nanoseconds


@dataclass(frozen=True)
class ProgramLookup:
    """A program that must be there, and how a command would find it."""

    program: str
    env: Mapping[str, str | None]
    shell: Sequence[str]  # the one that starts it, with its flags, if any does
    is_file: bool = False  # it need only exist
    folder: str = ""  # as in `Step`


@dataclass(frozen=True)
class WorkTree:
    """What the steps of a git revision must not use: the user's checkout, and what is installed from it."""

    root: str
    files: Sequence[str]  # below the root: those that differ between the revisions, and build products
    modules: Sequence[str]  # patterns of their installed copies, in the folders that Python imports from
    names: Sequence[str]  # that an installed program or library may have
    ships_code: bool  # if not, the program under test is one of the host's
    allowed: Sequence[str] = ()  # patterns of what the user vouches for


@dataclass(frozen=True)
class HostDescription:
    """What an agent finds out about its host."""

    facts: dict[str, Any]  # kept with each result: the processor, kernel, governor and tools
    machine: str  # the same for hosts that share a kernel
    cores: list[list[int]]  # the CPUs of each physical core
    has_cgroups: bool
    free_bytes: int
    login_address: str = ""  # its own, at which the SSH session has reached it


@dataclass(frozen=True)
class SetUpOutcome:
    """How `setup` ended, and what the host has for the campaign."""

    outcome: Outcome
    builds: dict[str, float] = field(default_factory=dict)  # with the seconds that each took
    dependencies: dict[str, str] = field(default_factory=dict)


class Request(Generic[_T]):
    """Something that the orchestrator asks of an agent. The type parameter is that of the answer."""


@dataclass(frozen=True)
class Start(Request[None]):
    """Starts an agent. With a lease, it closes unless that is renewed within so many seconds."""

    settings: AgentSettings
    lease: float | None


@dataclass(frozen=True)
class RenewLease(Request[None]):
    """Tells an agent that its campaign is still there."""


@dataclass(frozen=True)
class Stop(Request[None]):
    """Ends an agent and whatever it is running."""


@dataclass(frozen=True)
class Clean(Request[tuple[str, int | None]]):
    """Empties the work folder. The answer is its path, and the bytes freed, or None while it is in use."""

    workdir: str | None = None


@dataclass(frozen=True)
class FindMissingFiles(Request[list[str]]):
    """Asks which of these contents the host still has to be sent."""

    digests: list[str]


@dataclass(frozen=True)
class ReceiveFiles(Request[None]):
    """Sends some of the missing contents."""

    pieces: list[FilePiece]


@dataclass(frozen=True)
class LayOutFiles(Request[None]):
    """Makes the folder that every build and run starts from. A comparison has one for each version."""

    entries: list[FileEntry]
    version: int = 0
    secrets: Mapping[str, str] = field(default_factory=dict)  # that the campaign file gives to `{$NAME}`


@dataclass(frozen=True)
class LoadSoftware(Request[Outcome]):
    """Runs `prepare` and tries `inside`, for all later commands of a version."""

    prepare: Sequence[str]
    inside: Sequence[str]
    version: int = 0
    secrets: Mapping[str, str] = field(default_factory=dict)  # as for `LayOutFiles`


@dataclass(frozen=True)
class FindMissingProgram(Request[str | None]):
    """Asks for the first of these programs that cannot be started."""

    lookups: list[ProgramLookup]
    version: int = 0


@dataclass(frozen=True)
class FindNoexec(Request[str | None]):
    """Asks for the place of the scratch folder, if no program can start there."""


@dataclass(frozen=True)
class FindUnknownSyntax(Request[str | None]):
    """Asks for the first of these scripts that fails in this shell."""

    shell: Sequence[str]
    scripts: list[str]
    version: int = 0


@dataclass(frozen=True)
class Describe(Request[HostDescription]):
    """Asks about the host, with the versions of these tools and of the programs that commands start."""

    tools: list[str]
    programs: list[str]


@dataclass(frozen=True)
class FindCounters(Request[list[str]]):
    """Asks in which ways the host can count instructions, the best first."""


@dataclass(frozen=True)
class MeasureLoad(Request[float]):
    """Asks how many cores' worth of work the host is doing now."""


@dataclass(frozen=True)
class SetUp(Request[SetUpOutcome]):
    """Runs `setup`, unless its data is there already, and opens the build cache."""

    step: Step
    cache_bytes: int
    cpus: Sequence[int] = ()
    version: int = 0
    campaign: str = ""  # its id
    shares_builds: bool = False  # with other campaigns
    steps: Sequence[Step] = ()  # all, filled with enough configurations to show what they depend on
    work_tree: WorkTree | None = None


@dataclass(frozen=True)
class MakeRun(Request[Outcome]):
    """Builds if need be, and runs once on these CPUs, or on any."""

    spec: RunSpec
    cpus: Sequence[int] = ()
    version: int = 0
    slot: int = 0  # for `{_slot}`


@dataclass(frozen=True)
class BeginPart(Request[Pause | Outcome]):
    """As `MakeRun`, up to the first pause. It keeps its slot until it has an outcome or is abandoned."""

    run: str  # names the run
    part: Part
    spec: RunSpec
    cpus: Sequence[int] = ()
    version: int = 0


@dataclass(frozen=True)
class ContinuePart(Request[Pause | Outcome]):
    """Up to the next pause, or to its end."""

    run: str
    values: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class InterruptPart(Request[None]):
    """Ends the command that a part is waiting for, so that it can be abandoned."""

    run: str


@dataclass(frozen=True)
class AbandonPart(Request[None]):
    """Ends a part with all that it has started, if it has not ended."""

    run: str


@dataclass(frozen=True)
class ReadTranscript(Request[list[Printed]]):
    """Asks what steps have printed since the last such request. The first one starts the transcript."""


@dataclass(frozen=True)
class CheckKeep(Request[str | None]):
    """Asks why a trial's folder could not be left at this path."""

    path: str


@dataclass(frozen=True)
class LoadFunction(Request[HostDescription]):
    """Takes the place of `Start`, for a campaign that measures a Python function."""

    pickled: bytes  # for each version, the function and the objects that stand behind its options' values
    secret_rule: str
    probes: bool  # as in `RunSpec`


@dataclass(frozen=True)
class CallFunction(Request[Call]):
    """Calls that function once. A comparison has two versions of it."""

    version: int
    options: Mapping[str, Any]


@dataclass(frozen=True)
class Reply:
    """The answer to a request, or else why the host could not carry it out."""

    answer: Any = None
    error: str | None = None


def encode(message: Request[Any] | Reply) -> bytes:
    return pickle.dumps(message, _PICKLE_VERSION)


def decode(data: bytes) -> Any:
    return _MessageReader(io.BytesIO(data)).load()


class _MessageReader(pickle.Unpickler):
    """Makes plain data and this module's records, and nothing else."""

    def find_class(self, module: str, name: str) -> Any:
        """The module is ignored, since someone else's Dask worker has this package under another name."""
        found = globals().get(name)
        if found is RunStatus or (isinstance(found, type) and is_dataclass(found)):
            return found
        raise pickle.UnpicklingError(f"{module}.{name} is no part of the protocol")
