"""The exports of other tools, laid out as their sources write them."""

import json
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV

from perfcamp import learn
from perfcamp.inventory.errors import InputError
from perfcamp.inventory.tables.measurements import read_measurements
from tests.support import answer, perfcamp, write

SIZES = (3, 12, 45, 70, 130, 260, 333, 999)


def read(data, *metrics, **flags):
    return read_measurements(
        write("t", data if isinstance(data, str) else json.dumps(data)), metrics, **flags
    )


def values(table):
    return {key: row[table.metrics[0]] for key, row in table.values.items()}


def test_optunas_trials():
    header = ",number,value,datetime_start,datetime_complete,duration,"
    header += "params_batch,params_rate,user_attrs_loss,state"
    times = "2030-01-01 10:00:00.000000,2030-01-01 10:00:09.000000,0 days 00:00:09.269378"
    trials = [
        (2.5, 32, 0.031, "COMPLETE"),
        (4.5, 16, 0.27, "COMPLETE"),
        ("", 16, 0.9, "FAIL"),
        (0.1, 8, 0.5, "PRUNED"),
    ]
    rows = (
        f"{n},{n},{value},{times},{batch},{rate},{n}.5,{state}"
        for n, (value, batch, rate, state) in enumerate(trials)
    )
    table = read("\n".join([header, *rows]))
    assert (list(table.space.options), table.metrics) == (["batch", "rate"], ["value"])
    assert (values(table), list(table.failures)) == ({(32, 0.031): 2.5, (16, 0.27): 4.5}, [(16, 0.9)])
    assert "pruned or had not ended: line 5" in " ".join(table.notes)
    with pytest.raises(InputError, match="could be the metric: values_0, values_1"):
        read("number,values_0,values_1,params_x,state\n0,1.5,2.5,3,COMPLETE\n")


def jmh_csv(modes):
    lines = ['"Benchmark","Mode","Threads","Samples","Score","Score Error (99.9%)","Unit","Param: size"']
    for (mode, unit), size in product(modes, SIZES):
        lines.append(f'"demo.Q.push","{mode}",1,10,{size * 1.5:f},NaN,"{unit}",{size}')
        lines.append(f'"demo.Q.push:gc.alloc.rate","{mode}",1,10,{size * 7:f},1.500000,"MB/sec",{size}')
    return "\r\n".join(lines)


def jmh_json(modes):
    return [
        {
            "benchmark": "demo.Q.push",
            "mode": mode,
            "threads": 1,
            "forks": 5,
            "jvmArgs": [],
            "params": {"size": str(size)},
            "primaryMetric": {
                "score": size * 1.5,
                "scoreError": "NaN",
                "scoreUnit": unit,
                "rawData": [[1, 2]],
            },
            "secondaryMetrics": {"·gc.alloc.rate": {"score": size * 7, "scoreUnit": "MB/sec"}},
        }
        for (mode, unit), size in product(modes, SIZES)
    ]


@pytest.mark.parametrize(
    "export",
    [
        jmh_csv,
        jmh_json,
        lambda modes: jmh_csv(modes).replace(",", ";").replace(".5", ",5").replace(".0", ",0"),
    ],
)
def test_jmh(export):
    table = read(export([("thrpt", "ops/s")]))
    assert (values(table), list(table.space.options), table.goals) == (
        {(size,): size * 1.5 for size in SIZES},
        ["size"],
        {"Score": "max"},
    )
    assert values(read(export([("thrpt", "ops/s")]), "gc.alloc.rate"))[(12,)] == 84
    both = export([("thrpt", "ops/s"), ("avgt", "s/op")])
    with pytest.raises(InputError, match="--where Mode=avgt"):
        read(both)
    assert (len((table := read(both, where={"Mode": "avgt"})).values), table.goals) == (8, {"Score": "min"})


