"""What a command prints: the end of it is kept, and all of it is searched, in bounded memory."""

import codecs
from collections.abc import Mapping
from typing import IO

from .searching import SlowPatternError, last_match

TAIL_BYTES = 4096
LONGEST_MATCH = 1 << 16

# Output up to this size is searched after the run, so that searching does not slow the run.
_BATCH_BYTES = 8 << 20


class OutputCapture:
    """Takes one stream of a command: keeps its end, and searches it for patterns."""

    def __init__(self, patterns: Mapping[str, str], copy: IO[bytes] | None = None) -> None:
        self._patterns, self._copy = dict(patterns), copy
        self.too_slow: str | None = None  # a pattern whose search was given up
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._tail = b""
        self._unsearched = bytearray()
        self._text = ""
        self._positions = dict.fromkeys(patterns, 0)
        self._found: dict[str, str | None] = {}

    def add(self, data: bytes) -> None:
        self._tail = (self._tail + data[-TAIL_BYTES:])[-TAIL_BYTES:]
        if self._copy:
            self._copy.write(data)
        if self._patterns:
            self._unsearched += data
            if len(self._unsearched) > _BATCH_BYTES:
                self._search(final=False)

    @property
    def tail(self) -> str:
        return self._tail.decode(errors="replace").replace("\0", "\ufffd")

    def last_matches(self) -> dict[str, str | None]:
        """Group 1 of each pattern's last match. A pattern with no match is left out."""
        self._search(final=True)
        return self._found

    def _search(self, final: bool) -> None:
        text = self._text + self._decoder.decode(self._unsearched, final)
        text = text.replace("\r\n", "\n").replace("\0", "\n")
        self._unsearched.clear()
        # A match that starts near the end may go on in the next batch, so it waits for that.
        settled = len(text) if final else max(len(text) - LONGEST_MATCH, 0)
        kept = max(settled - LONGEST_MATCH, 0)
        try:
            for name, pattern in self._patterns.items():
                position = self._positions[name]
                if found := last_match(pattern, text, position, settled):
                    self._found[name], position = found
                self._positions[name] = max(position, settled) - kept
        except SlowPatternError as error:
            self.too_slow, self._patterns = str(error), {}
        self._text = text[kept:]
