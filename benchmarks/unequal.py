"""A model's true error on unequal SSH hosts, with the correction and without.

The program sleeps for a time that depends on its options, with 3% noise, so that three hosts on one machine
do not disturb each other. The truth is 100 fresh configurations, measured without noise on a steady host.
For one seed, every case measures the same configurations.
"""

import random
import statistics
import tempfile
from itertools import product
from pathlib import Path

from benchmarks.common import answer, perfcamp, print_table, rows
from benchmarks.testbed import Testbed
from perfcamp.inventory.tables.writing import write_csv

SEEDS, CONFIGURATIONS = 4, 60
PROGRAM = """
#include <math.h>
#include <stdlib.h>
#include <unistd.h>
int main(int count, char **words) {
    double a = atof(words[1]), b = atof(words[2]), c = atof(words[3]), d = atof(words[4]);
    double noise = atof(words[5]);
    double factor = atof(getenv("SLOWER")), normal = -6;
    srand48(getpid());
    for (int n = 0; n < 12; n++) normal += drand48();
    usleep(1000 * (14 + a * (1 + c) + 20 / b + 6 * d * (a > 4)) * factor * exp(noise * normal));
}
"""
CAMPAIGN = """
[options]
a = {{ min = 1, max = 12 }}
b = {{ min = 1, max = 12 }}
c = [0, 1]
d = [0, 1, 2]
[system]
files = ["app.c"]
build = "cc -o app app.c -lm"
run = "./app {{a}} {{b}} {{c}} {{d}} {noise}"
[measure]
repeats = 3
pin = false
calibrate = {calibrate}
[learn]
sampling = "list:sample.csv"
[stop]
rule = "budget"
max_configurations = {count}
"""
CASES = {
    "Three equal hosts": ("one,two,three", True),
    "One of three 1.5 times slower": ("one,slow,three", True),
    "The same, uncorrected": ("one,slow,three", False),
}


def campaign(bed: Testbed, name: str, hosts: str, seed: int, **settings: object) -> Path:
    folder = bed.folder / f"{name}-{seed}"
    (bed.folder / "c.toml").write_text(CAMPAIGN.format(**settings))
    drawn = product(range(1, 13), range(1, 13), range(2), range(3))
    with (bed.folder / "sample.csv").open("w") as file:
        write_csv(file, "abcd", random.Random(seed).sample(list(drawn), 100))
    answer("run", bed.folder / "c.toml", "--dir", folder, "--seed", seed, "--hosts", hosts, *bed.flags[2:])
    return folder


def true_error(model: Path, truth: Path) -> float:
    seen = {tuple(map(row.get, "abcd")) for row in rows("export", model)}
    fresh = (row for row in rows("predict", model, truth) if tuple(map(row.get, "abcd")) not in seen)
    return statistics.fmean(abs(float(row["predicted"]) / float(row["time"]) - 1) for row in fresh)


def main() -> None:
    with tempfile.TemporaryDirectory() as name, Testbed(Path(name)) as bed:
        (bed.folder / "app.c").write_text(PROGRAM)
        for host in ("one", "two", "three"):
            bed.add(host, SLOWER="1")
        bed.add("slow", SLOWER="1.5")
        truth = bed.folder / "truth.csv"
        truth.write_text(
            perfcamp("export", campaign(bed, "truth", "one", 99, noise=0, calibrate="false", count=100))
        )

        def row(number: int, case: str) -> list[object]:
            hosts, calibrate = CASES[case]
            settings = {"noise": 0.03, "calibrate": str(calibrate).lower(), "count": CONFIGURATIONS}
            errors = [
                true_error(campaign(bed, str(number), hosts, seed, **settings), truth)
                for seed in range(SEEDS)
            ]
            return [case, f"{statistics.fmean(errors):.2%}", ", ".join(f"{error:.1%}" for error in errors)]

        print_table(["Hosts", "True error", "By seed"], (row(*pair) for pair in enumerate(CASES)))


if __name__ == "__main__":
    main()
