"""`prepare`, `inside` and `{_slot}`, with real modules, a real sandbox and a real conda environment."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.orchestrator.clusters.support import campaign, runs
from tests.support import answer, perfcamp, require, require_tools, sleepers, write

MODULES = Path("/etc/profile.d/modules.sh")
SHARED_PROCESSES, OWN_PROCESSES = "--dev /dev", "--unshare-pid"


def tool(path, says):
    write(path, f"#!/bin/sh\necho {says}").chmod(0o755)


def printed():
    return {row["_stdout"].strip() for row in runs()}


@pytest.fixture
def _modules(monkeypatch):
    require(MODULES.exists(), "Debian's environment-modules")
    for version in ("system", "1", "2"):
        tool(f"{version}/tool", version)
        write(
            f"modules/tool/{version}",
            f"#%Module\nprepend-path PATH {Path(version).absolute()}\nsetenv V {version}",
        )
    monkeypatch.setenv("PATH", f"{Path('system').absolute()}:{os.environ['PATH']}")


def loading(module):
    return f"prepare = ['module use {Path.cwd()}/modules', 'module load {module}']"


@pytest.mark.usefixtures("_modules")
def test_every_step_gets_the_module_and_another_is_another_experiment():
    steps = "\nsetup = 'tool > {_data}/by'\nbuild = 'tool > by'\ninherit_env = false"
    run = "echo $(cat {_data}/by by) $(tool) $V {$V}; : {n}"
    perfcamp("run", campaign(run, 2, loading("tool/1") + steps))
    assert printed() == {"1 1 1 1 1"}
    assert answer("run", campaign(run, 3, loading("tool/1") + steps))["measured"] == 3
    assert "`prepare` changed" in perfcamp("run", campaign(run, 4, loading("tool/2") + steps), code=2).stderr


@pytest.mark.usefixtures("_modules")
def test_a_module_whose_default_has_moved_is_refused_even_with_nothing_left_to_run():
    shutil.rmtree("system")
    Path("modules/tool/system").unlink()
    path = campaign("tool {n}", 2, loading("tool"))
    perfcamp("run", path)
    Path("modules/tool/2").unlink()
    assert "the program tool has changed" in perfcamp("run", path, code=2).stderr


@pytest.mark.usefixtures("_modules")
@pytest.mark.parametrize("line", ["tool/3", "tool/3; true", "tool/3 && true"])
def test_a_module_that_does_not_load_is_an_error_and_nothing_is_measured(line):
    said = perfcamp("run", campaign("tool {n}", 2, loading(line)), code=2).stderr
    assert "Unable to locate a modulefile for 'tool/3'" in said
    assert f"this line failed with exit code 1: module load {line}" in said
    assert not runs()


def test_prepare_keeps_the_users_path_and_passes_on_limits_and_shipped_scripts(monkeypatch):
    tool("mine/tool", "mine")
    monkeypatch.setenv("PATH", f"{Path('mine').absolute()}:{os.environ['PATH']}")
    write("site.sh", "false\nexport PYTHONPATH=$PWD/lib GREETING='a\nb'")
    lines = "['echo loading', '. ./site.sh', 'if false; then', 'exit 1', 'else', 'ulimit -Ss 4321', 'fi']"
    system = f"files = ['site.sh']\nprepare = {lines}"
    for count in (1, 2):
        perfcamp("run", campaign('tool; ulimit -s; echo "$GREETING"; : {n}', count, system))
    assert printed() == {"mine\n4321\na\nb"}
    perfcamp("try", "c.toml", "--keep", "kept")
    repeated = subprocess.run(["kept/repeat.sh"], capture_output=True, text=True)
    assert repeated.stdout.endswith("mine\n4321\na\nb\n"), repeated.stderr


def test_what_a_login_script_loads_comes_before_the_systems_programs(monkeypatch):
    tool("site/ls", "site")
    monkeypatch.setenv("HOME", str(Path.cwd()))
    write(".bash_profile", f"PATH={Path.cwd()}/site:$PATH")
    monkeypatch.setenv("PATH", "/usr/bin:/bin")
    perfcamp("run", campaign("ls; : {n}", 1, "prepare = ['true']"))
    assert printed() == {"site"}


def test_a_secret_in_prepare_reaches_the_run_and_no_file():
    system = "prepare = ['export API_TOKEN=\"s3cret value\"']"
    perfcamp("run", campaign('echo "$API_TOKEN"; echo ${{#API_TOKEN}}; : {n}', 1, system))
    assert printed() == {"$API_TOKEN\n12"}
    assert not [
        path for path in Path("c.perfcamp").rglob("*") if path.is_file() and b"s3cret" in path.read_bytes()
    ]


@pytest.mark.parametrize(
    ("system", "said"),
    [
        ("prepare = ['export GPU={_slot}']", "runs once on each host"),
        ("prepare = ['exit 0']", "ended its shell"),
        ("prepare = ['if true; then']", "syntax error"),
        ("inside = 'run {n}.sif'", "is the same for every command"),
        ("inside = 'true'", "It must run the words that follow it"),
        ("inside = 'no-such-runtime'", "no such program"),
        ("build = 'make -j{_slot}'", "exists only during a run"),
    ],
)
def test_what_cannot_work_is_refused(system, said):
    assert said in perfcamp("run", campaign(system=system), code=2).stderr


def sandbox(flags, version="1"):
    """Its root has BusyBox and nothing of this machine's, but for the temporary files."""
    require_tools("bwrap", "busybox")
    if not (folder := Path("root.d/bin")).exists():
        folder.mkdir(parents=True)
        shutil.copy(shutil.which("busybox"), folder)
        subprocess.run([folder / "busybox", "--install", folder], check=True)
    tool(folder / "tool", version)
    places = " ".join(
        f"--bind {os.environ[name]} {os.environ[name]}" for name in ("TMPDIR", "XDG_CACHE_HOME")
    )
    return f"inside = 'bwrap --ro-bind root.d/bin /bin {places} --clearenv --setenv PATH /bin {flags}'"