def test_google_benchmarks_json_and_csv():
    runs = [
        ("BM_Sort/quick/8/width:2/repeats:2/threads:1", "", 10, "ns"),
        ("BM_Sort/quick/8/width:2/repeats:2/threads:1", "", 30, "ns"),
        ("BM_Sort/quick/8/width:2/repeats:2/threads:1", "stddev", 14, "ns"),
        ("BM_Sort/heap/64/width:2/real_time/threads:4", "mean", 6, "ms"),
        ("BM_Sort/heap/64/width:2/real_time/threads:4", "median", 5, "ms"),
    ]
    records = [
        {
            "name": f"{name}_{kind}".rstrip("_"),
            "run_name": name,
            "run_type": "aggregate" if kind else "iteration",
            **({"aggregate_name": kind} if kind else {}),
            "iterations": 99,
            "real_time": time,
            "cpu_time": time / 2,
            "time_unit": unit,
        }
        for name, kind, time, unit in runs
    ]
    broken = "BM_Sort/heap/8/width:2/threads:4"
    lines = [
        "name,iterations,real_time,cpu_time,time_unit,bytes_per_second,items_per_second,label,error_occurred,error_message",
        *(
            f'"{one["name"]}",99,{one["real_time"]},{one["cpu_time"]},{one["time_unit"]},,,,,'
            for one in records
        ),
        f'"{broken}",,,,,,,,true,"no"',
    ]
    records.append(
        {"name": broken, "run_name": broken, "error_occurred": True, "real_time": 0, "cpu_time": 0}
    )
    for table in (read({"context": {}, "benchmarks": records}), read("\n".join(["Running ./bench", *lines]))):
        assert (list(table.space.options), table.metrics) == (
            ["benchmark", "arg0", "width", "threads"],
            ["time", "cpu"],
        )
        assert values(table) == pytest.approx(
            {("BM_Sort/quick", 8, 2, 1): 2e-8, ("BM_Sort/heap", 64, 2, 4): 0.005}
        )
        assert list(table.failures) == [("BM_Sort/heap", 8, 2, 4)]


def test_pytest_benchmark():
    benchmarks = [
        {
            "fullname": f"test_a.py::test_sort[{size}-{how}]",
            "params": {"size": size, "how": how},
            "stats": {"median": size / 8, "mean": size, "ops": 1 / size},
        }
        for size, how in product((10, 100), (None, "UNSERIALIZABLE[<function quick at 0x7f01>]"))
    ]
    table = read({"machine_info": {}, "benchmarks": benchmarks})
    assert values(table) == {(size, how): size / 8 for size, how in product((10, 100), ("None", "quick"))}
    assert read({"machine_info": {}, "benchmarks": benchmarks}, "ops").goals["ops"] == "max"


@pytest.mark.parametrize("ending", ["}\n}", ","])
def test_kernel_tuners_cache_also_while_it_is_open(ending):
    head = json.dumps(
        {"tune_params_keys": ["block", "tile"], "objective": "GFLOP/s", "cache": {}}, indent=""
    )[:-3]
    entries = [
        {
            "block": 16,
            "tile": 1,
            "time": 2.5,
            "times": [2.4, 2.6],
            "compile_time": 900.1,
            "GFLOP/s": 400.5,
            "timestamp": "2030-01-01",
        },
        {"block": 32, "tile": 1, "time": 1.5, "GFLOP/s": 700.5},
        {"block": 64, "tile": 2, "GFLOP/s": "CompilationFailedConfig"},
        {"block": 64, "tile": 4, "time": 1e20},
    ]
    table = read(
        head + ",".join(f'\n"{one["block"]},{one["tile"]}": {json.dumps(one)}' for one in entries) + ending
    )
    assert (values(table), table.goals) == ({(16, 1): 400.5, (32, 1): 700.5}, {"GFLOP/s": "max"})
    assert table.failures == {(64, 2): "build-failed", (64, 4): "failed"}


def hyperfine(results):
    return {
        "results": [
            {
                "command": command,
                "parameters": given,
                "times": [time] * 2,
                "user": time,
                "system": 0,
                "memory_usage_byte": [900, 1100],
            }
            for command, given, time in results
        ]
    }


def best_of(data):
    perfcamp("learn", write("h.json", json.dumps(data)), "--learner", "cart", "-o", "m.json")
    return answer("best", "m.json")["configurations"]


def test_an_empty_parameter_of_hyperfine():
    data = hyperfine(
        (f"app {flag}", {"flag": flag}, time) for flag, time in (("", 0.1), ("-a", 0.5), ("-b", 0.9))
    )
    assert [one["configuration"]["flag"] for one in best_of(data)] == ["", "-a", "-b"]


def test_hyperfine_2():
    run = {
        "time_wall_clock": {"value": 0.5, "unit": "second"},
        "memory_peak_resident": {"value": 4096, "unit": "byte"},
        "exit_code": 0,
    }
    table = read(
        {"schema_version": 2, "results": [{"command": name, "measurements": [run]} for name in "ab"]}
    )
    assert table.values == {(name,): {"time": 0.5, "memory": 4096} for name in "ab"}


