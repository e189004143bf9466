"""What each column and row of someone's own table is taken for."""

import csv
import random
import statistics
from datetime import datetime, timedelta
from itertools import product
from pathlib import Path

import pytest

from perfcamp.inventory.errors import InputError
from perfcamp.inventory.tables.measurements import read_measurements
from tests.support import answer, perfcamp, write

GRID = list(product((1, 5, 9, 12), (0, 1), (1, 2, 4)))


def saved(columns):
    with open("t.csv", "w", newline="") as file:
        csv.writer(file).writerows([list(columns), *zip(*columns.values(), strict=True)])
    return Path("t.csv")


def grid(seed=0):
    rng = random.Random(seed)
    levels, fasts, threads = map(list, zip(*GRID, strict=True))
    times = [round((1 + a) * (2 - b) / c * rng.uniform(0.98, 1.02), 4) for a, b, c in GRID]
    return {"level": levels, "fast": fasts, "threads": threads}, times


def options_of(path, *metrics, **flags):
    return list(read_measurements(path, metrics, **flags).space.options)


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("configurationID", range(24)),
        ("x", range(1, 25)),
        ("Unnamed: 0", range(0, 48, 2)),
        ("when", [f"2030-01-01T10:{n:02}:00" for n in range(24)]),
        ("t", [1_900_000_000 + 61 * n for n in range(24)]),
        ("elapsedtime", [f"0:0{n % 9}.{n % 5}6" for n in range(24)]),
        ("name", [f"level{a}-{b}-{c}" for a, b, c in GRID]),
    ],
)
@pytest.mark.parametrize("is_first", [True, False])
def test_a_column_of_bookkeeping_is_no_option(name, cells, is_first):
    options, times = grid()
    extra = {name: list(cells)}
    table = read_measurements(
        saved(extra | options | {"time": times} if is_first else options | extra | {"time": times})
    )
    assert (list(table.space.options), table.metrics, list(table.neither)) == (
        list(options),
        ["time"],
        [name],
    )


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("index", ("btree", "hash")),
        ("gpu_id", (0, 1, 2, 3)),
        ("memory", (512, 1024, 4096)),
        ("time_limit", (10, 30, 60)),
        ("release", ("2020-01-01", "2021-06-01")),
    ],
)
def test_an_option_with_a_misleading_name_stays_one(name, values):
    rows = list(product(values, (1, 5, 9, 12), (0, 1)))
    columns = dict(zip((name, "level", "fast"), zip(*rows, strict=True), strict=True))
    assert options_of(
        saved(columns | {"seconds": [1.137 * (n + 1) ** 1.1 for n in range(len(rows))]})
    ) == list(columns)


def test_results_that_hardly_vary_are_no_options_either():
    options, _ = grid()
    rng = random.Random(0)
    queries = {
        f"q{n}": [round(rng.gauss(mean, mean / 30), 3) for _ in GRID]
        for n, mean in enumerate((0.155, 0.04, 0.31, 0.095), 1)
    }
    assert options_of(saved(options | queries), "q1") == list(options)


def test_a_metric_may_come_first_and_options_may_be_drawn_at_random():
    rng = random.Random(0)
    columns = {
        "Trial": range(6),
        "Value": [7e6 + rng.uniform(0, 3e4) for _ in range(6)],
        "Steps": [110, 430, 250, 370, 190, 310],
        "Tolerance": [10 ** rng.uniform(-5, 0) for _ in range(6)],
    }
    table = read_measurements(saved(columns))
    assert (list(table.space.options), table.metrics) == (["Steps", "Tolerance"], ["Value"])


def test_where_it_cannot_tell_it_asks_and_one_flag_answers():
    columns = {
        "a": [1, 1, 2, 2, 1, 2],
        "x": [0.317, 1.934, 0.712, 2.881, 1.113, 0.456],
        "time": [3.17, 4.93, 2.71, 8.88, 1.11, 6.45],
    }
    assert "--option x, --metric x or --ignore x" in perfcamp("learn", saved(columns), code=2).stderr
    roles = {
        flag: answer("learn", "t.csv", flag, "x", "--learner", "cart")["columns"]
        for flag in ("--option", "--metric", "--ignore")
    }
    assert [(one["options"], list(one["metrics"]), list(one["neither"])) for one in roles.values()] == [
        (["a", "x"], ["time"], []),
        (["a"], ["x"], ["time"]),
        (["a"], ["time"], ["x"]),
    ]
    write("c.toml", "[system]\nreplay = 't.csv'\ncolumns = { x = 'option' }")
    assert answer("space", "c.toml")["names"] == ["a", "x"]


