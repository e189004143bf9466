"""Nothing old is used for another experiment: not a result, a build, `setup` data or a default folder."""

import os
import socket
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest
from distributed import Client, LocalCluster

import perfcamp as api
from perfcamp.agents.environment import as_the_user_set_it
from perfcamp.orchestrator.identity import Identity
from tests.support import answer, perfcamp, table, write

COST = "[metrics.cost]\npattern = 'cost=(\\d+)'\n[learn]\nmetric = 'cost'\n"


def campaign(system, most=2, measure="", values="{ min = 1, max = 4 }"):
    limits = f"[measure]\nrepeats = 1\n{measure}\n[stop]\nrule = 'budget'\nmax_configurations = {most}"
    return write("c.toml", f"[options]\nn = {values}\n[system]\n{system}\n{COST}{limits}")


def costs(folder):
    return {float(row["cost"]) for row in table("export", folder)}


def measured(folder):
    perfcamp("run", "c.toml", "--dir", folder)
    return costs(folder)


def install(name, script):
    write(f"bin/{name}", f"#!/bin/sh\n{script}\n").chmod(0o755)


@pytest.fixture(autouse=True)
def _own_programs(monkeypatch):
    monkeypatch.setenv("PATH", f"{Path('bin').absolute()}:{os.environ['PATH']}")
    monkeypatch.setenv("SIZE", "1")
    install("tool", "echo cost=1")
    install("outer", "tool")
    write("input", "cost=1\n")
    write("app.sh", "tool\n")
    write("app.py", "import os; print('cost=' + os.environ['SIZE'])")


def change(name, monkeypatch):
    if name.startswith("variable"):
        monkeypatch.setenv(name.split()[1], "2")
    elif name.startswith("program"):
        install("tool", "echo cost=2")
    else:
        write("input", "cost=2\n")


CHANGES = [
    ("variable SIZE", "run = 'echo {n} cost={$SIZE}'"),
    ("variable SIZE", "shell = true\nrun = 'echo {n} cost=$SIZE'"),
    ("variable SIZE", "files = ['app.py']\nrun = '{_python} app.py {n}'"),
    ("variable OMP_PLACES", "run = 'tool {n}'"),
    ("program tool", "run = 'taskset -a -c 0-999 tool {n}'"),
    ("program tool", "files = ['app.sh']\nrun = 'sh app.sh {n}'"),
    ("program tool", "run = 'outer {n}'"),
    ("program tool", "shell = true\nbuild = 'tool > out'\nrun = 'cat out; : {n}'"),
    ("file HERE/input", "run = 'head -n {n} HERE/input'"),
    ("file ~/input", "shell = true\nrun = 'head -n {n} ~/input'"),
    ("file ~/input", "shell = true\nrun = 'head -n {n} \"$HOME\"/input'"),
    ("file HERE/input", "stdin = 'HERE/input'\nrun = 'head -n {n}'"),
]


@pytest.mark.parametrize(("name", "system"), CHANGES)
def test_a_resume_after_a_change_on_the_host_is_refused_and_names_it(name, system, monkeypatch):
    name, system = (text.replace("HERE", str(Path.cwd())) for text in (name, system))
    if "~" in name:
        monkeypatch.setenv("HOME", str(Path.cwd()))
    perfcamp("run", campaign(system))
    store = Path("c.perfcamp/store.sqlite").read_bytes()
    change(name, monkeypatch)
    for most in (2, 4):  # with nothing left to run, and with more
        error = perfcamp("run", campaign(system, most), code=2).stderr
        assert f"the {name} has changed\nUndo the change to go on" in error
    assert Path("c.perfcamp/store.sqlite").read_bytes() == store


def test_a_confirmation_is_refused_too_and_the_file_can_say_that_a_change_is_harmless(monkeypatch):
    perfcamp("run", campaign(system := "run = 'echo {n} cost=1 {$SIZE}'"))
    monkeypatch.setenv("SIZE", "2")
    assert "the variable SIZE has changed" in perfcamp("best", "c.perfcamp", "--confirm", code=2).stderr
    assert answer("run", campaign(system, 4, "ignore_changes = ['SIZE']"))["measured"] == 4


def test_what_cannot_affect_the_results_keeps_no_campaign_from_resuming(monkeypatch):
    log = write("log", "").absolute()
    system = (
        f"shell = true\nenv = {{ PATH = '/opt:{{$PATH}}' }}\nrun = 'echo {{n}} >> {log}; tool {Path.cwd()}'"
    )
    perfcamp("run", campaign(system))
    monkeypatch.setenv("UNRELATED", "2")
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:/nowhere")
    install("tool", "echo cost=1")
    install("another", "")
    write("log", "the user has emptied it")
    assert answer("run", campaign(system, 4))["measured"] == 4


def test_a_program_that_is_replaced_while_the_campaign_runs_stops_it():
    replacing = (
        f"[ $(echo >> {Path('count').absolute()}; wc -l < {Path('count').absolute()}) = 2 ] && echo >> $0"
    )
    install("tool", f"echo cost=1; {replacing}; exit 0")
    assert "the program tool has changed" in perfcamp("run", campaign("run = 'tool {n}'", 4), code=2).stderr
    assert answer("status", "c.perfcamp")["runs"] == 1


