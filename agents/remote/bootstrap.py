"""The first thing that runs on an SSH host. It is sent as text, so it needs the standard library alone.

It installs the runtime unless that is there, and then becomes a worker. Or it removes what was installed.
Requests are lines of JSON on standard input. Answers are marked, since a login script may print too.
"""

import fcntl
import io
import json
import os
import platform
import shutil
import sys
import tempfile
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from typing import IO, Any

MARK = "perfcamp says "
LOCK_NAME = "in-use"  # every agent holds a shared lock on it

_INSTALLED = ("runtime", "files", "data", "builds", "scratch")


def work_folder(workdir: str | None, env: Mapping[str, str]) -> str:
    """A folder of our own in `workdir`, so that no file of the user's is ever cleaned away."""
    home = os.path.expanduser("~")
    if workdir:
        return os.path.join(home, os.path.expanduser(workdir), "perfcamp-work")
    return os.path.abspath(
        os.path.join(env.get("XDG_CACHE_HOME") or os.path.join(home, ".cache"), "perfcamp")
    )


def clean(work: str) -> tuple[str, int | None]:
    """The folder, and the bytes freed, or None while a campaign uses it."""
    if not os.path.isdir(work):
        return work, 0
    freed = 0
    with open(os.path.join(work, LOCK_NAME), "a+") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return work, None
        for folder in (os.path.join(work, name) for name in _INSTALLED):
            for top, inner, names in os.walk(folder):
                freed += sum(os.lstat(os.path.join(top, name)).st_size for name in names)
                for path in (os.path.join(top, name) for name in inner):
                    if not os.path.islink(path):
                        os.chmod(path, 0o700)  # a build may have left it read-only
            shutil.rmtree(folder, ignore_errors=True)
        os.unlink(lock.name)
    with suppress(OSError):
        os.rmdir(work)
    return work, freed


def say(**answer: Any) -> None:
    os.write(1, f"\n{MARK}{json.dumps(answer)}\n".encode())


def install(runtime: str, size: int, stdin: IO[bytes]) -> None:
    say(send=not os.path.isdir(runtime))
    if not json.loads(stdin.readline()):
        return
    archive = zipfile.ZipFile(io.BytesIO(stdin.read(size)))
    os.makedirs(os.path.dirname(runtime), exist_ok=True)
    unfinished = tempfile.mkdtemp(dir=os.path.dirname(runtime))
    try:
        archive.extractall(unfinished)
        with suppress(OSError):  # another agent was quicker
            os.rename(unfinished, runtime)
    finally:
        shutil.rmtree(unfinished, ignore_errors=True)


def main(stdin: IO[bytes]) -> None:
    say(python=platform.python_version())
    request = json.loads(stdin.readline())
    work = work_folder(request["workdir"], os.environ)
    if request["action"] == "clean":
        say(cleaned=clean(work))
        return
    os.makedirs(work, mode=0o700, exist_ok=True)
    with open(os.path.join(work, LOCK_NAME), "a+") as lock:
        fcntl.flock(lock, fcntl.LOCK_SH)
        runtime = os.path.join(work, "runtime", request["runtime"])
        install(runtime, request["bytes"], stdin)
        sys.path.insert(0, runtime)
        from agents.remote import worker

        worker.main(request, stdin)


if __name__ == "__main__":
    try:
        main(sys.stdin.buffer)
    except OSError as error:
        say(error=str(error))
