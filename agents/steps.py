"""Running one step, such as set-up, build or run, in a folder."""

import os
import re
import shlex
import signal
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from . import pipelines
from .masking import Secrets
from .ports import LOOPBACK
from .process.memory import LAUNCHERS
from .process.output import OutputCapture
from .process.processes import LostRunError, ProcessExit, RunOptions, Supervisor
from .process.supervisor import NOT_ADOPTED, NOT_ENTERED
from .protocol import Outcome, Step
from .site.inside import Inside
from .site.job import BatchJob
from .statuses import RunStatus
from .transcript import Transcript

STREAMS = ("stdout", "stderr")
NOEXEC_REMEDY = "Name another place: `workdir` in a hosts file, or on this machine TMPDIR and XDG_CACHE_HOME"

_ALWAYS_INHERITED = ("PATH", "HOME", "USER", "LOGNAME", "TMPDIR")
_STARTED = re.compile(r"(?:^|[;&|(\n]|\bexec )\s*([\w./-]+)")  # the first word of a command in a script
_CANNOT_EXECUTE = 126  # as a shell exits


class NotEnteredError(LostRunError):
    """A command never started, since `inside` has failed."""

    def __init__(self, code: str, stderr: str) -> None:
        self.why, self.stderr = code.removeprefix(NOT_ENTERED), stderr
        said = stderr.strip().rpartition("\n")[2][:200]
        super().__init__(f"could not start, since `inside` {self.why}" + (f": {said}" if said else ""))


@dataclass(frozen=True)
class HostEnvironment:
    """What a step takes from its host: variables, and the values of placeholders such as `{_port}`."""

    env: Mapping[str, str]
    # Of the built-in placeholders, which arrive between NUL characters. `$NAME` is the host's variable.
    values: Mapping[str, str]
    transcript: Transcript = field(default_factory=Transcript)
    secrets: Secrets = field(default_factory=Secrets)
    limits: Mapping[int, int] = field(default_factory=dict)  # that `prepare` has set
    is_prepared: bool = False
    inside: Inside | None = None  # `env` is then that which a command finds in there
    job: BatchJob | None = None

    @classmethod
    def of(cls, env: Mapping[str, str], inherit: Sequence[str] | None, secret_rule: str) -> "HostEnvironment":
        """`inherit` names the variables that commands get, unless they get all."""
        values = {"python": sys.executable, "data": "", "port": "0", "service_host": LOOPBACK, "slot": "0"}
        return cls({}, values, secrets=Secrets(secret_rule)).with_env(env, inherit)

    def with_env(self, env: Mapping[str, str], inherit: Sequence[str] | None) -> "HostEnvironment":
        kept = env.keys() if inherit is None else {*_ALWAYS_INHERITED, *inherit}
        inherited = {name: env[name] for name in sorted(env) if name in kept}
        return replace(self, env=inherited).with_variables(env)

    @property
    def mark(self) -> str:
        """The same on all hosts of a run, and different for any other."""
        return self.values.get("mark", "")

    def with_variables(self, variables: Mapping[str, str]) -> "HostEnvironment":
        """With these values for `{$NAME}`."""
        values = {f"${name}": value for name, value in variables.items()}
        return replace(self.with_values(**values), secrets=self.secrets.plus(variables))

    def with_values(self, **values: str) -> "HostEnvironment":
        return replace(self, values={**self.values, **values})

    def fill(self, text: str) -> str:
        pieces = text.split("\0")
        pieces[1::2] = [self.values.get(name, "") for name in pieces[1::2]]
        return "".join(pieces)

    def shown(self, text: str) -> str:
        """As a word for a shell. The host's variables stay variables, since their values are never shown."""
        pieces = text.split("\0")
        if not any(name.startswith("$") for name in pieces[1::2]):
            return shlex.quote(self.fill(text))
        pieces[1::2] = [
            f'"{name}"' if name[0] == "$" else shlex.quote(self.values[name]) for name in pieces[1::2]
        ]
        pieces[::2] = [piece and shlex.quote(piece) for piece in pieces[::2]]
        return "".join(pieces)

    def variables(self, own: Mapping[str, str | None]) -> dict[str, str]:
        """The host's variables, with a step's own laid over them."""
        return {name: self.fill(value) for name, value in {**self.env, **own}.items() if value is not None}

    def secrets_of(self, step: Step) -> Secrets:
        return self.secrets.plus({name: self.fill(text) for name, text in step.env.items() if text})

    def secret_variables(self, text: str) -> list[str]:
        """The names of the secret variables that the text has as `{$NAME}`."""
        names = (name for name in text.split("\0")[1::2] if name.startswith("$"))
        return [name[1:] for name in names if self.secrets.are_in(self.values.get(name, ""))]

    def write_files(self, step: Step, folder: Path) -> None:
        for name, text in step.files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(self.fill(text), encoding="utf-8")
            if text.startswith("#!"):
                (folder / name).chmod(0o755)


