"""Making a pipeline fail when one of its stages does, in any POSIX shell.

`set -o pipefail` would not do: Debian's `sh` lacks it, and it takes `yes | head` for a failure. So each stage
but the last is wrapped in a subshell that writes a failing exit code to a file. The agent reads that file,
unless the script tests the pipeline. Such a pipeline ends with the code, and the script handles it.
"""

import os
import re
import shlex
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from .shell_syntax import Pipeline, ShellSyntaxError, pipelines_in

_SHELLS = ("sh", "ash", "dash", "bash", "ksh", "mksh", "zsh")
_OWN_HANDLING = re.compile(r"PIPESTATUS|pipestatus")
_CLOSED_PIPE = re.compile(r"Broken ?pipe|signal 13|EPIPE", re.IGNORECASE)
# The arguments are an exit code and the ending of a file's name. A stage that SIGPIPE ended has 141.
_FUNCTIONS = (
    '_perfcamp_stage() { case $1 in 0|141) ;; *) echo $1 >> "$_perfcamp_notes$2";; esac; }; '
    '_perfcamp_pipeline() { [ -s "$_perfcamp_notes$2" ] || return $1; '
    'read _perfcamp_code < "$_perfcamp_notes$2"; : >| "$_perfcamp_notes$2"; '
    "[ $1 = 0 ] || return $1; return $_perfcamp_code; }; "
)


def script_position(command: Sequence[str]) -> int | None:
    """Which word is the script, if the command has a shell run one, as `sh -c SCRIPT` does."""
    shell = next((place for place, word in enumerate(command) if os.path.basename(word) in _SHELLS), None)
    if shell is None:
        return None
    for place in range(shell + 1, len(command) - 1):
        if re.fullmatch(r"-[A-Za-z]*c[A-Za-z]*", command[place]):
            return place + 1
        if not command[place].startswith(("-", "+")) and not command[place - 1].endswith(("o", "O")):
            break
    return None


def guarded(command: Sequence[str], notes: Path) -> list[str]:
    """The command, with its pipelines wrapped. Their files have names that start with that of `notes`."""
    words = list(command)
    place = script_position(command)
    if place is not None and "|" in words[place]:
        has_time_keyword = not any(os.path.basename(word) in ("sh", "ash", "dash") for word in words[:place])
        if script := _wrapped(words[place], has_time_keyword):
            words[place] = f"_perfcamp_notes={shlex.quote(str(notes))}; {_FUNCTIONS}{script}"
    return words


def take_failures(notes: Path, stderr: str) -> list[int]:
    """The exit codes of the stages that failed without the script testing for it. Removes the files.

    Python, `xargs` and others turn SIGPIPE into a message and a code of their own. That is no failure either.
    """
    codes = [int(code) for code in notes.read_text().split()] if notes.exists() else []
    for path in notes.parent.glob(f"{notes.name}*"):
        path.unlink(missing_ok=True)
    return codes[sum(bool(_CLOSED_PIPE.search(line)) for line in stderr.splitlines()) :]


@lru_cache(maxsize=64)
def _wrapped(script: str, has_time_keyword: bool) -> str | None:
    """None if there is nothing to wrap. The shell itself reports a script that is not valid."""
    try:
        pipelines = [] if _OWN_HANDLING.search(script) else pipelines_in(script, has_time_keyword)
    except ShellSyntaxError:
        return None
    if not pipelines:
        return None
    insertions = [
        insertion for number, pipeline in enumerate(pipelines) for insertion in _insertions(pipeline, number)
    ]
    pieces, position = [], 0
    for place, _, text in sorted(insertions):
        pieces += [script[position:place], text]
        position = place
    return "".join([*pieces, script[position:]])


def _insertions(pipeline: Pipeline, number: int) -> list[tuple[int, int, str]]:
    """Each with its place in the script, and its rank among the insertions at that place."""
    *stages, (_, end) = pipeline.stages
    ending, found = f".{number}" if pipeline.is_tested else '""', []
    if pipeline.is_tested:
        found = [(stages[0][0], 0, " { "), (end, 0, f"; _perfcamp_pipeline $? {ending}; }} ")]
    for start, stop in stages:  # the inner subshell keeps `exec`, `exit` and `trap` from undoing the trap
        found += [(start, 1, f" ( trap '_perfcamp_stage $? {ending}' EXIT; ( "), (stop, 0, " ) )")]
    return found
