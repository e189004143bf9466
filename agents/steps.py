"""Running one step, such as set-up, build or run, in a folder."""

import os
import shlex
import signal
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from .process.output import OutputCapture
from .process.processes import ProcessExit, RunOptions, Supervisor
from .protocol import Outcome, Step
from .statuses import RunStatus
from .transcript import Transcript

STREAMS = ("stdout", "stderr")
NOEXEC_REMEDY = "Name another place: `workdir` in a hosts file, or on this machine TMPDIR and XDG_CACHE_HOME"

_CANNOT_EXECUTE = 126  # as a shell exits


@dataclass(frozen=True)
class HostEnvironment:
    """What a step takes from its host: variables, and the values of placeholders such as `{_port}`."""

    env: Mapping[str, str]
    # Of the built-in placeholders, which arrive between NUL characters. `$NAME` is the host's variable.
    values: Mapping[str, str]
    transcript: Transcript = field(default_factory=Transcript)

    def with_values(self, **values: str) -> "HostEnvironment":
        return replace(self, values={**self.values, **values})

    def fill(self, text: str) -> str:
        pieces = text.split("\0")
        pieces[1::2] = [self.values.get(name, "") for name in pieces[1::2]]
        return "".join(pieces)

    def variables(self, own: Mapping[str, str | None]) -> dict[str, str]:
        """The host's variables, with a step's own laid over them."""
        return {name: self.fill(value) for name, value in {**self.env, **own}.items() if value is not None}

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
    commands = [[host.fill(word) for word in command] for command in step.commands]
    stdout, stderr = outputs or [OutputCapture() for _ in STREAMS]
    env = {**host.variables(step.env), "PWD": str(folder)}
    if host.transcript.is_on:
        _transcribe(step, commands, host, [stdout, stderr])
    ended = supervisor.run(commands, folder, env, step.timeout, [stdout, stderr], options)
    accepted = ended.command == len(commands) - 1 and ended.code in options.exit_codes
    outcome = Outcome(
        metrics={"time": round(ended.time, 9), "cpu": round(ended.cpu, 6), "memory": ended.memory},
        command=" && ".join(map(shlex.join, commands if accepted else commands[ended.command :][:1])),
        exit_code=ended.code if isinstance(ended.code, int) else None,
        stdout=stdout.tail,
        stderr=stderr.tail,
    )
    if (limit := options.memory_limit) is not None and ended.memory > limit:
        reason = f"took {ended.memory / 2**20:,.0f} MB, past the limit of {limit / 2**20:,.0f} MB"
        return outcome.as_failure(reason, RunStatus.OUT_OF_MEMORY)
    if accepted:
        return replace(outcome, reason=_on_survivors(ended.survivors) if options.is_timed else "")
    status = RunStatus.TIMEOUT if ended.code == "timeout" else RunStatus.FAILED
    reason = _reason(ended, step.timeout)
    if reason.endswith("on the PATH") and "PATH" in step.env:
        reason += ', which the campaign has set. To add a folder to the host\'s, write "FOLDER:{$PATH}"'
    is_denied = ended.code == _CANNOT_EXECUTE or "Permission denied" in f"{ended.code} {stderr.tail}"
    if is_denied and is_noexec(folder):
        reason += f", since {folder.parent.parent} is mounted noexec. {NOEXEC_REMEDY}"
    at_least = step.timeout if options.is_timed and status == RunStatus.TIMEOUT else None
    return replace(outcome.as_failure(reason, status), at_least=at_least)


def _transcribe(
    step: Step, commands: list[list[str]], host: HostEnvironment, outputs: Sequence[OutputCapture]
) -> None:
    own = [f"{name}={shlex.quote(host.fill(text))}" for name, text in step.env.items() if text is not None]
    host.transcript.add_command(step.name, " && ".join(" ".join([*own, shlex.join(one)]) for one in commands))
    for stream, output in zip(STREAMS, outputs, strict=True):
        output.copy_to = host.transcript.writer(step.name, stream)


def is_noexec(folder: Path) -> bool:
    """Whether its file system is mounted so that no program in it can start."""
    return bool(os.statvfs(folder).f_flag & getattr(os, "ST_NOEXEC", 0))


def _on_survivors(names: Sequence[str]) -> str:
    return (
        f"The timed command ended while {', '.join(names[:5])} was still running, so `time` leaves out the "
        "rest of that work. Have the command wait for that process, or start the process as a `service`."
    ) * bool(names)


def _reason(ended: ProcessExit, timeout: float | None) -> str:
    if isinstance(ended.code, str):
        return f"did not end within {timeout:g} s" if ended.code == "timeout" else ended.code
    if ended.code >= 0:
        return f"exited with code {ended.code}"
    return f"was killed by signal {-ended.code} ({signal.strsignal(-ended.code)})"
