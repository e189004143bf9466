"""`suite`: one run reports many benchmarks."""

import json
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

from benchmarks import compare_suites
from perfcamp.inventory.errors import InputError
from perfcamp.inventory.tables.suites import read_suite
from tests.support import answer, perfcamp, require, require_tools, table, write

GO = """goos: linux
pkg: example.org/sum
BenchmarkSum/size=64-8 \t 17361111\t      57.6 ns/op\t 1111.11 MB/s
BenchmarkSum/size=64-8 \t 17361111\t      59.6 ns/op\t 1111.11 MB/s
BenchmarkTalks-8   \thello
     100\t 2000000 ns/op\t 16 B/op\t 1 allocs/op
PASS
"""
JMH = [
    {"benchmark": "a.B.c", "mode": mode, "threads": 1, "params": {"n": "5"}, "primaryMetric": metric}
    for mode, metric in (
        ("avgt", {"score": 2, "scoreUnit": "us/op"}),
        ("thrpt", {"score": 4, "scoreUnit": "ops/ms"}),
    )
]
GOOGLE = {
    "context": {},
    "benchmarks": [
        {"name": "BM_A/8", "real_time": 3, "cpu_time": 3, "time_unit": "ms"},
        {"name": "BM_A/8_mean", "real_time": 9, "cpu_time": 9, "time_unit": "ms"},
        {"name": "BM_B", "error_occurred": True},
    ],
}
PYTEST = {"machine_info": {}, "benchmarks": [{"fullname": "t.py::test[1]", "stats": {"median": 0.5}}]}


@pytest.mark.parametrize(
    ("text", "times"),
    [
        (GO, {"BenchmarkSum/size=64-8": 58.6e-9, "BenchmarkTalks-8": 0.002}),
        (json.dumps(JMH, indent=2), {"a.B.c[Mode=avgt,n=5]": 2e-6, "a.B.c[Mode=thrpt,n=5]": 0.00025}),
        (
            '"Benchmark","Mode","Threads","Samples","Score","Unit"\n"a.B.c","avgt",1,5,2.5,"ms/op"',
            {"a.B.c": 0.0025},
        ),
        (json.dumps(GOOGLE), {"BM_A/8": 0.003, "BM_B": None}),
        ('name,iterations,real_time,cpu_time,time_unit\n"BM_A/8",10,3,3,us', {"BM_A/8": 3e-6}),
        (f"collected 1 item\nt.py .{json.dumps(PYTEST, indent=4)}\n1 passed", {"t.py::test[1]": 0.5}),
    ],
)
def test_each_tools_results_give_full_names_and_seconds(text, times):
    assert read_suite(text, "stdout") == pytest.approx(times)


@pytest.mark.parametrize(
    "text", ["", "PASS\nok", "a,b\n1,2", '{"benchmarks": [', '{"benchmarks": []}', "[" * 100_000], ids=len
)
def test_other_output_is_refused_with_the_flags_to_use(text):
    with pytest.raises(InputError, match=r"(?s)has no results of benchmarks.*--benchmark-json"):
        read_suite(text, "stdout")


def suite(name, costs, options="", rest=""):
    """Its benchmarks take so many nanoseconds, by shell arithmetic on the options `$1` and `$2`."""
    lines = "".join(f'echo "Benchmark{own} 10 $(({cost})) ns/op"\n' for own, cost in costs.items())
    write(f"{name}.sh", f"echo >> {Path('calls').absolute()}\n{lines}")
    run = f"run = 'sh {name}.sh {'{*}' if options else ''}'"
    return write(
        f"{name}.toml",
        f"[options]\n{options}\n[system]\nfiles = ['{name}.sh']\n{run}\nsuite = 'stdout'\n{rest}",
    )


def calls():
    return len(Path("calls").read_text())


COSTS = {f"B{number}": 100 for number in range(20)}


@pytest.mark.slow
def test_one_run_measures_every_benchmark_and_each_has_a_row_and_a_test():
    old, new = suite("old", COSTS), suite("new", COSTS | {"B7": 130, "B3": 50})
    found = answer("compare", old, new, "--junit", "j.xml", "--html", "r.html", "--dir", "c", code=4)
    assert found["runs"] == calls() == 16
    assert [(one["where"], one["is_worse"]) for one in found["regions"]] == [
        ("benchmark == 'BenchmarkB7'", True),
        ("benchmark == 'BenchmarkB3'", False),
    ]
    worst = found["table"][0]
    assert (len(found["table"]), worst["configuration"]) == (20, {"benchmark": "BenchmarkB7"})
    assert (worst["old"], worst["new"], worst["change"]) == pytest.approx((100e-9, 130e-9, 0.3))
    cases = ElementTree.parse("j.xml").findall("*/testcase")
    assert (len(cases), [one.get("name") for one in cases if one.find("failure") is not None]) == (
        20,
        ["BenchmarkB7"],
    )
    assert len(table("export", "c")) == 40
    assert len([row for row in table("export", "c", "--runs") if row["benchmark"] and row["time"]]) == 16 * 20
    assert answer("compare", old, new, "--dir", "c", code=4)["table"] == found["table"]
    assert answer("compare", old, new, "--where", "benchmark != 'BenchmarkB7'")["configurations"] == 19
    assert (
        "none of the suite's" in perfcamp("compare", old, new, "--where", "benchmark == 'B'", code=2).stderr
    )