def test_the_best_of_hyperfines_commands_is_the_one_that_was_measured():
    results = [
        (f"{name} -1 -j {n}", {"n": str(n)}, time / n)
        for n in (1, 2, 4)
        for name, time in (("packa", 1.3), ("packb", 2.9))
    ]
    first = best_of(hyperfine(results))[0]
    assert (first["configuration"], first["commands"]) == (
        {"command": "packa -1 -j {n}", "n": 4},
        {"run": "packa -1 -j 4"},
    )


@pytest.mark.parametrize(
    ("attributes", "cells", "expected"),
    [
        ("", ("150,170,160", "250,270,260"), (160, 260)),
        ("", ("150,170", "250,270"), (160, 260)),
        ("", ("1.5,1.7,1.6", "2.5"), (1.6, 2.5)),
        ("", ("21,173", "2,5"), (21.173, 2.5)),
        ('decimalDelimiter="," separator=";"', ("1,5;1,7", "2,5;2,7"), (1.6, 2.6)),
    ],
)
def test_a_cell_of_spl_conquerors_lists_repeats(attributes, cells, expected):
    row = '<row><data columname="Configuration">{},</data><data columname="Performance">{}</data></row>'
    table = read(f"<results {attributes}>{''.join(map(row.format, 'ab', cells))}</results>")
    assert list(values(table).values()) == pytest.approx(expected)


def test_scikit_learns_search_as_csv_and_as_a_frame():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(60, 2))
    search = GridSearchCV(Ridge(), {"alpha": [0.01, 100, 10000], "fit_intercept": [True, False]}, cv=2)
    search.set_params(scoring="neg_mean_squared_error").fit(points, points @ [3, 1] + 5)
    frame = pd.DataFrame(search.cv_results_)
    frame.to_csv("cv.csv")
    for data in (frame, "cv.csv"):
        first = learn(data, progress=False).best(1).iloc[0]
        assert {name: first[name] for name in search.best_params_} == search.best_params_
        assert first["mean_test_score"] == pytest.approx(search.best_score_)


