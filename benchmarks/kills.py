"""Twenty `kill -9` and twenty Ctrl-C at random moments of one campaign, each followed by `run`."""

import os
import random
import signal
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path

from benchmarks.common import PERFCAMP, answer, print_table, processes_with, rows, stored
from perfcamp.orchestrator.store.schema import StoredRun

STRIKES, REPEATS = 20, 3
CAMPAIGN = """
[options]
n = {{ min = 1, max = 9999 }}
flag = ["a", "b", "c"]
[system]
shell = true
build = "sleep 0.1; echo {{flag}} > product"
run = "(setsid sleep 1000 &); cat product; sleep 0.05; echo {{n}}"
[measure]
repeats = 3
[stop]
rule = "budget"
max_configurations = {limit}
"""


def runs_in(folder: Path) -> list[StoredRun]:
    return stored(folder / "results", lambda store: list(store.runs()), [])


def trial(name: str, number: int, folder: Path) -> list[object]:
    rng, campaign = random.Random(number), folder / "c.toml"
    campaign.write_text(CAMPAIGN.format(limit=9999))
    command = [*PERFCAMP, "run", str(campaign), "--dir", str(folder / "results")]
    lost = left = tracebacks = 0
    slowest, codes = 0.0, Counter[int]()
    for _ in range(STRIKES):
        env = {**os.environ, "TMPDIR": str(folder)}
        process = subprocess.Popen(command, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        time.sleep(rng.uniform(0.1, 6))
        before = runs_in(folder)
        process.send_signal(number)
        struck = time.monotonic()
        tracebacks += b"Traceback" in process.communicate()[0]
        while processes_with("TMPDIR", folder) and time.monotonic() < struck + 5:
            time.sleep(0.01)
        slowest = max(slowest, time.monotonic() - struck)
        left += len(processes_with("TMPDIR", folder))
        after = runs_in(folder)
        lost += sum(run not in after for run in before)
        codes[process.returncode] += 1
    campaign.write_text(CAMPAIGN.format(limit=answer("status", folder / "results")["measured"] + 5))
    answer("run", campaign, "--dir", folder / "results")
    runs = rows("export", folder / "results", "--runs")
    counts = Counter((row["n"], row["flag"]) for row in runs if row["purpose"] == "measure")
    doubled = sum(count > REPEATS for count in counts.values())
    return [name, counts.total(), lost, doubled, left, f"{slowest:.2f} s", tracebacks, dict(codes)]


def main() -> None:
    header = [
        "Signal",
        "Runs stored",
        "Lost",
        "Doubled",
        "Processes left",
        "Slowest end",
        "Tracebacks",
        "Exit codes",
    ]
    with tempfile.TemporaryDirectory() as one, tempfile.TemporaryDirectory() as other:
        print_table(
            header, [trial("kill -9", signal.SIGKILL, Path(one)), trial("Ctrl-C", signal.SIGINT, Path(other))]
        )


if __name__ == "__main__":
    main()
