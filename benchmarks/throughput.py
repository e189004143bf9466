"""How busy 32 slots are kept, and a campaign of 100,000 runs. `busy` or `long` runs only that part."""

import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import psutil

from benchmarks.common import PERFCAMP, answer, print_table, stored
from benchmarks.testbed import Testbed
from orchestrator.store.reader import StoreReader

SLOTS, STEP, RUNS = 32, 10_000, 100_000
OPTIONS = "[options]\n" + "".join(f"o{n} = {{ min = 1, max = 99 }}\n" for n in range(10))
# The target is out of reach, so that the default learner, sampling and audit work in every round.
SLEEPING = """
[system]
shell = true
run = "sleep 1; echo cost $((100 + {o0} * {o1} + {o2} * {o3} % 997)) {o*}"
[metrics.cost]
pattern = 'cost (\\d+)'
[measure]
repeats = 1
[learn]
metric = "cost"
[stop]
error = 0.001
max_configurations = 1500
"""
QUICK = (
    "[system]\nrun = 'true {o*}'\n[measure]\nrepeats = 3\npin = false\n[stop]\nrule = 'budget'\nmax_time = "
    "'1d'"
)


def busy(name: str, folder: Path, *flags: object) -> list[object]:
    """From the start of the first run to the end of the last."""
    (folder / "c.toml").write_text(OPTIONS + SLEEPING)
    answer("run", folder / "c.toml", "--dir", folder / name, *flags)
    with StoreReader(folder / name) as store:
        runs = [(result.started or 0, result.metrics["time"]) for _, _, result in store.outcomes()]
        rounds = max(one.round for one in store.configurations())
    span = max(map(sum, runs)) - min(runs)[0]
    return [name, len(runs), rounds, f"{sum(seconds for _, seconds in runs) / SLOTS / span:.1%}"]


def runs_in(folder: Path) -> int:
    return stored(folder, lambda store: store.status().runs, 0)


def long(folder: Path) -> Iterator[list[object]]:
    (folder / "long.toml").write_text(OPTIONS + QUICK)
    results = folder / "long"
    command = [*PERFCAMP, "run", str(folder / "long.toml"), "--dir", str(results), "--slots", "8"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        watched, clock, count, cpu = psutil.Process(process.pid), time.monotonic(), 0, 0.0
        while count < RUNS and process.poll() is None:
            time.sleep(1)
            if (now := runs_in(results)) // STEP > count // STEP:
                used, status = sum(watched.cpu_times()[:2]), Path(f"/proc/{process.pid}/status").read_text()
                sizes = (int(status.split(name)[1].split()[0]) // 1024 for name in ("VmRSS:", "VmHWM:"))
                times = (
                    f"{1000 * seconds / (now - count):.1f}"
                    for seconds in (time.monotonic() - clock, used - cpu)
                )
                yield [f"{now // STEP * STEP:,}", *times, *sizes]
                clock, count, cpu = time.monotonic(), now, used
        process.kill()
    count, clock = runs_in(results), time.monotonic()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while runs_in(results) == count and process.poll() is None:
            time.sleep(0.05)
        print(
            f"\nAfter kill -9, the next result was stored {time.monotonic() - clock:.1f} s after the command."
        )
        process.send_signal(signal.SIGINT)


def main() -> None:
    parts = sys.argv[1:] or ["busy", "long"]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if "busy" in parts:
            with Testbed(folder / "bed") as bed:
                for number in range(4):
                    bed.add(f"node{number}")
                cases = {
                    "This machine": ["--slots", SLOTS],
                    "Four SSH hosts": ["--slots", SLOTS // 4, *bed.flags],
                }
                print_table(
                    ["32 slots on", "Runs", "Rounds", "Busy"],
                    (busy(one, folder, *cases[one]) for one in cases),
                )
        if "long" in parts:
            print_table(["Runs", "ms a run", "Its own CPU ms a run", "MB", "Peak MB"], long(folder))


if __name__ == "__main__":
    main()