def test_a_new_host_must_be_like_one_that_the_campaign_has_used(monkeypatch):
    perfcamp("run", campaign(system := "run = 'tool {n}'"))
    monkeypatch.setattr(socket, "gethostname", lambda: "another-container")
    install("tool", "echo cost=2")
    assert "the program tool differs" in perfcamp("run", campaign(system, 4), code=2).stderr
    install("tool", "echo cost=1")
    assert answer("run", "c.toml")["measured"] == 4
    identity = Identity()
    identity.remember("a", {"program cc": "12"})
    assert identity.changes("b", {"program cc": "13"}) == []  # hosts that were named together may differ


@pytest.mark.slow
def test_a_finished_campaign_on_other_hosts_is_checked_there():
    with (
        LocalCluster(
            n_workers=1, processes=False, host="127.0.0.1", protocol="tcp", dashboard_address=None
        ) as cluster,
        Client(cluster) as client,
    ):
        again = partial(api.run, campaign("run = 'tool {n}'"), client=client, progress=False)
        assert (again().status.runs, again().status.runs) == (2, 2)
        install("tool", "echo cost=2")
        with pytest.raises(api.InputError, match="the program tool has changed"):
            again()


@pytest.mark.parametrize(
    ("name", "system"),
    [
        ("variable SIZE", "env = { N = '{$SIZE}' }\nsetup = 'echo cost=$N > {_data}/x; LOG'"),
        ("variable SIZE", "setup = 'echo cost=$(printenv $(echo size | tr a-z A-Z)) > {_data}/x; LOG'"),
        ("program tool", "setup = 'outer > {_data}/x; LOG'"),
        ("file input", "setup = 'cp HERE/input {_data}/x; LOG'"),
    ],
)
def test_setup_data_is_reused_until_what_it_depends_on_changes(name, system, monkeypatch):
    system = system.replace("LOG", "echo >> HERE/log").replace("HERE", str(Path.cwd()))
    campaign(f"shell = true\n{system}\nrun = 'head -n {{n}} {{_data}}/x'", 1)
    assert (measured("a"), measured("b"), Path("log").read_text()) == ({1}, {1}, "\n")
    change(name, monkeypatch)
    assert measured("c") == {2}


def test_setup_data_that_a_run_has_changed_is_not_passed_on():
    campaign(
        "shell = true\nsetup = 'echo cost=1 > {_data}/x'\nrun = 'cat {_data}/x; echo cost=2{n} > {_data}/x'",
        1,
    )
    assert (measured("a"), measured("b")) == ({1}, {1})


def test_a_build_serves_its_own_campaign_unless_sharing_is_asked_for():
    def builds(*arguments):
        write("log", "")
        perfcamp(*arguments)
        return len(Path("log").read_text())

    system = f"shell = true\nbuild = 'echo >> {Path('log').absolute()}; touch app'\nrun = 'tool {{n}}'"
    assert builds("run", campaign(system, 1)) == 1
    assert builds("run", campaign(system, 2)) == 0
    assert builds("best", "c.perfcamp", "--confirm", "-n", 1, "--turns", 2) == 0
    assert builds("run", "c.toml", "--dir", "other") == 1
    campaign(f"share_builds = true\n{system}", 1)
    assert [builds("run", "c.toml", "--dir", name) for name in "ab"] == [1, 0]


def test_a_header_that_the_compiler_finds_by_itself_is_part_of_the_experiment(monkeypatch):
    monkeypatch.setenv("CPATH", str(write("include/lib.h", "#define COST 1").parent.absolute()))
    write("app.c", '#include <stdio.h>\n#include <lib.h>\nint main() { printf("cost=%d", COST); }')
    campaign("files = ['app.c']\nbuild = 'cc -o app app.c'\nrun = './app {n}'", 1)
    assert measured("a") == {1}
    write("include/lib.h", "#define COST 2")
    assert measured("b") == {2}
    assert "the file $CPATH has changed" in perfcamp("run", "c.toml", "--dir", "a", code=2).stderr


@pytest.mark.parametrize("build", ["make K={n}", "make K={n} > build.log"])
def test_a_shipped_binary_that_satisfies_make_is_an_error(build):
    write("Makefile", "app:\n\techo 'echo cost=$(K)' > app\n")
    write("app", "echo cost=100")
    system = f"shell = true\nfiles = ['Makefile', 'app']\nbuild = '{build}'\nrun = 'sh app'"
    assert "the options of the build change nothing" in perfcamp("run", campaign(system), code=1).stderr
    assert answer("try", "c.toml", code=1)["status"] == "build-failed"
    campaign(system.replace("make", "make -B"), 4)
    assert measured("again") == {1, 2, 3, 4}


