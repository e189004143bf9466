"""What perfcamp adds to each run of `true`, beside the release and hyperfine, in turns."""

import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from benchmarks import release
from benchmarks.common import PERFCAMP, answer, print_table, public_table
from perfcamp.orchestrator.store.reader import StoreReader

RUNS, TRIALS = 500, 3
CAMPAIGNS = {  # each with its rule, and what it adds to [learn]
    '`rule = "budget"`': ("budget", ""),
    "Auditing a target that is out of reach": ("confident", ""),
    "Validating `decart` on random samples": ("validation", "learner = 'decart'\nsampling = 'random'"),
}


def campaign(tree: Path, rule: str, learn: str) -> tuple[float, float]:
    """Milliseconds a run: the median between two timed commands, and the mean of the whole command."""
    options = "".join(f"o{n} = {{ min = 1, max = 9999 }}\n" for n in range(10))
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "c.toml").write_text(
            f"[options]\n{options}[system]\nrun = 'true {{o*}}'\n[measure]\nrepeats = 1\n[learn]\n{learn}\n"
            f"[stop]\nrule = '{rule}'\nerror = 0\nmax_configurations = {RUNS}"
        )
        command, started = [*PERFCAMP, "run", "c.toml"], time.perf_counter()
        subprocess.run(command, cwd=folder, env=release.environment(tree), capture_output=True)
        seconds = time.perf_counter() - started
        with StoreReader(Path(folder, "c.perfcamp")) as store:
            runs = sorted((run.result.started or 0, run.result.metrics["time"]) for run in store.runs())
            assert store.status().measured == RUNS  # a noisy machine adds a few reference runs
    between = statistics.median(later - start - own for (start, own), (later, _) in pairwise(runs))
    return 1000 * between, 1000 * seconds / RUNS


def hyperfine() -> float:
    started = time.perf_counter()
    subprocess.run(["hyperfine", "-N", f"-r{RUNS}", "true"], capture_output=True, check=True)
    return 1000 * (time.perf_counter() - started) / RUNS


def rows(released: Path) -> Iterator[list[str]]:
    for name, settings in CAMPAIGNS.items():
        trials = [[campaign(tree, *settings) for tree in (released, release.ROOT)] for _ in range(TRIALS)]
        cells = [name, f"{hyperfine():.1f}"]
        for figure in range(2):
            old, new = (statistics.median(trial[tree][figure] for trial in trials) for tree in range(2))
            cells += [f"{old:.1f}", f"{new:.1f}", f"{new / old:.2f}"]
        yield cells


def replay(system: str) -> list[object]:
    """With the default learner, sampling and rule, and a target that takes more than 100 measurements."""
    with tempfile.TemporaryDirectory() as folder:
        table = public_table(system)
        Path(folder, "c.toml").write_text(
            f"[system]\nreplay = '{table}'\n[stop]\nerror = 0.02\nmax_configurations = 100"
        )
        started = time.perf_counter()
        status = answer("run", Path(folder, "c.toml"), "--dir", Path(folder, "results"))
        return [system, status["measured"], f"{time.perf_counter() - started:.1f} s"]


def main() -> None:
    header = ["Campaign", "hyperfine", "Release: between runs", "Between runs", "Ratio"]
    with tempfile.TemporaryDirectory() as folder:
        released = release.unpack(release.RELEASE, Path(folder))
        print_table([*header, "Release: whole command", "Whole command", "Ratio"], rows(released))
    print_table(["Replay", "Measured", "Time"], map(replay, ("x264", "hsmgp", "hipacc", "ajstats")))


if __name__ == "__main__":
    main()
