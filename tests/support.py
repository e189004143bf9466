"""What tests of several packages share."""

import csv
import io
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import warnings
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from pathlib import Path

import psutil
import pytest
from markupsafe import Markup

from benchmarks.common import PERFCAMP, SHARED, processes_with
from perfcamp.orchestrator.cli.app import run_app
from perfcamp.orchestrator.clusters import environment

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
    """Calls the command line in this process, which spares the seconds that its imports take."""
    arguments, output, errors = list(map(str, arguments)), io.StringIO(), io.StringIO()
    with _as_if_started_now(), redirect_stdout(output), redirect_stderr(errors):
        ended = run_app(arguments)
    return _checked(subprocess.CompletedProcess(arguments, ended, output.getvalue(), errors.getvalue()), code)


def perfcamp_process(*arguments, code=0):
    """For a test of the process: its environment, its installation, or the Pythons that it starts."""
    return _checked(subprocess.run([*PERFCAMP, *map(str, arguments)], capture_output=True, text=True), code)


def _checked(done, code):
    assert "Traceback" not in done.stderr, done.stderr
    assert code in (None, done.returncode), done.stdout + done.stderr
    return done


@contextmanager
def _as_if_started_now():
    """Gives a command the test's environment, and undoes what it sets for its whole process."""
    handlers = {one: signal.getsignal(one) for one in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)}
    digits = sys.get_int_max_str_digits()
    with pytest.MonkeyPatch.context() as patch, warnings.catch_warnings():
        patch.setattr(environment, "USERS", dict(os.environ))
        patch.setattr(tempfile, "tempdir", None)
        try:
            yield
        finally:
            sys.set_int_max_str_digits(digits)
            for number, handler in handlers.items():
                signal.signal(number, handler)


def answer(*arguments, code=0, call=perfcamp):
    return json.loads(call(*arguments, "--json", code=code).stdout)


def table(*arguments):
    return list(csv.DictReader(io.StringIO(perfcamp(*arguments).stdout)))


def report_text(results):
    """The words of a report, without its scripts and tags."""
    perfcamp("report", results, "-o", "r.html")
    return Markup(Path("r.html").read_text().partition("<main>")[2].partition("</main>")[0]).striptags()


def write(name, text):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


def marked_processes():
    return [one for one in processes_with(MARK, os.environ[MARK]) if one.pid != os.getpid()]


def named(name, processes):
    """Those with this name. Any of them may end while it is looked at."""
    found = []
    for process in processes:
        with suppress(psutil.Error):
            found += [process] * process.name().startswith(name)
    return found


def sleepers():
    return named("sleep", marked_processes())


def eventually(condition, seconds=30):
    """The condition's value once it is true, or its last value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()) and time.monotonic() < deadline:
        time.sleep(0.02)
    return value