def test_mlflows_runs():
    runs = [(n, n % 2 + 3, "ab"[n // 2 % 2], "RUNNING" if n == 12 else "FINISHED") for n in range(13)]
    page = ["Start Time,Duration,Run ID,Name,Source Type,Source Name,User,Status,depth,model,loss"]
    page += [
        f"2030-01-01 10:{n:02},{n}.5s,f{n}e,run-{n},LOCAL,t.py,u{n % 3},{s},{d},{m},0.{d}{n:02}7"
        for n, d, m, s in runs
    ]
    table = read("\n".join(page))
    assert (list(table.space.options), len(table.values), table.failures) == (["depth", "model"], 4, {})
    frame = [
        "run_id,experiment_id,status,metrics.auc,params.depth,params.model,tags.mlflow.runName",
        "p,0,FINISHED,,,,all",
    ]
    table = read("\n".join(frame + [f"f{n}e,0,{s},0.{d}{n:02},{d},{m},run-{n}" for n, d, m, s in runs]))
    assert (list(table.space.options), len(table.values), table.goals) == (
        ["depth", "model"],
        4,
        {"auc": "max"},
    )


def test_benchmarkdotnets_reports():
    header = ["Method", "Job", "Size", "Mean", "Error", "Ratio", "Allocated"]
    cases = [
        ("Loop", 10, "8.86 μs", "-"),
        ("Loop", 100, "9,056.12 μs", "1.5 KB"),
        ("Span", 10, "NA", "?"),
        ("Span", 100, "4.00 μs", "8,000 B"),
    ]
    rows = [
        [method, "DefaultJob", str(size), mean, "0.1 μs", "1.00", memory]
        for method, size, mean, memory in cases
    ]
    as_csv = "\n".join(",".join(f'"{cell}"' for cell in row) for row in (header, *rows))
    as_markdown = "```\nBenchmarkDotNet v0.13.12, Linux\n```\n" + "\n".join(
        f"| {' | '.join(row)} |" for row in (header, ["---"] * 7, *rows)
    )
    nanoseconds, allocated = [8860, 9056120, None, 4000], [0, 1536, None, 8000]
    benchmarks = [
        {
            "DisplayInfo": f"B.{method}: DefaultJob [Size={size}]",
            "Type": "B",
            "Method": method,
            "Parameters": f"Size={size}",
            "Statistics": mean and {"Mean": mean},
            "Memory": {"BytesAllocatedPerOperation": memory},
        }
        for (method, size, *_), mean, memory in zip(cases, nanoseconds, allocated, strict=True)
    ]
    for data in (as_csv, as_markdown, {"HostEnvironmentInfo": {}, "Benchmarks": benchmarks}):
        table = read(data)
        assert values(table) == pytest.approx(
            {("Loop", 10): 8.86e-6, ("Loop", 100): 9.05612e-3, ("Span", 100): 4e-6}
        )
        assert (list(table.failures), table.units) == ([("Span", 10)], {"Mean": "s"})
        assert list(values(read(data, "Allocated")).values()) == [0, 1536, 8000]


def test_asvs_results_take_their_names_from_the_benchmarks_file():
    times = [[0.1, 0.2, None, float("nan")], [["10", "20"], ["'a'", "'b'"]]]
    data = {"commit_hash": "0", "result_columns": ["result", "params"], "results": {"m.S.time_sum": times}}
    assert list(read(data).space.options) == ["param1", "param2"]
    Path("results/box").mkdir(parents=True)
    write("results/benchmarks.json", json.dumps({"m.S.time_sum": {"param_names": ["n", "kind"]}}))
    table = read_measurements(write("results/box/0.json", json.dumps(data)))
    assert (list(table.space.options), table.units) == (["n", "kind"], {"time": "s"})
    assert (values(table), list(table.failures)) == ({(10, "a"): 0.1, (10, "b"): 0.2}, [(20, "a")])
    data["results"]["m.S.peakmem_sum"] = [[5, 6, 7, 8], times[1]]
    with pytest.raises(InputError, match="--where type=peakmemory"):
        read(data)
    assert read(data, where={"type": "peakmemory"}).units == {"result": "B"}


def test_the_events_of_go_test_hold_its_text():
    printed = [part for n in (1, 2) for part in (f"BenchmarkSum/n={n}-8 \t", f" 100\t {n}5.0 ns/op\n")]
    text = "".join(json.dumps({"Action": "output", "Output": part}) + "\n" for part in printed)
    assert values(read(text)) == {(1,): 1.5e-8, (2,): 2.5e-8}


def test_a_skipped_row_of_google_benchmarks_csv():
    header = "name,iterations,real_time,cpu_time,time_unit,label,error_occurred,error_message"
    rows = ['"BM/1",9,5,5,s,,,', '"BM/2",,,,,,false,"no AVX"', '"BM/3",,,,,,true,"bad"', '"BM/4",9,7,7,s,,,']
    table = read(
        "\n".join(["Running ./b", *["  L1 Data 48 KiB"] * 8, "Load Average: 1, 2, 3", header, *rows])
    )
    assert (values(table), list(table.failures)) == ({(1,): 5, (4,): 7}, [(3,)])


def test_functions_of_one_name_are_told_apart_by_their_tests_ids():
    benchmarks = [
        {
            "fullname": f"t.py::test[{label}-{n}]",
            "param": f"{label}-{n}",
            "params": {"dumps": f"UNSERIALIZABLE[<function dumps at 0x{address}>]", "n": n},
            "stats": {"median": n * address},
        }
        for (label, address), n in product([("json", 1), ("plist", 2)], (10, 100))
    ]
    table = read({"machine_info": {}, "benchmarks": benchmarks})
    assert values(table) == {("json", 10): 10, ("json", 100): 100, ("plist", 10): 20, ("plist", 100): 200}


def test_the_memory_of_hyperfine_1_is_no_metric():
    figures = {"user": 1, "system": 0, "times": [1.5], "memory_usage_byte": [9]}
    data = {"results": [{"command": f"x {n}", "parameters": {"n": n}, **figures} for n in (1, 2)]}
    assert read(data).metrics == ["time", "cpu"]
    with pytest.raises(InputError, match="peak of all runs so far"):
        read(data, "memory")


def test_an_export_with_corrected_values_is_known_as_perfcamps_own():
    table = read("mode,time,cpu,memory,status,_corrected\non,0.5,0.4,100,ok,1\noff,0.7,0.6,100,ok,0\n")
    assert (table.space.options["mode"].kind, table.units["time"]) == ("choice", "s")
