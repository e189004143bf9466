"""What tests of several packages share."""

import csv
import io
import json
import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from benchmarks.common import PERFCAMP, SHARED, processes_with

ROOT = Path(__file__).parent.parent

# Every process that a test starts inherits this variable, so it can be found wherever it goes.
MARK = "PERFCAMP_TEST_MARK"


def require(present, what):
    """Skips on a user's machine, and fails in CI."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def require_tools(*tools):
    for tool in tools:
        require(shutil.which(tool), f"the program {tool}")


def shared(name):
    require((SHARED / name).exists(), f"the public data set {name} in ../shared/data")
    return SHARED / name


def perfcamp(*arguments, code=0):
    done = subprocess.run([*PERFCAMP, *map(str, arguments)], capture_output=True, text=True)
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == code, done.stdout + done.stderr
    return done


def answer(*arguments, code=0):
    return json.loads(perfcamp(*arguments, "--json", code=code).stdout)


def table(*arguments):
    return list(csv.DictReader(io.StringIO(perfcamp(*arguments).stdout)))


def write(name, text):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


def marked_processes():
    return [one for one in processes_with(MARK, os.environ[MARK]) if one.pid != os.getpid()]


def eventually(condition, seconds=30):
    """The condition's value once it is true, or its last value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()) and time.monotonic() < deadline:
        time.sleep(0.02)
    return value
