"""Reading the metrics that a program prints or writes."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import IO

from .process.output import OutputCapture
from .steps import STREAMS

Patterns = Mapping[str, tuple[str, str]]  # a metric's pattern, and where it is sought

_EXPECTED = "_expected"  # no metric can have this name


class NoMetricError(Exception):
    """A run did not print or write the number that a metric needs."""


class MetricReader:
    """Finds the metrics of one run in its output and its files.

    `expect` is a pattern that standard output must match. `copy` takes all of standard output.
    """

    def __init__(self, patterns: Patterns, expect: str | None, copy: IO[bytes] | None) -> None:
        self._patterns, self._expect = patterns, expect
        sought = {**patterns, **({_EXPECTED: (expect, "stdout")} if expect else {})}
        self._outputs = {
            source: OutputCapture(
                {name: pattern for name, (pattern, where) in sought.items() if where == source},
                copy if source == "stdout" else None,
            )
            for source in (*STREAMS, *(source for _, source in patterns.values()))
        }

    @property
    def streams(self) -> list[OutputCapture]:
        return [self._outputs[name] for name in STREAMS]

    def is_as_expected(self) -> bool:
        return not self._expect or _EXPECTED in self._outputs["stdout"].last_matches()

    def metrics(self, folder: Path) -> dict[str, float]:
        found: dict[str, str | None] = {}
        for source, output in self._outputs.items():
            if source not in STREAMS:
                if not (folder / source).is_file():
                    raise NoMetricError(f"left no file {source} to read a metric from")
                with (folder / source).open("rb") as file:
                    while data := file.read(1 << 20):
                        output.add(data)
            found |= output.last_matches()
            if output.too_slow:
                raise NoMetricError(
                    f"wrote lines too long for '{output.too_slow}': start the pattern with fixed text"
                )
        return {name: _number(name, found.get(name), *sought) for name, sought in self._patterns.items()}


def _number(name: str, text: str | None, pattern: str, source: str) -> float:
    if text is None:
        raise NoMetricError(f"wrote nothing to {source} that matches '{pattern}', the pattern of '{name}'")
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise NoMetricError(f"wrote '{text[:60]}' for '{name}', which is not a finite number")
    return number
