"""Whatever `export` writes, `learn` reads back as the same configurations."""

import json
import random
from pathlib import Path

import pytest

from perfcamp.inventory.tables.measurements import read_measurements
from perfcamp.orchestrator.campaign import Campaign
from perfcamp.orchestrator.store.reader import StoreReader
from tests.support import perfcamp, write

POOLS = [
    [False, True],
    [1, 2, 4, 8],
    [0, 1],
    [-1, 0, 0.5, 1e-7, 1234.567, 1.234],
    list(range(100_003, 900_000, 7919)),
    ["3.1", "3.10", "3.9"],
    ["on", "off", "yes", "true"],
    ["", "-O2", "--a=b", "+cmd", "-2+3", "=1+1", "'=x", "@a"],
    ["Total", "mean", "sum", "#x", "failed"],
    ["a b", 'say "x"', "a;b", "a\tb", "é", "e\u0301", "A", "a", "two\nlines"],
    ["2020-01-01", "2021-06-01", "10:30"],
]
AMBIGUOUS = [["007", "7", "1e3", "1,5"], ["NA", "none", "-", "null", "5"], ["a", " a", "a "]]
NAMES = [
    "id",
    "run",
    "index",
    "date",
    "notes",
    "state",
    "seconds",
    "Score",
    "value",
    "params_x",
    "a-",
    "b",
    "exit_code",
    "$c",
]


def same(own, read):
    """A table cannot show whether 1 was a switch, a number or a word."""
    return own == read or str(own) == str(int(read) if isinstance(read, bool) else read)


@pytest.mark.parametrize("seed", range(30))
@pytest.mark.parametrize("has_program", [True, False])
def test_an_export_reads_back(seed, has_program):
    """Without a program, nothing marks the file as an export, so names and spellings must be ordinary."""
    rng = random.Random(seed)
    names = rng.sample(NAMES if has_program else ["size", "mode", "k", "flag", "b"], rng.randint(1, 4))
    lines = ["[options]", "gate = [false, true]"] if (has_gate := rng.random() < 0.5) else ["[options]"]
    for name in names:
        pool = rng.choice(POOLS + AMBIGUOUS * has_program)
        values = json.dumps(rng.sample(pool, rng.randint(2, len(pool))))
        lines.append(
            f"'{name}' = {{ values = {values}"
            + (", when = 'gate' }" if has_gate and rng.random() < 0.5 else " }")
        )
    lines += [
        "[system]\nrun = 'true {*}'" * has_program,
        "[measure]",
        "repeats = 2",
        "[learn]",
        "learner = 'cart'",
        "sampling = 'random'",
    ]
    with Campaign(
        write("c.toml", "\n".join([*lines, "[stop]", "rule = 'budget'", "max_configurations = 25"]))
    ) as campaign:
        while job := campaign.ask():
            if job.id > 8 and rng.random() < 0.1:
                campaign.tell(job, status=rng.choice(["failed", "timeout", "lost"]))
            else:
                others = {"cpu": 0.0, "memory": rng.randrange(10**7)} if has_program else {}
                campaign.tell(job, {"time": rng.uniform(1, 9), **others})
    with StoreReader(campaign.directory) as store:
        space = campaign.definition.space
        own = {
            space.key(one.options): one.metrics.get("time") for one in store.configurations() if one.status
        }
    perfcamp("export", "c.perfcamp", "--xlsx", "t.xlsx")
    exports = [
        write(f"t{flag}.csv", perfcamp("export", "c.perfcamp", *flag.split()).stdout)
        for flag in ("", "--runs", "--output")
    ]
    for path in (*exports, Path("t.xlsx")):
        table = read_measurements(path)
        read = {**dict.fromkeys(table.failures), **{key: row["time"] for key, row in table.values.items()}}
        assert (list(table.space.options), len(read)) == (list(space.options), len(own)), path
        for key, time in own.items():
            matches = [
                found
                for other, found in read.items()
                if all(same(a, b) or (a, b) == ("", None) for a, b in zip(key, other, strict=True))
            ]
            assert pytest.approx(time) in matches, (path, key)
