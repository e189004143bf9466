"""The commands of a trial and all that they print, held until the orchestrator fetches them."""

import codecs
import threading
from collections.abc import Callable

from .masking import Secrets
from .protocol import Printed

_MOST_CHARACTERS = 1 << 20  # that wait to be fetched. More is left out, so that no command is held up.


class Transcript:
    """Collects commands and their output for `perfcamp try`. It keeps nothing until it is first read."""

    def __init__(self) -> None:
        self.is_on = False
        self._lock = threading.Lock()
        self._entries: list[Printed] = []
        self._size = self._left_out = 0
        self._last_command = ("", "")

    def read(self) -> list[Printed]:
        with self._lock:
            entries, left_out = self._entries, self._left_out
            self.is_on, self._entries, self._size, self._left_out = True, [], 0, 0
        if not left_out:
            return entries
        return [*entries, Printed(entries[-1].step, "stderr", f"\n[{left_out:,} characters are left out]\n")]

    def add_command(self, step: str, line: str) -> None:
        """One that is repeated, as `ready` is, stands once."""
        if (step, line) != self._last_command:
            self._last_command = step, line
            with self._lock:
                self._entries.append(Printed(step, "command", line))

    def writer(self, step: str, stream: str, secrets: Secrets) -> Callable[[bytes], None]:
        decoder, mask = codecs.getincrementaldecoder("utf-8")("replace"), secrets.stream()

        def write(data: bytes) -> None:
            text = mask(decoder.decode(data, final=not data), not data)
            with self._lock:
                if self._size >= _MOST_CHARACTERS:
                    self._left_out += len(text)
                elif text:
                    self._entries.append(Printed(step, stream, text))
                    self._size += len(text)

        return write