def run_step(
    step: Step,
    folder: Path,
    host: HostEnvironment,
    supervisor: Supervisor,
    options: RunOptions,
    outputs: Sequence[OutputCapture] = (),
) -> Outcome:
    """`outputs` take standard output and error."""
    if not step.commands:
        return Outcome().as_failure("has no command left once its empty words are dropped")
    notes, secrets = supervisor.scratch / f"pipelines-{os.urandom(6).hex()}", host.secrets_of(step)
    filled = [[host.fill(word) for word in command] for command in step.commands]
    filled = list(map(host.job.command, filled)) if host.job else filled
    commands = [pipelines.guarded(command, notes) for command in filled]
    showing = host.with_values(secret="SECRET")
    lines = [" ".join(map(showing.shown, command)) for command in step.commands]
    stdout, stderr = outputs or [OutputCapture() for _ in STREAMS]
    folder = Path(step.folder or folder)
    if host.transcript.is_on:
        _transcribe(step, lines, showing, [stdout, stderr])
    ended = _run_commands(commands, step, folder, host, supervisor, options, [stdout, stderr])
    if str(ended.code).startswith((NOT_ENTERED, NOT_ADOPTED)):
        raise NotEnteredError(str(ended.code), stderr.tail(secrets))
    stages = pipelines.take_failures(notes, stderr.tail(secrets)) if commands != filled else []
    accepted = ended.command == len(commands) - 1 and ended.code in options.exit_codes
    outcome = Outcome(
        metrics={"time": round(ended.time, 9), "cpu": round(ended.cpu, 6), "memory": ended.memory},
        command=" && ".join(lines) if accepted else lines[ended.command],
        exit_code=ended.code if isinstance(ended.code, int) else None,
        stdout=stdout.tail(secrets),
        stderr=stderr.tail(secrets),
        hidden_by=what_hides_usage(filled, host) or ended.launcher,
    )
    if failure := past_memory_limit(outcome, ended.memory, options.memory_limit):
        return failure
    failed_stages = [code for code in stages if code not in options.exit_codes]
    if failed_stages and accepted:
        return outcome.as_failure(f"has a pipeline in which a stage exited with code {failed_stages[0]}")
    if accepted:
        return outcome.as_failure(why) if (why := _on_leftovers(ended)) else outcome
    status = RunStatus.TIMEOUT if ended.code == "timeout" else RunStatus.FAILED
    reason = _reason(ended, step.timeout)
    if "\0$" in (program := step.commands[ended.command][0]):
        reason = reason.replace(f"start {host.fill(program)}:", f"start {host.shown(program)}:")
    if reason.endswith("on the PATH") and "PATH" in step.env:
        reason += ', which the campaign has set. To add a folder to the host\'s, write "FOLDER:{$PATH}"'
    is_denied = ended.code == _CANNOT_EXECUTE or "Permission denied" in f"{ended.code} {outcome.stderr}"
    if is_denied and is_noexec(folder):
        reason += f", since {folder.parent.parent} is mounted noexec. {NOEXEC_REMEDY}"
    at_least = step.timeout if options.is_timed and status == RunStatus.TIMEOUT else None
    return replace(outcome.as_failure(reason, status), at_least=at_least)


