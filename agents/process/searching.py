"""Searching text for a pattern's last match, without letting a slow pattern freeze the agent.

A pattern such as `.*took (\\d+)` takes quadratic time on a long line, and nothing can interrupt a
search in a thread. So text with long lines is searched by this file, run as a script.
"""

import marshal
import re
import signal
import subprocess
import sys

MAX_SECONDS = 5
_LONG_LINE = 2000

LastMatch = tuple[int, int, int, int] | None  # where it starts, group 1 starts and ends, and it ends


class SlowPatternError(Exception):
    """Searching for a pattern took too long, and was given up."""


def last_match(pattern: str, text: str, start: int, stop: int) -> LastMatch:
    """The last match that begins between the two positions."""
    stretches = range(start, len(text) - _LONG_LINE, _LONG_LINE)
    if all(text.find("\n", place, place + _LONG_LINE) >= 0 for place in stretches):
        return _search(pattern, text, start, stop)
    request = marshal.dumps((MAX_SECONDS, pattern, text, start, stop))
    done = subprocess.run([sys.executable, "-I", "-S", __file__], input=request, capture_output=True)
    if done.returncode:
        raise SlowPatternError(pattern)
    found: LastMatch = marshal.loads(done.stdout)
    return found


def _search(pattern: str, text: str, start: int, stop: int) -> LastMatch:
    last = None
    for match in re.compile(pattern, re.MULTILINE).finditer(text, start):
        if match.start() > stop:
            break
        last = match
    return (last.start(), *last.span(min(last.re.groups, 1)), last.end()) if last else None


if __name__ == "__main__":
    seconds, *question = marshal.loads(sys.stdin.buffer.read())
    signal.alarm(seconds)
    sys.stdout.buffer.write(marshal.dumps(_search(*question)))