@pytest.mark.parametrize("flags", [SHARED_PROCESSES, OWN_PROCESSES])
def test_every_step_runs_in_the_container_and_its_programs_are_part_of_the_experiment(flags):
    steps = """
        setup = 'tool > {_data}/by'
        build = ['tool > by', 'tool >> by']
        service = 'tool > served; sleep 100'
        ready = 'test -s served'
        stdin = 'by'
        check = 'grep -q 1'
        env = { N = 'n is {n}' }"""
    run = "echo $(cat {_data}/by - served) $(tool) $N; test ! -e /usr"
    perfcamp("run", campaign(run, 1, sandbox(flags) + steps, n="[7, 8]"))
    assert printed() < {"1 1 1 1 1 n is 7", "1 1 1 1 1 n is 8"}
    assert [(row["status"], bool(row["memory"])) for row in runs()] == [("ok", flags == SHARED_PROCESSES)]
    said = perfcamp("run", campaign(run, 2, sandbox(flags, "2") + steps, n="[7, 8]"), code=2).stderr
    assert "the program tool has changed" in said


@pytest.mark.parametrize("flags", [SHARED_PROCESSES + " ", OWN_PROCESSES + " --dev /dev"])
def test_failures_timeouts_and_unfinished_work_inside(flags):
    run = "case {n} in 1) exit 3;; 2) sleep 100;; 3) (while :; do :; done) & ;; esac"
    perfcamp("run", campaign(run, 4, sandbox(flags) + "\ntimeout = 2", n="[1, 2, 3, 4]"))
    outcomes = {row["n"]: (row["status"], row["_exit_code"]) for row in runs()}
    assert outcomes == {"1": ("failed", "3"), "2": ("timeout", ""), "3": ("timeout", ""), "4": ("ok", "0")}
    assert not sleepers()
    assert (
        "'gcc' was not found" in perfcamp("try", campaign("gcc {n}", 1, sandbox(flags)), "n=1", code=2).stderr
    )


def test_what_a_container_hides_is_not_made_up():
    system = sandbox(OWN_PROCESSES) + "\nmemory_limit = '1GB'"
    assert "`memory_limit` does not hold" in perfcamp("run", campaign(count=1, system=system)).stdout
    path = write(
        "c.toml", campaign(system=system).read_text().replace("[learn]", "[learn]\nmetric = 'memory'")
    )
    assert "has no memory that perfcamp can see" in perfcamp("try", path, "n=1", code=1).stdout


def test_entering_takes_no_time_and_no_memory_from_the_run():
    """The way in sleeps for longer than the run may take."""
    enter = (
        "import subprocess, sys, time\nx = b'x' * (200 << 20)\ntime.sleep(2.5)\nsubprocess.run(sys.argv[1:])"
    )
    system = f"inside = '{sys.executable} {write('enter.py', enter)}'\ntimeout = 2\nmemory_limit = '100MB'"
    perfcamp("run", campaign("sleep 0.1; : {n}", 1, system))
    assert [row["status"] for row in runs()] == ["ok"]


@pytest.mark.slow
def test_a_conda_environment():
    require(conda := os.environ.get("CONDA_EXE") or shutil.which("conda"), "conda")
    write("env/conda-meta/history", "")
    tool("env/bin/tool", "conda")
    write("env/etc/conda/activate.d/own.sh", "export ACTIVE=yes")
    system = f"inside = '{conda} run -p ./env'\nenv = {{ PATH = 'bin:{{$PATH}}' }}\ncheck = 'cmp - out'"
    perfcamp("run", campaign("(tool; echo $ACTIVE; printf '\\377') | tee out; : {n}", 1, system))
    assert [(row["status"], row["_stdout"].split()[:2]) for row in runs()] == [("ok", ["conda", "yes"])]


@pytest.mark.usefixtures("_modules")
def test_the_script_of_a_kept_run_prepares_and_enters():
    path = campaign("tool; echo $IN {n}", 1, loading("tool/2") + "\ninside = 'env IN=inside'")
    perfcamp("try", path, "n=1", "--keep", "kept")
    assert subprocess.run(["kept/repeat.sh"], capture_output=True, text=True).stdout == "2\ninside 1\n"


def test_each_slot_has_its_own_number():
    here = Path.cwd()
    meet = f"touch {here}/in$GPU; until [ $(ls {here}/in* | wc -l) = 3 ]; do sleep 0.05; done"
    run = f"mkdir {here}/gpu$GPU && {meet} && rmdir {here}/gpu$GPU && echo $GPU {{_slot}}; : {{n}}"
    perfcamp("run", campaign(run, 12, "env = { GPU = '{_slot}' }"), "--slots", 3)
    assert printed() == {"0 0", "1 1", "2 2"}


def test_a_launcher_may_clean_up_and_is_killed_if_it_will_not_end():
    cleaned = Path("cleaned").absolute()
    run = f"trap 'sleep 0.2; touch {cleaned}; trap \"\" TERM; sleep 100' TERM; sleep {{n}} & wait"
    perfcamp("run", campaign(run, 2, "timeout = 1", n="[0, 100]"))
    assert (sorted(row["status"] for row in runs()), cleaned.exists(), sleepers()) == (
        ["ok", "timeout"],
        True,
        [],
    )
