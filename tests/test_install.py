"""What is installed from a wheel works away from the checkout."""

import json
import os
import re
import shutil
import subprocess
import sys
from functools import partial
from itertools import product
from pathlib import Path

import pytest

from benchmarks.testbed import SSHD, Testbed
from perfcamp.orchestrator.clusters.runtime import oldest_python
from tests import support
from tests.support import ROOT, perfcamp_process, require_tools, write

pytestmark = pytest.mark.slow

INSTALL = [sys.executable, "-m", "uv", "pip", "install", "-q", "--no-deps", "--python", sys.executable]

answer = partial(support.answer, call=perfcamp_process)


def write_the_users_own_modules():
    for name in ("inventory.py", "agents/__init__.py", "learners.py", "orchestrator.py"):
        write(name, "raise SystemExit('the wrong module was imported')")


def test_a_wheel_has_the_built_ins_the_agent_and_the_report(monkeypatch):
    require_tools("cc")
    subprocess.run([*INSTALL, "--target", "site", ROOT], check=True)
    monkeypatch.setenv("PYTHONPATH", os.path.abspath("site"))
    where = subprocess.run(
        [sys.executable, "-c", "import perfcamp; print(perfcamp.__file__)"], capture_output=True
    )
    assert Path(where.stdout.decode()).is_relative_to(Path("site").absolute())
    write_the_users_own_modules()
    stop = "[stop]\nrule = 'budget'\nmax_configurations = 3"
    assert answer("run", write("c.toml", f"[system]\nuse = 'multigrid'\n{stop}"))["measured"] == 3
    assert Path(answer("report", "c.perfcamp")["report"]).exists()
    assert answer("init")["files"] == ["campaign.toml"]


TYPED = """
import perfcamp

result = perfcamp.run({"options": {"n": [1, 2, 3]}}, measure=lambda n: n, slots=1)
assert result.best(n=1).n[0] == 1
print(perfcamp.__file__)
"""


@pytest.mark.parametrize("source", ["wheel", "sdist", "git"])
def test_only_perfcamp_is_installed_and_it_runs_a_function_and_has_types(source, monkeypatch):
    require_tools("git")
    named = f"git+{ROOT.as_uri()}"
    if source != "git":
        subprocess.run(
            [sys.executable, "-m", "uv", "build", "-q", f"--{source}", "-o", "dist", ROOT], check=True
        )
        named = next(Path("dist").glob("perfcamp*"))
    subprocess.run([*INSTALL, "--target", "site", named], check=True)
    installed = {path.name for path in Path("site").iterdir() if path.suffix != ".dist-info"}
    assert installed - {"bin", ".lock"} == {"perfcamp"}
    write_the_users_own_modules()
    monkeypatch.setenv("PYTHONPATH", os.path.abspath("site"))
    done = subprocess.run([sys.executable, write("script.py", TYPED)], capture_output=True, text=True)
    assert Path(done.stdout.strip()).is_relative_to(Path("site").absolute()), done.stderr
    if source != "wheel":
        return
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", "bare"], check=True)
    shutil.copytree("site", next(Path("bare/lib").glob("*/site-packages")), dirs_exist_ok=True)
    monkeypatch.delenv("PYTHONPATH")
    write(
        "script.py", TYPED + "reveal_type(result.status.runs)\nperfcamp.run('a', slots='2')\nperfcamp.lod\n"
    )
    check = [sys.executable, "-m", "mypy", "--python-executable", "bare/bin/python", "script.py"]
    said = subprocess.run(check, capture_output=True, text=True).stdout
    assert re.findall(r'Revealed type is "(?:builtins.)?(\w+)"|\[([a-z-]+)\]', said) == [
        ("int", ""),
        ("", "arg-type"),
        ("", "attr-defined"),
    ], said


def test_every_dependency_has_a_wheel_on_each_platform_and_python():
    platforms = [
        "x86_64-manylinux_2_28",
        "aarch64-manylinux_2_28",
        "x86_64-apple-darwin",
        "aarch64-apple-darwin",
    ]
    resolve = [
        sys.executable,
        "-m",
        "uv",
        "pip",
        "compile",
        "--only-binary",
        ":all:",
        "--no-python-downloads",
    ]
    for platform, python in product(platforms, ["3.11", "3.12", "3.13", "3.14"]):
        flags = ["--python", sys.executable, "--python-platform", platform, "--python-version", python]
        done = subprocess.run([*resolve, *flags, ROOT / "pyproject.toml"], capture_output=True, text=True)
        assert "distributed==" in done.stdout, (platform, python, done.stderr)


def test_all_that_is_sent_to_a_host_supports_python_3_10():
    assert oldest_python() == (10, "")


# Before perfcamp is imported, what only Linux has is taken away. Its libraries are loaded by then.
AS_A_MAC = """
import os, resource, socket, sys, time
import distributed, paramiko, psutil, scipy.stats, sklearn.ensemble, matplotlib.figure, threadpoolctl
for module, names in [(os, "sched_getaffinity sched_setaffinity ST_NOEXEC O_TMPFILE"), (resource, "prlimit"),
                      (socket, "TCP_QUICKACK"), (time, "CLOCK_BOOTTIME")]:
    for name in names.split():
        delattr(module, name)

def hide(event, arguments):
    if event in ("open", "os.listdir", "os.scandir") and str(arguments[0]).startswith(("/proc", "/sys")):
        if "site-packages" not in sys._getframe(1).f_code.co_filename:
            raise FileNotFoundError(2, "No such file or directory")

sys.addaudithook(hide)
from perfcamp.orchestrator.clusters import spec
spec.sys = type("sys", (), {"platform": "darwin"})
from perfcamp.orchestrator.cli.app import run_app
import json
for arguments, code in json.loads(sys.argv[1]):
    assert run_app(arguments) == code, arguments
"""


def test_without_what_only_linux_has_it_drives_hosts_and_answers_and_will_not_measure(tmp_path):
    require_tools(SSHD)
    text = "[options]\nn = { min = 1, max = 12 }\n[system]\nrun = 'echo {n}'\n[measure]\nrepeats = 1"
    write("c.toml", text)
    write_the_users_own_modules()
    with Testbed(tmp_path / "bed") as bed:
        bed.add("linux")
        commands = [
            (["run", "c.toml"], 2),
            (["run", "c.toml", *bed.flags], 0),
            *(([name, "c.perfcamp"], 0) for name in ("status", "best", "explain", "report", "export")),
            (["clean"], 0),
        ]
        done = subprocess.run(
            [sys.executable, "-c", AS_A_MAC, json.dumps(commands)], capture_output=True, text=True
        )
    assert (done.returncode, "Measure on Linux hosts" in done.stderr) == (0, True), done.stderr
