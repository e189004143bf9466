"""What a command prints: the end of it is kept, and all of it is searched, in bounded memory."""

import codecs
import os
from collections.abc import Callable, Iterable, Mapping
from itertools import pairwise

from ..masking import Secrets
from ..protocol import PatternMatch
from .searching import SlowPatternError, last_match

TAIL_BYTES = 4096
LONGEST_MATCH = 1 << 16
READ_BYTES = 1 << 20
_CONTEXT = 40  # characters on each side of a match, for the rest of its number and its unit


class OutputCapture:
    """Takes one stream of a command while it runs, and keeps its end."""

    def __init__(self) -> None:
        self._tail = b""
        self.copy_to: Callable[[bytes], None] | None = None

    def read(self, pipe: int) -> int:
        """Takes what the pipe has. Returns how many bytes that was, which is 0 at its end."""
        self._note(data := os.read(pipe, READ_BYTES))
        return len(data)

    def tail(self, secrets: Secrets) -> str:
        text = self._tail.decode(errors="replace").replace("\0", "\ufffd")
        return secrets.masked_tail(text) if len(self._tail) == TAIL_BYTES else secrets.masked(text)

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
        self._found: dict[str, PatternMatch | None] = {}

    def last_matches(self, pieces: Iterable[bytes]) -> dict[str, PatternMatch | None]:
        """Each pattern's last match, if it has one. It is None if group 1 took no part in it."""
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
                    start, first, last, position = found
                    self._found[name] = _match(text, start, first, last, position) if first >= 0 else None
                self._positions[name] = max(position, settled) - kept
        except SlowPatternError as error:
            self.too_slow, self._patterns = str(error), {}
        self._text = text[kept:]


def _match(text: str, start: int, first: int, last: int, end: int) -> PatternMatch:
    """A group in a lookahead or a lookbehind lies outside its match."""
    start, end = min(start, first), max(end, last)
    cuts = (max(start - _CONTEXT, 0), start, first, last, end, end + _CONTEXT)
    return PatternMatch(*(text[low:high] for low, high in pairwise(cuts)))
