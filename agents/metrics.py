"""Finding the text of the metrics that a program prints or writes."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from .masking import Secrets
from .process.output import READ_BYTES, OutputCapture, OutputSearch
from .process.recording import Buffers, Recording
from .protocol import PatternMatch, RunSpec
from .steps import STREAMS

_MOST_DOCUMENT_BYTES, _MOST_SUITE_BYTES = 16 << 20, 1 << 30
_SINGLE_ROUNDS = re.compile(rb'"data":\s*\[[-+\d\s.,eE]*\]')  # pytest-benchmark lists millions
_EXPECTED = "_expected"  # no metric can have this name


class NoMetricError(Exception):
    """A run did not print or write the number that a metric needs."""


class MetricReader:
    """Keeps the output of one run while that is timed, and afterwards finds its metrics there and in files.

    A stream is kept only if a metric, `expect` or `check` needs it.
    """

    def __init__(self, folder: Path, buffers: Buffers, spec: RunSpec) -> None:
        patterns, expect = spec.patterns, spec.expect
        self._folder, self._patterns, self._expect, self._documents = folder, patterns, expect, spec.documents
        self._suite = spec.suite
        self._sought = {**patterns, **({_EXPECTED: (expect, "stdout")} if expect else {})}
        self._found: dict[str, dict[str, PatternMatch | None]] = {}
        kept = {
            *(source for _, source in self._sought.values()),
            *spec.documents,
            spec.suite,
            *(["stdout"] if spec.check else []),
        }
        self.recordings = {name: Recording(buffers, folder.parent) for name in STREAMS if name in kept}
        self.streams = [self.recordings.get(name) or OutputCapture() for name in STREAMS]

    def close(self) -> None:
        for recording in self.recordings.values():
            recording.close()

    def output(self, stream: str) -> Iterator[bytes]:
        """All of a stream that was kept."""
        if not (recording := self.recordings[stream]).is_whole:
            size, place = f"{recording.size / 2**20:,.0f} MB", self._folder.parent.parent
            raise NoMetricError(f"wrote {size} to {stream}, which is over half of the free space in {place}")
        return recording.pieces()

    def is_as_expected(self) -> bool:
        return not self._expect or _EXPECTED in self._matches("stdout")

    def matches(self, secrets: Secrets) -> dict[str, PatternMatch]:
        """In which the orchestrator reads the numbers."""
        found = {}
        for name, (pattern, source) in self._patterns.items():
            if (match := self._matches(source).get(name)) is None:
                raise NoMetricError(
                    f"wrote nothing to {source} that matches '{pattern}', the pattern of '{name}'"
                )
            is_number = match.group.replace(".", "").isdigit()  # which a numeric secret must not spoil
            found[name] = match if is_number else replace(match, group=secrets.masked(match.group))
        return found

    def documents(self) -> dict[str, str]:
        """The streams and files in which the orchestrator seeks JSON or CSV."""
        found = {
            source: self._whole(source, _MOST_DOCUMENT_BYTES, "`json` or `column`")
            for source in self._documents
        }
        if self._suite:
            whole = self._whole(self._suite, _MOST_SUITE_BYTES, "`suite`")
            found[self._suite] = _SINGLE_ROUNDS.sub(b'"data": []', whole)
        return {source: data.decode("utf-8-sig", "replace") for source, data in found.items()}

    def _whole(self, source: str, limit: int, key: str) -> bytes:
        data = bytearray()
        for piece in self._pieces(source):
            data += piece
            if len(data) > limit:
                raise NoMetricError(f"wrote over {limit >> 20:,} MB to {source}, too much for {key}")
        return bytes(data)

    def _pieces(self, source: str) -> Iterator[bytes]:
        return self.output(source) if source in STREAMS else self._file(source)

    def _matches(self, source: str) -> dict[str, PatternMatch | None]:
        if source not in self._found:
            search = OutputSearch(
                {name: sought[0] for name, sought in self._sought.items() if sought[1] == source}
            )
            found = search.last_matches(self._pieces(source))
            if search.too_slow:
                raise NoMetricError(
                    f"wrote lines too long for '{search.too_slow}': start the pattern with fixed text"
                )
            self._found[source] = found
        return self._found[source]

    def _file(self, name: str) -> Iterator[bytes]:
        if not (self._folder / name).is_file():
            raise NoMetricError(f"left no file {name} to read a metric from")
        with (self._folder / name).open("rb") as file:
            while piece := file.read(8 * READ_BYTES):
                yield piece
