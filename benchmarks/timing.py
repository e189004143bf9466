"""The agent's timings beside hyperfine's, its memory beside GNU time's, and the end of a run that hides."""

import json
import math
import operator
import random
import statistics
import subprocess
import tempfile
import time
from contextlib import closing
from pathlib import Path
from unittest.mock import patch

from benchmarks.common import print_table, processes_with
from perfcamp.agents.agent import Agent
from perfcamp.agents.process.probe import effort
from perfcamp.agents.protocol import AgentSettings, Outcome, RunSpec, SetUp, Step

TURNS, RUNS, OUTPUT_TURNS = 20, 3, 7
SLOW_PATTERN = r"([\d.]+) ms"  # which is tried at every digit
PRINTING = ("seq 1 12500000", "head -c 100000000 /dev/zero")  # 100 MB each
WORK = """
#include <stdlib.h>
int main(int count, char **words) {
    size_t bytes = (size_t)atol(words[2]) << 20;
    volatile char *block = malloc(bytes + 1);
    for (size_t at = 0; at < bytes; at += 1024) block[at] = 1;
    volatile unsigned long state = 1;
    for (long left = atol(words[1]); left; left--) state = state * 6364136223846793005u + 1;
}
"""
HIDING = "trap '' TERM; for i in 1 2 3; do (setsid sh -c 'sleep 987 & sleep 987' &); done; sleep 987"


def run(agent: Agent, command: list[str], timeout: float | None = None) -> Outcome:
    return agent.run(RunSpec(Step([command], timeout=timeout)))


def hyperfine(command: list[str], runs: int, folder: Path) -> list[float]:
    flags = ["-N", f"-r{runs}", "--output=pipe", f"--export-json={folder}/times"]
    subprocess.run(["hyperfine", *flags, " ".join(command)], capture_output=True, check=True)
    return list(json.loads((folder / "times").read_text())["results"][0]["times"])


def timed(agent: Agent, command: list[str], folder: Path) -> list[object]:
    """Without the probe, and with it at the rate of a quiet host. Each turn has all three, in a new order."""
    rng, times = random.Random(0), {name: list[float]() for name in ("hyperfine", "off", "on")}
    spent = {name: list[float]() for name in ("off", "on")}
    for _ in range(TURNS):
        for name in rng.sample(list(times), len(times)):
            if name == "hyperfine":
                times[name].append(statistics.median(hyperfine(command, RUNS, folder)))
                continue
            outcomes = [agent.run(RunSpec(Step([command]), probes=name == "on")) for _ in range(RUNS)]
            times[name].append(statistics.median(outcome.metrics["time"] for outcome in outcomes))
            spent[name].append(sum(outcome.seconds or 0 for outcome in outcomes))

    def excess(ours: list[float], theirs: list[float]) -> str:
        return f"{statistics.median(map(operator.truediv, ours, theirs)) - 1:+.1%}"

    return [
        Path(command[0]).name,
        f"{1000 * statistics.median(times['hyperfine']):.2f}",
        *(excess(times[name], times["hyperfine"]) for name in spent),
        excess(spent["on"], spent["off"]),
    ]


def with_output(agent: Agent, command: str) -> list[object]:
    """The median and the quartiles of its time, without a pattern and with a slow one, in turns."""
    step = Step([command.split(), ["echo", "\n5 ms"]])
    specs = RunSpec(step), RunSpec(step, patterns={"own": (SLOW_PATTERN, "stdout")})
    turns = [[1000 * agent.run(spec).metrics["time"] for spec in specs] for _ in range(OUTPUT_TURNS)]
    quartiles = (statistics.quantiles(times) for times in zip(*turns, strict=True))
    return [f"`{command}`", *(f"{middle:.0f} ({low:.0f} to {high:.0f})" for low, middle, high in quartiles)]


def memory(agent: Agent, command: list[str]) -> list[object]:
    said = subprocess.run(["/usr/bin/time", "-f%M", *command], capture_output=True, text=True, check=True)
    return [f"{int(said.stderr) / 1024:.1f}", f"{run(agent, command).metrics['memory'] / 2**20:.1f}"]


def main() -> None:
    with tempfile.TemporaryDirectory() as name, closing(Agent(AgentSettings(workdir=name))) as agent:
        folder, work = Path(name), f"{name}/loop"
        agent.set_up(SetUp(Step(), 0))
        subprocess.run(["cc", "-O1", "-xc", "-", "-o", work], input=WORK, text=True, check=True)
        each = 10**8 / min(hyperfine([work, str(10**8), "0"], 3, folder))
        commands = [[work, str(int(each * seconds)), "0"] for seconds in (0.005, 0.05, 0.5)]
        commands += [["sleep", seconds] for seconds in ("0.005", "0.05", "0.5")]
        header = ["Command", "hyperfine, ms", "`calibrate = false`", "With the probe", "Its machine time"]
        with patch.object(effort, "_QUIET_DEVIATION", math.inf):  # this host need not be quiet
            # A slot's first second is sampled at the full rate, which costs 0.05 s once.
            agent.run(RunSpec(Step([[work, str(int(each * 1.1)), "0"]]), probes=True))
            print_table(header, (timed(agent, command, folder) for command in commands))
        header = ["Command", "Without a pattern, ms", "With a slow one, ms"]
        print_table(header, (with_output(agent, command) for command in PRINTING))
        sizes = (memory(agent, [work, "1", str(megabytes)]) for megabytes in (0, 20, 200, 2000))
        print_table(["GNU time, MB", "perfcamp, MB"], sizes)
        command = ["env", f"HIDING={name}", "sh", "-c", HIDING]
        started, status = time.monotonic(), run(agent, command, timeout=1).status
        left = len(processes_with("HIDING", name))
        print(f"\n{status}: {left} processes left, {time.monotonic() - started - 1:.3f} s after the timeout")


if __name__ == "__main__":
    main()
