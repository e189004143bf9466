"""What a command prints: the end of it is kept, and all of it is searched, in bounded memory."""

import codecs
import os
from collections.abc import Callable, Iterable, Mapping

from .searching import SlowPatternError, last_match

TAIL_BYTES = 4096
LONGEST_MATCH = 1 << 16
READ_BYTES = 1 << 20


class OutputCapture:
    """Takes one stream of a command while it runs, and keeps its end."""

    def __init__(self) -> None:
        self._tail = b""
        self.copy_to: Callable[[bytes], None] | None = None

    def read(self, pipe: int) -> int:
        """Takes what the pipe has. Returns how many bytes that was, which is 0 at its end."""
        self._note(data := os.read(pipe, READ_BYTES))
        return len(data)

    @property
    def tail(self) -> str:
        return self._tail.decode(errors="replace").replace("\0", "\ufffd")

    def _note(self, data: bytes | memoryview) -> None:
        self._tail = (self._tail + data[-TAIL_BYTES:])[-TAIL_BYTES:]
        if self.copy_to:
            self.copy_to(bytes(data))


class OutputSearch:
    """Finds the last match of each pattern in output of any size."""

    def __init__(self, patterns: Mapping[str, str]) -> None:
        self._patterns = dict(patterns)
        self.too_slow: str | None = None  # a pattern whose search was given up
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._text = ""
        self._positions = dict.fromkeys(patterns, 0)
        self._found: dict[str, str | None] = {}

    def last_matches(self, pieces: Iterable[bytes]) -> dict[str, str | None]:
        """Group 1 of each pattern's last match. A pattern with no match is left out."""
        waiting = b""
        for piece in pieces if self._patterns else ():
            if waiting:
                self._search(waiting, final=False)
            waiting = piece
        self._search(waiting, final=True)
        return self._found

    def _search(self, data: bytes, final: bool) -> None:
        text = self._text + self._decoder.decode(data, final)
        text = text.replace("\r\n", "\n").replace("\0", "\n")
        # A match that starts near the end may go on in the next batch, so it waits for that.
        settled = len(text) if final else max(len(text) - LONGEST_MATCH, 0)
        kept = max(settled - LONGEST_MATCH, 0)
        try:
            for name, pattern in self._patterns.items():
                position = self._positions[name]
                if found := last_match(pattern, text, position, settled - (not final)):
                    self._found[name], position = found
                self._positions[name] = max(position, settled) - kept
        except SlowPatternError as error:
            self.too_slow, self._patterns = str(error), {}
        self._text = text[kept:]
