"""`compare` on a real program beside busy neighbours, with the correction for them and without."""

import json
import statistics
import subprocess
import tempfile
from collections import Counter
from itertools import product
from pathlib import Path
from typing import Any

from benchmarks.common import PERFCAMP, print_table
from benchmarks.neighbours import neighbours

SEEDS, MOST_RUNS = range(100, 110), 300
CASES = {"Itself": 0.0, "15% slower under `a and b`": 0.15}
PROGRAM = """BEGIN {
    steps = 500000 * (1 + 0.2 * c + 0.05 * n) * (1 + slower * a * b)
    for (step = 0; step < steps; step++) sum += step * d + e
    print sum
}
"""
CAMPAIGN = """
[options]
a = [0, 1]
b = [0, 1]
c = [0, 1]
d = [0, 1]
e = [0, 1]
n = {{ min = 1, max = 8 }}
[system]
files = ["sum.awk"]
run = "awk -v slower={slower} -v a={{a}} -v b={{b}} -v c={{c}} -v d={{d}} -v e={{e}} -v n={{n}} -f sum.awk"
[measure]
calibrate = {calibrate}
"""


def compared(slower: float, calibrate: str, seed: int) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "sum.awk").write_text(PROGRAM)
        for name, own in {"old": 0.0, "new": slower}.items():
            Path(folder, f"{name}.toml").write_text(CAMPAIGN.format(slower=own, calibrate=calibrate))
        flags = ["--seed", str(seed), "--max-runs", str(MOST_RUNS), "--json"]
        command = [*PERFCAMP, "compare", "old.toml", "new.toml", *flags]
        return json.loads(subprocess.run(command, cwd=folder, capture_output=True, text=True).stdout)


def main() -> None:
    found: dict[tuple[str, str], list[Any]] = {}
    with neighbours():
        for seed, case, calibrate in product(SEEDS, CASES, ("true", "false")):
            found.setdefault((case, calibrate), []).append(compared(CASES[case], calibrate, seed))
    verdicts, rows = ("clean", "regressed", "undecided"), []
    for (case, calibrate), endings in found.items():
        counts = Counter(ending["verdict"] for ending in endings)
        runs = statistics.median(ending["runs"] for ending in endings)
        rows.append([case, f"`{calibrate}`", *map(counts.__getitem__, verdicts), f"{runs:.0f}"])
    print_table(
        ["Compared with", "`calibrate`", *(f"`{verdict}`" for verdict in verdicts), "Median runs"], rows
    )


if __name__ == "__main__":
    main()
