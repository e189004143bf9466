"""`compare --commands` beside hyperfine, with busy neighbours: equal commands, and one that is 10% slower.

hyperfine gets as long as perfcamp took, with its start. It gives no verdict, so its output is read in two
ways: its "times faster" less the ± that it prints is above 1, or Welch's test at 5%, as its scripts do.
"""

import json
import math
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from scipy.stats import ttest_ind

from benchmarks.common import PERFCAMP, print_table
from benchmarks.neighbours import neighbours

SEEDS = range(100, 115)
FLAGS = ("--threshold", "5%", "--max-time", "15s")
CASES = {"Equal": 1.0, "10% slower": 1.1}
_STEPS = 600_000


class Trial(NamedTuple):
    """What each tool has said of one pair of commands."""

    verdict: str
    is_different: bool  # perfcamp has confirmed a change in either direction
    by_summary: int  # 1 if hyperfine has the second command slower, and -1 if faster
    by_welch: int
    seconds: float


def command(factor: float) -> str:
    return f"awk 'BEGIN {{ for (step = 0; step < {_STEPS * factor:.0f}; step++) sum += step }}'"


def trial(factor: float, seed: int) -> Trial:
    commands = command(1), command(factor)
    with tempfile.TemporaryDirectory() as folder:
        began = time.monotonic()
        arguments = ["compare", "--commands", *commands, *FLAGS, "--seed", str(seed), "--json"]
        ours = json.loads(subprocess.run([*PERFCAMP, *arguments], cwd=folder, capture_output=True).stdout)
        seconds, row = time.monotonic() - began, ours["table"][0]
        runs = max(round(seconds / (row["old"] + row["new"])), 2)
        peer = ["hyperfine", "--runs", str(runs), "--export-json", "out.json", *commands]
        subprocess.run(peer, cwd=folder, capture_output=True, check=True)
        old, new = json.loads(Path(folder, "out.json").read_text())["results"]
    sign = 1 if new["mean"] > old["mean"] else -1
    ratio = max(new["mean"] / old["mean"], old["mean"] / new["mean"])
    spread = ratio * math.hypot(*(result["stddev"] / result["mean"] for result in (old, new)))
    is_significant = ttest_ind(old["times"], new["times"], equal_var=False).pvalue < 0.05
    readings = (sign if holds else 0 for holds in (ratio - spread > 1, is_significant))
    return Trial(ours["verdict"], bool(ours["regions"]), next(readings), next(readings), seconds)


def row(case: str, trials: list[Trial]) -> list[object]:
    """Equal commands count as called different in either direction."""
    wanted = (1, -1) if CASES[case] == 1 else (1,)
    verdicts = [one.verdict for one in trials]
    return [
        case,
        sum(one.is_different for one in trials) if CASES[case] == 1 else verdicts.count("regressed"),
        *(verdicts.count("clean"), verdicts.count("undecided")),
        *(sum(one.by_summary in wanted for one in trials), sum(one.by_welch in wanted for one in trials)),
        f"{statistics.fmean(one.seconds for one in trials):.1f}",
    ]


def main() -> None:
    with neighbours():
        found = {case: [trial(factor, seed) for seed in SEEDS] for case, factor in CASES.items()}
    header = [
        "Commands",
        "perfcamp: different",
        "`clean`",
        "`undecided`",
        "hyperfine: by its ±",
        "By Welch's test",
    ]
    print_table([*header, "Mean seconds"], (row(case, trials) for case, trials in found.items()))


if __name__ == "__main__":
    main()
