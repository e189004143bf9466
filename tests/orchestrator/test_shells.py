"""The shell and the environment that a campaign's commands get."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from perfcamp.inventory.campaigns.commands import Command
from tests.support import answer, perfcamp, perfcamp_process, require_tools, table, write

pytestmark = pytest.mark.slow


def campaign(system, more=""):
    text = (
        f"[options]\nn = [1, 2]\n[system]\n{system}\n{more}\n[measure]\nrepeats = 1\n[stop]\nrule = 'budget'"
    )
    return write("c.toml", text)


def outputs():
    return sorted(row["_stdout"].strip() for row in table("export", "c.perfcamp", "--output"))


@pytest.mark.parametrize(
    "script",
    [
        "echo {n} &> out; cat out",
        "cat <<< {n}",
        "[[ -n x ]] && echo {n}",
        "cat <(echo {n})",
        "echo {{{n}..{n}}}",
    ],
)
def test_bashs_syntax_is_refused_where_the_shell_lacks_it_and_runs_in_bash(script):
    require_tools("dash", "bash")
    said = perfcamp("run", campaign(f"shell = 'dash'\nrun = '{script}'"), code=2).stderr
    assert ("bash's syntax" in said, 'shell = "bash"' in said) == (True, True)
    perfcamp("run", campaign(f"shell = 'bash'\nrun = '{script}'"))
    assert outputs() == ["1", "2"]


@pytest.mark.parametrize(
    "script", ["echo '&>' \"<<<\"", "a && >b c", "a 2>&1 | b", "echo $((1<(2)))", "cat <<E\na &> b\nE"]
)
def test_what_only_looks_like_bash_is_let_through(script):
    assert Command(script, True, {}, "here").bash_syntax == {}


def test_a_shell_takes_flags_and_must_exist():
    assert (
        answer("run", campaign("shell = 'bash -o pipefail'\nrun = 'false | echo {n}'"), code=1)["failed"] == 2
    )
    assert (
        "'nosuchsh' was not found"
        in perfcamp("run", campaign("shell = 'nosuchsh'\nrun = 'echo {n}'"), code=2).stderr
    )


def test_a_hosts_variable_is_extended_and_the_error_says_how():
    write("bin/mine", "#!/bin/sh\nexpr $1 + 10\n").chmod(0o755)
    system = f"shell = true\nrun = 'mine {{n}}'\nenv = {{ PATH = '{Path('bin').absolute()}:%s' }}"
    said = perfcamp("run", campaign(system % "$PATH"), code=1).stderr
    assert ('write "FOLDER:{$PATH}"' in said, "write {$PATH}" in said) == (True, True)
    perfcamp("run", campaign(system % "{$PATH}"))
    assert outputs() == ["11", "12"]
    for one in answer("best", "c.perfcamp")["configurations"]:
        typed = subprocess.run(one["commands"]["run"], shell=True, capture_output=True, text=True)
        assert int(typed.stdout) == 10 + one["configuration"]["n"]


@pytest.mark.parametrize("locale", [{"LANG": "C"}, {"LC_CTYPE": "C"}, {"LC_CTYPE": "C.UTF-8"}])
def test_a_run_has_the_users_environment_and_not_pythons(locale, monkeypatch):
    for name in [one for one in os.environ if one.startswith(("LC_", "LANG", "KMP_"))]:
        monkeypatch.delenv(name)
    for name, value in locale.items():
        monkeypatch.setenv(name, value)
    seen = Path("seen").absolute()
    perfcamp_process("run", campaign(f'run = "cp /proc/self/environ {seen}{{n}}"'))
    found = dict(entry.split("=", 1) for entry in Path(f"{seen}2").read_text().split("\0") if entry)
    given = subprocess.run([shutil.which("env"), "-0"], capture_output=True, text=True).stdout
    assert found | {"PWD": ""} == dict(entry.split("=", 1) for entry in given.split("\0") if entry) | {
        "PWD": ""
    }


def test_work_that_outlives_the_command_is_in_its_time():
    assert answer("try", campaign("shell = true\nrun = 'sleep 0.3{n} &'"))["metrics"]["time"] >= 0.3
