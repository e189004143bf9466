"""`perfcamp try`, and the line that repeats a failure."""

import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest

from benchmarks.testbed import SSHD, Testbed
from tests.support import PERFCAMP, answer, eventually, perfcamp, require_tools, write

BUILD = """
[options]
size = [1, 2, 3]
word = ["plain", "it's a $HOME"]
loud = { on = "-v" }
[system]
files = ["app.c"]
setup = "sh -c 'echo from setup > {_data}/input'"
build_templates = ["size.h.in"]
build = "gcc -o app app.c"
templates = ["app.conf"]
env = { WORD = "{word}" }
run = "./app {_data}/input {loud}"
"""
APP = r"""
#include <stdio.h>
#include <stdlib.h>
#include "size.h"
#if SIZE == 3
#error three is too large
#endif
int main(int argc, char **argv) {
    char data[99], conf[99];
    fgets(data, 99, fopen(argv[1], "r"));
    fgets(conf, 99, fopen("app.conf", "r"));
    printf("%d %s %d %s%s", SIZE, getenv("WORD"), argc, data, conf);
}
"""
REDIS = """
[options]
limit = ["1", "100mb"]
[system]
templates = ["redis.conf"]
service = "redis-server redis.conf --port {_port} --requirepass {_secret}"
ready = "redis-cli -e -p {_port} --no-auth-warning -a {_secret} ping"
run = "redis-cli -e -p {_port} --no-auth-warning -a {_secret} set key value"
"""


def small(system, options="n = [1, 2]"):
    return write("c.toml", f"[options]\n{options}\n[system]\nshell = true\n{system}")


def by_hand(folder):
    done = subprocess.run([Path(folder, "repeat.sh")], capture_output=True, text=True, timeout=100)
    return done.returncode, done.stdout + done.stderr


@pytest.mark.slow
def test_a_failed_build_is_repeated_by_hand_and_mended_there():
    require_tools("gcc")
    for name, text in {
        "app.c": APP,
        "size.h.in": "#define SIZE {size}\n",
        "app.conf": "size {size}\n",
    }.items():
        write(name, text)
    done = perfcamp(
        "try", write("c.toml", BUILD), "size=3", "word=it's a $HOME", "loud=on", "--keep", "kept", code=1
    )
    assert ("$ gcc -o app app.c" in done.stdout, "three is too large" in done.stderr) == (True, True)
    assert "build-failed" in done.stdout
    perfcamp("clean")
    os.rename("kept", "moved away")
    code, output = by_hand("moved away")
    assert (code, "three is too large" in output, "build failed" in output) == (1, True, True)
    write("moved away/size.h", "#define SIZE 4\n")
    assert by_hand("moved away") == (0, "4 it's a $HOME 3 from setup\nsize 3\n")
    assert not Path("c.perfcamp").exists()


@pytest.mark.slow
def test_a_failed_redis_run_is_repeated_by_hand_with_its_service():
    require_tools("redis-server", "redis-cli")
    write("redis.conf", "maxmemory {limit}\nsave ''\n")
    tried = answer("try", write("c.toml", REDIS), "limit=1", "--keep", "kept", code=1)
    assert (tried["status"], "OOM" in tried["stdout"] + tried["stderr"]) == ("failed", True)
    code, output = by_hand("kept")
    assert (code, "OOM command not allowed" in output, "Ready to accept" in output) == (1, True, True)
    write("kept/redis.conf", "maxmemory 100mb\n")
    assert by_hand("kept")[0] == 0


def test_the_script_undoes_what_the_run_did_and_checks_as_the_campaign_does():
    write("count", "start\n")
    system = "files = ['count']\nrun = 'mkdir made && echo {n} >> count && cat count'\nexpect = '^1$'"
    assert answer("try", small(system), "n=2", "--keep", "kept", code=1)["status"] == "wrong-output"
    assert by_hand("kept") == by_hand("kept") == (1, "start\n2\nexpect failed with exit code 1\n")
    assert "is not empty" in perfcamp("try", "c.toml", "--keep", "kept", code=2).stderr


@pytest.mark.slow
def test_output_is_shown_while_the_run_goes_on():
    gate = Path("gate").absolute()
    small(f"run = 'echo first {{n}}; until [ -e {gate} ]; do sleep 0.05; done; echo last'")
    with (
        open("shown", "w") as file,
        subprocess.Popen([*PERFCAMP, "try", "c.toml", "n=2"], stdout=file) as process,
    ):
        is_live = eventually(lambda: "\nfirst 2\n" in Path("shown").read_text(), 100)
        gate.touch()
    assert (is_live, process.returncode, "\nlast\n" in Path("shown").read_text()) == (True, 0, True)


@pytest.mark.slow
def test_on_a_host_the_folder_is_left_there(tmp_path):
    require_tools(SSHD)
    with Testbed(tmp_path / "bed") as bed:
        bed.add("node")
        done = perfcamp("try", small("run = 'echo is {n}'"), "--keep", tmp_path / "kept", *bed.flags)
    assert ("[run on node]" in done.stdout, "To repeat it on node" in done.stdout) == (True, True)
    assert by_hand(tmp_path / "kept") == (0, "is 1\n")


def test_options_that_are_left_out_get_valid_values():
    write(
        "c.toml",
        "constraints = ['m > n']\n[options]\nn = [1, 2]\nm = [1, 2, 3]\n[system]\nrun = 'true {n} {m}'",
    )
    assert answer("try", "c.toml", "n=2")["configuration"] == {"n": 2, "m": 3}
    assert "breaks the constraint" in perfcamp("try", "c.toml", "n=2", "m=1", code=2).stderr
    assert "there is no option 'k'" in perfcamp("try", "c.toml", "k=2", code=2).stderr


@pytest.mark.slow
def test_each_failure_that_is_shown_has_a_line_that_repeats_it():
    options = """'-x' = [false, true]\nword = ["it's", "a b"]"""
    small("run = 'echo got {word} {-x}; exit 3'", options)
    done = perfcamp("run", "c.toml", code=1)
    page = Path(answer("report", "c.perfcamp")["report"]).read_text()
    lines = set(re.findall("perfcamp (try .*)", done.stderr + perfcamp("check", "c.toml", code=1).stdout))
    assert (len(lines), "perfcamp try -- c.perfcamp -x=o" in page) == (5, True)
    for line in lines:
        *_, switch, word = arguments = shlex.split(line)
        assert f"\ngot {word[5:]} {str(switch == '-x=on').lower()}\n" in perfcamp(*arguments, code=1).stdout


def test_the_shell_completes_commands_built_ins_and_values(monkeypatch):
    def completed(line):
        monkeypatch.setenv("COMP_WORDS", f"perfcamp {line}")
        monkeypatch.setenv("COMP_CWORD", str(len(line.split())))
        monkeypatch.setenv("_PERFCAMP_COMPLETE", "complete_bash")
        return perfcamp().stdout.split()

    small("run = 'true {level}'", "level = [1, 2]")
    assert (completed("tr"), completed("run dem"), completed("status --w")) == (
        ["try"],
        ["demo"],
        ["--watch"],
    )
    assert (completed("try c.toml le"), completed("try c.toml level=")) == (
        ["level="],
        ["level=1", "level=2"],
    )
    assert (completed("try c.toml level ="), completed("try c.toml level = 2")) == (
        ["1", "2"],
        ["2"],
    )  # as bash splits
