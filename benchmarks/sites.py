"""Timings inside modules and containers, and the machine time of short batch jobs. It takes root.

Name `inside` or `jobs` to run only that. `inside` needs conda, bubblewrap, environment-modules and hyperfine.
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.common import PERFCAMP, print_table
from benchmarks.slurmbed import slurm
from perfcamp.orchestrator.store.reader import StoreReader

REPEATS, JOBS, RUN_SECONDS = 40, 10, 4.9
# It says which copy it is, and ends 10 ms after it began.
PROGRAM = """
#include <stdio.h>
#include <time.h>
static double now(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec + t.tv_nsec / 1e9;
}
int main(void) { double end = now() + 0.01; while (now() < end); puts(COPY); return 0; }
"""


def measured(folder: Path, system: str) -> tuple[float, set[str], float]:
    """The median time as it was measured, what the runs have printed, and the seconds for each run."""
    text = f"[system]\nrun = 'spin'\n{system}\n[measure]\nrepeats = {REPEATS}\ncalibrate = false"
    (folder / "c.toml").write_text(text)
    shutil.rmtree(folder / "c.perfcamp", ignore_errors=True)
    subprocess.run([*PERFCAMP, "run", "c.toml"], cwd=folder, capture_output=True, check=True)
    with StoreReader(folder / "c.perfcamp") as store:
        results = [run.result for run in store.runs()]
    seconds = statistics.median(result.seconds or 0 for result in results)
    return (
        statistics.median(result.metrics["time"] for result in results),
        {result.stdout.strip() for result in results},
        seconds,
    )


def by_hyperfine(folder: Path, command: str) -> float:
    words = ["hyperfine", "-N", "--runs", str(REPEATS), "--export-json", "h.json", command]
    subprocess.run(words, cwd=folder, capture_output=True, check=True)
    return float(json.loads((folder / "h.json").read_text())["results"][0]["median"])


def inside(folder: Path) -> Iterator[list[object]]:
    conda = os.environ.get("CONDA_EXE", "conda")
    subprocess.run(
        [conda, "create", "--yes", "--offline", "-p", folder / "conda"], capture_output=True, check=True
    )
    (folder / "spin.c").write_text(PROGRAM)
    for copy in ("host", "module", "conda", "sandbox"):
        (folder / copy / "bin").mkdir(parents=True, exist_ok=True)
        words = ["gcc", "-O2", f'-DCOPY="{copy}"', "-o", f"{copy}/bin/spin", "spin.c"]
        subprocess.run(words, cwd=folder, check=True)
    (folder / "spin.mod").write_text(f"#%Module\nprepend-path PATH {folder}/module/bin\n")
    os.environ["PATH"] = f"{folder}/host/bin:{os.environ['PATH']}"
    sandbox = f"bwrap --ro-bind / / --dev /dev --bind /tmp /tmp --ro-bind {folder}/sandbox {folder}/host"
    ways = {
        "On the host": ("host", ""),
        "`module load`": ("module", ""),
        "`conda run`": ("conda", f"{conda} run -p {folder}/conda"),
        "bubblewrap": ("sandbox", sandbox),
        "bubblewrap, with its own process ids": ("sandbox", f"{sandbox} --unshare-pid --proc /proc"),
    }
    for name, (copy, prefix) in ways.items():
        system = f"prepare = ['module load {folder}/spin.mod']" if copy == "module" else ""
        time, printed, seconds = measured(folder, f"inside = '{prefix}'" if prefix else system)
        whole = f"{1000 * by_hyperfine(folder, f'{prefix} spin'):.2f} ms" if copy != "module" else ""
        yield [name, "yes" if printed == {copy} else "NO", f"{1000 * time:.2f} ms", whole, f"{seconds:.2f} s"]


def jobs(folder: Path) -> Iterator[list[object]]:
    """Each job has a minute, which holds ten runs, and lands on a node that no job has had."""
    (folder / "bin").mkdir()
    counting = (
        f"echo >> {folder}/count; exec {shutil.which('sbatch')} -w node$(($(wc -l < {folder}/count) - 1))"
    )
    (folder / "bin" / "sbatch").write_text(f'#!/bin/sh\n{counting} "$@"\n')
    (folder / "bin" / "sbatch").chmod(0o755)
    (folder / "s.toml").write_text("[slurm]\nlisten = '127.0.0.1'\nwalltime = '1m'\njobs = 2")
    (folder / "c.toml").write_text(
        f"[options]\nn = {{ min = 1, max = 9999 }}\n"
        f"[system]\nshell = true\nrun = 'sleep {RUN_SECONDS}; : {{n}}'\n"
        f"[stop]\nrule = 'budget'\nmax_configurations = {8 * JOBS}"
    )
    with slurm(folder, 3 * JOBS) as settings:
        env = {**os.environ, "SLURM_CONF": str(settings), "PATH": f"{folder}/bin:{os.environ['PATH']}"}
        subprocess.run([*PERFCAMP, "run", "c.toml", "--hosts", "s.toml"], cwd=folder, env=env, check=True)
        listed = subprocess.run(["squeue", "-h", "-tall", "-o%M"], env=env, capture_output=True, text=True)
    held = [60 * int(used.split(":")[0]) + int(used.split(":")[1]) for used in listed.stdout.split()]
    with StoreReader(folder / "c.perfcamp") as store:
        runs = list(store.runs())
    measuring = [run.result.metrics["time"] for run in runs if run.purpose.counts and run.result.worked]
    nodes = len({run.result.host for run in runs})
    share = f"{sum(measuring) / sum(held):.1%}"
    yield [len(held), nodes, len(measuring), len(runs) - len(measuring), f"{sum(held)} s", share]


def main() -> None:
    headers = {
        inside: ["Where", "The right copy", "perfcamp", "hyperfine, with the way in", "Machine time a run"],
        jobs: ["Jobs", "Nodes", "Measuring runs", "Other runs", "Allocated", "Spent in measuring runs"],
    }
    for part, header in headers.items():
        if part.__name__ in (sys.argv[1:] or [part.__name__]):
            with tempfile.TemporaryDirectory() as folder:
                print_table(header, list(part(Path(folder))))


if __name__ == "__main__":
    main()
