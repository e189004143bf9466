import os
import pty
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from tests.support import PERFCAMP, answer, perfcamp, perfcamp_process, require_tools, shared, table, write

APP = r"""
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#if SCALE == 3
#error three does not build
#endif
int main(int argc, char **argv) {
    int base, level = atoi(argv[1]);
    if (fscanf(fopen("app.conf", "r"), "base %d", &base) != 1) return 9;
    if (level == 3) abort();
    if (level == 4) pause();
    printf("cost %d\n", base + SCALE * level * atoi(getenv("THREADS")));
}
"""
CAMPAIGN = """
constraints = ["level > 2 => threads == 1 and base == 100"]
[options]
scale = [1, 2, 3]
level = { min = 1, max = 4 }
threads = [1, 2]
base = [100, 200]
[system]
files = ["app.c"]
build = ["sh -c 'echo {scale} >> LOG'", "cc -DSCALE={scale} -o app app.c"]
run = "./app {level}"
env = { THREADS = "{threads}" }
templates = ["app.conf"]
timeout = 1
[metrics.cost]
pattern = 'cost (\\d+)'
[measure]
repeats = 2
[learn]
metric = ["cost", "time"]
[stop]
rule = "budget"
"""


def small(system, more="", options="n = { min = 1, max = 99 }"):
    return write("c.toml", f"[options]\n{options}\n[system]\n{system}\n{more}")


@pytest.mark.slow
def test_a_compiled_program_from_campaign_file_to_predictions():
    require_tools("cc")
    write("project/app.c", APP)
    write("project/app.conf", "base {base}\n")
    write("project/c.toml", CAMPAIGN.replace("LOG", str(Path("builds").absolute())))
    status = answer("run", "project/c.toml", "--slots", 2)
    assert (status["state"], status["measured"], status["failed"]) == ("exhausted", 16, 14)
    assert status == answer("status", "c.perfcamp")
    assert sorted(Path("builds").read_text().split()) == ["1", "2", "3"]

    rows = table("export", "c.perfcamp")
    columns = [name for name in rows[0] if name != "_corrected"]  # which depends on the machine's noise
    assert columns == ["scale", "level", "threads", "base", "time", "cpu", "memory", "cost", "status"]
    for row in rows:
        scale, level, threads, base = map(int, list(row.values())[:4])
        expected = "build-failed" if scale == 3 else {3: "failed", 4: "timeout"}.get(level, "ok")
        assert row["status"] == expected
        assert row["cost"] == (str(base + scale * level * threads + 0.0) if expected == "ok" else "")
    runs = table("export", "c.perfcamp", "--output")
    assert sum(run["purpose"] == "measure" for run in runs) == 16 * 2 + 14
    assert any("three does not build" in run["_stderr"] for run in runs)

    write("ask.csv", "note;base;threads;level;scale\n=1+1;200;2;2;2\n")
    for model in ("c.perfcamp", "c.perfcamp/model.json"):
        assert perfcamp("predict", model, "ask.csv").stdout.splitlines() == [
            "note,base,threads,level,scale,predicted,predicted_low,predicted_high,predicted_failure",
            "'=1+1,200,2,2,2,208.0,,,0.0",
        ]
    assert float(table("predict", "c.perfcamp", "ask.csv", "--metric", "time")[0]["predicted"]) < 1
    outside = write("ask.csv", "base,threads,level,scale\n900,1,1,1\n")
    assert "base = 900 lies outside" in perfcamp("predict", "c.perfcamp", outside).stderr

    write("project/app.c", APP + "\n")
    assert "the shipped file app.c changed" in perfcamp("run", "project/c.toml", code=2).stderr


@pytest.mark.slow
def test_a_replay_meets_its_target_and_repeats_exactly():
    write("c.toml", f"[system]\nreplay = '{shared('measurements/x264.csv')}'\n")
    for folder in "ab":
        status = answer("run", "c.toml", "--seed", 3, "--dir", folder)
        assert (status["state"], status["target"]) == ("met", 0.1)
        assert status["error"] < status["error_bound"] <= 0.1
    assert perfcamp("export", "a").stdout == perfcamp("export", "b").stdout


@pytest.mark.parametrize(
    ("system", "message"),
    [
        ("run = 'no-such-tool {n}'", "'no-such-tool' was not found"),
        ("run = 'no-such-tool {n} | cat'\nshell = true", "'no-such-tool' was not found"),
        ("build = 'no-such-cc'\nrun = './app {n}'", "'no-such-cc' was not found"),
        ("run = './app {n}'", 'files = ["app"]'),
        ("run = './app {n}'\nfiles = ['app']", "not executable"),
        ("run = 'true {n}'\nneeds = { no-such-tool = 'tools' }", "apt install tools"),
    ],
)
def test_a_missing_program_is_reported_before_anything_is_measured(system, message):
    write("app", "")
    assert message in perfcamp("run", small(system), code=2).stderr
    assert table("export", "c.perfcamp", "--runs") == []


