"""One step of a job, such as set-up, build or run, carried out in a folder."""

import shlex
import signal
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .process.output import OutputCapture
from .process.processes import ProcessExit, RunOptions, Supervisor

Step = Mapping[str, Any]  # commands, env, files, timeout; perhaps exit_codes
Result = dict[str, Any]  # status, metrics, reason, command, exit_code, stdout, stderr

STREAMS = ("stdout", "stderr")


@dataclass(frozen=True)
class HostEnvironment:
    """What a step takes from the machine that it runs on."""

    env: Mapping[str, str]
    values: Mapping[str, str]  # of the built-in placeholders, which arrive between NUL characters

    def fill(self, text: str) -> str:
        pieces = text.split("\0")
        pieces[1::2] = [self.values[name] for name in pieces[1::2]]
        return "".join(pieces)

    def environment(self, step: Step) -> dict[str, str]:
        merged = {**self.env, **step["env"]}
        return {name: self.fill(value) for name, value in merged.items() if value is not None}

    def write_files(self, step: Step, folder: Path) -> None:
        for name, text in step["files"].items():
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
) -> Result:
    """`outputs` take standard output and error."""
    if not step["commands"]:
        return {"status": "failed", "reason": "has no command left once its empty words are dropped"}
    commands = [[host.fill(word) for word in command] for command in step["commands"]]
    outputs = outputs or [OutputCapture({}) for _ in STREAMS]
    env = {**host.environment(step), "PWD": str(folder)}
    ended = supervisor.run(commands, folder, env, step["timeout"], outputs, options)
    accepted = ended.command == len(commands) - 1 and ended.code in step.get("exit_codes", [0])
    result: Result = {
        "command": " && ".join(map(shlex.join, commands if accepted else commands[ended.command :][:1])),
        "exit_code": ended.code if isinstance(ended.code, int) else None,
        **{name: output.tail for name, output in zip(STREAMS, outputs, strict=True)},
    }
    if options.memory_limit is not None and ended.memory > options.memory_limit:
        reason = (
            f"took {ended.memory / 2**20:,.0f} MB, past the limit of {options.memory_limit / 2**20:,.0f} MB"
        )
        return {**result, "status": "out-of-memory", "reason": reason}
    if not accepted:
        status = "timeout" if ended.code == "timeout" else "failed"
        return {**result, "status": status, "reason": _reason(ended, step["timeout"])}
    metrics = {"time": round(ended.time, 9), "cpu": round(ended.cpu, 6), "memory": ended.memory}
    return {**result, "status": "ok", "metrics": metrics}


def failed(result: Result, reason: str, status: str = "failed") -> Result:
    """The result with its command and output, as a failure."""
    return {**result, "status": status, "reason": reason, "metrics": {}}


def _reason(ended: ProcessExit, timeout: float | None) -> str:
    if isinstance(ended.code, str):
        return f"did not end within {timeout:g} s" if ended.code == "timeout" else ended.code
    if ended.code >= 0:
        return f"exited with code {ended.code}"
    return f"was killed by signal {-ended.code} ({signal.strsignal(-ended.code)})"
