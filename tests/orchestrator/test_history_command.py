"""`history`, `--profile` and `instructions` on real programs."""

import os
from collections import Counter
from pathlib import Path

import pytest

import perfcamp as api
from benchmarks import history_real
from benchmarks.repositories import commit_many, git
from perfcamp.agents.instruments.counters import HardwareCounter
from perfcamp.inventory.errors import InputError
from perfcamp.orchestrator.identity import Identity
from tests.support import answer, perfcamp, require_tools, write

pytestmark = pytest.mark.slow

REPO = Path("repo")
COUNTING = "[learn]\nmetric = 'instructions'\n"


def test_each_commit_is_built_once_and_the_work_tree_is_not_touched():
    require_tools("git")
    log = Path("builds").absolute()
    campaign = f"""
        [options]
        fast = [0, 1]
        [system]
        files = ["app.sh"]
        shell = true
        setup = "! grep -q unready app.sh"
        build = "tail -1 app.sh >> {log} && sh -n app.sh"
        run = "sh app.sh {{fast}}"
        [metrics.cost]
        pattern = 'cost (\\d+)'
        [learn]
        metric = "cost"
    """
    flaws = {4: "(\n", 8: "# unready\n"}
    changes = [
        {"app.sh": f"{flaws.get(n, '')}echo cost $((100 + {50 * (n >= 9)} * $1))\n# {n}\n"} for n in range(23)
    ]
    hashes = commit_many(REPO, [changes[0] | {"c.toml": campaign}, *changes[1:]])
    write(REPO / "app.sh", "not committed")
    before = git(REPO, "status", "--porcelain"), git(REPO, "reflog")
    found = answer("history", "repo/c.toml", f"{hashes[0]}..HEAD~2", "--slots", 2, code=4)
    (change,) = found["changes"]
    assert (change["since"], change["commit"], change["where"], change["change"]) == (
        hashes[7],
        hashes[9],
        "fast == 1",
        0.5,
    )
    assert [row["commit"] for row in found["skipped"]] == [hashes[4], hashes[8]]
    result = api.history("repo/c.toml", f"{hashes[0]}..", accept=hashes[9], progress=False)
    assert (result.verdict, list(result.changes.commit)) == ("clean", [hashes[9]])
    assert set(Counter(log.read_text().splitlines()).values()) == {1}
    assert (git(REPO, "status", "--porcelain"), git(REPO, "reflog")) == before
    shown = change["commands"]["new"]["try"].split(maxsplit=6)
    assert answer(*shown[1:6], code=4)["regions"][0]["where"] == "fast == 1"


def test_a_history_of_a_suite_names_the_benchmark():
    require_tools("git")
    campaign = "[system]\nfiles = ['s.sh']\nrun = 'sh s.sh'\nsuite = 'stdout'\n"
    scripts = [
        f"echo BenchmarkA 1 5 ns/op; echo BenchmarkB 1 {5 + 5 * (n >= 4)} ns/op # {n}" for n in range(7)
    ]
    hashes = commit_many(REPO, ({"c.toml": campaign, "s.sh": script} for script in scripts))
    (change,) = answer("history", "repo/c.toml", f"{hashes[0]}..", "--html", "r.html", code=4)["changes"]
    assert (change["commit"], change["where"]) == (hashes[4], "benchmark == 'BenchmarkB'")


def counted(source, run="./app"):
    write("app.c", source)
    file = write(
        "c.toml",
        f"[system]\nfiles = ['app.c']\nshell = true\nbuild = 'cc -o app app.c'\nrun = '{run}'\n{COUNTING}",
    )
    return answer("try", file)["metrics"]["instructions"]


