"""Runs that span namespace hosts: a search on Redis under a limit, and the MPI example. It takes root."""

import tempfile
from pathlib import Path

from benchmarks.common import answer, print_table, rows
from benchmarks.testbed import Testbed

LIMIT = 1.0  # milliseconds
REDIS = f"""
[system]
use = "redis"
[baseline]
clients = 16
pipeline = 1
bytes = 16
[learn]
mode = "search"
require = ["p99 < {LIMIT}", "bytes == 16"]
[stop]
max_configurations = 40
"""
EXAMPLE = Path(__file__).parent.parent / "examples" / "mpi"


def redis(folder: Path, config: Path) -> None:
    (folder / "redis.toml").write_text(REDIS)
    status = answer(
        "run",
        folder / "redis.toml",
        "--dir",
        folder / "redis",
        "--hosts",
        "node0,node1",
        "--ssh-config",
        config,
    )
    best = status["best"]
    print(f"\nRedis: {status['state']} after {status['runs']} runs. Changes: {best['changes']}")
    print_table(
        ["", "Requests a second", "p99 in ms", "Confirming runs"],
        (
            [name, f"{one['metrics']['rps']:,.0f}", f"{one['metrics']['p99']:.2f}", one["runs"]]
            for name, one in (("Best", best), ("Baseline", best["baseline"]))
        ),
    )


def mpi(folder: Path, flags: list[str]) -> None:
    text = (
        (EXAMPLE / "heat.toml")
        .read_text()
        .replace("min = 1, max = 8", "min = 8, max = 8")
        .replace("min = 256", "min = 2048")
    )
    (folder / "heat.toml").write_text(text + "[metrics.heat]\njson = 'heat'\n[measure]\nrepeats = 3")
    (folder / "heat.c").write_text((EXAMPLE / "heat.c").read_text())
    answer("run", folder / "heat.toml", "--dir", folder / "heat", *flags)
    found = sorted(rows("export", folder / "heat"), key=lambda row: row["ranks"])
    names = ("solve", "time", "cpu", "heat")
    print_table(
        ["Hosts", *names], ([row["ranks"], *(f"{float(row[name]):.2f}" for name in names)] for row in found)
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as name, Testbed(Path(name, "bed")) as bed:
        bed.join(*(bed.add(f"node{number}", namespace=True) for number in range(4)))
        redis(Path(name), bed.config)
        mpi(Path(name), bed.flags)


if __name__ == "__main__":
    main()