@pytest.mark.slow
def test_a_benchmark_that_only_one_version_has_is_not_compared():
    found = answer("compare", suite("old", {"A": 1, "B": 1}), suite("new", {"A": 1, "C": 9}), code=3)
    assert sorted((gap["cause"], gap["where"], gap["share"]) for gap in found["uncompared"]) == [
        ("only new", "benchmark == 'BenchmarkC'", 1 / 3),
        ("only old", "benchmark == 'BenchmarkB'", 1 / 3),
    ]


@pytest.mark.slow
def test_a_slowdown_of_one_benchmark_under_an_option_is_named_with_both():
    options = "a = [0, 1]\nn = { min = 1, max = 200 }"
    old = suite("old", {"A": 100, "B": 100}, options)
    new = suite("new", {"A": 100, "B": "100 + 50 * $1"}, options)
    found = answer("compare", old, new, code=4)
    assert [(one["where"], one["share"]) for one in found["regions"]] == [
        ("benchmark == 'BenchmarkB' and a == 1", 0.25)
    ]


WORK = {
    "A": "100 + ($1 - 3) * ($1 - 3) * 10 + $2",
    "B": "200 + ($1 - 3) * ($1 - 3) * 30 + $2",
    "C": "50 + $2",
}


@pytest.mark.slow
def test_a_model_has_the_benchmarks_as_workloads_and_resumes():
    file = suite(
        "app", WORK, "a = { min = 1, max = 8 }\nb = { min = 0, max = 30 }", "[stop]\nmax_configurations = 12"
    )
    status = answer("run", file, code=3)
    assert (status["measured"], status["runs"]) == (36, calls() - 1)
    assert status["runs"] <= 20
    row = table("export", "app.perfcamp")[0]
    assert list(row)[:4] == ["a", "b", "benchmark", "time"]
    write(file, file.read_text().replace("12", "14"))
    assert answer("run", file, code=3)["measured"] == 42
    assert "sh app.sh 3 0\n" in perfcamp("best", "app.perfcamp", "--where", "a == 3 and b == 0").stdout
    assert "BenchmarkC" in perfcamp("try", file).stdout


@pytest.mark.slow
def test_a_search_finds_the_best_for_all_benchmarks():
    file = suite(
        "app",
        WORK,
        "a = { min = 1, max = 6 }\nb = [0, 20]",
        "[learn]\nmode = 'search'\n[baseline]\na = 1\nb = 20",
    )
    status = answer("run", file)
    assert {name: status["best"]["configuration"][name] for name in "ab"} == {"a": 3, "b": 0}
    before = calls()
    assert before <= 60
    perfcamp("best", "app.perfcamp", "--confirm", "-n", 2, "--turns", 2)
    assert calls() - before <= 12


@pytest.mark.parametrize(
    ("rest", "message"),
    [
        ("[options]\nbenchmark = ['a', 'b']", "fills by itself"),
        ("[learn]\nmetric = 'memory'", "a suite's only metric"),
    ],
)
def test_keys_that_do_not_suit_a_suite_are_refused(rest, message):
    file = write("c.toml", f"[system]\nrun = 'true'\nsuite = 'out.json'\n{rest}")
    assert message in perfcamp("run", file, code=2).stderr


@pytest.mark.slow
def test_results_that_were_shipped_are_not_taken_for_a_runs():
    write("out.json", json.dumps(PYTEST))
    file = write("c.toml", "[system]\nfiles = ['out.json']\nrun = 'true'\nsuite = 'out.json'")
    assert "left no file out.json" in perfcamp("try", file, code=1).stdout


@pytest.mark.parametrize("tool", compare_suites.SUITES)
@pytest.mark.slow
def test_a_real_suite_gives_all_of_its_benchmarks(monkeypatch, tool):
    monkeypatch.delenv("PYTEST_XDIST_WORKER", raising=False)  # which turns pytest-benchmark off
    require_tools("git", "c++")
    require(Path("/usr/include/benchmark/benchmark.h").exists(), "the package libbenchmark-dev")
    suite = compare_suites.SUITES[tool]
    times = answer("try", compare_suites.repository(suite, Path("repo")))["benchmarks"]
    assert (len(times), 0 < times[suite.slower] < 1) == (20, True)


@pytest.mark.slow
def test_real_go_benchmarks_are_a_suite_and_a_table():
    require_tools("go")
    write("go.mod", "module sum\n")
    body = 'b.Run("n=8", func(b *testing.B) { for i := 0; i < b.N; i++ { _ = make([]int, i%8) } })'
    write("sum_test.go", f'package sum\nimport "testing"\nfunc BenchmarkMake(b *testing.B) {{ {body} }}\n')
    command = ["go", "test", "-bench=.", "-benchtime=100x", "-cpu=2", "-vet=off"]
    text = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert list(read_suite(text, "stdout")) == ["BenchmarkMake/n=8-2"]