def test_a_shipped_object_file_is_compiled_again():
    write("Makefile", "app: app.o\n\tcp app.o app\napp.o: source\n\techo 'echo cost=$(K)' > app.o\n")
    os.utime(write("source", ""), (1000, 1000))
    write("app.o", "echo cost=100")
    campaign("files = ['Makefile', 'source', 'app.o']\nbuild = 'make K={n}'\nrun = 'sh app'", 4)
    assert measured("a") == {1, 2, 3, 4}


def test_of_a_project_that_holds_the_campaign_the_code_counts_and_the_reports_do_not():
    perfcamp("run", campaign(system := f"env = {{ PYTHONPATH = '{Path.cwd()}' }}\nrun = 'tool {{n}}'"))
    write("measured.csv", "")
    assert answer("run", campaign(system, 3))["measured"] == 3
    write("app.py", "changed")
    assert f"the file {Path.cwd()} has changed" in perfcamp("run", "c.toml", code=2).stderr


def test_a_default_folder_with_a_digest_stands_for_one_experiment(monkeypatch):
    given = {
        "options": {"n": [1]},
        "system": {"run": "echo {n} cost={$SIZE}"},
        "metrics": {"cost": {"pattern": r"cost=(\d+)"}},
        "learn": {"metric": "cost"},
    }
    results = []
    for size in "121":
        monkeypatch.setenv("SIZE", size)
        results.append(api.run(given, progress=False))
    assert [result.measurements()["cost"][0] for result in results] == [1, 2, 1]
    assert results[0].directory == results[2].directory != results[1].directory


def test_a_comparison_is_made_anew_once_an_installed_program_has_changed():
    Path(campaign("run = 'echo {n} cost=1'", 4)).rename("old.toml")
    arguments = "compare", "old.toml", campaign("run = 'tool {n}'", 4)
    assert answer(*arguments)["verdict"] == "clean"
    install("tool", "echo cost=5")
    assert answer(*arguments, code=4)["verdict"] == "regressed"


FUNCTIONS = {"options": {"k": [1, 2]}, "measure": {"repeats": 1}}


def test_a_function_resumes_only_a_directory_that_is_named():
    def cost(k):
        calls.append(k)
        return k * len(data)

    def times(given=FUNCTIONS, **arguments):
        return sorted(api.run(given, measure=cost, progress=False, **arguments).measurements()["time"])

    calls, file = [], write("f.toml", "[options]\nk = [1, 2]\n[measure]\nrepeats = 1")
    for data in ([0], [0] * 10):
        assert times() == times(file) == [len(data), 2 * len(data)]
    calls.clear()
    assert (times(directory="named"), times(directory="named"), len(calls)) == ([10, 20], [10, 20], 2)
    with api.Campaign(FUNCTIONS) as first, api.Campaign(FUNCTIONS) as second:
        assert first.directory != second.directory


def test_a_named_directory_refuses_a_function_whose_code_has_changed():
    def first(k):
        """Only its name and this text differ from the next one's."""
        return k + 1

    run = partial(api.run, directory="named", progress=False)
    run(FUNCTIONS, measure=first)
    with pytest.raises(
        api.InputError, match=r"(?s)the function changed.*\"ignore_changes\": \[\"measure\"\]"
    ):
        run(FUNCTIONS, measure=lambda k: k + 2)
    with pytest.raises(api.InputError, match="the function changed"):
        run(FUNCTIONS, measure=lambda k=5: k + 1)
    assert run(FUNCTIONS, measure=lambda k: k + 1).status.runs == 2
    ignoring = {**FUNCTIONS, "measure": {"repeats": 1, "ignore_changes": ["measure"]}}
    assert run(ignoring, measure=lambda k: 1 + k).status.runs == 2


def test_only_the_variables_that_dask_has_added_are_taken_away():
    users = {"MKL_NUM_THREADS": "1", "A": "1"}
    dasks = {"MALLOC_TRIM_THRESHOLD_": "65536", "PYTHONHASHSEED": "6640"}
    assert as_the_user_set_it(users) == as_the_user_set_it(users | dasks) == users


THREADS = """
import os, perfcamp
from distributed import Client, LocalCluster

variables = "$OMP_NUM_THREADS,$MKL_NUM_THREADS,$OPENBLAS_NUM_THREADS,$PYTHONHASHSEED"
campaign = {"options": {"n": [1]}, "system": {"shell": True, "run": "echo {n} " + variables}}
os.environ["OMP_NUM_THREADS"] = "1"
settings = {"host": "127.0.0.1", "dashboard_address": None, "env": {"MKL_NUM_THREADS": 1}}
with LocalCluster(n_workers=1, **settings) as cluster, Client(cluster) as client:
    for name, hosts in (("dask", {"client": client}), ("local", {})):
        print(name, perfcamp.run(campaign, directory=name, **hosts).runs()["_stdout"][0], end="")
"""


@pytest.mark.slow
def test_the_threads_that_a_user_has_set_reach_the_run_and_those_of_dask_do_not():
    env = {name: value for name, value in os.environ.items() if not name.endswith("_NUM_THREADS")}
    done = subprocess.run(
        [sys.executable, "-c", THREADS], env=env, capture_output=True, text=True, check=True
    )
    assert done.stdout == "dask 1 1,1,,\nlocal 1 1,,,\n"