def past_memory_limit(outcome: Outcome, memory: int, limit: int | None) -> Outcome | None:
    if limit is None or memory <= limit:
        return None
    reason = f"took {memory / 2**20:,.0f} MB, past the limit of {limit / 2**20:,.0f} MB"
    return outcome.as_failure(reason, RunStatus.OUT_OF_MEMORY)


def _run_commands(
    commands: list[list[str]],
    step: Step,
    folder: Path,
    host: HostEnvironment,
    supervisor: Supervisor,
    options: RunOptions,
    outputs: Sequence[OutputCapture],
) -> ProcessExit:
    env = {**host.variables(step.env), "PWD": str(folder)}
    if job := host.job:
        env |= job.confined(env, host.values.get("nodes", job.node).split(","), options.cpus, host.mark)
    options = replace(options, limits=host.limits)
    if not (inside := host.inside):
        return supervisor.run(commands, folder, env, step.timeout, outputs, options)
    # A runtime may drop or change any variable, so the step's own are set again inside.
    own = {
        name: env.get(name)
        for name in {*env, *host.env}
        if name in step.env or env.get(name) != host.env.get(name)
    }
    unspeakable = {name: value for name, value in own.items() if value and not name.isidentifier()}
    with inside.entry(commands, folder, own, options.stdin) as (scripts, entry):
        entering = [[*map(host.fill, inside.words), *script] for script in scripts]
        outer = {**inside.env, **unspeakable, "PWD": str(folder)}
        return supervisor.run(entering, folder, outer, step.timeout, outputs, options, entry)


def what_hides_usage(commands: Sequence[Sequence[str]], host: HostEnvironment) -> str:
    """Why `cpu` and `memory` are not the program's, as far as that shows without sampling its processes."""
    if host.job and host.job.has_used_srun(host.mark):
        return "srun"
    if host.inside and not host.inside.adopts:
        return "`inside`"
    scripts = (command[pipelines.script_position(command) or 0] for command in commands)
    started = (os.path.basename(word) for script in scripts for word in _STARTED.findall(script))
    return min(LAUNCHERS.intersection(started), default="")


def _transcribe(
    step: Step, lines: list[str], host: HostEnvironment, outputs: Sequence[OutputCapture]
) -> None:
    own = [f"{name}={host.shown(text)}" for name, text in step.env.items() if text is not None]
    host.transcript.add_command(step.name, " && ".join(" ".join([*own, line]) for line in lines))
    for stream, output in zip(STREAMS, outputs, strict=True):
        output.copy_to = host.transcript.writer(step.name, stream, host.secrets_of(step))


def is_noexec(folder: Path) -> bool:
    """Whether its file system is mounted so that no program in it can start."""
    return bool(os.statvfs(folder).f_flag & getattr(os, "ST_NOEXEC", 0))


def _on_leftovers(ended: ProcessExit) -> str | None:
    if ended.unfinished:
        return (
            f"ended long before the work that it left to {', '.join(ended.unfinished[:5])}. Have the command "
            "wait for that process or end it, or start the process as a `service`"
        )
    if ended.leftover_code:
        return f"left a process running that then exited with code {ended.leftover_code}"
    return None


def _reason(ended: ProcessExit, timeout: float | None) -> str:
    if isinstance(ended.code, str):
        return f"did not end within {timeout:g} s" if ended.code == "timeout" else ended.code
    if ended.code >= 0:
        return f"exited with code {ended.code}"
    return f"was killed by signal {-ended.code} ({signal.strsignal(-ended.code)})"
