"""What perfcamp adds to each of 500 runs of `true`, beside hyperfine doing the same 500 runs.

The time is that of the whole command, with start-up, learning and shutdown.
"""

import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from benchmarks.common import answer, print_table, public_table

RUNS, TRIALS = 500, 3


def campaign(rule: str, learn: str = "") -> Callable[[], object]:
    def run() -> None:
        with tempfile.TemporaryDirectory() as folder:
            lines = ["[options]", *(f"o{n} = {{ min = 1, max = 9999 }}" for n in range(10))]
            lines += ["[system]", "run = 'true {o*}'", "[measure]", "repeats = 1"]
            lines += [
                "[learn]",
                learn,
                "[stop]",
                f"rule = '{rule}'",
                "error = 0",
                f"max_configurations = {RUNS}",
            ]
            Path(folder, "c.toml").write_text("\n".join(lines))
            assert answer("run", Path(folder, "c.toml"), "--dir", Path(folder, "results"))["runs"] == RUNS

    return run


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
    cases: dict[str, Callable[[], object]] = {
        "hyperfine": lambda: subprocess.run(
            ["hyperfine", "-N", f"-r{RUNS}", "true"], capture_output=True, check=True
        ),
        'perfcamp, `rule = "budget"`': campaign("budget"),
        "perfcamp, auditing a target that is out of reach": campaign("confident"),
        "perfcamp, validating `decart` on random samples": campaign(
            "validation", "learner = 'decart'\nsampling = 'random'"
        ),
    }
    times: dict[str, list[float]] = {name: [] for name in cases}
    for _ in range(TRIALS):
        for name, case in cases.items():
            started = time.perf_counter()
            case()
            times[name].append((time.perf_counter() - started) / RUNS * 1000)
    print_table(["Tool", "ms a run"], ([name, f"{statistics.median(ms):.1f}"] for name, ms in times.items()))
    print_table(["Replay", "Measured", "Time"], map(replay, ("x264", "hsmgp", "hipacc", "ajstats")))


if __name__ == "__main__":
    main()