def test_an_impossible_constraint_is_reported_before_a_folder_is_made():
    write("c.toml", "constraints = ['n > 2']\n[options]\nn = [1, 2]\n[system]\nrun = 'true {n}'")
    assert "n > 2" in perfcamp("run", "c.toml", code=2).stderr
    assert not Path("c.perfcamp").exists()


def test_when_the_first_all_fail_it_shows_the_command_and_its_output_as_text():
    done = perfcamp(
        "run", small(r"""run = '''sh -c 'printf "\033[2Jno licence" >&2; exit 7' {n}'''"""), code=1
    )
    assert all(part in done.stderr for part in ("command: sh -c", "exited with code 7", "[2Jno licence"))
    assert "\033" not in done.stdout + done.stderr
    assert answer("status", "c.perfcamp")["state"] == "failed"


def test_a_failed_setup_shows_its_output():
    done = perfcamp("run", small("setup = 'ls /no-such-folder'\nrun = 'true {n}'"), code=1)
    assert "No such file" in done.stderr


def test_max_time_ends_a_run_that_hangs():
    status = answer("run", small("run = 'sleep 100{n}'", "[stop]\nmax_time = 1"), code=3)
    assert (status["state"], status["measured"], status["failed"]) == ("budget", 0, 0)


@pytest.mark.slow
def test_the_program_gets_the_users_environment_and_nothing_of_dasks():
    perfcamp_process("run", small("run = 'sh -c \"env | cut -d= -f1\" {n}'", options="n = [1]"))
    seen = set(table("export", "c.perfcamp", "--output")[0]["_stdout"].split())
    assert "TMPDIR" in seen
    assert not {name for name in seen - set(os.environ) if name.startswith(("OMP", "KMP", "MALLOC", "DASK"))}


@pytest.mark.slow
def test_progress_is_redrawn_on_a_terminal_and_plain_elsewhere():
    campaign = small("run = 'true {n}'", options="n = [1, 2]")
    plain = perfcamp("run", campaign, "--dir", "plain").stderr
    assert "measured 0  failed 0  runs 0  error unknown (target 10%)\n" in plain
    ours, theirs = pty.openpty()
    env = {**os.environ, "TERM": "xterm"}
    with subprocess.Popen([*PERFCAMP, "run", campaign], stdout=subprocess.DEVNULL, stderr=theirs, env=env):
        os.close(theirs)
        drawn = b""
        with suppress(OSError):
            while data := os.read(ours, 4096):
                drawn += data
    os.close(ours)
    assert b"measured 0" in drawn
    assert b"\033[2K" in drawn


@pytest.mark.parametrize(
    "arguments", [["status", "."], ["export", "none"], ["predict", "no", "no"], ["run", "x246"]]
)
def test_a_wrong_path_is_bad_input(arguments):
    assert perfcamp(*arguments, code=2).stderr.startswith("error: ")


@pytest.mark.parametrize("arguments", [["--help"], ["status", "."]])
def test_quick_commands_import_nothing_heavy(arguments):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *PERFCAMP[1:], *arguments], capture_output=True
    )
    assert b"typer" in done.stderr
    assert not [name for name in (b"numpy", b"distributed", b"pysat") if name in done.stderr]


@pytest.mark.slow
def test_make_sees_the_times_of_shipped_files_and_a_build_that_does_nothing_fails():
    require_tools("make")
    write("Makefile", "product: source\n\techo $(N) > product\n")
    write("source", "")
    system = (
        "files = ['Makefile', 'source', 'product']\nbuild = 'make N={n}'\nrun = './go'\ntemplates = ['go.in']"
    )
    write("go.in", "#!/bin/sh\ncat product\n")
    os.utime(write("product", "stale"), (0, 0))
    perfcamp("run", small(system, options="n = [7]"))
    assert table("export", "c.perfcamp", "--output")[0]["_stdout"] == "7\n"
    write("product", "stale, and newer than its source")
    assert "produced no file" in perfcamp("run", "c.toml", "--dir", "again", code=1).stderr


@pytest.mark.parametrize("command", ["run", "best", "predict", "history"])
def test_a_command_without_its_arguments_says_what_is_missing(command):
    assert "Missing argument" in perfcamp(command, code=2).stderr
