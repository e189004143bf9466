"""What counters and profilers have in common."""

import subprocess
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Generic, TypeVar

from ..protocol import Step

T = TypeVar("T")

_SLOWDOWN = 100  # of a program under valgrind, at most


class Instrument(ABC, Generic[T]):
    """It leaves its files in a folder, and then reads them."""

    def __init__(self, env: Mapping[str, str]) -> None:
        self.env = env

    def around(self, step: Step, output: Path) -> Step:
        commands = [
            [*self.prefix(output / str(place)), *command] for place, command in enumerate(step.commands)
        ]
        return replace(step, commands=commands, timeout=step.timeout and _SLOWDOWN * step.timeout)

    @abstractmethod
    def is_usable(self) -> bool: ...

    @abstractmethod
    def prefix(self, stem: Path) -> list[str]:
        """The words before a command. The names of the instrument's files begin with `stem`."""

    @abstractmethod
    def read(self, output: Path) -> T: ...

    def output_of(self, command: Sequence[str]) -> str | None:
        """Both streams, or None if it fails."""
        with suppress(OSError):
            done = subprocess.run(
                command, input=b"", env=self.env, cwd="/", stdout=subprocess.PIPE, stderr=subprocess.STDOUT
            )
            return None if done.returncode else done.stdout.decode(errors="replace")
        return None
