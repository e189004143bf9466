"""Running failed configurations again: after a limit was raised, and with --retry."""

import sys
from collections import Counter
from pathlib import Path

import pytest

import perfcamp as api
from tests.orchestrator.clusters.support import campaign, runs
from tests.support import answer, perfcamp, write


@pytest.mark.parametrize(
    ("step", "work", "limit", "low", "high"),
    [
        ("run", "sleep 100", "timeout", 1, 60),
        ("before", "sleep 100", "timeout", 1, None),
        ("build", "sleep 100", "build_timeout", 1, 60),
        ("run", f"{sys.executable} -c 'b\"x\" * (200 << 20)'", "memory_limit", "'100MB'", "'1GB'"),
    ],
)
def test_raising_a_limit_retries_what_hit_it_and_nothing_else(step, work, limit, low, high):
    limited = f"touch made; [ {{n}} != 3 ] || [ -e $HERE/mended ] || {work}"

    def resumed(value):
        system = f"env = {{ HERE = '{Path.cwd()}' }}\n" + ("" if value is None else f"{limit} = {value}\n")
        system += "" if step == "run" else f"{step} = '{limited}'"
        run = "[ {n} != 2 ] || exit 1; " + (limited if step == "run" else "true")
        status = answer("run", campaign(run, 3, system, "repeats = 1\nignore_changes = ['*']", "[1, 2, 3]"))
        return status["measured"], status["failed"], status["runs"]

    assert resumed(low) == (1, 2, 3)
    write("mended", "")
    assert resumed(low) == (1, 2, 3)
    assert resumed(high) == (2, 1, 4)


def test_retry_runs_every_failure_again_and_keeps_the_earlier_runs():
    path = campaign(f"[ {{n}} -lt 3 ] || ls {Path.cwd()}/mended-* | grep -q {{n}}$", 4, n="[1, 2, 3, 4]")
    assert answer("run", path)["failed"] == 2
    write("mended-3", "")
    assert answer("run", path)["failed"] == 2
    spent = write("spent.toml", f"{path.read_text()}\nmax_time = 0.000001")
    assert answer("run", spent, "--dir", "c.perfcamp", "--retry", code=None)["failed"] == 2
    assert "Running 2 configurations again that had failed" in perfcamp("run", path, "--retry").stderr
    assert Counter(row["n"] for row in runs()) == {"1": 1, "2": 1, "3": 2, "4": 2}
    write("mended-4", "")
    status = api.run(path, retry=True, progress=False).status
    assert (status.measured, status.failed) == (4, 0)