def test_learn_names_every_column_and_every_row_that_it_leaves_out():
    rows = "".join(
        f"{n},{n},{a},{b},{c},h1,{time}\n"
        for n, ((a, b, c), time) in enumerate(zip(GRID, grid()[1], strict=True))
    )
    text = f"My results\n,id,level,fast,threads,host,time\n# first try\n{rows},Total,,,,,99\n"
    said = perfcamp("learn", write("t.csv", text), "--learner", "cart").stdout
    for words in (
        "options  level, fast, threads",
        "metrics  time (less is better)",
        "neither  id (",
        "host (",
    ):
        assert words in said
    for words in ("the header: line 1", "comments: line 3", "other rows: line 28", "a name: column 1"):
        assert words in said


@pytest.mark.parametrize(
    "cells",
    [
        ("3.1", "3.9", "3.10", "3.11"),
        ("3.9", "3.10", "3.11"),
        ("7", "007", "8"),
        ("1", "on", "0"),
        ("1e3", "1000", "5"),
    ],
)
def test_no_cell_is_merged_with_another(cells):
    rows = list(product(cells, (0, 1)))
    columns = {
        "version": [one for one, _ in rows],
        "jit": [one for _, one in rows],
        "time": [1.371 + n**1.5 for n in range(len(rows))],
    }
    assert set(read_measurements(saved(columns)).values) == {(cell, bool(jit)) for cell, jit in rows}


def test_a_sign_after_a_name_gives_the_goal():
    options, times = grid()
    path = saved(options | {"Throughput+": [round(1000 / one, 1) for one in times]})
    perfcamp("learn", path, "--learner", "cart", "-o", "m.json")
    assert answer("best", "m.json")["configurations"][0]["configuration"] == {
        "level": 1,
        "fast": True,
        "threads": 4,
    }
    perfcamp("run", write("c.toml", "[system]\nreplay = 't.csv'"))
    assert answer("best", "c.perfcamp")["goals"] == {"Throughput+": "max"}


@pytest.mark.parametrize(
    ("label", "aggregate"),
    [("Total", sum), ("Summe", sum), ("", sum), ("Mean", statistics.fmean), ("max", max)],
)
def test_a_row_of_totals_is_no_configuration(label, aggregate):
    options, times = grid()
    columns = {"codec": ["lz4", "zstd", "xz"] * 8, **options, "time": times}
    summed = {
        name: [*cells, label if name == "codec" else round(aggregate(cells), 3)]
        for name, cells in columns.items()
    }
    assert len(read_measurements(saved(summed)).values) == 24


def test_a_configuration_may_be_called_mean():
    path = write(
        "t.csv",
        "filter,size,time\nbox,3,1.27\ngauss,3,2.31\nbox,5,3.72\ngauss,5,4.93\nmean,3,7.14\nmedian,3,1.55\n",
    )
    assert len(read_measurements(path).values) == 6


@pytest.mark.parametrize("marker", ["BuildFailed", "TIMEOUT", "error", "inf", "OOM"])
def test_a_word_of_failure_is_a_failure(marker):
    options, times = grid()
    table = read_measurements(saved(options | {"time": [marker] * 3 + times[3:]}))
    assert (len(table.values), len(table.failures)) == (21, 3)


@pytest.mark.parametrize("marker", ["0", "-1", "1e+20", "9999"])
def test_an_impossible_time_is_queried(marker):
    options, times = grid()
    path = saved(options | {"time": [marker] * 3 + times[3:]})
    assert f"--failed={marker}" in perfcamp("learn", path, code=2).stderr
    counts = [answer("learn", path, f"--failed={one}", "--learner", "cart") for one in (marker, "none")]
    assert [(one["rows"], one["failed"]) for one in counts] == [(21, 3), (24, 0)]


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("State", "COMPLETE", "FAIL"),
        ("exit_code", 0, 139),
        ("success", True, False),
        ("status", "Success", "crashed"),
    ],
)
def test_a_status_may_have_other_words(name, good, bad):
    options, times = grid()
    table = read_measurements(saved(options | {"time": times, name: [bad] * 3 + [good] * 21}))
    assert (list(table.space.options), len(table.values), len(table.failures)) == (list(options), 21, 3)


OPTIONS = {
    "level": range(1, 10),
    "threads": (1, 2, 4, 8, 16),
    "codec": ("lz4", "zstd", "xz"),
    "jit": (0, 1),
    "verify": ("yes", "no"),
    "page": (512, 4096, 65536),
    "ratio": (0.1, 0.25, 0.5, 0.9),
    "k": (3, 5, 7, 11),
    "memory_limit": (256, 512, 1024),
    "width": range(10, 500, 10),
    "x1": None,  # drawn at random
    "python": ("3.9", "3.10", "3.11"),
}


