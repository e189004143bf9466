"""The first thing that runs on an SSH host. It is sent as text, so it needs the standard library alone.

It installs the runtime unless that is there, and then becomes a worker. Or it removes what was installed.
Requests are lines of JSON on standard input. Answers are marked, since a login script may print too.
"""

import fcntl
import importlib
import io
import json
import os
import platform
import shutil
import sys
import tempfile
import zipfile
from contextlib import suppress
from typing import IO, Any

if __name__ != "__main__":  # on a host, the text of that module has been run already
    from ..workspace.work_folder import LOCK_NAME, clean, make_private, work_folder

MARK = "perfcamp says "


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
    make_private(work)
    with open(os.path.join(work, LOCK_NAME), "a+") as lock:
        fcntl.flock(lock, fcntl.LOCK_SH)
        runtime = os.path.join(work, "runtime", request["runtime"])
        install(runtime, request["bytes"], stdin)
        sys.path.insert(0, runtime)
        importlib.import_module("perfcamp_agent.remote.worker").main(request, stdin, say)


if __name__ == "__main__":
    try:
        main(sys.stdin.buffer)
    except OSError as error:
        say(error=str(error))
