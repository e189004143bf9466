"""Five minutes of search among gcc's flags, for each of three programs. hyperfine then times the winner.

The baseline is plain `-O2`. No flag names a processor or changes the arithmetic, and `-O3` is not among them.
"""

import json
import random
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.common import answer, print_table
from perfcamp.learners.timings.comparison import relative_change

PROGRAMS = Path(__file__).with_name("programs")
FLAGS = [
    *("-funroll-loops", "-fpeel-loops", "-fsplit-loops", "-funswitch-loops", "-floop-interchange"),
    *("-floop-unroll-and-jam", "-fpredictive-commoning", "-fsplit-paths", "-ftree-loop-distribution"),
    *("-ftree-partial-pre", "-fipa-cp-clone", "-fgcse-after-reload", "-fversion-loops-for-strides"),
    *("-fvect-cost-model=dynamic", "-ftracer", "-fschedule-insns", "-fprefetch-loop-arrays", "-fipa-pta"),
    *("-frename-registers", "-finline-limit=1000", "-falign-loops=32", "-ffloat-store", "-ftrapv"),
    *("-fstack-protector-all", "-fsanitize=undefined", "-fno-inline", "-fno-tree-vectorize"),
    *("-fno-if-conversion", "-fno-if-conversion2", "-fno-omit-frame-pointer", "-fno-gcse", "-fno-tree-pre"),
    *("-fno-tree-fre", "-fno-tree-ch", "-fno-ivopts", "-fno-tree-loop-im", "-fno-optimize-sibling-calls"),
    *("-fno-jump-tables", "-fno-reorder-blocks", "-fno-schedule-insns2"),
]
TURNS, RUNS = 40, 5


def search(source: Path, folder: Path) -> tuple[list[str], list[object]]:
    """The winner's flags, and some figures of the search."""
    subprocess.run(["gcc", "-O2", "-o", folder / "plain", source], check=True)
    expected = subprocess.run([folder / "plain"], capture_output=True, text=True, check=True).stdout.strip()
    options = "".join(f"f_{place} = {{ on = '{flag}' }}\n" for place, flag in enumerate(FLAGS))
    (path := folder / "c.toml").write_text(
        f"[options]\n{options}[system]\nfiles = ['{source}']\n"
        f"build = 'gcc -O2 {{f_*}} -o program {source.name}'\n"
        f"run = './program'\nexpect = '^{expected}$'\n[learn]\nmode = 'search'\n[stop]\nmax_time = '5m'"
    )
    status = answer("run", path, "--dir", folder / "results", "--seed", 1000)
    flags = [FLAGS[int(name.removeprefix("f_"))] for name in status["best"]["changes"]]
    return flags, [status["measured"], status["cut_short"], status["runs"]]


def timed(source: Path, folder: Path, builds: dict[str, list[str]]) -> dict[str, list[float]]:
    """Each build's median in each turn."""
    for name, flags in builds.items():
        subprocess.run(["gcc", *flags, "-o", folder / name, source], check=True)
    times, rng = {name: list[float]() for name in builds}, random.Random(0)
    for _ in range(TURNS):
        order = rng.sample(list(builds), len(builds))
        flags = ["-N", "--warmup=1", f"--runs={RUNS}", "--export-json=times.json"]
        commands = [f"./{name}" for name in order]
        subprocess.run(["hyperfine", *flags, *commands], cwd=folder, check=True, capture_output=True)
        for name, one in zip(order, json.loads((folder / "times.json").read_text())["results"], strict=True):
            times[name].append(one["median"])
    return times


def row(name: str) -> list[object]:
    source = PROGRAMS.absolute() / f"{name}.c"
    with tempfile.TemporaryDirectory() as folder:
        flags, figures = search(source, Path(folder))
        times = timed(source, Path(folder), {"winner": ["-O2", *flags], "O2": ["-O2"], "O3": ["-O3"]})
    medians = [f"{statistics.median(own) * 1000:.1f} ms" for own in times.values()]
    changes = (relative_change(times["winner"], times[other]) for other in ("O2", "O3"))
    against = [f"{change:+.1%} ± {margin or 0:.1%}" for change, margin in changes]
    return [name, *figures, *medians, *against, f"`{' '.join(flags)}`"]


if __name__ == "__main__":
    header = ["Program", "Measured", "Cut short", "Runs", "Winner", "`-O2`", "`-O3`"]
    names = sys.argv[1:] or sorted(path.stem for path in PROGRAMS.glob("*.c"))
    print_table([*header, "Against `-O2`", "Against `-O3`", "Flags"], map(row, names))