def dressed(rng):
    """The columns of a table, the names of its options, its metric, and the rows that worked."""
    names = rng.sample(list(OPTIONS), rng.randint(2, 5))
    pools = [OPTIONS[name] or [round(rng.random(), 6) for _ in range(999)] for name in names]
    rows = list(dict.fromkeys(tuple(map(rng.choice, pools)) for _ in range(rng.choice([15, 40, 150]))))
    rows = (sorted(rows) if rng.random() < 0.5 else rows) * rng.choice([1, 1, 3])
    effects = [{value: rng.uniform(1, 3) for value in pool} if len(pool) < 10 else None for pool in pools]
    scale, digits = rng.choice([(0.1, 4), (10, 2), (1000, 0)])

    def result(row, size=scale):
        factors = (
            own[value] if own else 1 + value / max(pool)
            for own, value, pool in zip(effects, row, pools, strict=True)
        )
        return round(
            size * statistics.geometric_mean(factors) ** 3 * rng.lognormvariate(0, 0.03), digits or None
        )

    count, start = len(rows), datetime(2030, 1, 1)
    seconds = [60 * n + rng.random() for n in range(count)]
    labels = {
        rng.choice(["id", "No.", "config_id", "n_"]): list(
            range(first := rng.choice([0, 1, 100]), first + count)
        ),
        rng.choice(["timestamp", "at"]): [str(start + timedelta(seconds=one)) for one in seconds],
        rng.choice(["started", "t0"]): [round(start.timestamp() + one, 3) for one in seconds],
        rng.choice(["uuid", "job"]): [f"{rng.getrandbits(48):x}j" for _ in rows],
    }
    further = {
        rng.choice(["energy", "y2"]): [result(row, 7 * scale) for row in rows],
        rng.choice(["max_rss", "z"]): [int(40_000 + result(row, 5000) + rng.randrange(300)) for row in rows],
    }
    metric, values = rng.choice(["time", "latency_ms", "y"]), list(map(result, rows))
    failed = set(rng.sample(range(count), count // 10)) if rng.random() < 0.4 else set()
    marker = rng.choice(["", "NaN", "FAILED", "timeout"])
    results = {metric: values} | dict(rng.sample(sorted(further.items()), rng.randint(0, 2)))
    results = {
        name: [marker if row in failed else one for row, one in enumerate(cells)]
        for name, cells in results.items()
    }
    blocks = [
        dict(zip(names, map(list, zip(*rows, strict=True)), strict=True)),
        dict(rng.sample(list(results.items()), len(results))),
    ]
    blocks = blocks[:: rng.choice([1, 1, 1, -1])]
    for label in rng.sample(sorted(labels.items()), rng.randint(0, 3)):
        blocks.insert(rng.choice([0, 0, 1, len(blocks)]), dict([label]))
    columns = {name: cells for block in blocks for name, cells in block.items()}
    if rng.random() < 0.3 and next(iter(columns)) not in results:
        for place, (name, cells) in enumerate(columns.items()):
            total = round(sum(one for one in cells if one != marker), 4) if name in results else ""
            cells.append(total if place else "Total")
    return columns, names, metric, {row for place, row in enumerate(rows) if place not in failed}


def outcome(seed):
    rng = random.Random(seed)
    columns, names, metric, worked = dressed(rng)
    try:
        table = read_measurements(saved(columns), [metric] * (rng.random() < 0.6))
    except InputError as error:
        return "asked" if "--option" in error.remedy or "--metric" in error.remedy else f"refused: {error}"
    found = (list(table.space.options), table.metrics[0], len(table.values))
    return "right" if found == (names, metric, len(worked)) else f"wrong: {found} of {list(columns)}"


def test_a_dressed_table_is_read_rightly_or_asked_about():
    outcomes = {seed: outcome(seed) for seed in range(300)}
    assert {seed: one for seed, one in outcomes.items() if one not in ("right", "asked")} == {}
    assert list(outcomes.values()).count("right") > 180


@pytest.mark.parametrize(
    "change", [lambda cells: ["#DIV/0!", *cells[1:]], lambda cells: [f"{one} ticks" for one in cells]]
)
def test_a_metric_that_cannot_be_read_is_refused_and_no_option_takes_its_place(change):
    options, times = grid()
    with pytest.raises(InputError, match=r"line 2, column 'time': .* is not a number"):
        read_measurements(saved(options | {"time": change(times)}))


def test_a_table_of_nothing_but_bookkeeping_is_refused():
    with pytest.raises(InputError, match="has no column that looks like a metric"):
        read_measurements(saved({"date": ["2024-01-01", "2024-01-02"], "status": ["ok", "ok"]}))