def test_instructions_are_counted_once_for_the_whole_process_tree():
    require_tools("cc", "valgrind")
    source = "#include <unistd.h>\nint wait(int *);\n"
    source += "void work(void) { for (volatile int i = 0; i < 2000000; i++); }\n"
    once = counted(source + "int main() { work(); }")
    assert once > 4_000_000
    forking = source + "int main() { work(); if (fork()) wait(0); else work(); }"
    assert counted(forking, "./app; ./app") == pytest.approx(4 * once, rel=0.05)


def test_hardware_counts_of_both_kinds_of_core_are_added_up():
    write(
        "0.csv",
        "# started\n\n1200,,cpu_core/instructions/u,5,100.00,,\n34,,cpu_atom/instructions/u,5,1.00,,\n",
    )
    write("1.csv", "<not counted>,,cpu_atom/instructions/u,0,0.00,,\n5,,instructions:u,5,100.00,,\n")
    assert HardwareCounter({}).read(Path()) == 1239


def test_two_ways_of_counting_are_never_mixed():
    identity = Identity()
    identity.choose_counter("first", ["valgrind"])
    identity.choose_counter("second", ["perf", "valgrind"])
    assert identity.counter == "valgrind"
    with pytest.raises(InputError, match="cannot count instructions with valgrind"):
        identity.choose_counter("third", ["perf"])


def test_a_change_of_a_few_percent_is_found_by_instructions():
    require_tools("cc", "valgrind")
    for name, steps in {"old": 1_000_000, "new": 1_030_000}.items():
        write(f"{name}/app.c", f"int main() {{ for (volatile int i = 0; i < {steps}; i++); }}")
        write(
            f"{name}/c.toml",
            f"[system]\nfiles = ['app.c']\nbuild = 'cc -o app app.c'\nrun = './app'\n{COUNTING}",
        )
    found = answer("compare", "old/c.toml", "new/c.toml", "--threshold", "1%", code=4)
    assert (found["change"], found["runs"]) == (pytest.approx(0.03, abs=0.004), 16)


def profiled(language):
    """The metric is printed, so that only the profile depends on the machine."""
    program = history_real.PROGRAMS[language]
    for name, cost, check in (
        ("old", 1, ""),
        ("new", 2, program.check.replace("/ 2", "* 8").replace("(n)", "(4 * n)")),
    ):
        write(f"{name}/{program.name}", program.source.replace("CHECK", check))
        system = program.system.replace('run = "', f'run = ["echo cost {cost}", "').replace(
            "{dedup} {sync} {count} {size}", "1 1 0 20"
        )
        write(
            f"{name}/c.toml",
            f"[system]\n{system}]\n[metrics.cost]\npattern = 'cost (.)'\n[learn]\nmetric = 'cost'",
        )
    return answer("compare", "old/c.toml", "new/c.toml", "--profile", "--dir", "c", code=4)


def without(monkeypatch, *tools):
    for tool in tools:
        write(f"bin/{tool}", "#!/bin/sh\nexit 1").chmod(0o755)
    monkeypatch.setenv("PATH", f"{Path('bin').absolute()}:{os.environ['PATH']}")


@pytest.mark.parametrize(("language", "lacking"), [("Python", ()), ("C", ()), ("C", ("perf",))])
def test_the_function_that_has_changed_is_named(monkeypatch, language, lacking):
    require_tools("cc", "valgrind")
    without(monkeypatch, *lacking)
    (region,) = profiled(language)["regions"]
    first = region["functions"][0]
    assert (first["name"], first["old"], first["new"] > 0) == ("verify", 0, True)
    assert "in verify (store" in perfcamp("status", "c").stdout


def test_a_missing_profiler_names_its_package_and_costs_no_result(monkeypatch):
    require_tools("cc")
    without(monkeypatch, "perf", "valgrind")
    found = profiled("C")
    assert (found["regions"][0]["functions"], "apt install linux-perf" in str(found["notes"])) == ([], True)
    assert (
        "apt install valgrind"
        in perfcamp("try", write("c.toml", f"[system]\nrun = 'true'\n{COUNTING}"), code=2).stderr
    )
