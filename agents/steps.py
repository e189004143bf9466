"""One step of a job, such as set-up, build or run, carried out in a folder."""

import shlex
import signal
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .timing.output import Output
from .timing.processes import Ending, Terms, Warden

Step = Mapping[str, Any]  # commands, env, files, timeout; perhaps exit_codes
Result = dict[str, Any]  # status, metrics, reason, command, exit_code, stdout, stderr

STREAMS = ("stdout", "stderr")


@dataclass(frozen=True)
class Host:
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


def carry_out(
    step: Step, folder: Path, host: Host, warden: Warden, terms: Terms, outputs: Sequence[Output] = ()
) -> Result:
    """`outputs` take standard output and error."""
    if not step["commands"]:
        return {"status": "failed", "reason": "has no command left once its empty words are dropped"}
    commands = [[host.fill(word) for word in command] for command in step["commands"]]
    outputs = outputs or [Output({}) for _ in STREAMS]
    env = {**host.environment(step), "PWD": str(folder)}
    ending = warden.run(commands, folder, env, step["timeout"], outputs, terms)
    accepted = ending.command == len(commands) - 1 and ending.code in step.get("exit_codes", [0])
    result: Result = {
        "command": " && ".join(map(shlex.join, commands if accepted else commands[ending.command :][:1])),
        "exit_code": ending.code if isinstance(ending.code, int) else None,
        **{name: output.tail for name, output in zip(STREAMS, outputs, strict=True)},
    }
    if terms.memory_limit is not None and ending.memory > terms.memory_limit:
        reason = (
            f"took {ending.memory / 2**20:,.0f} MB, past the limit of {terms.memory_limit / 2**20:,.0f} MB"
        )
        return {**result, "status": "out-of-memory", "reason": reason}
    if not accepted:
        status = "timeout" if ending.code == "timeout" else "failed"
        return {**result, "status": status, "reason": _reason(ending, step["timeout"])}
    metrics = {"time": round(ending.time, 9), "cpu": round(ending.cpu, 6), "memory": ending.memory}
    return {**result, "status": "ok", "metrics": metrics}


def failed(result: Result, reason: str, status: str = "failed") -> Result:
    """The result with its command and output, as a failure."""
    return {**result, "status": status, "reason": reason, "metrics": {}}


def _reason(ending: Ending, timeout: float | None) -> str:
    if isinstance(ending.code, str):
        return f"did not end within {timeout:g} s" if ending.code == "timeout" else ending.code
    if ending.code >= 0:
        return f"exited with code {ending.code}"
    return f"was killed by signal {-ending.code} ({signal.strsignal(-ending.code)})"
