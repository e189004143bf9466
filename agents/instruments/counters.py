"""Counting the instructions of a command's whole process tree, outside the kernel.

Hardware counters and valgrind count differently, so the first host decides which a whole campaign uses.
"""

import re
from collections.abc import Mapping
from pathlib import Path

from .callgrind import Callgrind
from .instrument import Instrument

_COUNT = re.compile(r"^(\d+),.*instructions", re.MULTILINE)  # a processor with two kinds of core has two
_STAT = ("perf", "stat", "--no-scale", "--field-separator=,", "--event=instructions:u")


class HardwareCounter(Instrument[int]):
    """Most virtual machines have none."""

    def is_usable(self) -> bool:
        return any(map(int, _COUNT.findall(self.output_of([*_STAT, "true"]) or "")))

    def prefix(self, stem: Path) -> list[str]:
        return [*_STAT, f"--output={stem}.csv", "--"]

    def read(self, output: Path) -> int:
        return sum(int(count) for path in output.glob("*.csv") for count in _COUNT.findall(path.read_text()))


class ValgrindCounter(Instrument[int]):
    """It takes some fifty times as long as the program."""

    def is_usable(self) -> bool:
        return Callgrind(self.env).is_usable()

    def prefix(self, stem: Path) -> list[str]:
        return Callgrind(self.env).prefix(stem)

    def read(self, output: Path) -> int:
        return Callgrind(self.env).read(output).total()


# The better one comes first. These names are stored.
COUNTERS: dict[str, type[HardwareCounter] | type[ValgrindCounter]] = {
    "perf": HardwareCounter,
    "valgrind": ValgrindCounter,
}


def usable_counters(env: Mapping[str, str]) -> list[str]:
    return [name for name, kind in COUNTERS.items() if kind(env).is_usable()]
