"""Running `prepare`, and taking over the variables and resource limits that it leaves."""

import os
import re
import resource
import shlex
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ..protocol import Outcome, Step
from .lines import checked, in_login_shell

_OF_THE_SHELL = ("_", "SHLVL", "PWD", "OLDPWD")
_MOST_SECONDS = 600
_LIMIT = slice(26, 46)  # of a line in /proc/PID/limits, which has the soft limit there


class Prepared(NamedTuple):
    """What the lines have left."""

    env: dict[str, str]
    changed: list[str]  # the variables that the lines themselves have set
    limits: dict[int, int]


def prepare(
    lines: Sequence[str], secrets: Mapping[str, str], folder: Path, run: Callable[[Step], Outcome]
) -> Prepared | Outcome:
    """`folder` is empty and private. An outcome is a failure."""

    def noting(name: str) -> str:
        copy, target = "command -p cat /proc/self", shlex.quote(str(folder / name))
        return f"{copy}/environ >| {target}; {copy}/limits >| {target}-limits"

    (script := folder / "prepare.sh").write_text(
        "\n".join([noting("before"), checked(filled(lines, secrets)), noting("after"), ""]), encoding="utf-8"
    )
    outcome = run(
        Step([["/bin/sh", "-c", in_login_shell(f". {shlex.quote(str(script))}")]], timeout=_MOST_SECONDS)
    )
    if not outcome.worked:
        return outcome
    if not (folder / "after-limits").exists():
        return outcome.as_failure("ended its shell, by `exit` or `exec`")
    before, after = (read_environment(folder / name) for name in ("before", "after"))
    usual, limits = (_limits(folder / f"{name}-limits") for name in ("before", "after"))
    return Prepared(
        after,
        [name for name, value in after.items() if before.get(name) != value],
        {kind: soft for kind, soft in limits.items() if usual[kind] != soft},
    )


def filled(lines: Sequence[str], secrets: Mapping[str, str]) -> list[str]:
    """With each `{$NAME}` as the value of that secret, or else as the shell's variable."""

    def variable(found: re.Match[str]) -> str:
        return shlex.quote(secrets[found[1]]) if found[1] in secrets else f"${{{found[1]}}}"

    return [re.sub(r"(?<!\$)\{\$(\w+)\}", variable, line) for line in lines]


def read_environment(path: Path) -> dict[str, str]:
    """From a file with a NUL after each variable, without what every shell sets for itself."""
    entries = (entry.partition("=") for entry in os.fsdecode(path.read_bytes()).split("\0"))
    return {name: value for name, equals, value in entries if equals and name not in _OF_THE_SHELL}


def _limits(path: Path) -> dict[int, int]:
    """The kernel lists them in the order of their numbers."""
    texts = (line[_LIMIT].strip() for line in path.read_text().splitlines()[1:])
    return {kind: int(text) if text.isdigit() else resource.RLIM_INFINITY for kind, text in enumerate(texts)}
